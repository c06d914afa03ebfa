"""SpecAugment: bands of frequency and spans of time are blanked out."""

import dataclasses
from typing import Any

import numpy as np

from sonax.errors import InputError, unknown


@dataclasses.dataclass(frozen=True, kw_only=True)
class SpecAugment:
    """How many masks to draw, and how wide. The field names are fairseq's.

    Attributes:
        freq_mask_N: The number of frequency masks, each under `freq_mask_F` bins wide.
        time_mask_N: The number of time masks, each under `time_mask_T` frames and a share
            `time_mask_p` of the clip.
        mask_value: The fill; by default the mean of the whole clip.
    """

    freq_mask_N: int = 0
    freq_mask_F: int = 0
    time_mask_N: int = 0
    time_mask_T: int = 0
    time_mask_p: float = 1.0
    mask_value: float | None = None

    def __post_init__(self) -> None:
        if min(self.freq_mask_N, self.freq_mask_F, self.time_mask_N, self.time_mask_T) < 0:
            raise InputError(f"SpecAugment's counts and widths must not be negative: {self}")
        if not 0 <= self.time_mask_p <= 1:
            raise InputError(f"time_mask_p must lie in [0, 1], got {self.time_mask_p}")

    def draw(self, rng: np.random.Generator, frames: int, bins: int) -> tuple[list[slice], list[slice]]:
        """One clip's time masks and frequency masks. A clip of under `freq_mask_F` bins gets none."""
        if not frames or bins < self.freq_mask_F:
            return [], []
        time_bound = min(self.time_mask_T, int(self.time_mask_p * frames))
        return _spans(rng, self.time_mask_N, time_bound, frames), _spans(rng, self.freq_mask_N, self.freq_mask_F, bins)

    def apply(self, features_TF: Any, mask_T1: Any, hidden_T1: Any, hidden_1F: Any, xp: Any) -> Any:
        """Fills the hidden frames and bins, in the NumPy-like `xp`. Padding, where the mask is 0, stays 0."""
        fill: Any = self.mask_value
        if fill is None:
            frames = xp.maximum(xp.sum(mask_T1, axis=(-2, -1), keepdims=True), 1)
            fill = xp.sum(features_TF, axis=(-2, -1), keepdims=True) / (frames * features_TF.shape[-1])
        return xp.where(hidden_T1 | hidden_1F, mask_T1 * fill, features_TF)


POLICIES = {
    "lb": SpecAugment(freq_mask_N=1, freq_mask_F=27, time_mask_N=1, time_mask_T=100),
    "ld": SpecAugment(freq_mask_N=2, freq_mask_F=27, time_mask_N=2, time_mask_T=100),
    "sm": SpecAugment(freq_mask_N=2, freq_mask_F=15, time_mask_N=2, time_mask_T=70, time_mask_p=0.2),
    "ss": SpecAugment(freq_mask_N=2, freq_mask_F=27, time_mask_N=2, time_mask_T=70, time_mask_p=0.2),
}


def policy(choice: str | SpecAugment | None) -> SpecAugment | None:
    """Resolves a policy's name. None and "none" mean no masking."""
    if not isinstance(choice, str):
        return choice
    if choice != "none" and choice not in POLICIES:
        raise unknown("SpecAugment policy", choice, [*POLICIES, "none"])
    return POLICIES.get(choice)


def _spans(rng: np.random.Generator, count: int, bound: int, size: int) -> list[slice]:
    spans = []
    for for_width, for_start in rng.random((count, 2)).tolist():
        width = int(for_width * bound)
        start = int(for_start * (size - width))
        spans.append(slice(start, start + width))
    return spans
