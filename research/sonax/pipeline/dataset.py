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
    """A plan, and the `gather` that fills its batches. Unless it is `endless`, it makes one pass."""

    def __init__(self, plan: Plan, gather: Gather, *, endless: bool, transform: Transform | None = None):
        self.plan, self.gather, self._transform = plan, gather, transform
        self._stop = None if endless else plan.steps_per_epoch

    def dataset(self, *, stop: int | None = None, **where: int) -> tf.data.Dataset:
        """The batches from step `start` up to `stop`, with the rows of `host` among `hosts`."""
        return dataset(self.plan, self.gather, stop=self._end(stop), transform=self._transform, **where)

    def numpy(self, *, stop: int | None = None, **where: int) -> Iterator[Arrays]:
        """`dataset` as NumPy arrays."""
        return batches(self.plan, self.gather, stop=self._end(stop), transform=self._transform, **where)

    def _end(self, stop: int | None) -> int | None:
        return self._stop if stop is None else stop


def dataset(
    plan: Plan,
    gather: Gather,
    *,
    start: int = 0,
    stop: int | None = None,
    host: int = 0,
    hosts: int = 1,
    transform: Transform | None = None,
) -> tf.data.Dataset:
    """This host's share of the batches from step `start` up to `stop`, or without end.

    `gather(rows, shape, step)` builds numeric arrays for one host's consecutive slice of a batch's rows.
    It must be pure: it runs on several threads, ahead of its turn. `transform` then maps its result
    in TensorFlow. An error in `gather` arrives as a `tf.errors.OpError` that quotes the message.
    """
    return _dataset(_reader(plan, gather, host, hosts), start, stop, transform)


def batches(
    plan: Plan,
    gather: Gather,
    *,
    start: int = 0,
    stop: int | None = None,
    host: int = 0,
    hosts: int = 1,
    transform: Transform | None = None,
) -> Iterator[Arrays]:
    """`dataset` as NumPy arrays. An error in `gather` is raised as itself, at the step that causes it."""
    read = _reader(plan, gather, host, hosts)
    iterator = _dataset(read, start, stop, transform).as_numpy_iterator()
    for step in itertools.count(start):
        try:
            batch = next(iterator)
        except StopIteration:
            return
        except tensorflow().errors.OpError:
            read(step)  # TensorFlow keeps only the text of an exception; reading again raises the real one
            raise
        yield batch


def _reader(plan: Plan, gather: Gather, host: int, hosts: int) -> Callable[[int], Arrays]:
    if not 0 <= host < hosts:
        raise InputError(f"host must lie in [0, {hosts}), got {host}")
    if uneven := [shape[0] for shape in plan.shapes if shape[0] % hosts]:
        raise InputError(f"{hosts} hosts cannot share a batch of {uneven[0]} rows; plan with row_multiple={hosts}")

    def read(step: int) -> Arrays:
        batch = plan.batch(step)
        share = len(batch.rows) // hosts
        return gather(batch.rows[host * share : (host + 1) * share], batch.shape, step)

    return read


def _dataset(
    read: Callable[[int], Arrays], start: int, stop: int | None, transform: Transform | None
) -> tf.data.Dataset:
    tf = tensorflow()
    kinds = {name: (np.asarray(array).dtype, np.ndim(array)) for name, array in read(start).items()}

    def read_in_order(step: np.ndarray) -> list[np.ndarray]:
        arrays = read(int(step))
        return [arrays[name] for name in kinds]

    def load(step: Any) -> dict[str, Any]:
        tensors = tf.numpy_function(read_in_order, [step], [dtype for dtype, _ in kinds.values()])
        batch = {
            name: tf.ensure_shape(tensor, [None] * rank)
            for (name, (_, rank)), tensor in zip(kinds.items(), tensors, strict=True)
        }
        return transform(batch) if transform else batch

    steps = tf.data.Dataset.range(start, _ENDLESS if stop is None else stop)
    untraced = tf.autograph.experimental.do_not_convert(load)
    return steps.map(untraced, num_parallel_calls=_PARALLEL, deterministic=True).prefetch(_PREFETCH)
