"""Cuts a long text into pieces that a voice can say in one breath."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import regex

from sonax.errors import InputError
from sonax.text.abbreviations import BEFORE_NUMBER, GENERAL, TITLES

Pause = Literal["clause", "sentence", "paragraph"]

_CLOSER = r"""["'”’»)\]」』）]"""
_PARAGRAPH_END = regex.compile(r"\n[^\S\n]*+\n|\N{PARAGRAPH SEPARATOR}")
_SENTENCE_END = regex.compile(rf"[.!?…]++{_CLOSER}*+(?: |(*SKIP)(*FAIL))|[。！？।॥؟۔]++{_CLOSER}*+ ?")
_ABBREVIATION = regex.compile(
    r"""(?<= (?<![\w'’]) (?: (?i:\L<always>) | (?!I)\p{Lu} | \p{L}\.\p{L} ) ) \.[ ]
      | (?<= \b(?i:\L<numbered>) ) \.[ ][0-9]""",
    regex.VERBOSE,
    always=[*TITLES, *GENERAL],
    numbered=list(BEFORE_NUMBER),
)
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


def split_sentences(text: str, max_characters: int) -> list[Piece]:
    """Splits at paragraphs and sentences, then cuts longer sentences into parts of similar length.

    Only whitespace changes: runs of it become one space. A blank line or the end of the text ends a
    paragraph. Abbreviations, initials and decimals end nothing.

    >>> [tuple(piece) for piece in split_sentences("Dr. Li paid 2.5 yuan. Then, at last, she left.", 22)]
    [('Dr. Li paid 2.5 yuan.', 'sentence'), ('Then, at last,', 'clause'), ('she left.', 'paragraph')]
    """
    if max_characters < 1:
        raise InputError(f"max_characters must be positive, got {max_characters}")
    pieces: list[Piece] = []
    for paragraph in _PARAGRAPH_END.split(text):
        for sentence in _sentences(" ".join(paragraph.split())):
            *clauses, last = _parts(sentence, max_characters)
            pieces += [*(Piece(clause, "clause") for clause in clauses), Piece(last, "sentence")]
        if pieces:
            pieces[-1] = Piece(pieces[-1].text, "paragraph")
    return pieces


def _sentences(paragraph: str) -> Iterator[str]:
    start = searched = 0
    has_words = False
    for end in _SENTENCE_END.finditer(paragraph):
        # A list's "1." or a stray "..." stays with the words that follow.
        has_words = has_words or bool(_LETTER.search(paragraph, searched, end.start()))
        searched = end.end()
        runs_on = end[0] != ". " and paragraph[searched : searched + 1].islower() and end[0] not in ("? ", "! ")
        if has_words and not runs_on and not _ABBREVIATION.match(paragraph, end.start()):
            yield paragraph[start:searched].rstrip()
            start, has_words = searched, False
    if start < len(paragraph):
        yield paragraph[start:]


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
