"""The two things a prepared folder may hold for speech to text: features, or audio to compute them from."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from sonax.audio.features import PCM_SCALE, FeatureConfig, extract, log_power, rescale
from sonax.audio.normalise import Kind, Normaliser
from sonax.audio.wave import Audio
from sonax.corpus.store import Prepared
from sonax.errors import InputError
from sonax.tensorflow import tensorflow

_BELOW_ANY_LOG = -100.0


class StoredFeatures:
    """Features that were computed when the folder was prepared."""

    def __init__(self, prepared: Prepared, config: FeatureConfig):
        self._prepared = prepared
        self._first = prepared.get("features", 0)
        if self._first.shape[1] != config.width:
            raise InputError(
                f"{prepared.folder} holds features of {self._first.shape[1]} bins, but the recipe has "
                f"{config.width}; prepare it again with this recipe"
            )

    def frames(self, examples: np.ndarray | int, speed: float = 1) -> Any:
        return self._prepared.lengths["features"][examples]

    def features(self, example: int) -> np.ndarray:
        return self._prepared.get("features", example)

    def empty(self, rows: int, frames: int) -> np.ndarray:
        return np.zeros((rows, frames, self._first.shape[1]), self._first.dtype)

    def read(self, example: int, speed: float) -> np.ndarray:
        return self.features(example)

    def decode(self, stored_BTF: Any, mask_BT1: Any, xp: Any) -> Any:
        return xp.asarray(stored_BTF, np.float32)


class StoredAudio:
    """16-bit audio, which is stretched as it is read, padded to `pad_samples`, and analysed in its batch."""

    def __init__(self, prepared: Prepared, config: FeatureConfig, pad_samples: int = 0):
        self._prepared, self._config, self._pad_samples = prepared, config, pad_samples

    def frames(self, examples: np.ndarray | int, speed: float = 1) -> Any:
        return self._config.frames(self._stretched(self._prepared.lengths["audio"][examples], speed))

    def features(self, example: int) -> np.ndarray:
        return extract(self._config, [self._prepared.get("audio", example)])[0]

    def empty(self, rows: int, frames: int) -> np.ndarray:
        return np.zeros((rows, self._config.span(frames)), np.float32)

    def read(self, example: int, speed: float) -> np.ndarray:
        pcm, rate = self._prepared.get("audio", example), self._config.rate
        played = Audio(pcm * np.float32(1 / PCM_SCALE), round(rate * speed)).resample(rate).samples
        samples = np.zeros(self._pad_samples or self._stretched(len(pcm), speed), np.float32)
        samples[: len(played)] = played[: len(samples)]
        return self._config.signal(samples)

    def decode(self, signal_BS: Any, mask_BT1: Any, xp: Any) -> Any:
        if self._config.kind == "waveform":
            return signal_BS[..., None]
        frame, rfft = (_frame, _rfft) if xp is np else (tensorflow().signal.frame, tensorflow().signal.rfft)
        logs_BTF = log_power(self._config, signal_BS, xp, frame, rfft)
        return rescale(self._config, xp.where(mask_BT1 > 0, logs_BTF, np.float32(_BELOW_ANY_LOG)), xp)

    def _stretched(self, samples: Any, speed: float) -> Any:
        return samples * self._config.rate // round(self._config.rate * speed)


def _frame(signal: np.ndarray, length: int, stride: int) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(signal, length, axis=-1)[..., ::stride, :]


def _rfft(frames_TW: np.ndarray) -> np.ndarray:
    from scipy import fft  # several times as fast as NumPy's on float32

    return fft.rfft(frames_TW)


def open_inputs(prepared: Prepared, config: FeatureConfig, pad_samples: int = 0) -> StoredAudio | StoredFeatures:
    if "audio" in prepared.lengths:
        return StoredAudio(prepared, config, pad_samples)
    if "features" in prepared.lengths:
        return StoredFeatures(prepared, config)
    raise InputError(f"{prepared.folder} holds neither audio nor features; prepare it with a speech-to-text recipe")


def fit_normaliser(
    kind: Kind,
    prepared: Prepared,
    examples: Sequence[int] | np.ndarray,
    config: FeatureConfig,
    *,
    sample_size: int = 100,
    seed: int = 0,
) -> Normaliser:
    """Fits on `examples`, or for "sampled" on at most `sample_size` of them, drawn without replacement."""
    inputs = open_inputs(prepared, config)
    examples = np.asarray(examples, np.int64)
    chosen = examples[inputs.frames(examples) > 0].tolist()
    if kind == "sampled":
        chosen = random.Random(seed).sample(chosen, min(sample_size, len(chosen)))
    return Normaliser.fit(kind, map(inputs.features, chosen))
