"""Triangular filters that pool a power spectrum into mel bins, as (frequencies, bins) matrices."""

import numpy as np


def kaldi(hertz_F: np.ndarray, bins: int, top: float) -> np.ndarray:
    """Triangles of height 1, straight on the scale 1127 ln(1 + f/700), from 20 Hz to `top`."""

    def mel(hertz: np.ndarray | float) -> np.ndarray:
        return 1127 * np.log1p(hertz / 700)

    return _triangles(mel(hertz_F), np.linspace(mel(20), mel(top), bins + 2))


def slaney(hertz_F: np.ndarray, bins: int, top: float) -> np.ndarray:
    """Triangles of area 1, spaced evenly up to 1 kHz (mel 15) and geometrically from there to `top`."""
    step = np.log(6.4) / 27
    top_mel = 15 + np.log(top / 1000) / step if top > 1000 else 15 * top / 1000
    mels = np.linspace(0, top_mel, bins + 2)
    corners = 1000 * np.where(mels > 15, np.exp(step * (mels - 15)), mels / 15)
    return _triangles(hertz_F, corners) * 2 / (corners[2:] - corners[:-2])


def _triangles(points_F: np.ndarray, corners: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(points_F, corners[i : i + 3], [0, 1, 0]) for i in range(len(corners) - 2)], 1)
