"""Turns a plan into batches of arrays: in tf.data, or as a NumPy iterator."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sonax import threads
from sonax.errors import InputError
from sonax.pipeline.plan import AnyPlan
from sonax.tensorflow import tensorflow

if TYPE_CHECKING:
    import tensorflow as tf

Arrays = dict[str, np.ndarray]
Gather = Callable[[list[np.ndarray], tuple[int, ...], int], Arrays]
Transform = Callable[[dict[str, Any]], dict[str, Any]]

_PARALLEL = 2
_NUMPY_THREADS = min(8, os.cpu_count() or 1)
_PREFETCH = 2
_ENDLESS = 2**62


class Batches:
    """A plan, and the `gather` that fills its batches. Unless it is `endless`, it makes one pass.

    `gather(rows, shape, step)` builds numeric arrays for one host's consecutive slice of a batch's rows. It must be
    pure: it runs on several threads, ahead of its turn. `transform` then maps its result in TensorFlow.

    Attributes:
        read_ahead: If set, it is called with a step, a host and the number of hosts before that step is gathered.
        numpy_transform: If set, it does what `transform` does, in NumPy.
        lean: Whether `numpy` takes that instead. It is slower, but TensorFlow needs 0.7 GB of memory.
    """

    read_ahead: Callable[[int, int, int], None] | None = None
    numpy_transform: Transform | None = None
    lean = False

    def __init__(self, plan: AnyPlan, gather: Gather, *, endless: bool, transform: Transform | None = None):
        self.plan, self.gather, self.endless, self.transform = plan, gather, endless, transform

    def dataset(self, *, start: int = 0, stop: int | None = None, host: int = 0, hosts: int = 1) -> tf.data.Dataset:
        """The batches from step `start` up to `stop`, with the rows of `host` among `hosts`."""
        steps = self._steps(start, stop, host, hosts)
        tf, first = tensorflow(), self._read(start, host, hosts)
        dtypes, ranks = [np.asarray(x).dtype for x in first.values()], {name: np.ndim(x) for name, x in first.items()}

        def read_in_order(step: np.ndarray) -> list[np.ndarray]:
            arrays = self._read(int(step), host, hosts)
            return [arrays[name] for name in ranks]

        def load(step: Any) -> dict[str, Any]:
            tensors = zip(ranks, tf.numpy_function(read_in_order, [step], dtypes), strict=True)
            batch = {name: tf.ensure_shape(tensor, [None] * ranks[name]) for name, tensor in tensors}
            return self.transform(batch) if self.transform else batch

        untraced, numbers = tf.autograph.experimental.do_not_convert(load), tf.data.Dataset.range(start, steps.stop)
        return numbers.map(untraced, num_parallel_calls=_PARALLEL, deterministic=True).prefetch(_PREFETCH)

    def numpy(self, *, start: int = 0, stop: int | None = None, host: int = 0, hosts: int = 1) -> Iterator[Arrays]:
        """`dataset` as NumPy arrays. An error in `gather` is raised as itself, at the step that causes it."""
        steps = self._steps(start, stop, host, hosts)
        finish: Any = (self.lean and self.numpy_transform) if self.transform else dict
        if finish:
            count = _NUMPY_THREADS if self.transform else _PARALLEL
            yield from threads.ahead(
                lambda step: finish(self._read(step, host, hosts)), steps, count, count + _PREFETCH
            )
            return
        iterator = self.dataset(start=start, stop=stop, host=host, hosts=hosts).as_numpy_iterator()
        for step in steps:
            try:
                batch = next(iterator)
            except tensorflow().errors.OpError:
                self._read(step, host, hosts)  # TensorFlow keeps only an exception's text; this raises the real one
                raise
            yield batch

    def _steps(self, start: int, stop: int | None, host: int, hosts: int) -> range:
        if not 0 <= host < hosts:
            raise InputError(f"host must lie in [0, {hosts}), got {host}")
        if uneven := [shape[0] for shape in self.plan.shapes if shape[0] % hosts]:
            raise InputError(f"{hosts} hosts cannot share a batch of {uneven[0]} rows; plan with row_multiple={hosts}")
        return range(start, (_ENDLESS if self.endless else self.plan.steps_per_epoch) if stop is None else stop)

    def _read(self, step: int, host: int, hosts: int) -> Arrays:
        if self.read_ahead:
            self.read_ahead(step, host, hosts)
        batch = self.plan.batch(step)
        return self.gather(batch.share(host, hosts), batch.shape, step)


def dataset(plan: AnyPlan, gather: Gather, *, transform: Transform | None = None, **where: Any) -> tf.data.Dataset:
    return Batches(plan, gather, endless=True, transform=transform).dataset(**where)


def batches(plan: AnyPlan, gather: Gather, *, transform: Transform | None = None, **where: Any) -> Iterator[Arrays]:
    return Batches(plan, gather, endless=True, transform=transform).numpy(**where)
