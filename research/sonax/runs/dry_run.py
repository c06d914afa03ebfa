"""What a recipe would cost on a given slice, worked out without allocating it."""

import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import AbstractMesh, Mesh, NamedSharding

from sonax import config as recipes
from sonax import files, sharding
from sonax.corpus.store import Prepared
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.layers.weights import parameter_count
from sonax.progress import log
from sonax.runs import setup
from sonax.runs.request import trusted
from sonax.tasks.base import Task
from sonax.training import hlo as programs
from sonax.training.job import Batch, Job
from sonax.training.slices import NoCompiler, Slice
from sonax.training.trainer import STOP, Trainer
from sonax.tuning import target

_ASSUMED_UTILISATION = 0.4


class Planned(NamedTuple):
    """A job on a mesh of devices that need not exist, with the abstract batch of the most rows times frames."""

    job: Job
    trainer: Trainer
    batch: Batch
    task: Task[Any]
    mesh: Mesh | AbstractMesh


def planned(
    config: PathLike,
    data: PathLike,
    overrides: recipes.Overrides,
    init: PathLike | None,
    make_mesh: Callable[[sharding.MeshConfig], Mesh | AbstractMesh],
    trust: Collection[str] = (),
) -> Planned:
    """A small sample of the corpus will do as `data`: it is repeated until it fills a few batches."""
    prepared = Prepared(data, trusted(config, overrides, trust)).sample()
    model, examples = setup.starting_point(config, overrides, prepared, init, trust), prepared.split("train")
    mesh = make_mesh((train := model.task.config.train).mesh)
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
    return Planned(job, Trainer(job, train, mesh), batch, model.task, mesh)


def dry_run(
    config: PathLike,
    data: PathLike,
    overrides: recipes.Overrides = (),
    *,
    init: PathLike | None = None,
    slice_name: str | None = None,
    hlo: PathLike | None = None,
    trust: Collection[str] = (),
) -> dict[str, Any]:
    """Compiles the train step for a slice, such as v5litepod-256 or h100-8, and writes the program to `hlo`.

    Without a slice it describes the devices at hand, and compiles only for `hlo`.
    """
    where = Slice.named(slice_name) if slice_name else None
    if hlo and (old := files.path(hlo)).exists() and not old.read_bytes().startswith(b"HloModule"):
        raise InputError(f"{hlo} exists and is not a compiled program; choose another name")

    def make_mesh(mesh: sharding.MeshConfig) -> Mesh | AbstractMesh:
        try:
            return where.mesh(mesh) if where else sharding.make_mesh(mesh)
        except NoCompiler as error:
            if hlo or not where:
                raise
            log.warning(f"Nothing was compiled, so the memory is an estimate: {error}.")
            return sharding.abstract_mesh(mesh, where.size, where.copies)

    plan = planned(config, data, overrides, init, make_mesh, trust)
    found, compiling = _description(plan), bool(isinstance(plan.mesh, Mesh) and (where or hlo))
    # cuDNN builds its kernels only where there is a driver, so absent GPUs get the plain attention.
    with target.tracing_for({"tpu": "tpu", "cuda": "other"}[where.chip.platform] if where else target.platform()):
        sizes, program = _compiled(plan) if compiling else (_estimated(plan), "")
    found["gigabytes_per_device"] = {name: round(size / 1e9, 3) for name, size in sizes.items()}
    found["compiled"] = compiling
    if program:
        found["largest_collectives"] = programs.largest_collectives(program)
        found["attention_kernels"] = programs.attention_kernels(program)
    if hlo:
        files.write_text(files.path(hlo), program)
    if where:
        seconds = found["flops_per_step"] / (where.size * where.chip.tflops * 1e12 * _ASSUMED_UTILISATION)
        found["chip_gigabytes"] = where.chip.gibibytes
        found["fits"] = sizes["total"] <= where.usable_bytes
        found["seconds_per_step_at_40_percent"] = round(seconds, 4)
    return found


def _description(plan: Planned) -> dict[str, Any]:
    return {
        "parameters": parameter_count(plan.task.skeleton),
        "devices": plan.mesh.size,
        "mesh": dict(plan.mesh.shape),
        "train_shapes": plan.job.train.plan.shapes,
        "dev_shapes": plan.job.dev.plan.shapes if plan.job.dev else [],
        "padding_share": round(plan.job.train.plan.padding_share, 3),
        "flops_per_step": plan.trainer.model_flops(plan.batch),
        "input_megabytes_per_step": round(sum(x.size * x.dtype.itemsize for x in plan.batch.values()) / 1e6, 2),
    }


def _estimated(plan: Planned) -> dict[str, float]:
    shares = plan.task.config.train.accumulate * sharding.row_shards(plan.mesh)
    sizes = _weight_bytes(plan) | {"activations": plan.trainer.activation_bytes(plan.batch) / shares}
    return sizes | {"total": sum(sizes.values())}


def _compiled(plan: Planned) -> tuple[dict[str, float], str]:
    """The activations are then all that the compiler needs besides the state and the gradients."""
    log.info("Compiling the train step, which takes minutes for a large model.")
    step = plan.trainer.update.lower(plan.trainer.abstract_state, plan.batch, np.int32(1)).compile()
    memory, sizes = step.memory_analysis(), _weight_bytes(plan)
    assert memory is not None
    total = memory.argument_size_in_bytes + memory.temp_size_in_bytes
    total += memory.output_size_in_bytes - memory.alias_size_in_bytes
    return sizes | {"activations": max(total - sum(sizes.values()), 0), "total": total}, step.as_text() or ""


def _weight_bytes(plan: Planned) -> dict[str, float]:
    state = plan.trainer.abstract_state
    return {"state": _bytes_per_device(state), "gradients": _bytes_per_device(state["weights"])}


def _bytes_per_device(tree: Any) -> int:
    return sum(math.prod(leaf.sharding.shard_shape(leaf.shape)) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
