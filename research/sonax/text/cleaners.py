"""The cleaning that ACE-Step's lyrics vocabulary expects. It is plainer than normalisation for speech."""

import re

from sonax.text.english import numbers
from sonax.text.english.abbreviations import GENERAL, TITLES

_LARGEST_UNIT = "billion"
_ABBREVIATIONS = {
    name: (TITLES | GENERAL)[name]
    for name in ("capt", "co", "col", "dr", "drs", "esq", "ft", "gen", "hon", "jr", "lt", "ltd", "maj", "mr")
    + ("rev", "sgt", "st")
} | {"mrs": "misess"}  # The spelling that the vocabulary was trained on.
_ABBREVIATED = tuple(_ABBREVIATIONS)
_SYMBOLS = {"&": "and", "@": "at", "%": "percent", "#": "hash", "$": "dollar", "£": "pound", "°": "degree"}

_SIGN = f"[{''.join(numbers.CURRENCIES)}]"
_DIGIT = re.compile("[0-9]")
_THOUSANDS = re.compile(r"\b[0-9]{1,3}(?:,[0-9]{3})+\b")
_NUMBER = re.compile(
    rf"(?P<before>{_SIGN})?(?P<whole>[0-9]+)(?:(?P<ordinal>st|nd|rd|th)\b|[.,](?P<fraction>[0-9]+))?"
    rf"(?(before)|(?P<after>{_SIGN})?)"
)
_ABBREVIATION = re.compile(rf"\b({'|'.join(_ABBREVIATIONS)})\.")
_SYMBOL = re.compile(f"[{''.join(_SYMBOLS)}]")
_WHITESPACE = re.compile(r"\s+")


def clean_lyrics(line: str, language: str) -> str:
    """Lower-cases a line and, in English alone, spells out its numbers, abbreviations and symbols.

    >>> clean_lyrics('Mr. "Blue" & the 22nd $5', "en")
    'mister blue and the twenty second five dollars'
    """
    if language == "tr":
        line = line.replace("İ", "i")
    line = line.replace('"', "").lower()
    if language != "en":
        return _WHITESPACE.sub(" ", line)
    if _DIGIT.search(line):
        line = _NUMBER.sub(_say_number, _THOUSANDS.sub(lambda match: match[0].replace(",", ""), line))
    if any(part.endswith(_ABBREVIATED) for part in line.split(".")[:-1]):  # far quicker than the pattern
        line = _ABBREVIATION.sub(lambda match: _ABBREVIATIONS[match[1]], line)
    return " ".join(_SYMBOL.sub(lambda match: f" {_SYMBOLS[match[0]]} ", line).split())


def _say_number(match: re.Match[str]) -> str:
    if match["ordinal"]:
        words = numbers.ordinal(match["whole"], _LARGEST_UNIT)
    else:
        fraction = match["fraction"] or ""
        words = numbers.decimal(match["whole"], fraction.rstrip("0") or fraction[:1], _LARGEST_UNIT)
    sign = match["before"] or match["after"]
    return numbers.counted(words, numbers.CURRENCIES[sign]) if sign else words
