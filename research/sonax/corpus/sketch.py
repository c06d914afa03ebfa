"""A coarse description of a clip's sound, at 650 bytes a second, from which a whole corpus is checked."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonax.audio import filterbanks
from sonax.audio.wave import Audio
from sonax.corpus.rows import Clip
from sonax.corpus.shards import Example, Label, write_shard
from sonax.models.aligner import cepstra_of

FOLDER = "sketches"  # in a prepared folder
FRAMES_PER_SECOND = 50
TELEPHONE_HERTZ = 7000  # audio that reaches no higher is band-limited, whatever its rate

_WINDOW_SECONDS, _BINS, _TOP_HERTZ = 0.03, 26, 7600
_BAND_HERTZ, _CLIFF_DECIBELS, _FLOOR_DECIBELS, _FULL_BAND_SHARE, _HEARD_HERTZ = 250, 20, 45, 0.8, 16_000
_STEPS_PER_DEVIATION = 24
_STEADY = 1.0  # a level that varies less is that of silence, which has no shape to describe
_SIGNATURE_SHAPE = (32, 8)  # moments, cepstra


class Sketch(NamedTuple):
    cepstra_TC: np.ndarray  # int8, standardised over the clip
    statistics: dict[str, Any]


class Sketches:
    """Those of one shard's rows. They are stored as a shard themselves."""

    def __init__(self) -> None:
        self._examples: list[Example] = []
        self._notes: list[dict[str, Any]] = []

    def add(self, label: Label, clip: Clip) -> None:
        cepstra_TC, statistics = sketch(clip.audio)
        self._examples.append(Example(label, {"cepstra": cepstra_TC}))
        self._notes.append(statistics | {"origin": clip.row.origin})

    def write(self, path: Path, **notes: Any) -> None:
        write_shard(path, self._examples, notes | {"rows": self._notes})


def sketch(audio: Audio | None) -> Sketch:
    """The statistics are a `signature` that survives a change of format, and a `bandwidth` in Hz if that is limited."""
    import scipy.fft

    if audio is None or audio.seconds < 4 * _WINDOW_SECONDS:
        return Sketch(cepstra_of(np.zeros((1, _BINS)))[:0].astype(np.int8), {})
    taper_W, filters_KF = _constants(audio.rate)
    starts_T = np.arange(0, len(audio.samples) - len(taper_W), audio.rate / FRAMES_PER_SECOND).astype(int)
    frames_TW = sliding_window_view(audio.samples, len(taper_W))[starts_T]
    frames_TW *= taper_W
    power_TK = np.square(np.abs(scipy.fft.rfft(frames_TW)))
    x_TC = cepstra_of(np.log(power_TK[:, : len(filters_KF)] @ filters_KF + 1e-12))
    x_TC = (x_TC - x_TC.mean(0)) / (x_TC.std(0) + 1e-5) * (x_TC[:, 0].std() > _STEADY)
    statistics: dict[str, Any] = {"signature": _signature(x_TC)} if x_TC.any() else {}
    if hertz := _bandwidth(power_TK.mean(0), audio.rate):
        statistics["bandwidth"] = hertz
    return Sketch(np.clip(np.rint(_STEPS_PER_DEVIATION * x_TC), -127, 127).astype(np.int8), statistics)


@functools.cache
def _constants(rate: int) -> tuple[np.ndarray, np.ndarray]:
    """A taper, and mel filters with pre-emphasis. They cover the same frequencies at any rate."""
    import scipy.fft

    size = scipy.fft.next_fast_len(round(_WINDOW_SECONDS * rate), real=True)
    hertz_K = np.fft.rfftfreq(size, 1 / rate)
    hertz_K = hertz_K[hertz_K <= _TOP_HERTZ]
    filters_KF = filterbanks.kaldi(hertz_K, _BINS, _TOP_HERTZ) * np.square(np.sin(np.pi * hertz_K / 16_000))[:, None]
    return np.hanning(size).astype(np.float32), filters_KF.astype(np.float32)


def _signature(x_TC: np.ndarray) -> str:
    """Whether each of the first cepstra rises from one stretch of the clip to the next, as bits in hexadecimal."""
    moments, cepstra = _SIGNATURE_SHAPE
    edges_M = np.linspace(0, len(x_TC), moments + 2)
    sums_TC = np.pad(x_TC[:, :cepstra].cumsum(0), ((1, 1), (0, 0)))
    whole_M, part_M1 = edges_M.astype(int), edges_M[:, None] % 1
    sums_MC = (1 - part_M1) * sums_TC[whole_M] + part_M1 * sums_TC[whole_M + 1]
    return np.packbits(np.diff(sums_MC, 2, axis=0) > 0).tobytes().hex()


def _bandwidth(power_K: np.ndarray, rate: int) -> int:
    """Where the spectrum falls off a cliff and stays far down, well short of what the rate allows; or 0."""
    width = round(_BAND_HERTZ * 2 * (len(power_K) - 1) / rate)
    decibels_B = 10 * np.log10(power_K[: len(power_K) // width * width].reshape(-1, width).mean(1) + 1e-20)
    above_B = np.maximum.accumulate(decibels_B[::-1])[::-1]
    drops_B = np.where(above_B[3:] < above_B[0] - _FLOOR_DECIBELS, decibels_B[:-3] - above_B[3:], 0)
    if len(drops_B) and drops_B.max() > _CLIFF_DECIBELS:
        hertz = (drops_B.argmax() + 1) * width * rate / 2 / (len(power_K) - 1)
        if hertz < _FULL_BAND_SHARE * min(rate / 2, _HEARD_HERTZ):
            return int(round(hertz, -2))
    return rate // 2 if rate / 2 < TELEPHONE_HERTZ else 0
