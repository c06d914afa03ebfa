"""Rewriting rules, of which each language's way of reading is a list."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterable

import regex

type Match = regex.Match[str]
DIGIT = "[0-9]"

_CONTEXT = 60  # characters
_ROMAN = dict(zip("IVXLCDM", (1, 5, 10, 50, 100, 500, 1000), strict=True))
_NUMERAL = re.compile("M{0,3}(CM|CD|D?C{0,3})(XC|XL|L?X{0,3})(IX|IV|V?I{0,3})")


@dataclasses.dataclass(frozen=True)
class Rule:
    """Replaces each match with a fixed string, or with the words that a function makes of it unless that gives None.

    A rule is compiled and tried only once a text holds `sign`, a much simpler pattern. Most texts need few rules.
    """

    sign: str
    pattern: str
    say: Callable[[Match], str | None] | str

    @functools.cached_property
    def _compiled(self) -> regex.Pattern[str]:
        return regex.compile(self.pattern)

    def __call__(self, text: str) -> str:
        return self._compiled.sub(self._replace, text)

    def _replace(self, match: Match) -> str:
        if isinstance(self.say, str):
            return self.say
        return match[0] if (words := self.say(match)) is None else spaced(match, words)


def rewrite(text: str, rules: Iterable[Rule]) -> str:
    for rule in rules:
        if _sign(rule.sign).search(text):
            text = rule(text)
    return " ".join(text.split())


@functools.cache
def _sign(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def spaced(match: Match, words: str) -> str:
    """Pads the `words` that replace `match` on each side where a letter or digit would touch them."""
    text, (start, end) = match.string, match.span()
    return " " * text[start - 1 : start].isalnum() + words + " " * text[end : end + 1].isalnum()


def before(match: Match) -> str:
    return match.string[max(match.start() - _CONTEXT, 0) : match.start()]


def after(match: Match) -> str:
    return match.string[match.end() : match.end() + _CONTEXT]


def word_before(match: Match) -> str:
    """In lower case, and with any punctuation that it has."""
    return "".join(before(match).lower().split()[-1:])


def word_after(match: Match) -> str:
    """Empty unless only a space or a hyphen comes between."""
    return found[1] if (found := re.match(r"[ -]([^\W\d]+)", after(match))) else ""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def table(text: str) -> dict[str, str]:
    """Reads entries such as "km=kilometer", between commas. Names that mean the same are joined by "|".

    >>> table("lb|lbs=pound, fl oz=fluid ounce")
    {'lb': 'pound', 'lbs': 'pound', 'fl oz': 'fluid ounce'}
    """
    entries = (entry.strip().rpartition("=") for entry in text.split(",") if entry.strip())
    return {name: said for names, _, said in entries for name in names.split("|")}


def any_of(names: Iterable[str]) -> str:
    return "|".join(map(regex.escape, sorted(names, key=len, reverse=True)))


def roman(numeral: str) -> int:
    """The value of a Roman numeral in capitals, or 0 if it is not one.

    >>> roman("MCMXCIV"), roman("VIVID")
    (1994, 0)
    """
    values = [_ROMAN[letter] for letter in numeral] if _NUMERAL.fullmatch(numeral) else []
    return sum(-value if value < later else value for value, later in zip(values, [*values[1:], 0], strict=False))
