"""Composes a run's recipe from its config, its data and the model that it starts from, and builds its job."""

import dataclasses
from fnmatch import fnmatch
from typing import Any

import numpy as np

from sonax import config as recipes
from sonax import tasks
from sonax.corpus.store import Prepared
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.layers.weights import shapes
from sonax.progress import log
from sonax.runs.request import read_request
from sonax.tasks.base import Task
from sonax.tasks.bundle import Bundle
from sonax.training.job import Job


def compose(config: PathLike, overrides: recipes.Overrides, data: Prepared, init: Bundle | None) -> Task[Any]:
    """The recipe, then what the data has settled, then what `init` has, then the overrides."""
    recipe, changes = read_request(config, overrides)
    asked, prepared = tasks.task_for(recipe if init else recipes.merge(recipe, changes)), data.index["recipe"]
    for name, other in ((data.folder, prepared), ("the initial model", init and init.recipe)):
        if other and other["task"] != asked.config.task:
            raise InputError(f"the recipe is for {asked.config.task}, but {name} is for {other['task']}")
    changed = recipes.merge(prepared, {key: changes[key] for key in prepared if key in changes})
    if clashes := recipes.differences(tasks.task_for(prepared).written, tasks.task_for(changed).written):
        raise InputError(f"{data.folder} was prepared otherwise ({recipes.describe(clashes)}); prepare it again")

    inherited: recipes.Tree = {}
    if init and not (recipes.merge(recipe, changes).get("train") or {}).get("init_only"):
        if init.facts.get("imported") and recipe.get("model"):
            log.info("Fine-tuning with the imported model's own settings; key=value overrides still apply.")
            recipe = init.recipe
        inherited = {name: tasks.task_for(init.recipe).written[name] for name in asked.INHERITED}
    composed = tasks.task_for(recipes.merge(recipe | prepared | inherited, changes))
    return tasks.task_for(composed.resolved())


def starting_point(task: Task[Any], data: Prepared, init: Bundle | None) -> Bundle:
    """With `train.init_only`, a new model that takes only the matching weights of `init`."""
    only = task.config.train.init_only
    if only and not init:
        raise InputError("train.init_only needs --init MODEL")
    whole = None if only else init
    bundle = task.untrained(data, whole)
    weights = task.first_weights(bundle, data, whole)
    if init and only:
        taken = {name: value for name, value in init.weights.items() if any(fnmatch(name, p) for p in only)}
        if not taken:
            raise InputError(f"train.init_only={list(only)} matches no weight of the initial model")
        weights |= taken
    slots = shapes(task.skeleton(bundle))
    for name, value in weights.items():
        if name not in slots or slots[name].shape != value.shape:
            raise InputError(f"the initial model's {name} {value.shape} does not fit this recipe's model")
    return dataclasses.replace(bundle, weights=weights)


def make_job(
    task: Task[Any], bundle: Bundle, data: Prepared, row_multiple: int, examples: np.ndarray | None = None
) -> Job:
    train, dev = data.split("train") if examples is None else examples, data.split("dev")
    return Job(
        skeleton=task.skeleton(bundle),
        given=bundle.weights,
        frozen=task.frozen(),
        loss=task.loss,
        train=task.feed(bundle, data, train, train=True, row_multiple=row_multiple),
        dev=task.feed(bundle, data, dev, train=False, row_multiple=row_multiple) if len(dev) else None,
    )
