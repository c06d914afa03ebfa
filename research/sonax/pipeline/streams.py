"""Lays out one window of a large corpus, so that a host needs only its own shards and no new shape is compiled.

A batch's rows are cut into `row_multiple` consecutive slices. The same slice of all batches is a *stream*, which is
filled from a few shards. However many hosts there are, each reads whole streams, and the batches are the same.

The first window settles the shapes, with room to spare. A later one that needs more grows them by fixed steps.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from sonax.pipeline import buckets, packing

_ROOM = 1.06
_GROWTH = 1.2
_ROUNDS = 16  # of balancing, for each stream


@dataclasses.dataclass(frozen=True)
class Streams:
    homes_N: np.ndarray  # for each example, the place of its shard in the window
    shapes_KC: np.ndarray | None  # the first window's padded lengths
    places: int | None  # the first window's most examples in a row

    @property
    def is_first(self) -> bool:
        return self.shapes_KC is None

    def deal(self, members: np.ndarray, rows: int, streams: int) -> np.ndarray:
        """One example a row, as (steps, rows, 1). Within a stream they keep the order that they are given in."""
        steps, by_home = -(-len(members) // rows), np.argsort(self.homes_N[members], kind="stable")
        grid_SN = np.full((streams, steps * rows // streams), packing.EMPTY)
        for stream, places in enumerate(np.array_split(by_home, streams)):
            grid_SN[stream, np.arange(len(places)) * grid_SN.shape[1] // max(len(places), 1)] = members[np.sort(places)]
        return grid_SN.reshape(streams, steps, -1).swapaxes(0, 1).reshape(steps, rows, 1)

    def pack(
        self, lengths_NC: np.ndarray, capacity: int, frames_per_batch: int, streams: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each stream's rows for a whole number of steps, as (streams, rows, places), and their padded lengths."""
        if self.shapes_KC is not None:
            capacity = int(_grown(self.shapes_KC[0, 0], capacity))
        by_home = np.argsort(self.homes_N, kind="stable")
        before_N = np.cumsum(np.append(0, lengths_NC[by_home, 0]))
        by_stream = np.split(by_home, np.searchsorted(before_N[:-1], before_N[-1] * np.arange(1, streams) / streams))
        packings = [packing.first_fit(lengths_NC[members, 0], capacity) for members in by_stream]
        each_step = buckets.most_rows(capacity, frames_per_batch, streams) // streams
        packs = max(map(packing.with_spares, packings))
        if self.shapes_KC is not None:  # a few more rows cost less than a new shape
            totals_SC = np.array([lengths_NC[members].sum(0) for members in by_stream])
            packs = int(np.ceil(totals_SC / self.shapes_KC[0] * _ROOM)[:, 1:].max(initial=packs))
        packs = -(-packs // each_step) * each_step

        pack_N = np.empty(len(lengths_NC), np.int64)
        for stream, (members, own) in enumerate(zip(by_stream, packings, strict=True)):
            if len(members):
                pack_N[members] = stream * packs + packing.balance(
                    own, lengths_NC[members], packs, capacity, rng, _ROUNDS
                )
        grid_PN = packing.grid(pack_N, streams * packs)
        needed_C = packing.loads(pack_N, lengths_NC, streams * packs).max(0, initial=1)
        needed_C[0] = capacity
        shape_C = roomy([needed_C])[0] if self.shapes_KC is None else _grown(self.shapes_KC[0], needed_C)
        places = int(_grown(self.places or int(grid_PN.shape[1] * _GROWTH) + 1, grid_PN.shape[1]))
        grid_PN = np.pad(grid_PN, ((0, 0), (0, places - grid_PN.shape[1])), constant_values=packing.EMPTY)
        return grid_PN.reshape(streams, packs, places), shape_C


def roomy(shapes: Sequence[np.ndarray]) -> np.ndarray:
    """Shapes of ascending primary length, with room in the other columns. Each one covers those before it."""
    shapes_KC = np.maximum.accumulate(np.array(shapes))
    shapes_KC[:, 1:] = np.ceil(shapes_KC[:, 1:] * _ROOM)
    return shapes_KC


def fill_buckets(lengths_MC: np.ndarray, shapes_KC: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each shape that is used, with the slots for which it is the smallest that fits, from short to long.

    Slots that fit none make the largest shape grow.
    """
    shapes_KC = shapes_KC[np.lexsort(shapes_KC.T[::-1])]
    shapes_KC[-1] = _grown(shapes_KC[-1], lengths_MC.max(0))
    order = np.argsort(lengths_MC[:, 0], kind="stable")
    bucket_M = (lengths_MC[order, None] <= shapes_KC).all(-1).argmax(1)
    return [(order[bucket_M == bucket], shapes_KC[bucket]) for bucket in np.unique(bucket_M)]


def _grown(size: Any, needed: Any) -> Any:
    """`size`, times `_GROWTH` as often as it takes to reach `needed`.

    >>> _grown(np.array([100, 100]), np.array([90, 130])).tolist()
    [100, 144]
    """
    while np.any(size < needed):
        size = np.where(size < needed, np.ceil(size * _GROWTH), size).astype(np.int64)
    return size
