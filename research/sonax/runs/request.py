"""What the user asked for: a recipe, and the changes to it."""

from pathlib import Path

from sonax import config as recipes
from sonax.files import PathLike


def read_request(config: PathLike, overrides: recipes.Overrides) -> tuple[recipes.Tree, recipes.Tree]:
    """The key `fairseq_config` stands for the changes that such a file describes."""
    recipe, changes = recipes.read_recipe(config), recipes.parse_overrides(overrides)
    if path := changes.pop("fairseq_config", recipe.pop("fairseq_config", None)):
        from sonax.runs.fairseq import recipe_changes

        recipe = recipes.merge(recipe, recipe_changes(Path(str(path))))
    return recipe, changes
