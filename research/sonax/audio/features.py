"""Spectrogram features: Kaldi's filterbank, DeepSpeech2's linear spectrogram and Whisper's log-mel.

Every kind is the same computation with other constants: frames are tapered, Fourier transformed,
squared, weighted and logged. Functions that take `xp` run on any NumPy-like namespace, so JAX and
tf.data share one definition.
"""

import bisect
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from sonax.audio import filterbanks
from sonax.audio.wave import mono
from sonax.errors import InputError, unknown
from sonax.tuning import lanes

PCM_SCALE = 32768
_WINDOW_MS = {"fbank": 25, "linear": 20, "logmel": 25, "waveform": 0}
_CPU_BLOCKS, _ACCELERATOR_BLOCKS = (128, 256, 512), (512, 4096, 32768)  # frames: the only shapes that are compiled


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureConfig:
    """Which spectrogram to compute, from audio at `rate`.

    `window_ms` defaults to 25, or 20 for `linear`; `max_frequency` to half the rate. `linear` keeps
    every Fourier row up to `max_frequency` and ignores `bins`. A frame of `waveform` is one sample, as it is.

    >>> config = FeatureConfig(kind="linear")
    >>> config.frames(16000), config.width
    (99, 161)
    """

    kind: Literal["fbank", "linear", "logmel", "waveform"] = "fbank"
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
        if self.kind != "waveform" and (not 1 <= self.stride <= self.window or self.window < 3):
            raise InputError(
                f"at {self.rate} Hz the stride is {self.stride} samples and the window {self.window}; "
                "stride_ms must cover a sample and not exceed window_ms, which must cover three"
            )
        if not 20 < self.top_frequency <= self.rate / 2:
            raise InputError(
                f"max_frequency must be above 20 Hz and at most half the sample rate "
                f"({self.rate / 2:g} Hz), got {self.top_frequency:g}"
            )

    @property
    def window(self) -> int:
        """Samples in a frame."""
        if self.kind == "waveform":
            return 1
        return int(self.rate * (_WINDOW_MS[self.kind] if self.window_ms is None else self.window_ms) / 1000)

    @property
    def stride(self) -> int:
        """Samples from one frame to the next."""
        return 1 if self.kind == "waveform" else int(self.rate * self.stride_ms / 1000)

    @property
    def top_frequency(self) -> float:
        return self.rate / 2 if self.max_frequency is None else self.max_frequency

    @property
    def width(self) -> int:
        """Values in a frame of features."""
        if self.kind == "waveform":
            return 1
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


def extract(config: FeatureConfig, clips: Sequence[np.ndarray], dtype: type = np.float32) -> list[np.ndarray]:
    """The (frames, width) features of each clip: floats in [-1, 1] or PCM, at `config.rate`.

    Channels are averaged. A clip too short for one frame is an error.
    The clips are laid end to end and cut into blocks of a few fixed sizes, so no length causes a compilation.
    """
    if not (clips := [_samples(config, clip) for clip in clips]):
        return []
    if config.kind == "waveform":
        return [clip[:, None].astype(dtype, copy=False) for clip in clips]
    signals = list(map(config.signal, clips))
    firsts = np.cumsum([0, *(-(-len(signal) // config.stride) for signal in signals)]).tolist()
    spans = [slice(first, first + config.frames(len(clip))) for first, clip in zip(firsts, clips, strict=False)]
    logs_TF: np.ndarray = np.empty((spans[-1].stop, config.width), np.float32 if config.kind == "logmel" else dtype)
    starts = [first * config.stride for first in firsts]

    def fill(block: tuple[int, int]) -> None:
        low, joined = block[0] * config.stride, np.zeros(config.span(block[1]), np.float32)
        for number in range(
            bisect.bisect(starts, low) - 1, bisect.bisect_left(starts, low + len(joined), hi=len(clips))
        ):
            at = max(starts[number] - low, 0)
            piece = signals[number][max(low - starts[number], 0) :][: len(joined) - at]
            joined[at : at + len(piece)] = piece
        own_TF = logs_TF[block[0] :][: block[1]]
        own_TF[:] = np.asarray(_block(config, joined, logs_TF.dtype))[: len(own_TF)]

    sizes = _CPU_BLOCKS if jax.default_backend() == "cpu" else _ACCELERATOR_BLOCKS
    shared = [size for size in sizes if size * lanes.devices() <= len(logs_TF)]
    lanes.side_by_side(fill, list(lanes.blocks(len(logs_TF), shared or sizes[:1])))
    return [rescale(config, logs_TF[span], np).astype(dtype, copy=False) for span in spans]


def log_power(config: FeatureConfig, signal: Any, xp: Any, frame: Callable, rfft: Callable) -> Any:
    """The natural log of the weighted power spectrum of each frame of a signal. Leading axes are free.

    `frame(signal, length, stride)` cuts the last axis into whole frames. They are cut at the Fourier size,
    plus one earlier sample for pre-emphasis: the taper zeroes the excess faster than padding would.
    """
    taper_W, weights = _constants(config)
    padding = [(0, 0)] * (len(signal.shape) - 1) + [(1, len(taper_W) - config.window)]
    wide_TW = frame(xp.pad(signal, padding, "constant"), len(taper_W) + 1, config.stride)
    frames_TW = wide_TW[..., 1:]
    if config.kind == "fbank":
        first_T1 = frames_TW[..., :1]  # averaging offsets from it lets a constant cancel exactly
        mean_T1 = first_T1 + xp.mean(frames_TW[..., : config.window] - first_T1, axis=-1, keepdims=True)
        frames_TW = (frames_TW - mean_T1) - 0.97 * (wide_TW[..., :-1] - mean_T1)
    spectra_TK = rfft(frames_TW * taper_W)
    power_TK = xp.square(xp.real(spectra_TK)) + xp.square(xp.imag(spectra_TK))
    if config.kind == "linear":
        return xp.log(power_TK[..., : config.width] * weights + 1e-14)
    floor = np.finfo(np.float32).eps if config.kind == "fbank" else np.float32(1e-10)
    return xp.log(xp.maximum(power_TK @ weights, floor))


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


@functools.partial(jax.jit, static_argnums=(0, 2), compiler_options=lanes.UNTHREADED_FFT)
def _block(config: FeatureConfig, signal: jax.Array, dtype: np.dtype) -> jax.Array:
    with jax.default_matmul_precision("highest"):
        return log_power(config, signal, jnp, _frame, jnp.fft.rfft).astype(dtype)


def _frame(signal: jax.Array, length: int, stride: int) -> jax.Array:
    starts_T = jnp.arange(0, len(signal) - length + 1, stride)
    return jax.vmap(lambda start: jax.lax.dynamic_slice(signal, [start], [length]))(starts_T)


@functools.cache
def _constants(config: FeatureConfig) -> tuple[np.ndarray, np.ndarray]:
    """The taper, at the Fourier size; and (rows, width) filters, or for `linear` a gain per row."""
    window = config.window
    size = 2 ** math.ceil(math.log2(window)) if config.kind == "fbank" else window
    hertz_K = np.fft.rfftfreq(size, 1 / config.rate)
    if config.kind == "fbank":
        taper_W = PCM_SCALE * np.hanning(window) ** 0.85
        weights = filterbanks.kaldi(hertz_K, config.bins, config.top_frequency)
    elif config.kind == "logmel":
        taper_W = np.hanning(window + 1)[:-1]
        weights = filterbanks.slaney(hertz_K, config.bins, config.top_frequency)
    else:
        taper_W = np.hanning(window)
        doubled_K = np.pad(np.full(len(hertz_K) - 2, 2), 1, constant_values=1)
        weights = doubled_K[: config.width] / (config.rate * np.square(taper_W).sum())
    return np.pad(taper_W, (0, size - window)).astype(np.float32), weights.astype(np.float32)
