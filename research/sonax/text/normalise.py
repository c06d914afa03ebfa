"""Rewrites text as it is said aloud."""

import unicodedata

import regex

from sonax.text import languages
from sonax.text.rules import rewrite

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ‹›", "'")
    | dict.fromkeys("“”„‟«»", '"')
    | dict.fromkeys("‐‑‒–−", "-")
    | dict.fromkeys("—―", " - ")
    | dict.fromkeys("\N{SOFT HYPHEN}\N{ZERO WIDTH SPACE}\N{WORD JOINER}\N{BOM}", "")
    | {"…": "..."}
)
_UNACCENTED = str.maketrans(
    dict(zip("øØłŁđĐı⁄", "oOlLdDi/", strict=True)) | {"ß": "ss", "æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe"}
)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_SIGNS = str.maketrans({"′": "'", "″": '"', "º": "°", "№": "No. ", "™": "", "®": ""})


def normalise(text: str, language: str = "en") -> str:
    """Spells out numbers, abbreviations and symbols, as far as the language is known. Case is kept.

    In any language it applies NFC, makes quotes and dashes plain and collapses whitespace. English loses its accents.

    >>> normalise("Dr. Müller paid $3.50 on May 4, 1999.")
    'doctor Muller paid three dollars fifty cents on May fourth, nineteen ninety nine.'
    >>> normalise("Dr. Müller zahlte am 4. Mai 3,50 €.", "de")
    'Doktor Müller zahlte am vierten Mai drei Euro fünfzig.'
    """
    text = " ".join(unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY)).split())
    if language == "und":
        return text
    if language == "en" or (code := languages.code(language)) == "en":
        from sonax.text.english.reading import RULES

        return rewrite(_unaccented(text), RULES)
    from sonax.text import german, multilingual

    if code == "de":
        return rewrite(regex.sub("[¼-¾⅐-⅞]", lambda part: _unaccented(part[0]), text).replace("  ", " "), german.RULES)
    return rewrite(text, multilingual.rules(language))


def replaced_letters(text: str) -> list[str]:
    """The letters that `normalise` replaces in English, in lower case."""
    letters = [] if text.isascii() else unicodedata.normalize("NFC", text.lower())
    return [letter for letter in letters if letter.isalpha() and letter not in "µº" and _unaccented(letter) != letter]


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    text = regex.sub("[⁰¹²³⁴-⁹⁻]+", lambda power: "^" + power[0].translate(_RAISED), text.translate(_SIGNS))
    text = unicodedata.normalize("NFKD", regex.sub(r"(?<!\s)\p{No}", r" \g<0>", text))  # "1½" is not "11/2"
    return unicodedata.normalize("NFC", regex.sub(r"(?<=\p{Latin})\p{M}+", "", text)).translate(_UNACCENTED)
