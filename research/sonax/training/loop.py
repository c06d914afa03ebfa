"""The one train loop."""

import collections
import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from sonax import hosts, progress, runtime, sharding
from sonax.checkpoints.manager import Checkpoints
from sonax.errors import InputError
from sonax.training import hardware
from sonax.training.config import TrainConfig
from sonax.training.job import Batch, Feed, Job
from sonax.training.metrics import MetricsLog
from sonax.training.step import STOP, State, Stepper, final_weights

_PROFILED_STEPS = 3
Watcher = Callable[[dict[str, float]], None]


class Stopped(KeyboardInterrupt):
    """Training was told to stop, and has saved its state."""


def train(
    job: Job, config: TrainConfig, mesh: Mesh, run: Path, saves: Path, watch: Watcher | None = None
) -> dict[str, np.ndarray]:
    """Trains from the newest good checkpoint up to `config.steps`, and returns the final weights."""
    runtime.use_compile_cache()
    stepper = Stepper(job, config, mesh)
    checkpoints = Checkpoints(saves, config.keep)
    start, state = checkpoints.restore(stepper.abstract_state)
    state = state or stepper.initial_state()
    if start:
        progress.log.info(f"Resuming at step {start}.")
    meter = _Meter(config, stepper)

    with contextlib.ExitStack() as stack:
        stack.callback(checkpoints.wait)
        told_to_stop = stack.enter_context(_stop_requests())
        advance = stack.enter_context(progress.bar("Training", config.steps, start))
        curves = None if hosts.index() else stack.enter_context(contextlib.closing(MetricsLog(run, start)))
        batches = _on_device(job.train, mesh, start, config.steps, told_to_stop)
        before: dict[str, Any] = {STOP: False, "skipped_in_a_row": 0, "tokens": 0}

        for step in range(start + 1, config.steps + 1):
            if step == config.profile_at:
                jax.profiler.start_trace(run / "tensorboard")
            batch = meter.wait_for(batches)
            state, metrics = stepper.update(state, batch, np.int32(step))
            # Reading the step before, never this one, keeps the device busy. All hosts read the same values.
            before, known = metrics, jax.device_get(before)
            meter.add(batch, known["tokens"])
            if known["skipped_in_a_row"] >= config.max_skipped:
                raise InputError(
                    f"the loss or its gradient was not finite for {config.max_skipped} steps in a row, up to step "
                    f"{step - 1}; the checkpoints are sound. Lower train.learning_rate, or check the data"
                )
            saving = step % config.save_every == 0 or step == config.steps
            row: dict[str, float] = {}
            if saving or step % config.log_every == 0:
                row = {name: value.item() for name, value in jax.device_get(metrics).items()} | meter.rates()
                del row[STOP], row["skipped_in_a_row"]
                if saving and job.dev:
                    row["dev_loss"] = _dev_loss(stepper, state, job.dev, mesh)
                if curves:
                    curves.write(step, row)
                if watch:
                    watch({"step": step, **row})
            if saving or known[STOP]:
                checkpoints.save(step, state, row.get("dev_loss"))
            if (
                config.profile_at
                and step == min(config.profile_at + _PROFILED_STEPS - 1, config.steps) > start
            ):
                jax.block_until_ready(state)
                with contextlib.suppress(RuntimeError):  # a resumed run may have passed the start
                    jax.profiler.stop_trace()
            if known[STOP] and step < config.steps:
                raise Stopped(f"Stopped and saved at step {step}; run the same command to go on.")
            advance(note=f"loss {row['loss']:.3f}" if row else "")
    return sharding.to_host(final_weights(state))


def _on_device(
    feed: Feed, mesh: Mesh, start: int, stop: int, flag: threading.Event | None = None
) -> Iterator[Batch]:
    """Global batches, each sent to the devices one step ahead of its use."""
    waiting: collections.deque[Batch] = collections.deque()
    for batch in (
        feed.numpy(start=start, stop=stop, host=hosts.index(), hosts=hosts.count()) if start < stop else ()
    ):
        rows = len(next(iter(batch.values())))
        waiting.append(
            sharding.global_batch(batch | {STOP: np.full(rows, bool(flag and flag.is_set()))}, mesh)
        )
        if len(waiting) > 1:
            yield waiting.popleft()
    yield from waiting


def _dev_loss(stepper: Stepper, state: State, feed: Feed, mesh: Mesh) -> float:
    total = count = 0.0
    for batch in _on_device(feed, mesh, 0, feed.plan.steps_per_epoch):
        loss = stepper.evaluate(state, batch)
        total, count = total + float(loss.total), count + float(loss.count)
    return total / max(count, 1)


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


class _Meter:
    """Throughput since the last reading."""

    def __init__(self, config: TrainConfig, stepper: Stepper):
        self._stepper = stepper
        peak = config.peak_tflops or hardware.peak_tflops(jax.devices()[0].device_kind)
        self._peak = peak and peak * 1e12 * jax.device_count()
        self._flops: dict[tuple[Any, ...], float] = {}
        self._reset()

    def _reset(self) -> None:
        self._since = time.perf_counter()
        self._waited = self._tokens = self._work = 0.0

    def wait_for(self, batches: Iterator[Batch]) -> Batch:
        started = time.perf_counter()
        batch = next(batches)
        self._waited += time.perf_counter() - started
        return batch

    def add(self, batch: Batch, tokens: float) -> None:
        self._tokens += float(tokens)
        if self._peak:
            shape = tuple(value.shape for value in batch.values())
            if shape not in self._flops:
                self._flops[shape] = self._stepper.model_flops(batch)
            self._work += self._flops[shape]

    def rates(self) -> dict[str, float]:
        seconds = time.perf_counter() - self._since
        rates = {"tokens_per_second": self._tokens / seconds, "input_wait": self._waited / seconds}
        if self._peak:
            rates["flops_utilisation"] = self._work / seconds / self._peak
        self._reset()
        return rates
