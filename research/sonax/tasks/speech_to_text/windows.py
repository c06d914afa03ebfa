"""Audio of any length, taken a window at a time."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from sonax.audio.io import read_blocks
from sonax.audio.wave import Audio, mono
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.text.subtitles import Segment

_STAMP_SECONDS = 0.02
_GAP_SECONDS = 0.5
SILENT_PEAK = 1e-5


@dataclasses.dataclass(frozen=True)
class Transcript:
    """If the audio could not be read to its end, `error` says why, and `text` holds what came before."""

    text: str
    segments: tuple[Segment, ...]
    language: str | None
    seconds: float
    error: str | None = None


class Recording:
    """One recording on its way through a model. It holds little more than a window of audio."""

    def __init__(self, source: PathLike | Audio, rate: int, window: int, language: str | None):
        self._blocks, self._rate, self._window = _blocks(source, rate), rate, window
        self._held, self._used = np.zeros(0, np.float32), 0
        self._segments: list[Segment] = []
        self._error: str | None = None
        self.language = language
        self._fill()
        self.long = self.more

    @property
    def samples(self) -> np.ndarray:
        return self._held[: self._window]

    @property
    def more(self) -> bool:
        """Whether the audio goes on after this window."""
        return len(self._held) > self._window

    def up_to_a_pause(self) -> np.ndarray:
        return self.samples[: quiet_cut(self.samples, self._rate)] if self.more else self.samples

    def advance(self, samples: int, segments: Sequence[Segment]) -> None:
        """Moves on, keeping `segments`, whose times count from the start of the window."""
        start, end = self._used / self._rate, len(self.samples) / self._rate
        self._segments += [
            Segment(round(start + min(s.start, end), 3), round(start + min(s.end, end), 3), s.text)
            for s in segments
            if s.text.strip()
        ]
        self._held, self._used = self._held[samples:], self._used + samples
        self._fill()

    def transcript(self) -> Transcript:
        text = "".join(segment.text for segment in self._segments).strip()
        segments = tuple(dataclasses.replace(segment, text=segment.text.strip()) for segment in self._segments)
        return Transcript(text, segments, self.language, (self._used + len(self._held)) / self._rate, self._error)

    def _fill(self) -> None:
        """Starts the window after any digital silence, since a model would time its text from before that."""
        while True:
            try:
                while not self.more and (block := next(self._blocks, None)) is not None:
                    self._held = np.concatenate([self._held, block])
            except InputError as error:
                self._error = str(error)
            gap = int(np.argmax(np.append(np.abs(self.samples) >= SILENT_PEAK, True)))
            if gap < _GAP_SECONDS * self._rate:
                return
            self._held, self._used = self._held[gap:], self._used + gap


def _blocks(source: PathLike | Audio, rate: int) -> Iterator[np.ndarray]:
    if not isinstance(source, Audio):
        yield from read_blocks(source, rate)
    elif len(source.samples):
        yield mono(source.samples, source.rate).resample(rate).samples


def quiet_cut(samples: np.ndarray, rate: int) -> int:
    """The middle of the quietest fifth of a second in the second half.

    >>> quiet_cut(np.array([1.0] * 7 + [0, 0] + [1.0] * 3), rate=10)
    8
    """
    half, size = len(samples) // 2, rate // 5
    energy = np.cumsum(np.append(0, np.square(samples[half:], dtype=np.float64)))
    return half + int(np.argmin(energy[size:] - energy[:-size])) + size // 2


def stamped(
    tokens: Sequence[int], first_stamp: int, seconds: float
) -> tuple[list[tuple[float, float, list[int]]], float]:
    """Cuts Whisper's tokens into (start, end, tokens), and says how far they reach for sure.

    A last segment that was opened after another but never closed is left for the next window.

    >>> stamped([100, 7, 150, 150, 8], first_stamp=100, seconds=30)
    ([(0.0, 1.0, [7])], 1.0)
    """
    segments: list[tuple[float, float, list[int]]] = []
    start, text = 0.0, []
    for token in tokens:
        if token < first_stamp:
            text.append(token)
            continue
        time = (token - first_stamp) * _STAMP_SECONDS
        if text:
            segments.append((start, time, text))
        start, text = time, []
    closed = len(tokens) >= 2 and tokens[-1] >= first_stamp > tokens[-2]
    if segments and not closed and 0 < segments[-1][1] < seconds:
        return segments, segments[-1][1]
    return segments + ([(start, seconds, text)] if text else []), seconds
