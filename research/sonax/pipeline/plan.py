"""Which examples form each global batch: a pure function of (seed, step), in a few fixed shapes.

Constructors take `examples`, any non-negative numbers, and their `lengths` (N, C): a row per entry of
`examples` and a column per padded axis, such as frames and tokens. The first column is the primary one.
"""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from sonax.errors import InputError
from sonax.pipeline import buckets, packing
from sonax.pipeline.mixing import Mixture

_EMPTY = -1
_SPARE_ROWS = 0.015  # give `packing.balance` room to move

# An epoch's batches, each as a (rows, places) grid of positions in `examples`, and its padded lengths.
Epoch = list[tuple[np.ndarray, np.ndarray]]


@dataclasses.dataclass(frozen=True)
class Batch:
    """The example numbers in each row (none in a filler row), and the padded length of each column."""

    rows: list[np.ndarray]
    shape: tuple[int, ...]
    epoch: int


class Plan:
    """An endless sequence of batches. Reaching any step costs the laying out of one epoch.

    Attributes:
        steps_per_epoch: the same for every epoch.
        shapes: each (rows, *lengths) that occurs, sorted.
        padding_share: the share of an epoch's primary cells that is padding, filler rows included.
    """

    def __init__(self, examples: np.ndarray, lengths_NC: np.ndarray, lay_out: Callable[[int], Epoch]):
        self._examples = np.asarray(examples)
        self._lengths_NC = lengths_NC
        self._epoch = functools.lru_cache(2)(lay_out)
        first = self._epoch(0)
        self.steps_per_epoch = len(first)
        self.shapes = sorted({(len(grid), *shape.tolist()) for grid, shape in first})
        used = np.concatenate([grid[grid != _EMPTY] for grid, _ in first])
        cells = sum(len(grid) * shape[0] for grid, shape in first)
        self.padding_share = float(1 - lengths_NC[used, 0].sum() / cells)

    def batch(self, step: int) -> Batch:
        epoch, index = divmod(int(step), self.steps_per_epoch)
        grid, shape = self._epoch(epoch)[index]
        return Batch([self._examples[row[row != _EMPTY]] for row in grid], tuple(shape.tolist()), epoch)

    def longest_first(self) -> "Plan":
        """The same batches, with their rows in descending order of primary length."""

        def ordered(grid: np.ndarray) -> np.ndarray:
            lengths_R = self._lengths_NC[grid, 0].sum(1, where=grid != _EMPTY)
            return grid[np.argsort(-lengths_R, kind="stable")]

        def lay_out(epoch: int) -> Epoch:
            return [(ordered(grid), shape) for grid, shape in self._epoch(epoch)]

        return Plan(self._examples, self._lengths_NC, lay_out)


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
    order = np.argsort(mixture.bounds_MC[:, 0], kind="stable")
    padded_M = np.maximum(mixture.bounds_MC[order, 0], padding_to)
    slots_by_bucket = np.split(order, buckets.boundaries(padded_M, frames_per_batch, max_shapes, row_multiple))

    def lay_out(epoch: int) -> Epoch:
        rng = np.random.default_rng([seed, epoch])
        drawn = mixture.draw(rng)
        shuffled = shuffle and (epoch > 0 or not sortagrad)
        batches = []
        for slots in slots_by_bucket:
            shape = _shape(mixture.bounds_MC[slots], padding_to)
            steps, rows = buckets.divide(len(slots), shape[0], frames_per_batch, row_multiple)
            members = drawn[rng.permutation(slots) if shuffled else slots]
            batches += [(_column(part, rows), shape) for part in np.array_split(members, steps)]
        return [batches[i] for i in rng.permutation(len(batches))] if shuffled else batches

    return Plan(examples, lengths_NC, lay_out)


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

    return Plan(examples, lengths_NC, lay_out)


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
    pack_N = packing.first_fit(lengths_NC[:, 0], capacity)
    packs = int((pack_N.max() + 1) * (1 + _SPARE_ROWS))
    steps, rows = buckets.divide(packs, capacity, frames_per_batch, row_multiple)
    pack_N = packing.balance(pack_N, lengths_NC, steps * rows, capacity, np.random.default_rng(seed))
    shape = _shape(packing.loads(pack_N, lengths_NC, steps * rows), capacity)
    grid = packing.grid(pack_N, steps * rows, _EMPTY)

    def lay_out(epoch: int) -> Epoch:
        order = np.random.default_rng([seed, epoch]).permutation(len(grid))
        return [(part, shape) for part in np.split(grid[order], steps)]

    return Plan(examples, lengths_NC, lay_out)


def _shape(lengths_NC: np.ndarray, least_primary: int) -> np.ndarray:
    shape = lengths_NC.max(0, initial=1)
    shape[0] = max(shape[0], least_primary)
    return shape


def _column(members: np.ndarray, rows: int) -> np.ndarray:
    grid = np.full((rows, 1), _EMPTY)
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
