"""The fewest edits that turn a reference into a hypothesis. Ties are broken as jiwer breaks them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex
from rapidfuzz.distance import Levenshtein

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[^ {_UNSPACED}]+")
_NEEDLESS_SPACE = regex.compile(rf"(?<=[{_UNSPACED}]) | (?=[{_UNSPACED}])")


class Counts(NamedTuple):
    substitutions: int
    deletions: int
    insertions: int
    reference_length: int


def words(text: str) -> list[str]:
    """Of a normalised text. In a script that is written without spaces, each character with its marks is a word.

    >>> words("我用 jax写 code")
    ['我', '用', 'jax', '写', 'code']
    """
    return text.split() if text.isascii() else _WORD.findall(text)


def characters(text: str) -> str:
    """Of a normalised text. Spaces count, except beside a script that is written without them."""
    return text if text.isascii() else _NEEDLESS_SPACE.sub("", text)


def count(said: Sequence[str], heard: Sequence[str]) -> Counts:
    edits = Levenshtein.editops(said, heard).as_list()
    deletions = [edit[0] for edit in edits].count("delete")
    insertions = deletions + len(heard) - len(said)
    return Counts(len(edits) - deletions - insertions, deletions, insertions, len(said))


def errors(said: Sequence[str], heard: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each wrong pair of words. A deletion has "" for what was heard, and an insertion for what was said."""
    for edit in Levenshtein.editops(said, heard):
        yield "" if edit.tag == "insert" else said[edit.src_pos], "" if edit.tag == "delete" else heard[edit.dest_pos]


def aligned(said: Sequence[str], heard: Sequence[str]) -> Iterator[tuple[str, str]]:
    """`errors`, with the right pairs between them.

    >>> list(aligned(["a", "b", "c", "d"], ["a", "c", "d", "e"]))
    [('a', 'a'), ('b', ''), ('c', 'c'), ('d', 'd'), ('', 'e')]
    """
    for _, start, end, heard_start, heard_end in Levenshtein.opcodes(said, heard).as_list():
        yield from itertools.zip_longest(said[start:end], heard[heard_start:heard_end], fillvalue="")
