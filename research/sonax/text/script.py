"""From a text as a user writes it, with Markdown, SSML and inline phonemes, to the lines and pauses of a reading."""

import collections
import difflib
import html
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from sonax.errors import InputError, unknown
from sonax.text import markdown, phonemes
from sonax.text.sentences import PARAGRAPH_END, Pause, Piece, split_sentences
from sonax.text.subtitles import Segment
from sonax.text.user_lexicon import Said, UserLexicon

_STRENGTHS = {"none": 0.0, "x-weak": 0.1, "weak": 0.25, "medium": 0.5, "strong": 0.8, "x-strong": 1.2}  # seconds
_ATTRIBUTES = r"(?P<attributes>(?:\s[^<>]{0,500})?/?)"
_BREAK = re.compile(rf"<break{_ATTRIBUTES}>(?:</break>)?", re.IGNORECASE)
_MARK = re.compile(
    rf"<(?P<tag>phoneme|sub|say-as){_ATTRIBUTES}>(?P<inner>[^<>]*)</(?P=tag)>|\{{[^{{}}]{{1,500}}\}}", re.IGNORECASE
)
# The tags of SSML and HTML that are dropped. Anything else in angle brackets is text.
_VALUES = r"""(?:\s+[\w:-]+=(?:"[^"<>]*"|'[^'<>]*'))*\s*/?"""
_BLOCK_TAG = re.compile(rf"</?(?:speak|p|div|li|[uo]l|h[1-6r]|details|summary|blockquote|center){_VALUES}>", re.I)
_OTHER_TAG = re.compile(
    rf"</?(?:s|a|b|i|u|br|em|img|kbd|sup|code|span|strong|emphasis|prosody|voice|lang|mark){_VALUES}>"
    r"|<\?xml[^<>]*>|<!--(?:[^-<]|-(?!->))*+-->"
)


class Line(NamedTuple):
    """What is spoken in one breath."""

    written: str  # without its markup, as subtitles show it
    said: str  # with other spellings and inline phonemes in place of the words that have them
    pause: Pause


class _Mark(NamedTuple):
    start: int
    stop: int
    said: Said


def read(text: str, language: str, most: int, lexicon: UserLexicon | None) -> Iterator[Line | float]:
    """The lines of a text, and the seconds of each `<break>`. With `most` 0, only a break ends a line."""
    text = markdown.plain(text)
    if "<" in text:
        text = _OTHER_TAG.sub(lambda tag: " " * bool(re.match(r"</?(?:s|br)\b", tag[0])), _BLOCK_TAG.sub("\n\n", text))
    for index, section in enumerate(_BREAK.split(text)):
        if index % 2:
            yield _seconds(section)
            continue
        for paragraph in PARAGRAPH_END.split(section) if most else [section]:
            yield from _lines(*_marked(" ".join(paragraph.split()), lexicon), language, most)


def _attributes(text: str) -> dict[str, str]:
    found = re.findall(r"""([\w-]+)\s*=\s*(?:["“]([^"”]*)["”]|'([^']*)'|([^\s/]+))""", text)
    return {name.lower(): html.unescape("".join(values)) for name, *values in found}


def _seconds(text: str) -> float:
    if "time" in (attributes := _attributes(text)):
        if time := re.fullmatch(r"\s*(\d*\.?\d+) ?(m?s)\s*", attributes["time"].lower()):
            return float(time[1]) / (1000 if time[2] == "ms" else 1)
    elif (strength := attributes.pop("strength", "medium")) not in _STRENGTHS:
        raise unknown("break strength", strength, _STRENGTHS)
    elif not attributes:
        return _STRENGTHS[strength]
    raise InputError(f'<break{text}> needs a time such as time="500ms" or time="2s"')


def _marked(paragraph: str, lexicon: UserLexicon | None) -> tuple[str, list[_Mark]]:
    """The paragraph without its markup, and the places in it that are said in another way."""
    parts: list[tuple[str, Said | None]] = []
    done = 0
    for match in _MARK.finditer(paragraph):
        if found := _tag(match) if match["tag"] else _braces(match[0]):
            parts += [(paragraph[done : match.start()], None), found]
            done = match.end()
    parts.append((paragraph[done:], None))
    marks, start = [], 0
    for written, said in parts:
        if said is not None:
            marks.append(_Mark(start, start + len(written), said))
        elif unclosed := re.search(r"(?i)<(?:phoneme|say-as|break|sub alias)\b.{0,60}", written):
            raise InputError(f"the tag in {unclosed[0]!r} is not closed")
        elif lexicon:
            marks += [_Mark(start + first, start + stop, entry) for first, stop, entry in lexicon.find(written)]
        start += len(written)
    return "".join(written for written, _ in parts), marks


def _braces(text: str) -> tuple[str, Said] | None:
    word, _, symbols = text[1:-1].rpartition("|")
    if not (phonemes.INLINE.fullmatch(text) or phonemes.looks_like_arpabet(symbols)):
        return None
    return word.strip() or text, phonemes.from_arpabet(symbols)


def _tag(match: re.Match[str]) -> tuple[str, Said | None]:
    tag, attributes, inner = match["tag"].lower(), _attributes(match["attributes"]), match["inner"].strip()
    if tag == "sub":  # without an alias it is HTML's subscript
        return inner or attributes.get("alias", ""), attributes.get("alias") or None
    if tag == "say-as":
        spelled = attributes.get("interpret-as") in ("characters", "spell-out", "verbatim", "digits", "telephone")
        return inner, " ".join(filter(str.isalnum, inner.upper())) if spelled and inner else None
    if "ph" not in attributes:
        raise InputError(f'{match[0][:80]} needs its phonemes, as in ph="təˈmɑːtoʊ"')
    alphabet = attributes.get("alphabet", "arpabet" if phonemes.looks_like_arpabet(attributes["ph"]) else "ipa").lower()
    if alphabet != "ipa" and "arpabet" not in alphabet:
        raise unknown("phoneme alphabet", alphabet, ["ipa", "cmu-arpabet"])
    return inner or attributes["ph"], (phonemes.from_ipa if alphabet == "ipa" else phonemes.from_arpabet)(
        attributes["ph"]
    )


def _lines(written: str, marks: Sequence[_Mark], language: str, most: int) -> Iterator[Line]:
    """While sentences are found, each marked place is masked as one word, so that nothing in it ends one."""
    letters = list(written)
    for start, stop, _ in marks:
        letters[start:stop] = ("x" if written[start].islower() else "X").ljust(stop - start, "x")
    masked, waiting, done = "".join(letters), collections.deque(marks), 0
    visible = re.finditer(r"\S", masked)
    for piece, pause in split_sentences(masked, most, language) if most else [Piece(masked, "paragraph")]:
        # Splitting has changed only white space.
        stop = max((sign.end() for sign in itertools.islice(visible, len(piece) - piece.count(" "))), default=0)
        if stop <= done:
            continue
        start, said = done, []
        while waiting and waiting[0].start < stop:
            mark = waiting.popleft()
            given = (
                mark.said if isinstance(mark.said, str) else phonemes.inline(written[mark.start : mark.stop], mark.said)
            )
            said += [written[done : mark.start], given]
            done = mark.stop
        said.append(written[done:stop])
        done = max(done, stop)
        yield Line(written[start:done].strip(), "".join(said).strip(), pause)


def as_written(written: str, spoken: Sequence[Segment]) -> list[Segment]:
    """Times the words of a line by those that were spoken for it. Words that were rewritten share their time."""
    words = written.split()
    seen, heard = ([regex.sub(r"\W", "", w.lower()) for w in side] for side in (words, [word.text for word in spoken]))
    timed: list[Segment] = []
    for kind, first, stop, early, late in difflib.SequenceMatcher(None, seen, heard, autojunk=False).get_opcodes():
        if kind == "equal":
            timed += [
                Segment(at.start, at.end, word) for word, at in zip(words[first:stop], spoken[early:late], strict=True)
            ]
            continue
        start = spoken[early].start if early < late else timed[-1].end if timed else spoken[0].start
        seconds = spoken[late - 1].end - start if early < late else 0.0
        reached = [0, *itertools.accumulate(map(len, words[first:stop]))]
        times = [start + seconds * letters / max(reached[-1], 1) for letters in reached]
        timed += [Segment(*span, word) for span, word in zip(itertools.pairwise(times), words[first:stop], strict=True)]
    return timed
