"""Composes a run's task from its recipe, its data and the model that it starts from, and builds its job."""

import dataclasses
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from sonax import config as recipes
from sonax import parts, tasks
from sonax.corpus.store import Prepared
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.layers.weights import Weights, assemble, check_fit, dotted, skeleton, weights_of
from sonax.pipeline.windows import split_batches
from sonax.progress import log
from sonax.runs.load import read_model
from sonax.runs.request import read_request, trusted
from sonax.tasks.base import StoredModel, Task
from sonax.tasks.stored import merged
from sonax.training.job import Job


def starting_point(
    config: PathLike, overrides: recipes.Overrides, data: Prepared, init: PathLike | None, trust: Collection[str] = ()
) -> StoredModel:
    """A new run's task, and the weights that are not drawn. `train.init_only` takes only some of those of `init`."""
    trust = trusted(config, overrides, trust)
    initial = merged(read_model(init, trust)) if init else None
    task = _compose(config, overrides, data, initial and initial.task)
    parts.check_trust(init, recipes.values_at(task.recipe, ["metrics"]), trust)
    if (only := task.config.train.init_only) and not initial:
        raise InputError("train.init_only needs --init MODEL")
    whole = None if only else initial
    task.fit(data, whole and whole.task)
    weights = task.starting_weights(data, whole)
    if initial and only:
        taken = {name: value for name, value in initial.weights.items() if any(fnmatchcase(name, p) for p in only)}
        if not taken:
            raise InputError(f"train.init_only={list(only)} matches no weight of the initial model")
        weights |= taken
    if task.config.train.lora.rank:
        task.metadata["lora"] = _adapters(task, weights, initial.weights if initial else {})
    task.metadata["revisions"] = initial.task.metadata.get("revisions", {}) if initial else {}
    check_fit(shapes := weights_of(task.skeleton), weights, "the initial model does not fit this recipe")
    if idle := [p for p in task.config.train.freeze if not any(fnmatchcase(name, p) for name in shapes)]:
        examples = {name.rpartition(".")[2]: name for name in shapes}.values()
        raise InputError(f"train.freeze={idle} matches no weight; they have names such as {', '.join(examples)}")
    return StoredModel(task, {name: value.astype(shapes[name].dtype) for name, value in weights.items()})


def _compose(config: PathLike, overrides: recipes.Overrides, data: Prepared, init: Task[Any] | None) -> Task[Any]:
    """The recipe, then what the data has settled, then what `init` has, then the overrides."""
    recipe, changes = read_request(config, overrides)
    kind = tasks.task_class(asked := recipes.merge(recipe, changes))
    sections = {field.name for field in dataclasses.fields(kind.RECIPE)} - {"task"}
    settled = {name: value for name, value in data.index["recipe"].items() if name in sections}

    inherited: recipes.Tree = {}
    if init and not any(recipes.values_at(asked, ["train.init_only"])):
        if kind.RECIPE is not init.RECIPE and not issubclass(kind, type(init)):
            raise InputError(f"the recipe is for {asked['task']}, but the initial model is for {init.config.task}")
        if init.metadata.get("imported") and recipe.get("model"):
            log.info("Fine-tuning with the imported model's own settings; key=value overrides still apply.")
            recipe = init.recipe | {"task": asked["task"]}
        inherited = {name: init.recipe[name] for name in kind.INHERITED}
    task = kind(recipes.merge(recipe | settled | inherited, changes))
    task.check_data(data)
    changed = recipes.merge(settled, {name: changes[name] for name in settled if name in changes})
    if clashes := recipes.differences(kind(task.recipe | settled).recipe, kind(task.recipe | changed).recipe):
        raise InputError(f"{data.folder} was prepared otherwise ({recipes.describe(clashes)}); prepare it again")
    return task


def _adapters(task: Task[Any], weights: Weights, initial: Weights) -> recipes.Tree:
    """The base is what came from the initial model, and stays frozen. Other weights, such as a new head's, train."""
    if not initial:
        raise InputError("train.lora adapts a trained model, so give --init MODEL")
    base = [n for n, x in weights.items() if n in initial and (x.shape == initial[n].shape or n.endswith(".embedding"))]
    paths = (dotted(path) for path, layer in nnx.iter_modules(skeleton(task.build)) if type(layer) is nnx.Linear)
    linear = [path for path in paths if f"{path}.kernel" in base and not task.is_frozen(f"{path}.kernel")]
    targets = task.config.train.lora.targets
    if not (layers := [path for path in linear if any(fnmatchcase(path, pattern) for pattern in targets)]):
        raise InputError(
            f"train.lora.targets={list(targets)} matches none of the linear layers that may train: {linear}"
        )
    return {"layers": layers, "base": base}


def make_job(
    model: StoredModel, data: Prepared, row_multiple: int, examples: np.ndarray | None = None, run: Path | None = None
) -> Job:
    """`examples` replace the train split."""
    task, shards = model.task, model.task.metadata.get("window_shards")
    sizes = {"shards": shards, "row_multiple": row_multiple, "seed": task.config.train.seed}
    if examples is None:
        train = split_batches(task.batches, data, "train", run=run, **sizes)
    else:
        train = task.batches(data, examples, train=True, row_multiple=row_multiple)
    held_out = data.only("dev") if shards else data
    score = task.dev_metrics(held_out, dev) if len(dev := held_out.split("dev")) else None
    return Job(
        build=task.build_with_adapters,
        given=model.weights,
        is_frozen=task.is_frozen,
        loss=task.loss,
        train=train,
        dev=split_batches(task.batches, data, "dev", **sizes) if len(dev) else None,
        dev_metrics=score and (lambda weights: score(task.predictor(assemble(task.skeleton, jax.device_put(weights))))),
    )
