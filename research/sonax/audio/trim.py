"""Finds where a clip is quiet: the silence at its ends, and the best place to cut it."""

import numpy as np

_MARGIN = 2  # frames left on either side, which also makes any result long enough for one window


def trim(samples: np.ndarray, rate: int, decibels: float | None = None) -> np.ndarray:
    """Drops zeros and, if asked, 10 ms frames that lie `decibels` below the loudest. Some is always left.

    >>> trim(np.array([0, 0.001, 1, 0, 0.5, 0]), rate=100).tolist()
    [0.001, 1.0, 0.0, 0.5]
    >>> trim(np.array([0, 0.001, 0.001, 0.001, 1, 0, 0, 0, 0, 0.5, 0]), rate=100, decibels=40).tolist()
    [0.001, 0.001, 1.0, 0.0, 0.0, 0.0, 0.0, 0.5]
    """
    return samples[slice(*sounding(samples, rate, decibels))]


def sounding(samples: np.ndarray, rate: int, decibels: float | None = None) -> tuple[int, int]:
    """Where what `trim` keeps starts and stops."""
    size, start, stop = rate // 100, int(np.argmax(samples != 0)), len(samples) - int(np.argmax(samples[::-1] != 0))
    if stop - start < (_MARGIN + 1) * size:
        return 0, len(samples)
    if decibels is None:
        return start, stop
    power_T = np.square(samples[start : stop - (stop - start) % size].reshape(-1, size)).mean(1)
    loud = np.flatnonzero(power_T >= power_T.max() * 10 ** (-decibels / 10)).tolist()
    return start + max(loud[0] - _MARGIN, 0) * size, min(start + (loud[-1] + 1 + _MARGIN) * size, stop)


def quietest(samples: np.ndarray, hop: int, among: range, span: int) -> int:
    """The sample at the middle of the quietest `span` hops in a row, `among` those hops.

    >>> quietest(np.array([0, 0, 1, -1, 1, -1, 0.1, -0.1, 1, -1]), 2, range(1, 5), 1)
    6
    """
    power_T = samples[among.start * hop : among.stop * hop].reshape(-1, hop).var(1)
    return among[np.convolve(power_T, np.ones(span), "valid").argmin() + span // 2] * hop
