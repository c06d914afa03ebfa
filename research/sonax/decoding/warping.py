"""Dynamic time warping: the path of a text through its audio, from how well each token suits each step."""

import numpy as np


def entries(gains_US: np.ndarray) -> np.ndarray:
    """The step at which the path with the greatest sum enters each row. It moves right, down, or both.

    >>> entries(np.array([[1, 1, -1, -1], [-1, -1, 1, -1], [-1, -1, -1, 1]])).tolist()
    [0, 2, 3]
    """
    totals_US = np.cumsum(gains_US, axis=1, dtype=np.float64)
    steps_S, best_S, trail = np.arange(gains_US.shape[1]), totals_US[0], []
    for gains_S, totals_S in zip(gains_US[1:], totals_US[1:], strict=True):
        diagonal_S = np.append(-np.inf, best_S[:-1])
        entering_S = np.maximum(best_S, diagonal_S) + gains_S - totals_S
        leading_S = np.maximum.accumulate(entering_S)
        trail.append((np.maximum.accumulate(np.where(entering_S == leading_S, steps_S, 0)), diagonal_S >= best_S))
        best_S = leading_S + totals_S
    found, step = [], steps_S[-1]
    for entered_S, moved_S in reversed(trail):
        found.append(step := entered_S[step])
        step -= moved_S[step]
    return np.array([0, *reversed(found)])


def median_filter(values_US: np.ndarray, width: int) -> np.ndarray:
    """Along each row, whose ends are repeated.

    >>> median_filter(np.array([[1, 9, 2, 3]]), 3).tolist()
    [[1, 2, 3, 3]]
    """
    wide_US = np.pad(values_US, ((0, 0), (width // 2, width // 2)), "edge")
    shifted = [wide_US[:, at : at + values_US.shape[1]] for at in range(width)]
    for last in range(width - 1, width // 2 - 1, -1):  # A bubble sort of whole arrays beats a sort for each value.
        for at in range(last):
            shifted[at : at + 2] = np.minimum(*shifted[at : at + 2]), np.maximum(*shifted[at : at + 2])
    return shifted[width // 2]
