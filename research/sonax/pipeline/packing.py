"""Packs examples into rows: tightly by the primary length, then evenly by all lengths.

A packing is `pack_N`, the number of the pack that holds each example.
"""

import bisect

import numpy as np

EMPTY = -1  # a place in a row that holds no example

_SPARE_ROWS = 0.015
_MOST_CANDIDATES = 8
_FEWEST_PAIRS = 8192


def first_fit(lengths_N: np.ndarray, capacity: int) -> np.ndarray:
    """Fills one pack after another, always with the longest example that still fits."""
    waiting: dict[int, list[int]] = {}
    for example, length in enumerate(lengths_N.tolist()):
        waiting.setdefault(length, []).append(example)
    sizes = sorted(waiting)
    pack_N = np.empty(len(lengths_N), np.int64)
    pack = 0
    while sizes:
        room = capacity
        while fitting := bisect.bisect(sizes, room):
            size = sizes[fitting - 1]
            pack_N[waiting[size].pop()] = pack
            room -= size
            if not waiting[size]:
                del sizes[fitting - 1]
        pack += 1
    return pack_N


def with_spares(pack_N: np.ndarray) -> int:
    """The number of packs, with a few more that give `balance` room to move."""
    return int((pack_N.max(initial=-1) + 1) * (1 + _SPARE_ROWS))


def balance(
    pack_N: np.ndarray, lengths_NC: np.ndarray, packs: int, capacity: int, rng: np.random.Generator, rounds: int = 0
) -> np.ndarray:
    """Evens out the loads of `packs` packs in every column, keeping the first within `capacity`.

    Each round pairs full packs with empty ones, and each pair makes the one swap or move that most
    lowers its sum of squared relative loads. Later rounds attend only to the fullest packs.
    """
    count, columns = lengths_NC.shape
    nothing = count  # an extra example of no length: swapping with it is a move
    pack_N = np.append(pack_N, 0)
    lengths_NC = np.pad(lengths_NC, ((0, 1), (0, 0)))
    weights_C = (packs / np.maximum(lengths_NC.sum(0), 1)).astype(np.float32)
    tries = np.arange(min(_MOST_CANDIDATES, count // packs + 1))
    for round_ in range(rounds or np.clip(4_000_000 // count, 30, 100)):
        loads_PC = loads(pack_N, lengths_NC, packs)
        members, starts_P, sizes_P = _members(pack_N[:count], packs)
        places_PK = (rng.integers(count, size=(packs, 1)) + tries) % np.maximum(sizes_P, 1)[:, None]
        offers_PK = np.where(sizes_P[:, None], members.take(starts_P[:, None] + places_PK, mode="clip"), nothing)
        offers_PK = np.pad(offers_PK, ((0, 0), (1, 0)), constant_values=nothing)

        order = np.argsort((loads_PC * weights_C * rng.normal(1, 0.01, (packs, 1))).max(1), kind="stable")
        pairs = min(packs // 2, max(int(packs * 0.8**round_), _FEWEST_PAIRS))
        light, heavy = rng.permutation(order[: packs // 2])[:pairs], order[packs - pairs :]
        change_PKK = np.zeros((len(light), len(tries) + 1, len(tries) + 1), np.float32)
        for column in range(columns):
            offered_PK = lengths_NC[offers_PK, column].astype(np.float32)
            moved_PKK = offered_PK[heavy, :, None] - offered_PK[light, None, :]
            light_P, heavy_P = (loads_PC[side, column, None, None].astype(np.float32) for side in (light, heavy))
            change_PKK += weights_C[column] ** 2 * moved_PKK * (light_P - heavy_P + moved_PKK)
            if column == 0:
                change_PKK[(moved_PKK > capacity - light_P) | (moved_PKK < heavy_P - capacity)] = np.inf
        given, taken = divmod(change_PKK.reshape(-1, (len(tries) + 1) ** 2).argmin(1), len(tries) + 1)
        pack_N[offers_PK[heavy, given]] = light
        pack_N[offers_PK[light, taken]] = heavy
    return pack_N[:count]


def loads(pack_N: np.ndarray, lengths_NC: np.ndarray, packs: int) -> np.ndarray:
    """The summed lengths of each pack, (packs, C)."""
    return np.stack([np.bincount(pack_N, column, packs) for column in lengths_NC.T], 1).astype(np.int64)


def grid(pack_N: np.ndarray, packs: int) -> np.ndarray:
    """The examples of each pack as a row, padded with `EMPTY`."""
    members, _, sizes_P = _members(pack_N, packs)
    rows = np.full((packs, sizes_P.max()), EMPTY, np.int32)
    rows[np.arange(sizes_P.max()) < sizes_P[:, None]] = members
    return rows


def _members(pack_N: np.ndarray, packs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The examples ordered by pack, and each pack's start and size in that order."""
    sizes_P = np.bincount(pack_N, minlength=packs)
    return np.argsort(pack_N, kind="stable"), sizes_P.cumsum() - sizes_P, sizes_P
