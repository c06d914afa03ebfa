"""Audio of any length as windows of speech, cut at pauses."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from sonax.models.vad import VoiceActivity
from sonax.tasks.speech_to_text.activity import SILENT_PEAK, frame_size, moving_mean, runs, speech_odds

_SURELY, _PERHAPS = 0.5, 0.2  # the odds from which a frame counts as speech, and from which it is kept
# The seconds that are kept on either side of speech: in a clip that then fits one window, and in a longer recording.
_WIDE_MARGIN, _MARGIN = 1.0, 0.25
_SHORTEST_SECONDS, _LEAST_FRAMES = 0.05, 5
_LEAST_PAUSE_SECONDS = 0.15  # a shorter silence may be part of a consonant
_BELOW_PEAK_DB, _ABOVE_FLOOR_DB = 31, 8


@dataclasses.dataclass(frozen=True, eq=False)
class Window:
    """Frames of a recording in order, though not all adjacent. Times count from the window's own start."""

    samples: np.ndarray
    rate: int
    odds_F: np.ndarray  # of speech
    origins_F: np.ndarray  # where in the recording each frame starts, in seconds
    long: bool = False  # whether the recording needs several windows
    features: np.ndarray | None = None  # stored ones, which a model reads in place of the samples

    @classmethod
    def of_features(cls, features_TF: np.ndarray, stride: int, rate: int) -> "Window":
        origins_F = np.arange(0, len(features_TF) * stride, frame_size(rate)) / rate
        samples = np.resize(np.array([1, -1], np.float32), len(features_TF) * stride)  # a sound without pauses
        return cls(samples, rate, np.ones_like(origins_F), origins_F, features=features_TF)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @property
    def frame_seconds(self) -> float:
        return frame_size(self.rate) / self.rate

    @functools.cached_property
    def speech_F(self) -> np.ndarray:
        """Which frames are speech. The detector also answers to the start of a note or a knock, but only briefly."""
        speech_F = self.odds_F == 1
        for start, stop in runs(self.odds_F > _SURELY):
            speech_F[start:stop] |= stop - start >= min(_LEAST_FRAMES, len(speech_F) - 1)
        return speech_F

    @property
    def has_speech(self) -> bool:
        return self.seconds >= _SHORTEST_SECONDS and bool(self.speech_F.any())

    def speech_until(self, seconds: Any) -> Any:
        """How many seconds of speech come before a time, or before each of several."""
        totals_F = np.append(0, np.cumsum(self.speech_F)) * self.frame_seconds
        return np.interp(seconds, np.arange(len(totals_F)) * self.frame_seconds, totals_F)

    def speech_within(self, start: float, end: float) -> tuple[float, float]:
        """That stretch, less any pause that it starts or ends in."""
        for first, last in self.pauses.tolist():
            start, end = (
                (last if first <= start < last < end else start),
                (first if start < first < end <= last else end),
            )
        return start, end

    def in_recording(self, start: float, end: float) -> tuple[float, float]:
        """Where a stretch of the window lies in the recording, to a millisecond."""
        times = np.clip([start, end], 0, self.seconds)
        frames = np.clip((times + [1e-6, -1e-6]) // self.frame_seconds, 0, len(self.origins_F) - 1).astype(int)
        start, end = (self.origins_F[frames] + times - frames * self.frame_seconds).round(3).tolist()
        return start, max(start, end)

    @functools.cached_property
    def pauses(self) -> np.ndarray:
        """The start and end of each pause. The detector's edges are blunt, so they are moved to those of the sound."""
        size = frame_size(self.rate) // 4
        decibels_T, likely_T = _decibels(self.samples, size), self.odds_F.repeat(4) > _SURELY
        likely_T, tick = likely_T[: len(decibels_T)], size / self.rate
        near_T = moving_mean(likely_T, round(0.1 / tick), round(0.15 / tick)) > 0
        second = round(1 / tick)
        peaks_T = np.lib.stride_tricks.sliding_window_view(np.pad(decibels_T, second, "edge"), 2 * second + 1).max(1)
        floor = np.percentile(decibels_T[decibels_T > -100], 3) if (decibels_T > -100).any() else 0
        limits_T = np.minimum(np.maximum(peaks_T - _BELOW_PEAK_DB, floor + _ABOVE_FLOOR_DB), peaks_T - 15)
        quiet_P2 = runs(~(near_T & (decibels_T > limits_T)))
        outer_P = (quiet_P2[:, 0] == 0) | (quiet_P2[:, 1] == len(decibels_T))
        return np.minimum(
            quiet_P2[outer_P | (np.diff(quiet_P2)[:, 0] * tick >= _LEAST_PAUSE_SECONDS)] * tick, self.seconds
        )

    def cut(self, earliest: float, latest: float, near: float, pull: float) -> tuple["Window", "Window"]:
        """In two, at the clearest pause between these times. Each second from `near` counts `pull` against one."""
        times_F = np.arange(len(self.odds_F)) * self.frame_seconds
        decibels_F = _decibels(self.samples, frame_size(self.rate))
        loudness_F = np.clip((decibels_F - decibels_F.max()) / 60 + 1, 0, 1)
        costs_F = np.mean([moving_mean(self.odds_F + loudness_F, n, n - 1) for n in (1, 2, 8)], axis=0)
        costs_F += pull * abs(times_F - near)
        before_F = times_F < times_F[np.where((earliest <= times_F) & (times_F <= latest), costs_F, np.inf).argmin()]
        return self._only(before_F), self._only(~before_F)

    def shortened(self, margin: float, *, final: bool) -> "Window":
        """Less all that is further than `margin` from speech. Unless this is the end, speech may follow at once."""
        frames = round(margin / self.frame_seconds)
        kept_F = moving_mean(np.append(self.odds_F > _PERHAPS, not final), frames, frames)[:-1] > 0
        return self if kept_F.all() else self._only(kept_F)

    def extended(self, samples: np.ndarray, odds_F: np.ndarray, origin: float) -> "Window":
        origins_F = np.append(self.origins_F, origin + np.arange(len(odds_F)) * self.frame_seconds)
        return Window(np.append(self.samples, samples), self.rate, np.append(self.odds_F, odds_F), origins_F, self.long)

    def _only(self, kept_F: np.ndarray) -> "Window":
        samples = self.samples[kept_F.repeat(frame_size(self.rate))[: len(self.samples)]]
        return Window(samples, self.rate, self.odds_F[kept_F], self.origins_F[kept_F], self.long)


def windows(
    blocks: Iterable[np.ndarray], rate: int, seconds: float, detector: VoiceActivity | None
) -> Iterator[Window]:
    """The speech of a recording, in windows of at most `seconds`. It holds little more than one of them.

    A clip that fits one window and has no long pause is passed on exactly as it is.
    """
    held, margin = Window(np.zeros(0, np.float32), rate, np.zeros(0, np.float32), np.zeros(0)), _WIDE_MARGIN
    sound = _FromFirstSound(blocks, rate, seconds)
    read = 0
    for samples, odds_F in speech_odds(sound, rate, detector):
        held = held.extended(samples, odds_F, (sound.skipped + read) / rate).shortened(margin, final=False)
        read += len(samples)
        if held.seconds > seconds + margin:
            held = held.shortened(margin := _MARGIN, final=False)
            held = yield from _full(held, seconds, spare=margin)
    if (held := held.shortened(margin, final=True)).seconds > seconds:
        held = yield from _full(held.shortened(_MARGIN, final=True), seconds, spare=0)
    if held.has_speech:
        yield held


def _full(held: Window, seconds: float, spare: float) -> Any:
    """Yields full windows for as long as more than `spare` would be left, and returns the rest."""
    while held.seconds > seconds + spare:
        window, held = dataclasses.replace(held, long=True).cut(seconds / 2, seconds, near=seconds, pull=3 / seconds)
        if window.has_speech:
            yield window
    return held


class _FromFirstSound:
    """Skips leading digital silence to the sample, so that its length cannot move any frame, window or word.

    Only a short clip keeps a short lead, as it would in any other implementation.
    """

    def __init__(self, blocks: Iterable[np.ndarray], rate: int, seconds: float):
        self._blocks, self._lead, self._short, self.skipped = iter(blocks), rate // 2, round(seconds * rate), 0

    def __iter__(self) -> Iterator[np.ndarray]:
        held: list[np.ndarray] = []
        for block in self._blocks:
            silent = 0 if held else int(np.argmax(np.append(abs(block) >= SILENT_PEAK, True)))
            self.skipped += silent
            held += [block[silent:]] * (silent < len(block))
            if held and self.skipped + sum(map(len, held)) > self._short:
                break
        else:
            if 0 < self.skipped < self._lead:
                held, self.skipped = [np.zeros(self.skipped, np.float32), *held], 0
        yield from held
        yield from self._blocks


def _decibels(samples: np.ndarray, size: int) -> np.ndarray:
    """The power of every `size` samples, less any constant offset."""
    frames_FW = np.pad(samples - samples.mean() * (samples != 0), (0, -len(samples) % size)).reshape(-1, size)
    return 10 * np.log10(np.einsum("fw,fw->f", frames_FW, frames_FW) / size + 1e-12)
