"""What a recipe would cost on a given slice, worked out without allocating it."""

import contextlib
import math
import re
from collections.abc import Collection
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import NamedSharding

from sonax import config as recipes
from sonax import sharding
from sonax.corpus.store import Prepared
from sonax.errors import InputError, unknown
from sonax.files import PathLike
from sonax.layers.weights import parameter_count
from sonax.runs import setup
from sonax.runs.request import trusted
from sonax.tasks.base import Task
from sonax.training.hardware import CHIPS, Chip
from sonax.training.job import Batch, Job
from sonax.training.trainer import STOP, Trainer
from sonax.tuning import target

_ASSUMED_UTILISATION = 0.4


class Planned(NamedTuple):
    """A job on an abstract mesh, with the abstract batch of the most rows times frames."""

    job: Job
    trainer: Trainer
    batch: Batch
    task: Task[Any]


def planned(
    config: PathLike,
    data: PathLike,
    overrides: recipes.Overrides,
    init: PathLike | None,
    devices: int,
    trust: Collection[str] = (),
) -> Planned:
    """A small sample of the corpus will do as `data`: it is repeated until it fills a few batches."""
    prepared = Prepared(data, trusted(config, overrides, trust))
    model, examples = setup.starting_point(config, overrides, prepared, init, trust), prepared.split("train")
    mesh = sharding.abstract_mesh((train := model.task.config.train).mesh, devices)
    rows = train.rows_for(sharding.row_shards(mesh))
    while (job := setup.make_job(model, prepared, rows, examples)).train.plan.steps_per_epoch < 4:
        examples = np.tile(examples, 4)
    plan, hosts = job.train.plan, sharding.row_shards(mesh)
    largest = max(
        range(min(plan.steps_per_epoch, 1000)), key=lambda step: len(plan.batch(step).rows) * plan.batch(step).shape[0]
    )
    share = next(job.train.numpy(start=largest, stop=largest + 1, host=0, hosts=hosts))
    share[STOP] = np.zeros(len(next(iter(share.values()))), bool)
    spread = NamedSharding(mesh, sharding.ROWS)
    batch = {
        name: jax.ShapeDtypeStruct((hosts * len(x), *x.shape[1:]), x.dtype, sharding=spread)
        for name, x in share.items()
    }
    return Planned(job, Trainer(job, train, mesh), batch, model.task)


def dry_run(
    config: PathLike,
    data: PathLike,
    overrides: recipes.Overrides = (),
    *,
    init: PathLike | None = None,
    slice_name: str | None = None,
    trust: Collection[str] = (),
) -> dict[str, Any]:
    """`slice_name` is such as v5litepod-256 or h100-8; by default the devices at hand are meant."""
    chip, devices = _slice(slice_name) if slice_name else (None, jax.device_count())
    job, trainer, batch, task = planned(config, data, overrides, init, devices, trust)
    flops, train = trainer.model_flops(batch), task.config.train
    state = _bytes_per_device(trainer.abstract_state)
    gradients = _bytes_per_device(trainer.abstract_state["weights"])
    with target.accelerator() if chip else contextlib.nullcontext():
        kept = trainer.activation_bytes(batch)
    activations = kept / train.accumulate / (devices / train.mesh.tensor)
    found = {
        "parameters": parameter_count(task.skeleton),
        "devices": devices,
        "train_shapes": job.train.plan.shapes,
        "dev_shapes": job.dev.plan.shapes if job.dev else [],
        "padding_share": round(job.train.plan.padding_share, 3),
        "flops_per_step": flops,
        "input_megabytes_per_step": round(sum(x.size * x.dtype.itemsize for x in batch.values()) / 1e6, 2),
        "gigabytes_per_device": {
            name: round(size / 1e9, 3)
            for name, size in (("state", state), ("gradients", gradients), ("activations", activations))
        },
    }
    if chip:
        found["chip_gigabytes"] = chip.gigabytes
        found["seconds_per_step_at_40_percent"] = round(
            flops / (devices * chip.tflops * 1e12 * _ASSUMED_UTILISATION), 4
        )
    return found


def _slice(name: str) -> tuple[Chip, int]:
    if not (parts := re.fullmatch(r"(\w+)-([1-9]\d{0,5})", name.lower().replace("v5e", "v5litepod"))):
        raise InputError(f"a slice is named like v5litepod-256 or h100-8, not {name!r}")
    if parts[1] not in CHIPS:
        raise unknown("chip", parts[1], CHIPS)
    return CHIPS[parts[1]], max(1, int(parts[2]) // CHIPS[parts[1]].units)


def _bytes_per_device(tree: Any) -> int:
    return sum(math.prod(leaf.sharding.shard_shape(leaf.shape)) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
