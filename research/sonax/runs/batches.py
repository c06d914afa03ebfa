"""`sonax.create` and `sonax.batches`: a new model, and prepared data as batches, for a training loop of your own."""

from collections.abc import Collection
from typing import Any

import jax
from flax import nnx

from sonax import config as recipes
from sonax import parts, tasks
from sonax.corpus.store import Prepared
from sonax.files import PathLike
from sonax.layers.weights import assemble, weights_of
from sonax.pipeline.dataset import Batches
from sonax.pipeline.windows import split_batches, window_shards
from sonax.runs import setup
from sonax.runs.request import trusted
from sonax.tasks.base import Model
from sonax.tuning import prng


def create(
    config: PathLike,
    data: PathLike,
    overrides: recipes.Overrides = (),
    *,
    init: PathLike | None = None,
    trust: Collection[str] = (),
) -> Any:
    """The model that `sonax.train` would start from, given these arguments and a prepared folder."""
    prepared = Prepared(data, trusted(config, overrides, trust))
    task, given = setup.starting_point(config, overrides, prepared, init, trust)
    drawn = jax.jit(lambda seed: weights_of(task.build_with_adapters(nnx.Rngs(prng.key(seed)))))(task.config.train.seed)
    (module := assemble(task.skeleton, drawn | jax.device_put(given))).eval()
    return task.predictor(module)


def batches(
    data: PathLike,
    overrides: recipes.Overrides = (),
    *,
    model: Model | None = None,
    split: str = "train",
    seed: int = 0,
    row_multiple: int = 1,
    trust: Collection[str] = (),
) -> Batches:
    """Call `.dataset()` on the result for a `tf.data.Dataset`, or `.numpy()` for an iterator.

    With a `model`, the batches are those that `model.loss` takes, in its own vocabulary. `overrides` change the
    recipe, such as `batching.*`. The train split is shuffled, augmented and endless. `row_multiple` divides
    every batch's rows, so that as many hosts can share them.
    """
    changes = recipes.merge({"train": {"seed": seed}}, recipes.parse_overrides(overrides))
    trust = parts.trusted(trust, recipes.values_at(model.task.recipe if model else changes, parts.MODEL_KEYS))
    prepared = Prepared(data, trust)
    if model:
        task = type(model.task)(recipes.merge(model.task.recipe, changes), model.task.tokenizers, model.task.metadata)
    else:
        parts.check_trust(data, [(recipe := recipes.merge(prepared.index["recipe"], changes))["task"]], trust)
        task = tasks.task_for(recipe)
    task.check_data(prepared)
    if not model:
        task.fit(prepared, None)
    config = task.config.train
    shards = window_shards(prepared, config.window_shards, row_multiple)
    return split_batches(task.batches, prepared, split, shards=shards, row_multiple=row_multiple, seed=config.seed)
