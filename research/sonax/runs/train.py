"""`sonax.train`: starts a run, or resumes it."""

import contextlib
import dataclasses
from pathlib import Path

from sonax import config as recipes
from sonax import files, hosts, outputs, resources, runtime, sharding
from sonax.checkpoints.manager import saved_steps
from sonax.checkpoints.tensors import save_tensors
from sonax.corpus.store import INDEX, Prepared
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.runs import setup
from sonax.runs.load import CHECKPOINTS, read_bundle
from sonax.runs.prepare import is_current, prepare
from sonax.tasks import task_for
from sonax.tasks.bundle import DESCRIPTION, WEIGHTS, Bundle
from sonax.training import loop
from sonax.training.config import HARMLESS, TrainConfig
from sonax.training.metrics import FILE as METRICS

_HARMLESS = ("sampling.", "decoding.", *(f"train.{name}" for name in HARMLESS))
_OWN_DATA = "data"


def train(
    config: PathLike,
    data: PathLike,
    out: PathLike,
    overrides: recipes.Overrides = (),
    *,
    init: PathLike | None = None,
    watch: loop.Watcher | None = None,
) -> Path:
    """Trains a recipe, from `init` if given. A corpus as `data` is first prepared inside the run.

    `watch` is called with each logged step's metrics.
    """
    run = files.path(out)
    hosts.connect()
    runtime.use_compile_cache()
    with outputs.claim(run), contextlib.ExitStack() as cleanup:
        steps, saved = saved_steps(run / CHECKPOINTS), _saved(run)
        finished = task_for(saved.recipe).config.train.steps if saved and (run / WEIGHTS).exists() else None
        if finished is not None and not steps:
            what = "a finished run without checkpoints" if (run / METRICS).exists() else "an exported model"
            raise InputError(f"{run} is {what}; to train it further, give it to --init and choose another --out")
        own, trial = run / _OWN_DATA, run / f"{files.PARTIAL}{_OWN_DATA}"
        if _is_prepared(data):
            prepared = Prepared(data)
        elif not steps:
            prepared = Prepared(prepare(config, data, own, overrides))
        elif all(hosts.gather(is_current(config, data, own, overrides))):
            prepared = Prepared(own)
        else:  # the files were copied or edited, and only preparing them aside tells which
            if not hosts.index():
                cleanup.callback(outputs.remove_scratch, trial)
            prepared = Prepared(prepare(config, data, trial, overrides))
        if saved and steps:
            bundle = _resumed(saved, config, overrides, prepared, init)
        else:
            bundle = _started(config, overrides, prepared, init)
        task = task_for(bundle.recipe)
        wanted = task.config.train.steps
        if steps and steps[-1] > wanted:
            raise InputError(f"{run} is already at step {steps[-1]}, past train.steps={wanted}")
        if finished not in (None, wanted, *steps):
            raise InputError(
                f"{run} finished at step {finished}, whose checkpoint is gone; "
                "to train it further, give it to --init and choose another --out"
            )
        mesh = sharding.make_mesh(task.config.train.mesh)
        rows = _row_multiple(bundle, task.config.train, sharding.row_shards(mesh))
        if prepared.folder == trial:
            hosts.gather(None)
            with hosts.together() as leading:
                if leading:
                    outputs.move_files(trial, own, INDEX)
            prepared = Prepared(own)
        job = setup.make_job(task, bundle, prepared, rows)
        hosts.gather(None)  # every host has read the old description
        with hosts.together() as leading:
            if leading and steps:
                if finished != wanted:
                    (run / WEIGHTS).unlink(missing_ok=True)  # the newest checkpoint holds the same
                bundle.describe(run)
            elif leading:
                with outputs.staged(run, DESCRIPTION, saved.file_names() if saved else ()) as scratch:
                    bundle.describe(scratch)
        if finished == wanted and finished not in steps:
            return run
        weights = loop.train(job, task.config.train, mesh, run, run / CHECKPOINTS, watch)
        with hosts.together() as leading:
            if leading:
                save_tensors(run / WEIGHTS, weights)
    return run


def _saved(run: Path) -> Bundle | None:
    with hosts.together():
        if (run / DESCRIPTION).exists():
            return Bundle.described_in(run)
        outputs.check_empty(run, "a new run needs a folder of its own", but=(_OWN_DATA, "text", "tags"))
    return None


def _started(config: PathLike, overrides: recipes.Overrides, data: Prepared, init: PathLike | None) -> Bundle:
    """A new model, whose facts say what it was made from."""
    initial = read_bundle(init) if init else None
    bundle = setup.starting_point(setup.compose(config, overrides, data, initial), data, initial)
    inherited = initial.facts.get("revisions", {}) if initial else {}
    bundle.facts.update(
        data=data.index["fingerprint"],
        init=init and Path(init).name,
        init_fingerprint=_weights_fingerprint(init),
        revisions=inherited | resources.revisions(init, bundle.recipe) | data.index.get("revisions", {}),
    )
    return bundle


def _weights_fingerprint(model: PathLike | None) -> str | None:
    return files.digest(file) if model and (file := files.path(model) / WEIGHTS).is_file() else None


def _row_multiple(bundle: Bundle, config: TrainConfig, shards: int) -> int:
    """A run keeps the multiple that it began with, so that its batches stay the same on any mesh."""
    rows = bundle.facts.setdefault("row_multiple", config.rows_for(shards))
    if rows % (shards * config.accumulate):
        raise InputError(
            f"cannot resume with rows spread over {shards} devices: this run's batches were planned in multiples of "
            f"{rows}. Use fewer devices, or start a new run from it with --init"
        )
    return rows


def _is_prepared(data: PathLike) -> bool:
    folder = files.path(data)
    return (folder / INDEX).exists() or (folder / "shards").is_dir()


def _resumed(
    saved: Bundle, config: PathLike, overrides: recipes.Overrides, data: Prepared, init: PathLike | None
) -> Bundle:
    """The saved run, with any harmless changes. Other changes are refused."""
    recipe = setup.compose(config, overrides, data, saved if saved.facts["init"] else None).resolved()
    changes = recipes.differences(task_for(saved.recipe).resolved(), recipe)
    changes = {key: change for key, change in changes.items() if not key.startswith(_HARMLESS)}
    if saved.facts["data"] != data.index["fingerprint"]:
        changes["the data's fingerprint"] = (saved.facts["data"], data.index["fingerprint"])
    if (was := saved.facts.get("init_fingerprint")) and (now := _weights_fingerprint(init)):
        changes |= recipes.differences(was, now, "the fingerprint of --init")
    elif init and saved.facts["init"] != Path(init).name:
        changes["--init"] = (saved.facts["init"], Path(init).name)
    if changes:
        aside = data.folder.name.startswith(files.PARTIAL) and (own := data.folder.parent / _OWN_DATA).exists()
        remedy = f"undo that, go on with --data {own}" if aside else "undo that"
        raise InputError(f"cannot resume, because {recipes.describe(changes)}; {remedy}, or choose another --out")
    return dataclasses.replace(saved, recipe=recipe)
