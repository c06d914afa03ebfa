"""Timed text: words as sentences and as cues, and cues as SubRip (SRT) and WebVTT."""

import dataclasses
import html
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import regex

LINE_WIDTH = 42  # an East Asian character counts twice
UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\u3000-\u303f\u30fc\uff01-\uff60]"
)
_SHORTEST_SECONDS, _LONGEST_SECONDS = 1.0, 7.0
_BREATH_SECONDS, _PAUSE_SECONDS = 0.2, 1.0
_SENTENCE_END = regex.compile(
    r"(?<!\b(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|vs|e\.g|i\.e))\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"']*$"
)
_PHRASE_END = regex.compile(r"[\p{Terminal_Punctuation}\u2013\u2014\u2026)][\p{Pe}\p{Pf}\"']*$")
# English words that open a phrase, and so belong with what follows them.
_CLAUSE_OPENERS = "and but or nor because although while when where which who whom whose that if unless until as than"
_PREPOSITIONS = "about after at before between by for from in into of on over through to under upon with without"
_DETERMINERS = "a an the my your his its our their mr. mrs. ms. dr. prof. st."


@dataclasses.dataclass(frozen=True)
class Segment:
    """Text spoken from `start` to `end`, in seconds."""

    start: float
    end: float
    text: str


def sentences[S: Segment](words: Iterable[S]) -> Iterator[list[S]]:
    """Groups words up to each sentence's end or long pause."""
    held: list[S] = []
    for word in words:
        if held and (_SENTENCE_END.search(held[-1].text) or word.start - held[-1].end >= _PAUSE_SECONDS):
            yield held
            held = []
        held.append(word)
    if held:
        yield held


def cues(words: Iterable[Segment]) -> Iterator[Segment]:
    """Subtitles of at most two lines and seven seconds, broken at phrases. They come as the words come.

    Each starts with its first word. One that is too brief to read stays longer, if the next leaves it time.

    >>> text = "If you have ever tried to read a long subtitle, then you know why lines are short."
    >>> for cue in cues(Segment(n / 4, (n + 1) / 4, word) for n, word in enumerate(text.split())):
    ...     print(cue.start, cue.text.splitlines())
    0.0 ['If you have ever tried', 'to read a long subtitle,']
    2.5 ['then you know why lines are short.']
    """
    found = (cue for sentence in sentences(_fitting(words)) for cue in _broken(sentence))
    for cue, following in itertools.pairwise(itertools.chain(found, [Segment(math.inf, math.inf, "")])):
        end = min(max(cue.end, cue.start + _SHORTEST_SECONDS), cue.start + _LONGEST_SECONDS, following.start)
        yield dataclasses.replace(cue, end=end)


def _fitting(words: Iterable[Segment]) -> Iterator[Segment]:
    """Cuts up any word that is longer than a line."""
    for word in words:
        text = " ".join(word.text.split())
        pieces = (
            regex.findall(rf"\X{{1,{LINE_WIDTH // 2}}}", text) if _width(text) > LINE_WIDTH else [text] * bool(text)
        )
        each = (word.end - word.start) / max(len(pieces), 1)
        yield from (Segment(word.start + n * each, word.start + (n + 1) * each, text) for n, text in enumerate(pieces))


def _broken(words: Sequence[Segment]) -> list[Segment]:
    """The cues of a sentence whose breaks, between cues and between lines, cost least in all."""
    texts = [words[0].text, *(_space(a.text, b.text) + b.text for a, b in itertools.pairwise(words))]
    reached = [0, *itertools.accumulate(map(_width, texts))]
    breaks = [0.0, *itertools.starmap(_break_cost, itertools.pairwise(words)), 0.0]

    def width(first: int, stop: int) -> int:
        return reached[stop] - reached[first] - texts[first].startswith(" ")

    def layouts(stop: int) -> Iterator[tuple[float, int, int]]:
        """The cost, the first word, and the first of the second line, of each cue that can end here."""
        for first in range(stop - 1, -1, -1):
            overlong = first < stop - 1 and words[stop - 1].end - words[first].start > _LONGEST_SECONDS
            if overlong or width(first, stop) > 2 * LINE_WIDTH + 1:
                return
            cost = best[first][0] + 1 + 1.5 * breaks[stop] + max(1 - width(first, stop) / 20, 0)
            if width(first, stop) <= LINE_WIDTH or first == stop - 1:
                yield cost, first, stop
                continue
            for middle in range(first + 1, stop):
                if max(upper := width(first, middle), lower := width(middle, stop)) <= LINE_WIDTH:
                    yield cost + breaks[middle] + abs(upper - lower) / LINE_WIDTH, first, middle

    best = [(0.0, 0, 0)]
    for stop in range(1, len(words) + 1):
        best.append(min(layouts(stop)))
    found = []
    while stop:
        _, first, middle = best[stop]
        lines = ("".join(line).strip() for line in (texts[first:middle], texts[middle:stop]) if line)
        found.append(Segment(words[first].start, words[stop - 1].end, "\n".join(lines)))
        stop = first
    return found[::-1]


def _break_cost(before: Segment, after: Segment) -> float:
    last, following = before.text.lower(), after.text.lower()
    if last in _DETERMINERS.split():
        return 4.0
    if _PHRASE_END.search(last):
        return 0.0
    if last in _CLAUSE_OPENERS.split() or last in _PREPOSITIONS.split():
        return 3.0
    if after.start - before.end >= _BREATH_SECONDS or following in _CLAUSE_OPENERS.split():
        return 0.5
    return 1.0 if following in _PREPOSITIONS.split() else 2.0


def _space(before: str, after: str) -> str:
    return "" if regex.fullmatch(f"{UNSPACED}+", before[-1] + after[0]) else " "


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def srt(segments: Iterable[Segment]) -> str:
    """Writes a cue for each segment, as it is. `cues` makes such segments from words.

    >>> print(srt([Segment(0, 61.5, "Hello.")]).strip())
    1
    00:00:00,000 --> 00:01:01,500
    Hello.
    """
    return "".join(srt_blocks(segments))


def vtt(segments: Iterable[Segment]) -> str:
    return "".join(vtt_blocks(segments))


def srt_blocks(segments: Iterable[Segment]) -> Iterator[str]:
    """SRT has no escapes, so an invisible word joiner breaks up what a player would take for markup."""
    for number, (times, text) in enumerate(_timed(segments, ","), 1):
        inert = re.sub(r"(<|\{(?=\\)|--(?=>))", "\\1\u2060", text)
        yield f"{number}\n{times}\n{inert}\n\n"


def vtt_blocks(segments: Iterable[Segment]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    yield from (f"{times}\n{html.escape(text, quote=False)}\n\n" for times, text in _timed(segments, "."))


def _timed(segments: Iterable[Segment], point: str) -> Iterator[tuple[str, str]]:
    """Times and text. A blank line would end a cue, so none is kept; a cue lasts at least a millisecond."""
    for segment in segments:
        if text := "\n".join(line.strip() for line in segment.text.splitlines() if line.strip()):
            start = max(round(segment.start * 1000), 0)
            end = max(round(segment.end * 1000), start + 1)
            yield f"{_clock(start, point)} --> {_clock(end, point)}", text


def _clock(milliseconds: int, point: str) -> str:
    seconds = milliseconds // 1000
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{point}{milliseconds % 1000:03}"
