"""The one train loop."""

import collections
import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from sonax import hosts, progress, sharding
from sonax.checkpoints.manager import Checkpoints
from sonax.errors import InputError
from sonax.layers.weights import parameter_count
from sonax.pipeline.dataset import Batches
from sonax.training.config import TrainConfig
from sonax.training.job import Batch, Job, Loss
from sonax.training.meter import Meter, Profiler
from sonax.training.metrics import BOARD, MetricsLog
from sonax.training.trainer import STOP, Trainer, TrainState, final_weights

Watcher = Callable[[dict[str, float]], None]


class Stopped(KeyboardInterrupt):
    """Training was told to stop, and has saved its state."""


def train(job: Job, config: TrainConfig, mesh: Mesh, run: Path, watch: Watcher | None = None) -> dict[str, np.ndarray]:
    """Trains from the newest good checkpoint up to `config.steps`, and returns the final weights."""
    trainer = Trainer(job, config, mesh)
    checkpoints = Checkpoints(run, config.keep)
    start, state = checkpoints.restore(trainer.abstract_state)
    progress.log.info(_announcement(job, trainer, fresh=not state))
    state = state or trainer.initial_state()
    if start:
        progress.log.info(f"Resuming at step {start}.")
    meter = Meter(config, trainer)

    def report(step: int, metrics: dict[str, Any], with_dev: bool) -> dict[str, float]:
        row = {name: metrics[name].item() for name in metrics if name not in (STOP, "skipped_in_a_row")}
        row |= meter.rates()
        if with_dev and job.dev:
            found = _dev_losses(trainer, state, job.dev, mesh)
            found |= job.dev_metrics(sharding.to_host(final_weights(state))) if job.dev_metrics else {}
            row |= {f"dev_{name}": value for name, value in found.items()}
            meter.reset()
        if curves:
            curves.write(step, row)
        if watch:
            watch({"step": step, **row})
        return row

    with contextlib.ExitStack() as stack:
        stack.callback(checkpoints.wait)
        told_to_stop = stack.enter_context(_stop_requests())
        profiler = stack.enter_context(Profiler(config.profile_at, run / BOARD))
        advance = stack.enter_context(progress.bar("Training", config.steps, start))
        curves = None if hosts.index() else stack.enter_context(contextlib.closing(MetricsLog(run, start)))
        batches = _on_device(job.train, mesh, start, config.steps, told_to_stop)
        metrics: dict[str, Any] = {STOP: False, "skipped_in_a_row": 0, "tokens": 0}

        for step in range(start + 1, config.steps + 1):
            profiler.before(step, state)
            batch, previous = meter.wait_for(batches), metrics
            state, metrics = trainer.step(state, batch, np.int32(step))
            # Waiting for the previous step, never this one, keeps the device busy. All hosts see the same.
            previous = jax.device_get(previous)
            meter.add(batch, previous["tokens"])
            if previous["skipped_in_a_row"] >= config.max_skipped:
                raise InputError(
                    f"the loss or its gradient was not finite for {config.max_skipped} steps in a row, up to "
                    f"step {step - 1}; the checkpoints are sound. Lower train.learning_rate, or check the data"
                )
            due = step % config.save_every == 0 or step == config.steps
            row = report(step, metrics, with_dev=due) if due or step % config.log_every == 0 else {}
            if due or previous[STOP]:
                if curves:
                    curves.flush()
                checkpoints.save(step, state, row.get("dev_loss"))
            if previous[STOP] and step < config.steps:
                raise Stopped(f"Stopped and saved at step {step}; run the same command to go on.")
            advance(note=f"loss {row['loss']:.3f}" if row else "")
    return sharding.to_host(final_weights(state))


def _announcement(job: Job, trainer: Trainer, *, fresh: bool) -> str:
    plan, dev = job.train.plan, len(job.dev.plan.shapes) if job.dev else 0
    parameters = parameter_count(trainer.skeleton)
    setup = fresh + len({trainer.parts(rows) for rows, *_ in plan.shapes} - {1})  # those add up the parts of a batch
    return (
        f"{parameters / 1e6:.1f}M parameters; {plan.steps_per_epoch} steps an epoch with "
        f"{plan.padding_share:.1%} padding; {setup + len(plan.shapes) + dev} programs left to compile: "
        f"{setup} to set up, and {len(plan.shapes)} train and {dev} dev shapes."
    )


def _on_device(
    batches: Batches, mesh: Mesh, start: int, stop: int | None, told_to_stop: threading.Event | None = None
) -> Iterator[Batch]:
    """Global batches, each sent to the devices one step ahead of its use."""
    waiting: collections.deque[Batch] = collections.deque()
    own, count = sharding.own_parts(mesh.devices, hosts.index())
    for parts in zip(*(batches.numpy(start=start, stop=stop, host=part, hosts=count) for part in own), strict=True):
        stop_B = np.full(len(next(iter(parts[0].values()))), bool(told_to_stop and told_to_stop.is_set()))
        waiting.append(sharding.global_batch([part | {STOP: stop_B} for part in parts], count, mesh))
        if len(waiting) > 1:
            yield waiting.popleft()
    yield from waiting


def _dev_losses(trainer: Trainer, state: TrainState, batches: Batches, mesh: Mesh) -> dict[str, float]:
    losses = [jax.device_get(trainer.evaluate(state, batch)) for batch in _on_device(batches, mesh, 0, None)]
    summed: Loss = jax.tree.map(lambda *values: np.sum(values, dtype=np.float64), *losses)
    return {name: float(mean) for name, mean in summed.means().items()}


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turns SIGTERM and a first Ctrl-C into an event. A second Ctrl-C interrupts at once."""
    event = threading.Event()

    def request(number: int, _: Any) -> None:
        if event.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        event.set()

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, request))
        yield event
