"""What a recogniser returns."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from sonax.text.subtitles import Segment


@dataclasses.dataclass(frozen=True)
class Word(Segment):
    confidence: float  # the mean probability of its tokens


@dataclasses.dataclass(frozen=True)
class Transcript:
    """If the audio could not be read to its end, `error` says why, and `text` holds what came before."""

    text: str
    segments: tuple[Segment, ...]
    language: str | None  # the first of `languages`, or the one asked for
    seconds: float
    error: str | None = None
    words: tuple[Word, ...] = ()  # if they were asked for
    languages: tuple[str, ...] = ()
    missed: tuple[tuple[float, float], ...] = ()  # the start and end of speech that got no words

    @classmethod
    def joined(cls, parts: Sequence["Transcript"]) -> "Transcript":
        """The whole of a recording, from the parts in which it was streamed."""

        def every(field: str) -> tuple[Any, ...]:
            return tuple(item for part in parts for item in getattr(part, field))

        return dataclasses.replace(
            parts[-1],
            text="".join(part.text for part in parts).strip(),
            language=(*every("languages"), parts[0].language)[0],
            languages=tuple(dict.fromkeys(every("languages"))),
            segments=every("segments"),
            words=every("words"),
            missed=every("missed"),
        )

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Transcript":
        """The inverse of `dataclasses.asdict`."""
        nested: dict[str, Any] = {
            "segments": tuple(Segment(**segment) for segment in fields["segments"]),
            "words": tuple(Word(**word) for word in fields["words"]),
            "languages": tuple(fields["languages"]),
            "missed": tuple(map(tuple, fields["missed"])),
        }
        return cls(**fields | nested)
