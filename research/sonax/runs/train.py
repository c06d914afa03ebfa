"""`sonax.train`: starts a run, or resumes it."""

import contextlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sonax import config as recipes
from sonax import files, hosts, outputs, parts, resources, sharding
from sonax.checkpoints.manager import saved_steps
from sonax.checkpoints.tensors import save_tensors
from sonax.corpus.store import INDEX, Prepared, read_index
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.pipeline.windows import window_shards
from sonax.runs import environment, resume, setup
from sonax.runs.prepare import is_current, prepare, prepare_recipe
from sonax.runs.request import trusted
from sonax.tasks.base import StoredModel, Task
from sonax.tasks.stored import DESCRIPTION, WEIGHTS, file_names, read_task, write_task
from sonax.training import loop
from sonax.training.metrics import FILE as METRICS

_OWN_DATA = "data"
_FURTHER = "to train it further, give it to --init and choose another --out"


def train(
    config: PathLike,
    data: PathLike,
    out: PathLike,
    overrides: recipes.Overrides = (),
    *,
    init: PathLike | None = None,
    watch: loop.Watcher | None = None,
    trust: Collection[str] = (),
) -> Path:
    """Trains a recipe, from `init` if given. A corpus as `data` is first prepared inside the run.

    A run that has a checkpoint resumes from the recipe stored in it. `watch` is called with each logged step's metrics.
    """
    run, overrides = files.path(out), recipes.parse_overrides(overrides)
    trust = trusted(config, overrides, trust)
    hosts.connect()
    with outputs.claim(run):
        steps, saved = saved_steps(run), _saved(run, trust)
        finished = saved.config.train.steps if saved and (run / WEIGHTS).exists() else None
        if finished is not None and not steps:
            what = "a finished run without checkpoints" if (run / METRICS).exists() else "an exported model"
            raise InputError(f"{run} is {what}; {_FURTHER}")
        if saved and steps:
            model = StoredModel(resume.resumed(saved, config, overrides, init), {})
            if steps[-1] > (wanted := model.task.config.train.steps):
                raise InputError(f"{run} is already at step {steps[-1]}, past train.steps={wanted}")
            if finished not in (None, wanted, *steps):
                raise InputError(f"{run} finished at step {finished}, whose checkpoint is gone; {_FURTHER}")
            rows, prepared = _row_multiple(model.task), _data_of(model.task, data, run, trust)
        else:
            prepared = Prepared(
                data if _is_prepared(data) else prepare(config, data, run / _OWN_DATA, overrides), trust
            )
            model = setup.starting_point(config, overrides, prepared, init, trust)
            model.task.metadata |= resume.origins(config, prepared, init)
            read = resources.revisions(init, model.task.recipe) | prepared.index.get("revisions", {})
            model.task.metadata["revisions"] |= read
            rows = _row_multiple(model.task)
            model.task.metadata["window_shards"] = window_shards(prepared, model.task.config.train.window_shards, rows)

        task, job = model.task, setup.make_job(model, prepared, rows, run=run)
        done = finished == task.config.train.steps
        hosts.gather(None)  # every host has read the old description
        with hosts.together() as leading:
            if leading and steps:
                if not done:
                    (run / WEIGHTS).unlink(missing_ok=True)  # the newest checkpoint holds the same
                write_task(task, run)
            elif leading:
                with outputs.staged(run, DESCRIPTION, file_names(saved) if saved else ()) as scratch:
                    write_task(task, scratch)
            if leading and not done:
                environment.record(run, steps[-1] if steps else 0)
        if done and finished not in steps:
            return run
        weights = loop.train(job, task.config.train, sharding.make_mesh(task.config.train.mesh), run, watch)
        with hosts.together() as leading:
            if leading:
                save_tensors(run / WEIGHTS, weights)
    return run


def _saved(run: Path, trust: Collection[str]) -> Task[Any] | None:
    with hosts.together():
        if (run / DESCRIPTION).exists():
            return read_task(run, trust, also=["metrics"])
        outputs.check_empty(run, "a new run needs a folder of its own", but=(_OWN_DATA, "text", "tags"))
    return None


def _data_of(task: Task[Any], data: PathLike, run: Path, trust: Collection[str]) -> Prepared:
    """The data of a run that resumes, which must be what it began with."""
    own, aside, remedy = run / _OWN_DATA, run / f"{files.PARTIAL}{_OWN_DATA}", "undo that"
    with contextlib.ExitStack() as cleanup:
        if not _is_prepared(data):
            unchecked = {"data": {"mismatched": "unchecked"}}  # as data was whose recipe lacks the key
            recipe = recipes.merge(unchecked, task.recipe | read_index(own).get("recipe", {}))
            parts.check_trust(run, recipes.values_at(recipe, (*parts.MODEL_KEYS, "data.reader")), trust)
            if all(hosts.gather(is_current(recipe, data, own))):
                data = own
            else:  # the files were copied or edited, and only preparing them aside tells which
                if not hosts.index():
                    cleanup.callback(outputs.remove_scratch, aside)
                data, remedy = prepare_recipe(recipe, data, aside), remedy + f", go on with --data {own}" * own.exists()
        prepared = Prepared(data, trust)
        hosts.gather(None)
        if found := recipes.differences(task.metadata["data"], prepared.index["fingerprint"], "the data's fingerprint"):
            raise InputError(f"cannot resume, because {recipes.describe(found)}; {remedy}, or choose another --out")
        if prepared.folder != aside:
            return prepared
        with hosts.together() as leading:
            if leading:
                outputs.move_files(aside, own, INDEX)
    return Prepared(own, trust)


def _row_multiple(task: Task[Any]) -> int:
    """A run keeps the multiple that it began with, so that its batches stay the same on any mesh."""
    config = task.config.train
    shards = sharding.row_shards(sharding.make_mesh(config.mesh))
    rows: int = task.metadata.get("row_multiple") or config.rows_for(shards)
    task.metadata["row_multiple"] = rows
    if rows % (shards * config.accumulate):
        raise InputError(
            f"cannot resume with rows spread over {shards} devices: this run's batches were planned in multiples of "
            f"{rows}. Use fewer devices, or start a new run from it with --init"
        )
    return rows


def _is_prepared(data: PathLike) -> bool:
    folder = files.path(data)
    return (folder / INDEX).exists() or (folder / "shards").is_dir()
