"""Temperature sampling across corpora or language pairs."""

import numpy as np

from sonax.errors import InputError


class Mixture:
    """An epoch's M slots, each of which draws from a few examples of one group and of similar length.

    A group with share p of all frames fills ceil(examples * q / p) slots, where q is p ** alpha,
    normalised. Its examples are used as evenly as that number allows, and which ones are left out or
    repeated changes with each draw. `bounds_MC` holds the greatest lengths each slot can draw, so batch
    shapes are the same in every epoch.
    """

    def __init__(self, lengths_NC: np.ndarray, groups: np.ndarray | None, alpha: float):
        if alpha < 0:
            raise InputError(f"alpha must not be negative, got {alpha}")
        group_N = np.zeros(len(lengths_NC), int)
        if groups is not None and alpha != 1:
            group_N = np.unique(groups, return_inverse=True)[1]
        sizes = np.bincount(group_N)
        frames = np.bincount(group_N, np.maximum(lengths_NC[:, 0], 1))
        share = frames / frames.sum()
        ratios = share**alpha / (share**alpha).sum() / share
        slot_counts = np.ceil(np.round(sizes * ratios, 6)).astype(int)
        by_group = np.split(np.lexsort((lengths_NC[:, 0], group_N)), sizes.cumsum()[:-1])
        self._groups = list(zip(by_group, slot_counts, strict=True))
        bounds = []
        for members, slots in self._groups:
            first, last = (_spread(len(members), slots, phase) for phase in (0, len(members) - 1))
            bounds.append(np.maximum(np.maximum.reduceat(lengths_NC[members], first), lengths_NC[members[last]]))
        self.bounds_MC = np.concatenate(bounds)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """For each slot, a row number of `lengths_NC`."""
        drawn = [members[_spread(len(members), slots, rng.integers(len(members)))] for members, slots in self._groups]
        return np.concatenate(drawn)


def _spread(size: int, slots: int, phase: int | np.integer) -> np.ndarray:
    """Systematic sampling: `slots` evenly spaced positions below `size`, moved by a phase below `size`."""
    return (np.arange(slots) * size + phase) // slots
