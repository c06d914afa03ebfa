"""Mean and variance normalisation of features, per bin."""

import dataclasses
import zipfile
from collections.abc import Iterable
from typing import Any, Literal, get_args

import numpy as np

from sonax import files
from sonax.errors import InputError, unknown

Kind = Literal["none", "utterance", "global", "sampled"]
FITTED = ("global", "sampled")
"""The kinds that carry statistics: of a whole corpus as in fairseq, or of a sample as in DeepSpeech2."""


@dataclasses.dataclass(frozen=True, eq=False)
class Normaliser:
    """Subtracts a mean and divides by a deviation: the clip's own, or the stored `mean` and `std`.

    >>> Normaliser("utterance")(np.array([[1.0, 5.0], [3.0, 5.0]])).tolist()
    [[-1.0, 0.0], [1.0, 0.0]]
    """

    kind: Kind = "utterance"
    mean: np.ndarray | None = None
    std: np.ndarray | None = None
    norm_means: bool = True
    norm_vars: bool = True

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise unknown("normalisation", self.kind, get_args(Kind))
        if self.kind in FITTED and (self.mean is None or self.std is None):
            raise InputError(f"{self.kind} normalisation needs statistics; use Normaliser.fit or .load")

    def __call__(self, features_TF: np.ndarray) -> np.ndarray:
        """One clip's (frames, width) features, normalised, as float32."""
        self.check_width(features_TF.shape[-1])
        return self.apply(features_TF.astype(np.float32), np.ones((len(features_TF), 1), np.float32), np)

    def apply(self, features_TF: Any, mask_T1: Any, xp: Any) -> Any:
        """Normalises in the NumPy-like namespace `xp`, over any leading axes.

        The float mask is 0 on padding, which is left out of the statistics and comes out as 0.
        """
        if self.kind == "none":
            return features_TF * mask_T1
        mean, std = self.mean, self.std
        if self.kind == "utterance":
            weights_T1 = mask_T1 / xp.maximum(xp.sum(mask_T1, axis=-2, keepdims=True), 1)
            weights_1T = xp.swapaxes(weights_T1, -1, -2)
            first = features_TF[..., :1, :]  # summing offsets from it keeps a constant bin exact
            mean = first + weights_1T @ (features_TF - first)
            std = xp.sqrt(xp.maximum(weights_1T @ xp.square(features_TF - mean), 1e-10))
        centred_TF = features_TF - mean if self.norm_means else features_TF
        return (centred_TF / std if self.norm_vars else centred_TF) * mask_T1

    def check_width(self, width: int) -> None:
        if self.mean is not None and len(self.mean) != width:
            raise InputError(f"the normaliser was fitted on {len(self.mean)} bins; the features have {width}")

    @classmethod
    def fit(cls, kind: Kind, clips: Iterable[np.ndarray]) -> "Normaliser":
        """Pools the frames of (frames, width) arrays. Kinds without statistics leave `clips` unread."""
        if kind not in FITTED:
            return cls(kind)
        moments = Moments()
        for features_TF in clips:
            moments.add(features_TF)
        return moments.normaliser(kind)

    def save(self, path: files.PathLike) -> None:
        """Writes an `.npz` of float32 `mean` and `std`. Kinds without statistics write nothing."""
        if self.mean is not None and self.std is not None:
            with files.atomic(files.path(path)) as scratch, scratch.open("wb") as file:
                np.savez(file, mean=self.mean, std=self.std)

    @classmethod
    def load(cls, kind: Kind, path: files.PathLike) -> "Normaliser":
        """Reads what `save`, fairseq or DeepSpeech2 wrote. Kinds without statistics read nothing."""
        if kind not in FITTED:
            return cls(kind)
        try:
            with files.path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                mean, std = (stored[name].astype(np.float32).ravel() for name in ("mean", "std"))
        except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{path}: expected an .npz of `mean` and `std` ({error})") from error
        if mean.shape != std.shape or not np.isfinite([mean, std]).all() or (std <= 0).any():
            raise InputError(f"{path}: `mean` and `std` must be finite and of one size, and `std` positive")
        return cls(kind, mean, std)


class Moments:
    """A running mean and population variance of frames, as centred sums in float64."""

    def __init__(self) -> None:
        self._count = 0
        self._mean_F = np.zeros(1)
        self._squares_F = np.zeros(1)

    def add(self, features_TF: np.ndarray) -> None:
        if not (count := len(features_TF)):
            return
        features_TF = features_TF.astype(np.float64)
        shift_F = features_TF.mean(0) - self._mean_F
        share = count / (self._count + count)
        self._squares_F = self._squares_F + count * features_TF.var(0) + self._count * share * shift_F**2
        self._mean_F = self._mean_F + share * shift_F
        self._count += count

    def normaliser(self, kind: Kind) -> Normaliser:
        if not self._count:
            raise InputError(f"there are no frames to fit {kind} normalisation on")
        variance_F = self._squares_F / self._count
        std_F = np.sqrt(variance_F) + 1e-14 if kind == "sampled" else np.sqrt(np.maximum(variance_F, 1e-8))
        return Normaliser(kind, self._mean_F.astype(np.float32), std_F.astype(np.float32))
