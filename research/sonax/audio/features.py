"""Spectrogram features: Kaldi's filterbank, DeepSpeech2's linear spectrogram and Whisper's log-mel.

Every kind is the same computation with other constants: frames, times a Fourier basis that has the
window and any pre-emphasis folded in, squared, pooled by filters, and logged. Functions that take `xp`
run on any NumPy-like namespace, so JAX and tf.data share one definition.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from sonax.audio import filterbanks
from sonax.audio.wave import mono
from sonax.errors import InputError, unknown

PCM_SCALE = 32768
_WINDOW_MS = {"fbank": 25, "linear": 20, "logmel": 25}
_BLOCK_FRAMES = (128, 1024)  # the only two shapes that are compiled


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureConfig:
    """Which spectrogram to compute, from audio at `rate`.

    `window_ms` defaults to 25, or 20 for `linear`; `max_frequency` to half the rate. `linear` keeps
    every Fourier row up to `max_frequency` and ignores `bins`.

    >>> config = FeatureConfig(kind="linear")
    >>> config.frames(16000), config.width
    (99, 161)
    """

    kind: Literal["fbank", "linear", "logmel"] = "fbank"
    rate: int = 16000
    bins: int = 80
    window_ms: float | None = None
    stride_ms: float = 10
    max_frequency: float | None = None

    def __post_init__(self) -> None:
        if self.kind not in _WINDOW_MS:
            raise unknown("feature kind", self.kind, _WINDOW_MS)
        if self.bins < 1:
            raise InputError(f"bins must be positive, got {self.bins}")
        if not 1 <= self.stride <= self.window:
            raise InputError(
                f"at {self.rate} Hz the stride is {self.stride} samples and the window {self.window}; "
                "stride_ms must cover a sample and not exceed window_ms"
            )
        if not 20 < self.top_frequency <= self.rate / 2:
            raise InputError(
                f"max_frequency must be above 20 Hz and at most half the sample rate "
                f"({self.rate / 2:g} Hz), got {self.top_frequency:g}"
            )

    @property
    def window(self) -> int:
        """Samples in a frame."""
        return int(self.rate * (_WINDOW_MS[self.kind] if self.window_ms is None else self.window_ms) / 1000)

    @property
    def stride(self) -> int:
        """Samples from one frame to the next."""
        return int(self.rate * self.stride_ms / 1000)

    @property
    def top_frequency(self) -> float:
        return self.rate / 2 if self.max_frequency is None else self.max_frequency

    @property
    def width(self) -> int:
        """Values in a frame of features."""
        return int(self.top_frequency * self.window // self.rate) + 1 if self.kind == "linear" else self.bins

    def frames(self, samples: Any) -> Any:
        """How many frames a count of samples gives (or an array of counts); 0 if there are too few."""
        if self.kind == "logmel":
            return samples // self.stride
        return (samples >= self.window) * ((samples - self.window) // self.stride + 1)

    def span(self, frames: int) -> int:
        """The length of the `signal` that gives this many frames."""
        return (frames - 1) * self.stride + self.window

    def signal(self, samples: np.ndarray) -> np.ndarray:
        """What the frames are cut from: the clip, reflected at its ends for `logmel`, less any remainder."""
        span = self.span(self.frames(len(samples)))
        return (np.pad(samples, self.window // 2, "reflect") if self.kind == "logmel" else samples)[:span]


def fbank(samples: np.ndarray, rate: int) -> np.ndarray:
    """Kaldi's filterbank features, (frames, 80), of floats in [-1, 1]: mono or (samples, channels).

    >>> fbank(np.zeros(16000), 16000).shape
    (98, 80)
    """
    return extract(FeatureConfig(rate=rate), [samples])[0]


def extract(config: FeatureConfig, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Float32 (frames, width) features of each clip: floats in [-1, 1] or PCM, at `config.rate`.

    Channels are averaged. A clip too short for one frame is an error.
    Clips are laid end to end and cut into fixed blocks, so no length causes a compilation.
    """
    clips = [_samples(config, clip) for clip in clips]
    counts = [config.frames(len(clip)) for clip in clips]
    gap = math.ceil(config.window / config.stride) - 1  # frames that would straddle two clips
    starts = np.cumsum([0, *(count + gap for count in counts)])
    stream = np.zeros(config.span(starts[-1] + _BLOCK_FRAMES[-1]), np.float32)
    for clip, start, count in zip(clips, starts * config.stride, counts, strict=False):
        stream[start : start + config.span(count)] = config.signal(clip)
    logs_TF = np.empty((starts[-1] + _BLOCK_FRAMES[-1], config.width), np.float32)
    for start, size in _blocks(starts[-1]):
        logs_TF[start : start + size] = _block(config, stream[start * config.stride :][: config.span(size)])
    return [rescale(config, logs_TF[start : start + n], np) for start, n in zip(starts, counts, strict=False)]


def log_power(config: FeatureConfig, frames_TW: Any, xp: Any) -> Any:
    """The natural log of each frame's pooled power spectrum. Leading axes are free."""
    cosines_WK, sines_WK, filters_KF = _matrices(config)
    if config.kind == "fbank":
        frames_TW = frames_TW - xp.mean(frames_TW, axis=-1, keepdims=True)
    power_TK = xp.square(frames_TW @ cosines_WK) + xp.square(frames_TW @ sines_WK)
    if config.kind == "linear":
        return xp.log(power_TK + 1e-14)
    floor = np.finfo(np.float32).eps if config.kind == "fbank" else np.float32(1e-10)
    return xp.log(xp.maximum(power_TK @ filters_KF, floor))


def rescale(config: FeatureConfig, logs_TF: Any, xp: Any) -> Any:
    """The step that needs a whole clip: `logmel` keeps the top 80 dB and maps them to about [-1, 1]."""
    if config.kind != "logmel":
        return logs_TF
    bels_TF = logs_TF / math.log(10)
    return (xp.maximum(bels_TF, xp.max(bels_TF, axis=(-2, -1), keepdims=True) - 8) + 4) / 4


def _samples(config: FeatureConfig, clip: np.ndarray) -> np.ndarray:
    samples = mono(clip, config.rate).samples
    if not config.frames(len(samples)):
        raise InputError(
            f"{len(samples)} samples are too few for one frame: "
            f"the window is {config.window} samples at {config.rate} Hz"
        )
    return samples


def _blocks(frames: int) -> Iterator[tuple[int, int]]:
    """(start, size) of blocks that cover the frames: large ones, then small ones for a short tail."""
    small, large = _BLOCK_FRAMES
    start = 0
    while start < frames:
        size = large if frames - start > large // 2 else small
        yield start, size
        start += size


@functools.partial(jax.jit, static_argnums=0)
def _block(config: FeatureConfig, signal: jax.Array) -> jax.Array:
    starts_T = jnp.arange(0, len(signal) - config.window + 1, config.stride)
    frames_TW = jax.vmap(lambda start: jax.lax.dynamic_slice(signal, [start], [config.window]))(starts_T)
    with jax.default_matmul_precision("highest"):
        return log_power(config, frames_TW, jnp)


@functools.cache
def _matrices(config: FeatureConfig) -> tuple[np.ndarray, ...]:
    """The real and imaginary Fourier bases (window, rows), and the filters (rows, width)."""
    window = config.window
    size = 2 ** math.ceil(math.log2(window)) if config.kind == "fbank" else window
    hertz_K = np.fft.rfftfreq(size, 1 / config.rate)
    basis_WK = np.fft.rfft(np.eye(window), size)
    if config.kind == "fbank":
        basis_WK *= PCM_SCALE * np.hanning(window)[:, None] ** 0.85
        basis_WK[:-1] -= 0.97 * basis_WK[1:]  # pre-emphasis; the window is zero at the first sample
        filters_KF = filterbanks.kaldi(hertz_K, config.bins, config.top_frequency)
    elif config.kind == "logmel":
        basis_WK *= np.hanning(window + 1)[:-1, None]
        filters_KF = filterbanks.slaney(hertz_K, config.bins, config.top_frequency)
    else:
        hann_W = np.hanning(window)
        basis_WK *= hann_W[:, None] / np.sqrt(config.rate * np.square(hann_W).sum())
        basis_WK[:, 1:-1] *= np.sqrt(2)
        filters_KF = np.eye(len(hertz_K), config.width)
    used_K = filters_KF.max(axis=1) > 0
    matrices = basis_WK.real[:, used_K], basis_WK.imag[:, used_K], filters_KF[used_K]
    return tuple(np.ascontiguousarray(matrix, np.float32) for matrix in matrices)
