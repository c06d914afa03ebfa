"""How fast training goes, and where its time is spent."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from sonax.training import hardware
from sonax.training.config import TrainConfig
from sonax.training.job import Batch
from sonax.training.trainer import Trainer

_PROFILED_STEPS = 3


class Meter:
    """Throughput since the last reading."""

    def __init__(self, config: TrainConfig, trainer: Trainer):
        self._trainer = trainer
        peak = config.peak_tflops or hardware.peak_tflops(jax.devices()[0].device_kind)
        self._peak = peak and peak * 1e12 * jax.device_count()
        self._flops: dict[tuple[Any, ...], float] = {}
        self.reset()

    def reset(self) -> None:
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
                self._flops[shape] = self._trainer.model_flops(batch)
            self._work += self._flops[shape]

    def rates(self) -> dict[str, float]:
        seconds = time.perf_counter() - self._since
        rates = {"tokens_per_second": self._tokens / seconds, "input_wait": self._waited / seconds}
        if self._peak:
            rates["flops_utilisation"] = self._work / seconds / self._peak
        self.reset()
        return rates


class Profiler(contextlib.ExitStack):
    """Traces a few steps from `first` on, for TensorBoard."""

    def __init__(self, first: int | None, folder: Path):
        super().__init__()
        self._first, self._folder = first, folder

    def before(self, step: int, state: Any) -> None:
        if step == self._first:
            self.enter_context(jax.profiler.trace(str(self._folder)))
        elif step - _PROFILED_STEPS == self._first:
            jax.block_until_ready(state)
            self.close()
