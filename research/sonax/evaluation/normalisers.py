"""What is made equal in two texts before their errors are counted."""

import functools
import importlib.metadata
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import regex

from sonax.errors import unknown

_LOOK_ALIKES = str.maketrans(dict.fromkeys("’‘ʼʻ`´′＇", "'") | dict.fromkeys("−–﹣－", "-") | {"\u200b": " "})
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))")
_COMMA_THOUSANDS = re.compile(r"(?<![\d.,])(?!0)\d{1,3}(?:,\d{2})*(?:,\d{3})+(?!,?\d)")
_TURKIC_WORD = regex.compile(r"\b\w*[ıİğĞşŞ]\w*")
_TOKEN = regex.compile(
    r"""(?: (?<![\w.%+-]) (?: [-+]\.? | \. ) (?=\d) )?                                   # a sign or a leading point
        [\p{L}\p{M}\p{N}]+ (?: (?: ' | (?<=\d)[.,](?=\d) ) [\p{L}\p{M}\p{N}]+ )*
      | (?: (?<![\w-]) - )? \p{Sc} | [%‰°]""",
    regex.VERBOSE,
)
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}]")
_MORE_THAN_WORDS = re.compile(r"[0-9$%`]")
_ASCII_LETTERS = bytes(ord(char.lower() if char.isalpha() or char == "'" else " ") for char in map(chr, range(128))) * 2
_OUTER_APOSTROPHE = re.compile(r"(?<![a-z])'|'(?![a-z])")

# Rules that the whisper-normalizer package has added, and that Whisper itself lacks.
_NOT_WHISPERS = (r"\bkinda\b", r"\bsorta\b", r"\bdunno\b", r"\bcause\b")


class Normaliser(NamedTuple):
    name: str
    apply: Callable[[str], str]
    signature: str


def basic(text: str, language: str = "") -> str:
    """Lower-case words of any script, without punctuation. A number keeps its sign, its point and its symbol.

    >>> basic("It’s 'only' -5.5°, for $1,000 -- Ещё раз!")
    "it's only -5.5 ° for $ 1000 ещё раз"
    """
    if language in ("tr", "az"):
        text = text.replace("I", "ı")
    if text.isascii() and not _MORE_THAN_WORDS.search(text):
        text = text.encode().translate(_ASCII_LETTERS).decode()  # the same as below, but faster
        return " ".join((_OUTER_APOSTROPHE.sub(" ", text) if "'" in text else text).split())
    text = _INVISIBLE.sub("", _SPACED_THOUSANDS.sub(",", text).translate(_LOOK_ALIKES))
    text = _TURKIC_WORD.sub(lambda word: word[0].replace("I", "ı"), unicodedata.normalize("NFKC", text))
    text = text.lower().replace("i\u0307", "i")  # which is what Python makes of İ
    return " ".join(_TOKEN.findall(_COMMA_THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)))


def spoken(text: str) -> str:
    """`basic`, after English numbers, money and abbreviations are written as they are said.

    >>> spoken("Mr. Lee paid $5.")
    'mister lee paid five dollars'
    """
    from sonax.text.normalise import normalise

    return basic(normalise(text))


def _whisper_basic() -> Callable[[str], str]:
    from whisper_normalizer.basic import BasicTextNormalizer

    return BasicTextNormalizer()


def _whisper_english() -> Callable[[str], str]:
    """Its two slow passes are skipped for a line in which they would find nothing to change."""
    from whisper_normalizer.english import EnglishTextNormalizer

    english = EnglishTextNormalizer()
    rules = {re.compile(old): new for old, new in english.replacers.items() if old not in _NOT_WHISPERS}
    needed = {rule: rule.pattern.replace(r"\b", "") for rule in rules}  # each rule is a literal between boundaries
    numbers = english.standardize_numbers
    numeric, digit = numbers.words - {"and"} | {"half"}, re.compile(r"\d")

    def replaced(whole: re.Match[str]) -> str:
        text = whole[0]
        for rule, literal in needed.items():
            if literal in text:
                text = rule.sub(rules[rule], text)
        return text

    def numbered(text: str) -> str:
        return numbers(text) if digit.search(text) or not numeric.isdisjoint(text.split()) else text

    english.replacers, english.standardize_numbers = {r"(?s).+": replaced}, numbered
    return english


@functools.cache
def normaliser(name: str, language: str = "") -> Normaliser:
    """Its texts have single spaces between words and none at their ends. `english` is short for `whisper-english`."""
    makers: dict[str, Callable[[], Callable[[str], str]]] = {
        "basic": lambda: functools.partial(basic, language=language),
        "spoken": lambda: spoken,
        "verbatim": lambda: str,
        "whisper-basic": _whisper_basic,
        "whisper-english": _whisper_english,
    }
    if (name := "whisper-english" if name == "english" else name) not in makers:
        raise unknown("normaliser", name, makers)
    normalise, signature = makers[name](), f"sonax's {name} normaliser"
    if name.startswith("whisper-"):
        version = importlib.metadata.version("whisper-normalizer")
        signature = f"Whisper's {name.removeprefix('whisper-').title()}TextNormalizer (whisper-normalizer {version})"
    # Each metric asks for the same few texts in turn.
    return Normaliser(name, functools.lru_cache(16)(lambda text: " ".join(normalise(text).split())), signature)
