"""Numbers in the words of any language that Unicode's CLDR has rules for."""

import functools
from typing import TYPE_CHECKING

from sonax.text import languages

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

_LONGEST_CARDINAL = 15
_SPOKEN = str.maketrans({"〇": "零", "・": "点"})  # CLDR gives these as they are written


@functools.cache
def _engine(language: str) -> "RbnfEngine | None":
    from unicode_rbnf import RbnfEngine

    known = {name.replace("_", "-"): name for name in RbnfEngine.get_supported_languages()}
    name = languages.match(language, known)
    return RbnfEngine.for_language(known[name]) if name else None


def knows(language: str) -> bool:
    return _engine(language) is not None


def say(number: str, language: str, *forms: str) -> str:
    """Says digits, which may have a fraction after a ".", in the first of these CLDR forms that the language has.

    Without one they are a plain number. A code, such as 007, goes digit by digit.

    >>> say("21", "de"), say("3", "fr", "ordinal-feminine"), say("07", "es")
    ('einundzwanzig', 'troisième', 'cero siete')
    """
    engine, (whole, _, fraction) = _engine(language), number.partition(".")
    assert engine is not None
    if max(len(whole), len(fraction)) > _LONGEST_CARDINAL or (whole.startswith("0") and len(whole) > 1):
        return digits(whole + fraction, language)
    names = [name for form in forms if (name := f"spellout-{form}") in engine.rulesets]
    said = engine.format_number(number if fraction.strip("0") else int(whole), ruleset_names=names[:1] or None)
    return said.text.translate(_SPOKEN)


def digits(number: str, language: str) -> str:
    return " ".join(_digit(digit, language) for digit in number if digit.isdigit())


@functools.cache
def _digit(digit: str, language: str) -> str:
    return say(digit, language)
