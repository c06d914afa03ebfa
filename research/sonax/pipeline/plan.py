"""Which examples form each global batch: a pure function of (seed, step), in a few fixed shapes.

Constructors take `examples`, any non-negative numbers, and their `lengths` (N, C): a row per entry of
`examples` and a column per padded axis, such as frames and tokens. The first column is the primary one.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Protocol

import numpy as np

from sonax.errors import InputError
from sonax.pipeline import buckets, packing, streams
from sonax.pipeline.mixing import Mixture
from sonax.pipeline.packing import EMPTY
from sonax.pipeline.streams import Streams

# An epoch's batches, each as a (rows, places) grid of positions in `examples`, and its padded lengths.
Epoch = list[tuple[np.ndarray, np.ndarray]]
# Settles what all epochs share, for a whole corpus or for a window's streams. Its result lays out any epoch.
Arrange = Callable[[Streams | None], Callable[[int], Epoch]]


@dataclasses.dataclass(frozen=True)
class Batch:
    """The example numbers in each row (none in a filler row), and the padded length of each column."""

    rows: list[np.ndarray]
    shape: tuple[int, ...]
    epoch: int

    def share(self, host: int, hosts: int) -> list[np.ndarray]:
        """The rows that one host reads."""
        size = len(self.rows) // hosts
        return self.rows[host * size : (host + 1) * size]


class AnyPlan(Protocol):
    """An endless sequence of batches."""

    @property
    def steps_per_epoch(self) -> int:
        """The same for every epoch."""

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Each (rows, *lengths) that occurs, sorted."""

    @property
    def padding_share(self) -> float:
        """The share of an epoch's primary cells that is padding, filler rows included."""

    def batch(self, step: int) -> Batch: ...


class Plan:
    """A plan that has all its examples at hand. Reaching any step costs the laying out of one epoch."""

    def __init__(self, examples: np.ndarray, lengths_NC: np.ndarray, arrange: Arrange):
        self._examples, self._lengths_NC, self._arrange = np.asarray(examples), lengths_NC, arrange
        self._streams: Streams | None = None

    def make_window(self, homes: np.ndarray, first: "Plan | None") -> None:
        """Makes this the plan of one window of a corpus, in the shapes of the `first` window's plan. See `streams`.

        `homes` has an entry for each example of the window. Greater numbers than that are variants of those.
        """
        for settled in ("_epoch", "_first"):
            vars(self).pop(settled, None)
        shapes_KC = None if first is None else np.array(first.shapes)[:, 1:]
        self._streams = Streams(homes[self._examples % len(homes)], shapes_KC, first.places if first else None)

    @functools.cached_property
    def _epoch(self) -> Callable[[int], Epoch]:
        return functools.lru_cache(2)(self._arrange(self._streams))

    @functools.cached_property
    def _first(self) -> Epoch:
        return self._epoch(0)

    @property
    def steps_per_epoch(self) -> int:
        return len(self._first)

    @property
    def places(self) -> int:
        """The most examples that a row may hold."""
        return self._first[0][0].shape[1]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return sorted({(len(grid), *shape.tolist()) for grid, shape in self._first})

    @property
    def padding_share(self) -> float:
        used = np.concatenate([grid[grid != EMPTY] for grid, _ in self._first])
        return float(1 - self._lengths_NC[used, 0].sum() / sum(len(grid) * shape[0] for grid, shape in self._first))

    def batch(self, step: int) -> Batch:
        epoch, index = divmod(int(step), self.steps_per_epoch)
        grid, shape = self._epoch(epoch)[index]
        return Batch([self._examples[row[row != EMPTY]] for row in grid], tuple(shape.tolist()), epoch)

    def examples_of(self, steps: range, host: int, hosts: int) -> np.ndarray:
        """All that one host reads in these steps."""
        shares = [np.zeros(0, int)]
        for epoch, index in (divmod(step, self.steps_per_epoch) for step in steps):
            share = np.split(self._epoch(epoch)[index][0], hosts)[host]
            shares.append(share[share != EMPTY])
        return self._examples[np.concatenate(shares)]

    def longest_first(self) -> "Plan":
        """The same batches, with their rows in descending order of primary length."""

        def ordered(grid: np.ndarray) -> np.ndarray:
            lengths_R = self._lengths_NC[grid, 0].sum(1, where=grid != EMPTY)
            return grid[np.argsort(-lengths_R, kind="stable")]

        def arrange(window: Streams | None) -> Callable[[int], Epoch]:
            lay_out = self._arrange(window)
            return lambda epoch: [(ordered(grid), shape) for grid, shape in lay_out(epoch)]

        return Plan(self._examples, self._lengths_NC, arrange)


def bucketed(
    examples: np.ndarray,
    lengths: np.ndarray,
    *,
    frames_per_batch: int,
    max_shapes: int = 8,
    row_multiple: int = 1,
    seed: int = 0,
    shuffle: bool = True,
    sortagrad: bool = False,
    padding_to: int = 1,
    groups: np.ndarray | None = None,
    alpha: float = 1.0,
) -> Plan:
    """One example a row, among others of similar length; every example once an epoch.

    A batch stays within `frames_per_batch`, padding included, unless `row_multiple` rows already exceed
    it. Rows are at least `padding_to` long. Epochs run from short to long without `shuffle`, as does the
    first with `sortagrad`. With `groups`, a label per example, and `alpha` below 1, small groups are
    repeated and large ones thinned: see `Mixture`.

    >>> plan = bucketed(np.arange(4), np.array([[10], [50], [9], [48]]), frames_per_batch=100)
    >>> plan.shapes, plan.steps_per_epoch
    ([(2, 10), (2, 50)], 2)
    """
    lengths_NC = _checked(
        examples, lengths, frames_per_batch=frames_per_batch, max_shapes=max_shapes, row_multiple=row_multiple
    )
    mixture = Mixture(lengths_NC, groups, alpha)

    def own_buckets() -> list[tuple[np.ndarray, np.ndarray]]:
        order = np.argsort(mixture.bounds_MC[:, 0], kind="stable")
        padded_M = np.maximum(mixture.bounds_MC[order, 0], padding_to)
        by_bucket = np.split(order, buckets.boundaries(padded_M, frames_per_batch, max_shapes, row_multiple))
        return [(slots, _shape(mixture.bounds_MC[slots], padding_to)) for slots in by_bucket]

    def lay_out(filled: list[tuple[np.ndarray, np.ndarray]], window: Streams | None, epoch: int) -> Epoch:
        rng = np.random.default_rng([seed, epoch])
        drawn = mixture.draw(rng)
        shuffled = shuffle and (epoch > 0 or not sortagrad)
        batches = []
        for slots, shape in filled:
            members = drawn[rng.permutation(slots) if shuffled else slots]
            if window:
                rows = buckets.most_rows(shape[0], frames_per_batch, row_multiple)
                batches += [(grid, shape) for grid in window.deal(members, rows, row_multiple)]
            else:
                steps, rows = buckets.divide(len(slots), shape[0], frames_per_batch, row_multiple)
                batches += [(_column(part, rows), shape) for part in np.array_split(members, steps)]
        return [batches[i] for i in rng.permutation(len(batches))] if shuffled else batches

    def arrange(window: Streams | None) -> Callable[[int], Epoch]:
        if not window:
            return functools.partial(lay_out, own_buckets(), None)
        shapes_KC = streams.roomy([shape for _, shape in own_buckets()]) if window.is_first else window.shapes_KC
        return functools.partial(lay_out, streams.fill_buckets(mixture.bounds_MC, np.array(shapes_KC)), window)

    return Plan(examples, lengths_NC, arrange)


def consecutive(
    examples: np.ndarray,
    lengths: np.ndarray,
    *,
    batch_size: int,
    row_multiple: int = 1,
    seed: int = 0,
    shuffle: bool = True,
    sortagrad: bool = False,
    padding_to: int = 1,
    groups: np.ndarray | None = None,
    alpha: float = 1.0,
) -> Plan:
    """DeepSpeech2's batches: `batch_size` examples in turn, then a short last batch. Options as `bucketed`.

    Each batch is padded to its own longest example, so shapes are many and change with every shuffle:
    `shapes` lists only the first epoch's. Compiled steps are better served by `bucketed`.
    """
    lengths_NC = _checked(examples, lengths, batch_size=batch_size, row_multiple=row_multiple)
    mixture = Mixture(lengths_NC, groups, alpha)

    def lay_out(epoch: int) -> Epoch:
        rng = np.random.default_rng([seed, epoch])
        drawn = mixture.draw(rng)
        shuffled = shuffle and (epoch > 0 or not sortagrad)
        members = rng.permutation(drawn) if shuffled else drawn[np.lexsort((drawn, lengths_NC[drawn, 0]))]
        return [
            (_column(part, len(part) + -len(part) % row_multiple), _shape(lengths_NC[part], padding_to))
            for part in np.split(members, range(batch_size, len(members), batch_size))
        ]

    return Plan(examples, lengths_NC, lambda window: lay_out)


def packed(
    examples: np.ndarray,
    lengths: np.ndarray,
    *,
    frames_per_batch: int,
    row_frames: int,
    row_multiple: int = 1,
    seed: int = 0,
) -> Plan:
    """Several examples a row, in one shape; every example once an epoch.

    Rows hold `row_frames`, or the longest example if that is more. The other columns get the capacity
    of their fullest row, after the rows are evened out. Rows are fixed; each epoch shuffles them anew.

    >>> lengths = np.array([[6, 1], [4, 3], [7, 2], [3, 2]])
    >>> packed(np.arange(4), lengths, frames_per_batch=100, row_frames=10).shapes
    [(2, 10, 4)]
    """
    lengths_NC = _checked(
        examples, lengths, frames_per_batch=frames_per_batch, row_frames=row_frames, row_multiple=row_multiple
    )
    capacity = max(row_frames, int(lengths_NC[:, 0].max()))

    def arrange(window: Streams | None) -> Callable[[int], Epoch]:
        rng = np.random.default_rng(seed)
        if window:
            grid_SPN, shape = window.pack(lengths_NC, capacity, frames_per_batch, row_multiple, rng)
            steps = grid_SPN.shape[1] * row_multiple // buckets.most_rows(shape[0], frames_per_batch, row_multiple)
        else:
            pack_N = packing.first_fit(lengths_NC[:, 0], capacity)
            steps, rows = buckets.divide(packing.with_spares(pack_N), capacity, frames_per_batch, row_multiple)
            pack_N = packing.balance(pack_N, lengths_NC, steps * rows, capacity, rng)
            shape = _shape(packing.loads(pack_N, lengths_NC, steps * rows), capacity)
            grid_SPN = packing.grid(pack_N, steps * rows)[None]

        def lay_out(epoch: int) -> Epoch:
            rng = np.random.default_rng([seed, epoch])
            by_stream = [np.split(grid[rng.permutation(len(grid))], steps) for grid in grid_SPN]
            return [(np.concatenate(slices), shape) for slices in zip(*by_stream, strict=True)]

        return lay_out

    return Plan(examples, lengths_NC, arrange)


def _shape(lengths_NC: np.ndarray, least_primary: int) -> np.ndarray:
    shape = lengths_NC.max(0, initial=1)
    shape[0] = max(shape[0], least_primary)
    return shape


def _column(members: np.ndarray, rows: int) -> np.ndarray:
    grid = np.full((rows, 1), EMPTY)
    grid[: len(members), 0] = members
    return grid


def _checked(examples: np.ndarray, lengths: np.ndarray, **sizes: int) -> np.ndarray:
    for name, size in sizes.items():
        if size < 1:
            raise InputError(f"{name} must be positive, got {size}")
    if not len(examples):
        raise InputError("there are no examples to batch")
    if len(lengths) != len(examples):
        raise ValueError(f"got {len(lengths)} rows of lengths for {len(examples)} examples")
    return np.asarray(lengths, np.int64).reshape(len(examples), -1)
