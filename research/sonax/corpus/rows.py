"""What every corpus format is read into."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import numpy as np

from sonax.audio.wave import Audio

FRAMES_PER_SECOND = 100
"""The frame rate of stored fairseq features."""
DUPLICATE = "duplicate id"
"""How the reason of a repeated row begins."""


@dataclasses.dataclass(frozen=True, slots=True)
class AudioRef:
    """Where a row's audio, or its stored features, lie. Making one opens nothing."""

    path: str
    """It may go on inside an archive, as `shard-0.tar/a.mp3` does."""
    start: float | None = None
    """Seconds into the file. None takes the whole file."""
    duration: float | None = None
    """Seconds from `start`. None runs to the end."""
    channel: int | None = None
    """Counted from 0. None averages all channels."""
    byte_range: tuple[int, int] | None = None
    """Offset and size of a member of an uncompressed zip."""


@dataclasses.dataclass(slots=True)
class Row:
    """One utterance, as its manifest describes it."""

    id: str
    text: str
    origin: str
    """`file:line` of the manifest."""
    audio: AudioRef | Audio
    seconds: float | None = None
    """What the manifest claims, if anything. `Clip.seconds` is the truth."""
    speaker: str = ""
    language: str = ""
    """The language of `text`."""
    source_text: str = ""
    source_language: str = ""
    tags: str = ""
    split: str = ""
    """Empty unless the source says; then "train", "dev" or "test"."""


@dataclasses.dataclass(frozen=True, slots=True)
class Rejected:
    """A row that cannot be used, and why."""

    id: str
    origin: str
    reason: str
    split: str = dataclasses.field(default="", repr=False, compare=False)
    """As for a `Row`, where the reader could tell."""

    def __str__(self) -> str:
        return f"{self.origin}: {self.reason}"


class Reader(Protocol):
    """Reads one format. It is called for each pass over a corpus, and must give the same rows in the same order."""

    def __call__(self, path: Path, /) -> Iterable[Row | Rejected]: ...


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Clip:
    """A row with its content: audio or, for fairseq `.npy` rows, float32 features of shape (frames, bins)."""

    row: Row
    audio: Audio | None = None
    features: np.ndarray | None = None

    @property
    def seconds(self) -> float:
        if self.audio is not None:
            return self.audio.seconds
        assert self.features is not None
        return len(self.features) / FRAMES_PER_SECOND
