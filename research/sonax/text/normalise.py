"""Rewrites text as it is said aloud."""

import functools
import unicodedata
from collections.abc import Callable

import regex

from sonax.text import lexicon, numbers
from sonax.text.abbreviations import BEFORE_NUMBER, GENERAL, TITLES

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
_LETTER_NAMES = (
    *("ay", "bee", "see", "dee", "ee", "f", "gee", "h", "eye", "jay", "kay", "el", "em", "en", "oh", "pee"),
    *("cue", "ar", "ess", "tee", "you", "vee", "double you", "ex", "why", "zee"),
)
_MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
_SYMBOLS = {"&": "and", "@": "at", "%": "percent", "+": "plus", "=": "equals", "×": "times", "°": "degrees"}
_UNITS = {
    "km": "kilometer",
    "cm": "centimeter",
    "mm": "millimeter",
    "kg": "kilogram",
    "mg": "milligram",
    "ml": "milliliter",
    "lb": "pound",
    "lbs": "pound",
    "oz": "ounce",
    "°": "degree",
}
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_AMOUNT = r"(?P<whole>[0-9]++)(?:\.(?P<fraction>[0-9]++))?"
_SIGN = f"(?P<sign>[{''.join(numbers.CURRENCIES)}])"
_LONGEST_CARDINAL = 15


def normalise(text: str, language: str = "en") -> str:
    """Applies NFC, makes quotes and dashes plain and collapses whitespace. Case is kept.

    For English it also drops accents and spells out numbers, abbreviations and symbols.

    >>> normalise("Dr. Müller paid $3.50 on May 4, 1999.")
    'doctor Muller paid three dollars fifty cents on May fourth, nineteen ninety nine.'
    """
    text = " ".join(unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY)).split())
    if language != "en":
        return text
    text = _unaccented(text)
    for rule in _RULES:
        text = rule(text)
    return " ".join(text.split())


def replaced_letters(text: str) -> list[str]:
    """The letters that `normalise` replaces in English, in lower case."""
    letters = [] if text.isascii() else unicodedata.normalize("NFC", text.lower())
    return [letter for letter in letters if letter.isalpha() and _unaccented(letter) != letter]


def spaced(match: regex.Match, words: str) -> str:
    """Pads the `words` that replace `match` on each side where a letter or digit would touch them."""
    text, (start, end) = match.string, match.span()
    return " " * text[start - 1 : start].isalnum() + words + " " * text[end : end + 1].isalnum()


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKD", regex.sub(r"\p{No}", r" \g<0>", text))  # "1½" is not "11/2"
    return unicodedata.normalize("NFC", regex.sub(r"(?<=\p{Latin})\p{M}+", "", text)).translate(_UNACCENTED)


def _amount(match: regex.Match) -> str:
    return numbers.decimal(match["whole"], match["fraction"] or "")


def _money(match: regex.Match) -> str:
    unit = numbers.CURRENCIES[match["sign"]]
    if scale := match["scale"]:
        return f"{_amount(match)} {_SCALES.get(scale.lower(), scale)} {unit}s"
    if len(match["fraction"] or "") != 2:
        return numbers.counted(_amount(match), unit)
    whole, change = numbers.cardinal(match["whole"]), numbers.cardinal(match["fraction"])
    if change == "zero":
        return numbers.counted(whole, unit)
    change = numbers.counted(change, "penny", "pence") if unit == "pound" else numbers.counted(change, "cent")
    return change if whole == "zero" else f"{numbers.counted(whole, unit)} {change}"


def _time(match: regex.Match) -> str:
    words = [numbers.cardinal(match["hour"])]
    if match["minute"] not in (None, "00"):
        words.append(numbers.pair(match["minute"]))
    elif not match["half"]:
        words.append("o'clock" if 0 < int(match["hour"]) <= 12 else "hundred")
    if match["half"]:
        words.append(_letters(match["half"] + "m"))
    return " ".join(words)


def _date(match: regex.Match) -> str:
    month = _MONTHS.split("|")[int(match[2]) - 1]
    return f"{month} {numbers.ordinal(match[3])}, {numbers.year(match[1])}"


def _fraction(match: regex.Match) -> str:
    top, bottom = match["top"], match["bottom"]
    if int(top) >= int(bottom):
        return f"{top} {bottom}"
    unit = {"2": "half", "4": "quarter"}.get(bottom) or numbers.ordinal(bottom)
    return ("" if match["mixed"] is None else "and ") + numbers.counted(numbers.cardinal(top), unit)


def _decade(match: regex.Match) -> str:
    words = numbers.year(match[1]) if len(match[1]) == 4 else numbers.cardinal(match[1])
    return words[:-1] + "ies" if words.endswith("y") else words + "s"


def _number(match: regex.Match) -> str:
    """Says a number that no other rule claimed. Codes and long serial numbers go digit by digit."""
    whole, *fractions = match[0].split(".")
    is_code = whole.startswith("0") or len(whole) > _LONGEST_CARDINAL
    said = numbers.digits(whole) if is_code else numbers.cardinal(whole)
    return " point ".join([said, *map(numbers.digits, fractions)])


def _letters(letters: str) -> str:
    return " ".join(_LETTER_NAMES[ord(letter) - ord("a")] for letter in letters.lower().replace(".", ""))


def _acronym(match: regex.Match) -> str:
    """Spells out capitals that are no word, unless their neighbours are in capitals too."""
    return match[0] if lexicon.pronounce(match[0].lower()) else _letters(match[0])


def _rule(pattern: str, say: Callable[[regex.Match], str] | str) -> Callable[[str], str]:
    """Replaces each match with a fixed string, or with the words that a function makes of it."""
    replacement = say if isinstance(say, str) else lambda match: spaced(match, say(match))
    return functools.partial(regex.compile(pattern).sub, replacement)


def _any(names: dict[str, str]) -> str:
    return "|".join(map(regex.escape, sorted(names, key=len, reverse=True)))


# An abbreviation's full stop is consumed, unless it ends the text too.
_STOP = r"(?:\.(?![\"')]*+$)|(?=\.))"
_START = r"(?<![0-9])"
_RULES = [
    _rule(rf"{_START}{_AMOUNT} ?ft\b{_STOP}?", lambda m: numbers.counted(_amount(m), "foot", "feet")),
    _rule(rf"(?<=\w \p{{Lu}}\p{{Ll}}+ )St\b{_STOP}?+(?! \p{{Lu}})", "Street"),
    _rule(rf"\b(?=\p{{Lu}})(?i:({_any(TITLES)})){_STOP}", lambda m: TITLES[m[1].lower()]),
    _rule(r"\b(Mr|Mrs|Dr|St)(?= \p{Lu})", lambda m: TITLES[m[1].lower()]),
    _rule(r"\b(mr|mrs|dr|st)\.(?= \w)", lambda m: TITLES[m[1]]),
    _rule(rf"(?i)\b({_any(GENERAL)}){_STOP}", lambda m: GENERAL[m[1].lower()]),
    _rule(r"(?i)\b(etc|vs)\b", lambda m: GENERAL[m[1].lower()]),
    _rule(rf"(?i)\b({_any(BEFORE_NUMBER)})\.(?= ?[0-9])", lambda m: BEFORE_NUMBER[m[1].lower()]),
    _rule(r"#(?=[0-9])", "number "),
    _rule(r"\b([12][0-9]{3})-(0[1-9]|1[0-2])-([0-3][0-9])\b", _date),
    _rule(r"\b(?:[0-9]{3}-){1,2}[0-9]{4}\b(?<!00)", lambda m: ", ".join(map(numbers.digits, m[0].split("-")))),
    _rule(r"(?<=[0-9])-(?=[$£€]?[0-9])", " to "),
    _rule(r"(?<![^ (])-(?=[$£€]?\.?[0-9])", "minus "),
    _rule(r"(?<![\w.])\.(?=[0-9])", "0."),
    _rule(  # Before thousands lose their commas: "1,999" is no year.
        r"(?<![\w$£€]|[0-9][.,])(?:1[1-9]|20)[0-9]{2}(?![\w%$£€°]|[.,][0-9]|'s)", lambda m: numbers.year(m[0])
    ),
    _rule(r"(?<=[0-9]),(?=[0-9]{3}(?![0-9]))", ""),
    _rule(
        rf"(?i){_SIGN} ?{_AMOUNT}(?: (?P<scale>thousand|[mb]illion|trillion)\b|(?P<scale>bn|[kmb])\b)?",
        _money,
    ),
    _rule(rf"{_START}{_AMOUNT}(?P<scale>) ?{_SIGN}", _money),
    _rule(rf"(?i)\b(?P<hour>[01]?[0-9])(?:[:.](?P<minute>[0-5][0-9]))? ?(?P<half>[ap])\.?m\b{_STOP}?", _time),
    _rule(r"\b(?P<hour>[01]?[0-9]|2[0-4]):(?P<minute>[0-5][0-9])\b(?P<half>)", _time),
    _rule(r"° ?C\b", "° Celsius"),
    _rule(r"° ?F\b", "° Fahrenheit"),
    _rule(
        rf"{_START}{_AMOUNT} ?(?P<unit>{_any(_UNITS)})(?!\p{{L}})",
        lambda m: numbers.counted(_amount(m), _UNITS[m["unit"]]),
    ),
    _rule(r"(?<![\w/])(?P<mixed>(?<=[0-9] ))?(?P<top>[1-9])/(?P<bottom>[2-9]|1[06])(?![\w/])", _fraction),
    _rule(rf"(?i){_START}([0-9]++)(?:st|nd|rd|th)\b", lambda m: numbers.ordinal(m[1])),
    _rule(rf"(?<=\b(?:{_MONTHS}) )([12]?[0-9]|3[01])\b(?![.,:][0-9])", lambda m: numbers.ordinal(m[1])),
    _rule(r"(?:\B'|\b)((?:[12][0-9])?[0-9]0)'?s\b", _decade),
    _rule(r"[0-9]++(?:\.[0-9]++)*+", _number),
    _rule(_any(_SYMBOLS), lambda m: _SYMBOLS[m[0]]),
    _rule(rf"\b(?:[A-Za-z]\.){{1,8}}[A-Za-z]{_STOP}", lambda m: _letters(m[0])),
    _rule(r"(?<![\w'])[A-HJ-Z]\.(?= \p{Lu})", lambda m: _letters(m[0])),
    _rule(r"(?<!\p{Lu}{2}\W{1,2}|')\b[A-Z]{2,4}\b(?!'|\W{1,2}\p{Lu}{2})", _acronym),
    _rule(r"(?<=\w)[-/_](?=\w)", " "),
    _rule(r"(?<=[\w\"')]) ?(?:--++|(?<= )-(?= )) ?", ", "),
]
