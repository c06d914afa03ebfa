"""A user's own pronunciations, from a file or a mapping."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping

import regex

from sonax import files
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.text import phonemes
from sonax.text.english import letters, usage
from sonax.text.lexicon import Phonemes

Said = Phonemes | str  # phonemes, or another spelling

# A word, which does not take a possessive's "'s", or any one other character. Han characters stand alone.
_TOKEN = regex.compile(r"(?V1)[\w--\p{Han}--\p{Hiragana}]++(?:['’](?!s\b)\w++)*+|\S")
_HEADINGS = re.compile(
    r"(?i)pronunciations?|phonemes?|arpabet|ipa|alias|respelling|replacement|said|say|spoken|reading"
)


class UserLexicon:
    """Case is ignored, unless a word is listed in several cases or is an initialism such as US."""

    def __init__(self, source: PathLike | Mapping[str, str]):
        self._entries: dict[tuple[str, ...], dict[tuple[str, ...], Said]] = {}
        rows = [("lexicon", *entry) for entry in source.items()] if isinstance(source, Mapping) else _rows(source)
        for origin, written, said in rows:
            try:
                if not (tokens := _plain(_TOKEN.findall(written))) or not said.strip():
                    raise InputError(f"give a word and then how it is said, not {(written + said)[:60]!r} alone")
                self._entries.setdefault(_folded(tokens), {}).setdefault(tokens, _parse(said.strip()))
            except InputError as error:
                raise InputError(f"{origin}: {error}") from None
        self._lengths = sorted({len(tokens) for tokens in self._entries}, reverse=True)

    def find(self, text: str) -> Iterator[tuple[int, int, Said]]:
        """Where each entry starts and stops in `text`, and how it is said. The longest entry wins."""
        matches, free = list(_TOKEN.finditer(text)), 0
        folded = _folded(tokens := _plain([match[0] for match in matches]))
        for first in range(len(tokens)):
            for stop in (first + length for length in self._lengths if free <= first <= len(tokens) - length):
                if folded[first:stop] in self._entries and (said := self._said(tokens[first:stop])):
                    yield matches[first].start(), matches[stop - 1].end(), said
                    free = stop

    def _said(self, tokens: tuple[str, ...]) -> Said | None:
        cases = self._entries[folded := _folded(tokens)]
        common = len(tokens) == 1 and usage.is_common(folded[0])
        others = (said for case, said in cases.items() if not (common and letters.is_initialism(case[0])))
        return cases.get(tokens) or cases.get(folded) or next(others, None)


def _plain(tokens: list[str]) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", token).replace("’", "'") for token in tokens)


def _folded(tokens: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(token.lower() for token in tokens)


def _parse(said: str) -> Said:
    if re.fullmatch(r"/.+/|\[.+\]", said) or re.search("[ˈˌːɪʊɑʌʃɹ]", said):
        return phonemes.from_ipa(said)
    if re.fullmatch(r"\{.*\}", said) or phonemes.looks_like_arpabet(said):
        return phonemes.from_arpabet(said.strip("{}"))
    return said


def _rows(source: PathLike) -> list[tuple[str, str, str]]:
    """Each entry's `file:line`, word and pronunciation. A table's header, and whatever is above it, is skipped."""
    rows: list[tuple[str, str, str]] = []
    for number, line in enumerate(files.read_lines(files.path(source)), start=1):
        line = re.sub(r"^\s*(?:;;;|#(?![\w#]+\s*[\t=,])).*|\s+# .*", "", line).strip()
        if not line.strip(",;\t "):
            continue
        separator = next((mark for mark in ("\t", "=", ";", ",", ": ") if mark in line[1:]), None)
        if separator and len(separator) == 1:
            written, said, *_ = *next(csv.reader([line], delimiter=separator, skipinitialspace=True)), ""
        else:
            written, said, *_ = *line.split(separator or ("  " if "  " in line else None), 1), ""
        if _HEADINGS.fullmatch(said.strip()) and number <= 10:
            rows.clear()
        else:
            rows.append((f"{source}:{number}", re.sub(r"\(\d\)$", "", written.strip()), said))
    return rows
