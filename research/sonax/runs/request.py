"""What the user asked for: a recipe, and the changes to it."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from sonax import config as recipes
from sonax import parts
from sonax.errors import InputError
from sonax.files import PathLike


def read_request(config: PathLike, overrides: recipes.Overrides) -> tuple[recipes.Tree, recipes.Tree]:
    """The key `fairseq_config` stands for the changes that such a file describes."""
    recipe, changes = recipes.read_recipe(config), recipes.parse_overrides(overrides)
    if path := changes.pop("fairseq_config", recipe.pop("fairseq_config", None)):
        from sonax.runs.fairseq import recipe_changes

        recipe = recipes.merge(recipe, recipe_changes(Path(str(path))))
    return recipe, changes


def trusted(config: PathLike, overrides: recipes.Overrides, trust: Collection[str]) -> set[str]:
    """`trust`, and the packages that the user's own recipe names. A run that resumes may have lost that file."""
    recipe = recipes.parse_overrides(overrides)
    with contextlib.suppress(InputError):
        recipe = recipes.merge(recipes.read_recipe(config), recipe)
    return parts.trusted(trust, recipes.values_at(recipe, (*parts.MODEL_KEYS, "data.reader", "metrics")))
