"""Turns a plan into batches of arrays: in tf.data, or as a NumPy iterator."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sonax.errors import InputError
from sonax.pipeline.plan import Plan
from sonax.tensorflow import tensorflow

if TYPE_CHECKING:
    import tensorflow as tf

Arrays = dict[str, np.ndarray]
Gather = Callable[[list[np.ndarray], tuple[int, ...], int], Arrays]
Transform = Callable[[dict[str, Any]], dict[str, Any]]

_PARALLEL = 2
_PREFETCH = 2
_ENDLESS = 2**62


class Batches:
    """A plan, and the `gather` that fills its batches. Unless it is `endless`, it makes one pass.

    `gather(rows, shape, step)` builds numeric arrays for one host's consecutive slice of a batch's rows. It must be
    pure: it runs on several threads, ahead of its turn. `transform` then maps its result in TensorFlow.
    """

    def __init__(self, plan: Plan, gather: Gather, *, endless: bool, transform: Transform | None = None):
        self.plan, self.gather, self._transform = plan, gather, transform
        self._stop = _ENDLESS if endless else plan.steps_per_epoch

    def dataset(self, *, start: int = 0, stop: int | None = None, host: int = 0, hosts: int = 1) -> tf.data.Dataset:
        """The batches from step `start` up to `stop`, with the rows of `host` among `hosts`."""
        if not 0 <= host < hosts:
            raise InputError(f"host must lie in [0, {hosts}), got {host}")
        if uneven := [shape[0] for shape in self.plan.shapes if shape[0] % hosts]:
            raise InputError(f"{hosts} hosts cannot share a batch of {uneven[0]} rows; plan with row_multiple={hosts}")
        tf, first = tensorflow(), self._read(start, host, hosts)
        dtypes, ranks = [np.asarray(x).dtype for x in first.values()], {name: np.ndim(x) for name, x in first.items()}

        def read_in_order(step: np.ndarray) -> list[np.ndarray]:
            arrays = self._read(int(step), host, hosts)
            return [arrays[name] for name in ranks]

        def load(step: Any) -> dict[str, Any]:
            tensors = zip(ranks, tf.numpy_function(read_in_order, [step], dtypes), strict=True)
            batch = {name: tf.ensure_shape(tensor, [None] * ranks[name]) for name, tensor in tensors}
            return self._transform(batch) if self._transform else batch

        steps = tf.data.Dataset.range(start, self._stop if stop is None else stop)
        untraced = tf.autograph.experimental.do_not_convert(load)
        return steps.map(untraced, num_parallel_calls=_PARALLEL, deterministic=True).prefetch(_PREFETCH)

    def numpy(self, *, start: int = 0, stop: int | None = None, host: int = 0, hosts: int = 1) -> Iterator[Arrays]:
        """`dataset` as NumPy arrays. An error in `gather` is raised as itself, at the step that causes it."""
        iterator = self.dataset(start=start, stop=stop, host=host, hosts=hosts).as_numpy_iterator()
        for step in itertools.count(start):
            try:
                batch = next(iterator)
            except StopIteration:
                return
            except tensorflow().errors.OpError:
                self._read(step, host, hosts)  # TensorFlow keeps only an exception's text; this raises the real one
                raise
            yield batch

    def _read(self, step: int, host: int, hosts: int) -> Arrays:
        batch = self.plan.batch(step)
        share = len(batch.rows) // hosts
        return self.gather(batch.rows[host * share : (host + 1) * share], batch.shape, step)


def dataset(plan: Plan, gather: Gather, *, transform: Transform | None = None, **where: Any) -> tf.data.Dataset:
    return Batches(plan, gather, endless=True, transform=transform).dataset(**where)


def batches(plan: Plan, gather: Gather, *, transform: Transform | None = None, **where: Any) -> Iterator[Arrays]:
    return Batches(plan, gather, endless=True, transform=transform).numpy(**where)
