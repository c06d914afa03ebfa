"""`sonax.train`: starts a run, or resumes it."""

import dataclasses
from pathlib import Path

from sonax import config as recipes
from sonax import files, hosts, runtime, sharding
from sonax.checkpoints.manager import saved_steps
from sonax.checkpoints.tensors import save_tensors
from sonax.corpus.store import INDEX, Prepared
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.runs import folders, setup
from sonax.runs.load import CHECKPOINTS, read_bundle
from sonax.runs.prepare import prepare
from sonax.tasks import task_for
from sonax.tasks.bundle import DESCRIPTION, WEIGHTS, Bundle
from sonax.training import loop
from sonax.training.config import HARMLESS, TrainConfig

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
    with folders.claim(run, DESCRIPTION, "run", allowed=(_OWN_DATA, "text", "tags")):
        if (run / WEIGHTS).exists() and not (run / CHECKPOINTS).exists():
            raise InputError(f"{run} is an exported model; give it to --init and choose another --out")
        prepared = Prepared(data if _is_prepared(data) else prepare(config, data, run / _OWN_DATA, overrides))
        steps = saved_steps(run / CHECKPOINTS)
        if steps:
            bundle = _resumed(Bundle.described_in(run), config, overrides, prepared, init)
        else:
            initial = read_bundle(init) if init else None
            bundle = setup.starting_point(setup.compose(config, overrides, prepared, initial), prepared, initial)
            bundle.facts.update(data=prepared.index["fingerprint"], init=init and Path(init).name)
        task = task_for(bundle.recipe)
        if steps and steps[-1] > task.config.train.steps:
            raise InputError(f"{run} is already at step {steps[-1]}, past train.steps={task.config.train.steps}")
        mesh = sharding.make_mesh(task.config.train.mesh)
        job = setup.make_job(
            task, bundle, prepared, _row_multiple(bundle, task.config.train, sharding.row_shards(mesh))
        )
        hosts.gather(None)  # every host has read the old description
        with hosts.together() as leading:
            if leading:
                bundle.describe(run)
                if steps and steps[-1] < task.config.train.steps:
                    (run / WEIGHTS).unlink(missing_ok=True)  # the newest checkpoint holds the same
        weights = loop.train(job, task.config.train, mesh, run, run / CHECKPOINTS, watch)
        with hosts.together() as leading:
            if leading:
                save_tensors(run / WEIGHTS, weights)
    return run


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
    if init and saved.facts["init"] != Path(init).name:
        changes["--init"] = (saved.facts["init"], Path(init).name)
    if changes:
        raise InputError(f"cannot resume, because {recipes.describe(changes)}; undo that, or choose another --out")
    return dataclasses.replace(saved, recipe=recipe)
