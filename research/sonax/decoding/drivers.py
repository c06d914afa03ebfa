"""Two ways to drive a compiled decode loop from the host: one request in stages, or many through one batch."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from sonax.decoding.loop import DecodeState, Goal, unfinished

# (state, what its rows read, goal) to the state that meets the goal
Run = Callable[[DecodeState, Any, Goal], DecodeState]


@dataclasses.dataclass
class Batch:
    """Requests on the device. Each array of `state` and `given` holds the rows of `slots` requests in turn."""

    state: DecodeState
    given: Any
    slots: int
    labels: dict[int, Any]  # by slot, what the caller needs to know of each request; other slots are vacant

    def goal(self, until: int | None = None, spare: int = 0) -> Goal:
        capacity = self.state.tokens_BTK.shape[1]
        wanted_N = np.isin(np.arange(self.slots), list(self.labels))
        return Goal((wanted_N * min(until or capacity, capacity)).astype(np.int32), np.int32(spare))

    def on_host(self) -> DecodeState:
        """A copy of the state, without its cache."""
        return jax.tree.map(np.array, self.state._replace(cache=None))

    @property
    def form(self) -> Any:
        """Equal for two batches that can exchange requests."""
        return jax.tree.map(lambda rows: (len(rows) // self.slots, *rows.shape[1:]), (self.state, self.given))


def stages(run: Run, batch: Batch, marks: Iterable[int], tail: int = 1) -> Iterator[DecodeState]:
    """Yields the state at each mark, a number of steps, and when all is done."""
    for mark in itertools.chain(marks, [None]):
        batch.state = run(batch.state, batch.given, batch.goal(mark))
        yield (state := batch.on_host())
        if not unfinished(state, batch.goal().until_N, tail).any():
            return


def completed[T](
    run: Run, start: Callable[[Sequence[T]], Batch], requests: Sequence[T], size: int, tail: int = 1, refill: int = 0
) -> Iterator[tuple[Any, DecodeState]]:
    """Yields each request's label and rows as it finishes. Its slot goes to the next that waits.

    `start` readies up to `size` requests at a time, or after the first time `refill`.
    Those of another form wait for the batch to empty.
    """
    edges = [0, *range(size, len(requests), refill or size), len(requests)]
    groups = collections.deque(requests[first:last] for first, last in itertools.pairwise(edges) if first < last)
    waiting: Batch | None = None
    while waiting or groups:
        running, waiting = waiting or start(groups.popleft()), None
        while running.labels:
            relieved = waiting.form == running.form if waiting else bool(groups)
            goal = running.goal(spare=relieved * (len(running.labels) * 3 // 4))
            running.state = run(running.state, running.given, goal)
            yield from _finished(running, tail)
            for slot in sorted(set(range(running.slots)) - running.labels.keys()) if running.labels else ():
                waiting = waiting or (start(groups.popleft()) if groups else None)
                if not waiting or waiting.form != running.form:
                    break
                _transfer(waiting, running, slot)
                waiting = waiting if waiting.labels else None
        del running  # before the next cache is allocated


def _finished(batch: Batch, tail: int) -> Iterator[tuple[Any, DecodeState]]:
    state = batch.on_host()
    going_N = unfinished(state, batch.goal().until_N, tail)
    by_slot = jax.tree.map(lambda rows: rows.reshape(batch.slots, -1, *rows.shape[1:]), state)
    for slot in [slot for slot in batch.labels if not going_N[slot]]:
        yield batch.labels.pop(slot), jax.tree.map(lambda rows, slot=slot: rows[slot], by_slot)


def _transfer(source: Batch, target: Batch, slot: int) -> None:
    taken = min(source.labels)
    target.labels[slot] = source.labels.pop(taken)
    target.state, target.given = _copy_rows(
        (target.state, target.given), (source.state, source.given), slot, taken, target.slots
    )


@functools.partial(jax.jit, static_argnums=4, donate_argnums=0)
def _copy_rows(target: Any, source: Any, slot: jax.Array, taken: jax.Array, slots: int) -> Any:
    def copy(ours: jax.Array, theirs: jax.Array) -> jax.Array:
        rows = len(ours) // slots
        moved = jax.lax.dynamic_slice_in_dim(theirs, taken * rows, rows)
        return jax.lax.dynamic_update_slice_in_dim(ours, moved, slot * rows, axis=0)

    return jax.tree.map(copy, target, source)
