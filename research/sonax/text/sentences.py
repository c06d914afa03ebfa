"""Cuts a long text into pieces that a voice can say in one breath."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import regex

from sonax.errors import InputError
from sonax.text import languages

Pause = Literal["clause", "sentence", "paragraph"]

_CLOSER = r"""["'”’“‘»«)\]」』）]"""
_CONTEXT = 40  # characters
PARAGRAPH_END = regex.compile(r"\n[^\S\n]*+\n|\N{PARAGRAPH SEPARATOR}")
# French sets its closing guillemet off with a space. Most other scripts' marks need no space after them.
_SENTENCE_END = regex.compile(
    rf"[.!?…]++(?: »(?!\w))?{_CLOSER}*+(?: |(*SKIP)(*FAIL))|(?<=\p{{Greek}})[;;] |[。！？।॥؟۔։።፧။។]++[”’」』）]*+ ?"
)
_LAST_WORD = regex.compile(r"(?r)[\w.'’]*$")
_LETTER = regex.compile(r"\p{L}")
# Where to cut a long sentence, best first: after a clause, a word or a character with its marks.
_CUTS = (
    regex.compile(rf"(?:[,;:،]{_CLOSER}{{0,3}}| [-–]|--) |[—，、；：] ?"),
    regex.compile(" "),
    regex.compile(r"\X"),
)


class Piece(NamedTuple):
    """Some text, and the kind of pause that follows it."""

    text: str
    pause: Pause


def split_sentences(text: str, max_characters: int, language: str = "en") -> list[Piece]:
    """Splits at paragraphs and sentences, then cuts longer sentences into parts of similar length.

    Only whitespace changes: runs of it become one space. A blank line or the end of the text ends a
    paragraph. The language decides which full stops belong to abbreviations, initials and ordinals.

    >>> [tuple(piece) for piece in split_sentences("Dr. Li paid 2.5 yuan. Then, at last, she left.", 22)]
    [('Dr. Li paid 2.5 yuan.', 'sentence'), ('Then, at last,', 'clause'), ('she left.', 'paragraph')]
    """
    if max_characters < 1:
        raise InputError(f"max_characters must be positive, got {max_characters}")
    pieces: list[Piece] = []
    for paragraph in PARAGRAPH_END.split(text):
        for sentence in _sentences(" ".join(paragraph.split()), language):
            *clauses, last = _parts(sentence, max_characters)
            pieces += [*(Piece(clause, "clause") for clause in clauses), Piece(last, "sentence")]
        if pieces:
            pieces[-1] = Piece(pieces[-1].text, "paragraph")
    return pieces


def _sentences(paragraph: str, language: str) -> Iterator[str]:
    start = searched = 0
    first = None  # the sentence's first letter. A list's "1." or a stray "..." stays with the words that follow.
    for end in _SENTENCE_END.finditer(paragraph):
        first = first or _LETTER.search(paragraph, searched, end.start())
        searched = end.end()
        if first and _is_end(end, not first[0].islower() or first.start() > start, language):
            yield paragraph[start:searched].rstrip()
            start, first = searched, None
    if start < len(paragraph):
        yield paragraph[start:]


def _is_end(end: regex.Match[str], capitalised: bool, language: str) -> bool:
    text, rest = end.string[max(end.start() - _CONTEXT, 0) : end.start()], end.string[end.end() : end.end() + _CONTEXT]
    if end[0] != ". ":
        return end[0] in ("? ", "! ") or not rest[:1].islower()
    if capitalised and regex.match(r"\p{Ll}++(?!\p{Lu})", rest):
        return False
    word = "".join(_LAST_WORD.findall(text)[:1]).lstrip("'’.")
    return _full_stops(language)(text.removesuffix(word), word, f" {rest}")


@functools.cache
def _full_stops(language: str) -> Callable[[str, str, str], bool]:
    """The language's test of whether the full stop after a word ends a sentence."""
    if (code := languages.code(language)) == "en":
        from sonax.text.english import abbreviations

        return abbreviations.ends_sentence
    from sonax.text import german, multilingual

    return german.ends_sentence if code == "de" else functools.partial(multilingual.ends_sentence, language)


def _parts(sentence: str, limit: int) -> Iterator[str]:
    start = 0
    while (left := len(sentence) - start) > limit:
        cut = start + _cut(sentence[start : start + limit + 1], left / math.ceil(left / limit))
        yield sentence[start:cut].rstrip()
        start = cut + (sentence[cut] == " ")
    yield sentence[start:]


def _cut(window: str, even: float) -> int:
    """The best place nearest to `even` that leaves the last character of `window` for the next part."""
    for pattern, shortest in zip(_CUTS, (even / 2, 1, 1), strict=True):
        ends = (match.end() - match[0].endswith(" ") for match in pattern.finditer(window))
        if cuts := [end for end in ends if shortest <= end < len(window)]:
            return min(cuts, key=lambda cut: abs(cut - even))
    return len(window) - 1
