"""Plain numbers, years, ordinals and fractions."""

import re

from sonax.text.english import letters, numbers, usage
from sonax.text.english.units import CURRENCIES, UNITS
from sonax.text.rules import DIGIT, Match, Rule, after, before, word_after, word_before, words

_BEFORE_YEAR = words("in since of year the by until from circa early late summer spring fall winter ad")
_LONGEST_CARDINAL = 15
START = r"(?<![0-9]|[0-9]\.)"
AMOUNT = r"[0-9]++(?:\.[0-9]++)?"
FRACTION = r"(?:[0-9]{1,3}[ -])?[0-9]{1,2}/[0-9]{1,3}+"
SIGN = "[$£€¥₹₩₽₿]"


def number(number: str) -> str:
    """Codes and long serial numbers go digit by digit."""
    if "/" in (number := number.replace(",", "")):
        return fraction(number)
    whole, *fractions = number.split(".")
    is_code = whole.startswith("0") or len(whole) > _LONGEST_CARDINAL
    said = numbers.digits(whole) if is_code else numbers.cardinal(whole)
    return " point ".join([said, *map(numbers.digits, fractions)])


def fraction(text: str) -> str:
    *whole, top, bottom = re.split("[ /-]", text)
    if text in ("24/7", "50/50", "20/20", "9/11", "60/40", "80/20"):
        return f"{number(top)} {number(bottom)}"
    if not (0 < int(top) < int(bottom) and (int(bottom) <= 16 or bottom in ("32", "64", "100"))):
        return " ".join([*map(number, whole), ratio(top, bottom)])
    unit = {"2": "half", "4": "quarter", "100": "hundredth"}.get(bottom) or numbers.ordinal(bottom)
    said = numbers.counted(numbers.cardinal(top), unit)
    return f"{number(whole[0])} and {re.sub('^one', 'an' if bottom in ('8', '11') else 'a', said)}" if whole else said


def ratio(top: str, bottom: str) -> str:
    return f"{number(top)} {'out of' if bottom in ('5', '10', '100') else 'over'} {number(bottom)}"


def _slashed(match: Match) -> str:
    rated = re.search(r"(?i)\b(?:rat(?:ed?|ing)|scored?|gave|give|got)\b[\w ]{0,12}$", before(match))
    if rated and " " not in match[0]:
        return " out of ".join(map(number, match[0].split("/")))
    return "half" if match[0] == "1/2" and word_after(match) in ("a", "an", "the", "of") else fraction(match[0])


def _year(match: Match) -> str | None:
    """Four digits are a year unless they count something."""
    counted = re.match(r"(?: to [0-9]+)? ?([^\W\d]+)", after(match))
    noun, led = counted[1] if counted else "", word_before(match) in _BEFORE_YEAR
    if (
        (noun in UNITS and noun not in ("in", "A"))
        or CURRENCIES.keys() & {noun, word_before(match).upper()}
        or (usage.is_plural(noun) and not led)
    ):
        return None
    if re.search(r"(?:[-+=×*]|plus|minus|times|by|equals) $", before(match)) and re.search(
        "[=+×]", before(match) + after(match)
    ):
        return None
    return numbers.year(match[0]) if match[0] >= "1100" or led or noun in ("AD", "BC") else None


# These make the many ways of writing a number alike.
TIDYING = [
    Rule("#", r"#(?= ?[0-9])", "number "),
    Rule(
        "[0-9] [0-9]{3}",
        r"(?<![0-9.,] |[\w.,])[1-9][0-9]{0,2}(?: [0-9]{3})++(?![0-9]|-[0-9])",
        lambda m: m[0].replace(" ", ","),
    ),
    Rule("[0-9][eE]", r"(?<=(?<!\w)[0-9]{1,3}(?:\.[0-9]{1,20})?)[eE]\+?(?=-?[0-9]{1,3}\b)", " times 10^"),
    Rule(r"\.[0-9]", r"(?<![\w.])\.(?=[0-9])", "0."),
    Rule("[0-9]{4}/", r"(?<=\b(?:19|20)[0-9]{2})/(?=(?:19|20)?[0-9]{2}\b)", " to "),  # 2019/20
    Rule("[0-9]-[0-9]/", r"(?<=\b[0-9]{1,2})-(?=[1-9]/[0-9])", " "),  # 1-1/2
]
# Years are read before thousands lose their commas, since "1,999" is no year.
YEARS = [
    Rule(
        "[0-9]{4}",
        rf"(?<!\w|{SIGN} ?|[0-9][.,/])(?:1[0-9]|20)[0-9]{{2}}(?![\w%°^/]| ?{SIGN}(?![0-9])|[.,][0-9])",
        _year,
    ),
    Rule("[0-9],", r"(?<=[0-9]),(?=[0-9]{3}(?![0-9])|[0-9]{2},[0-9]{3}(?![0-9]))", ""),
    Rule(DIGIT, rf"(?i){START}([0-9]++)(?:st|nd|rd|th)(s?)\b", lambda m: numbers.ordinal(m[1]) + m[2]),
]
THE_REST = [
    Rule("[0-9]/", rf"(?<![\w/]|[0-9]\.){FRACTION}(?![\w/]|\.[0-9])", _slashed),
    Rule("[0-9]/", r"(?<![\w/.])([0-9]{1,6}(?:\.[0-9]+)?)/([0-9]{1,6})(?![\w/])", lambda m: ratio(m[1], m[2])),
    Rule("[0-9][Aa]|[Aa]-?[0-9]", r"(?<=[0-9])[Aa]\b|\b[Aa](?=-?[0-9])", lambda m: letters.names(m[0])),  # 12A
    Rule(DIGIT, r"([0-9]++(?:\.[0-9]++)*+)('?s\b)?", lambda m: number(m[1]) + "'s" * bool(m[2])),
]
