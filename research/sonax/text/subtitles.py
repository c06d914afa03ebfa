"""Timed text as SubRip (SRT) and WebVTT."""

import dataclasses
import html
import re
from collections.abc import Iterable, Iterator


@dataclasses.dataclass(frozen=True)
class Segment:
    """Text spoken from `start` to `end`, in seconds."""

    start: float
    end: float
    text: str


def srt(segments: Iterable[Segment]) -> str:
    """SRT has no escapes, so an invisible word joiner breaks up what a player would take for markup.

    >>> print(srt([Segment(0, 61.5, "Hello.")]).strip())
    1
    00:00:00,000 --> 00:01:01,500
    Hello.
    """
    cues = ((times, re.sub(r"(<|\{(?=\\)|--(?=>))", "\\1\u2060", text)) for times, text in _cues(segments, ","))
    return "".join(f"{number}\n{times}\n{text}\n\n" for number, (times, text) in enumerate(cues, 1))


def vtt(segments: Iterable[Segment]) -> str:
    cues = (f"{times}\n{html.escape(text, quote=False)}\n\n" for times, text in _cues(segments, "."))
    return "WEBVTT\n\n" + "".join(cues)


def _cues(segments: Iterable[Segment], point: str) -> Iterator[tuple[str, str]]:
    """Times and text. A blank line would end a cue, so none is kept; a cue lasts at least a millisecond."""
    for segment in segments:
        if text := "\n".join(line.strip() for line in segment.text.splitlines() if line.strip()):
            start = max(round(segment.start * 1000), 0)
            end = max(round(segment.end * 1000), start + 1)
            yield f"{_clock(start, point)} --> {_clock(end, point)}", text


def _clock(milliseconds: int, point: str) -> str:
    seconds = milliseconds // 1000
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{point}{milliseconds % 1000:03}"
