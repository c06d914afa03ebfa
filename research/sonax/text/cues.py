"""Reads SubRip (SRT) and WebVTT, down to the words that are spoken."""

import html
import re
from collections.abc import Sequence

from sonax.text.subtitles import Segment

_CLOCK = r"(?:([0-9]{1,4}):)?([0-9]{1,2}):([0-9]{1,2})(?:[.,:]([0-9]{1,3}))?"
_TIMES = re.compile(rf"\s*{_CLOCK}\s*--?>\s*{_CLOCK}")
_MARKUP = re.compile(r"<rt>.*?</rt>|</?[A-Za-z0-9][^<>]{0,200}>|\{\\[^{}]{0,200}\}|\u2060")
_SOUNDS = re.compile(r"\[[^\[\]]{0,200}\]|^\W*\([^()]{0,200}\)|[♪♫]", re.MULTILINE)
_TURN = re.compile(r"^\s*(?:[-–—]|>>+)?\s*(?:[A-Z][A-Z0-9 .]{1,30}:\s+(?=.*[a-z]))?")


def read_cues(lines: Sequence[str]) -> list[Segment]:
    """The cues in order of time, or none if these are not subtitles.

    Markup, descriptions of sounds and the marks of a new speaker are dropped. So is a line that only scrolls up from
    the cue before, as in live captions.

    >>> read_cues(["1", "00:00:01,500 --> 00:00:03,000", "- ANN: <i>Fish</i> &amp; [sighs]", "chips.", ""])
    [Segment(start=1.5, end=3.0, text='Fish & chips.')]
    """
    places = [number for number, line in enumerate(lines) if _TIMES.match(line)]
    cues: list[Segment] = []
    shown: list[str] = []
    until, scrolls = -1.0, False
    for place, following in zip(places, [*places[1:], len(lines)], strict=False):
        start, end = (_seconds(*_TIMES.findall(lines[place])[0][at : at + 4]) for at in (0, 4))
        block = list(lines[place + 1 : following])
        if following < len(lines) and block and (block[-1].strip().isdigit() or block[-2:-1] == [""]):
            block.pop()  # the next cue's number or name
        body = re.sub(r"\A\nNOTE\b.*", "", "\n".join(block), flags=re.DOTALL).lstrip("\n").split("\n\n")[0]
        plain = _SOUNDS.sub("", html.unescape(_MARKUP.sub("", body)))
        now = [said for line in plain.splitlines() if (said := _TURN.sub("", line).strip())]
        again = bool(now) and now[:1] == shown[-1:] and abs(start - until) < 0.1
        scrolls |= again and (len(now) > 1 or len(shown) > 1 or end - start < 0.1)
        if text := " ".join(" ".join(now[again and scrolls :]).split()):
            cues.append(Segment(start, end, text))
        shown, until = now, end
    return sorted(cues, key=lambda cue: cue.start)


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction}")
