"""What a run that resumes takes from the command, and what it refuses."""

import dataclasses
from pathlib import Path
from typing import Any

from sonax import config as recipes
from sonax import files, sharding
from sonax.corpus.store import Prepared
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.progress import log
from sonax.runs.request import read_request
from sonax.tasks.base import Task
from sonax.tasks.stored import WEIGHTS
from sonax.training.config import HARMLESS

_HARMLESS = ("sampling.", "decoding.", "metrics", *(f"train.{name}" for name in HARMLESS))


def origins(config: PathLike, data: Prepared, init: PathLike | None) -> recipes.Tree:
    """The metadata by which a run later knows its own command."""
    names = {"config": Path(config).name, "init": init and Path(init).name}
    return names | {"data": data.index["fingerprint"], "init_fingerprint": _fingerprint(init)}


def resumed(saved: Task[Any], config: PathLike, overrides: recipes.Overrides, init: PathLike | None) -> Task[Any]:
    """The stored recipe, with any harmless overrides. Other overrides are refused."""
    (changes := recipes.parse_overrides(overrides)).pop("fairseq_config", None)  # what it said is stored
    task = type(saved)(recipes.merge(saved.recipe, changes), saved.tokenizers, saved.metadata)
    found = {k: v for k, v in recipes.differences(saved.recipe, task.recipe).items() if not k.startswith(_HARMLESS)}
    if (was := saved.metadata.get("init_fingerprint")) and (now := _fingerprint(init)):
        found |= recipes.differences(was, now, "the fingerprint of --init")
    elif init:
        found |= recipes.differences(saved.metadata["init"], Path(init).name, "--init")
    if found:
        raise InputError(f"cannot resume, because {recipes.describe(found)}; undo that, or choose another --out")
    if drift := _drift(task, config, changes):
        if (began := saved.metadata.get("config", Path(config).name)) != Path(config).name:
            raise InputError(f"this run began with {began}, not with {config} ({drift}); choose another --out")
        log.warning(
            f"The run keeps its stored recipe, from which {config} differs ({drift}). Only key=value changes it."
        )
    if "mesh" not in changes.get("train", {}):
        try:
            sharding.make_mesh(task.config.train.mesh)
        except InputError as error:
            log.info(f"The run's mesh does not fit these devices ({error}), so it goes on with the default one.")
            train = dataclasses.replace(task.config.train, mesh=sharding.MeshConfig())
            task.config = dataclasses.replace(task.config, train=train)
    return task


def _drift(task: Task[Any], config: PathLike, changes: recipes.Tree) -> str:
    """How the recipe's file differs from the run, in the sections that the run took from it."""
    settled = (*task.PREPARED, *task.INHERITED * bool(task.metadata["init"]))
    try:
        own = {name: value for name, value in read_request(config, ())[0].items() if name not in settled}
        now = type(task)(recipes.merge(recipes.merge(task.recipe, own), changes)).recipe
    except InputError as error:
        return str(error)
    return recipes.describe(recipes.differences(task.recipe, now))


def _fingerprint(model: PathLike | None) -> str | None:
    return files.digest(file) if model and (file := files.path(model) / WEIGHTS).is_file() else None
