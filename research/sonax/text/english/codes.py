"""Numbers that name something and count nothing: telephones, postcodes, houses, rooms and versions."""

import re

from sonax.text.english import letters, numbers
from sonax.text.english.abbreviations import STREETS
from sonax.text.rules import DIGIT, Match, Rule, after, before, table, words

_STATES = table("""
    AL=Alabama, AK=Alaska, AZ=Arizona, AR=Arkansas, CA=California, CO=Colorado, CT=Connecticut, DE=Delaware, FL=Florida,
    GA=Georgia, HI=Hawaii, ID=Idaho, IL=Illinois, IN=Indiana, IA=Iowa, KS=Kansas, KY=Kentucky, LA=Louisiana, ME=Maine,
    MD=Maryland, MA=Massachusetts, MI=Michigan, MN=Minnesota, MS=Mississippi, MO=Missouri, MT=Montana, NE=Nebraska,
    NV=Nevada, NH=New Hampshire, NJ=New Jersey, NM=New Mexico, NY=New York, NC=North Carolina, ND=North Dakota, OH=Ohio,
    OK=Oklahoma, OR=Oregon, PA=Pennsylvania, RI=Rhode Island, SC=South Carolina, SD=South Dakota, TN=Tennessee,
    TX=Texas, UT=Utah, VT=Vermont, VA=Virginia, WA=Washington, WV=West Virginia, WI=Wisconsin, WY=Wyoming, DC=DC
""")
_NOT_ONLY_STATES = words("AR CT HI ID IN LA MA MD ME MS OH OK OR PA")
_COMPASS = table("N=North, S=South, E=East, W=West, NE=Northeast, NW=Northwest, SE=Southeast, SW=Southwest")
_ROADS = {*STREETS, *map(str.lower, STREETS.values()), "way", "broadway"}
_DIALLED = re.compile(r"(?i)\b(?:call|called|dial|dialed|phone|telephone|fax|text|mobile|cell)\b")
_CODED = re.compile(
    r"(?i)(?:\b(?:zip|postcode|pin|code|passcode|password|otp|extension|isbn|id|ending(?: in)?)"
    r"|\b(?:account|card|order|serial|tracking|ticket|reference|confirmation|phone|my|your|his|her) number)"
    r"\b[.:]?(?: is| was)? #?$"
)


def _digits(text: str) -> str:
    """Digit by digit, with a pause between groups."""
    groups = re.findall("[0-9]+", text)
    free = len(groups) > 2 and "800" in groups[:2]
    said = ["eight hundred" if group == "800" and free else numbers.digits(group) for group in groups]
    return "plus " * text.startswith("+") + ", ".join(said)


def _grouped(match: Match) -> str | None:
    """Groups of digits are a code if they have the shape of one, or if the words before them say so."""
    text, earlier = match[0], before(match)
    sizes = [len(group) for group in re.findall("[0-9]+", text)]
    if re.fullmatch(r"[0-9]+\.[0-9]+|[0-9]{4}([-.])[0-9]{2}\1[0-9]{2}|[0-9]{1,2}([-.])[0-9]{1,2}\2[0-9]{2,4}", text):
        return None
    if sum(sizes) >= 3 and _CODED.search(earlier):
        return _digits(text)
    if _DIALLED.search(earlier[-25:]) and (sum(sizes) >= 7 or re.fullmatch("[1-9]11|999|112", text)):
        return None if sizes == [4, 4] and text[:2] in ("19", "20") else _digits(text)
    shaped = sizes[-3:] in ([3, 3, 4], [3, 2, 4], [4, 4, 4]) and not re.fullmatch(r"(?:(?:19|20)..\W?)+", text)
    local = bool(re.fullmatch("[2-9][0-9]{2}-[0-9]{4}", text)) and not text.endswith("00")
    prefixed = sum(sizes) >= 8 and len(sizes) > 1 and text[0] in "+0(" and " 000" not in text
    return _digits(text) if shaped or local or prefixed or (text.count("-") > 2 and sum(sizes) > 8) else None


def _state(match: Match) -> str | None:
    if match[1] not in _STATES or not (match[2] or re.search(r"[A-Z][a-z]+, $", before(match))):
        return None
    placed = re.search(r"\b(?:in|to|from|near|of|at) (?:[A-Z][a-z.]+ ?)+, $", before(match))
    if match[2]:
        return f"{_STATES[match[1]]} {_digits(match[2])}" if re.search(r"[A-Z][a-z]+,? $", before(match)) else None
    return _STATES[match[1]] if placed or match[1] not in _NOT_ONLY_STATES else None


def _house(match: Match) -> str | None:
    if not _ROADS & set(re.findall(r"\w+", match["street"].lower())[1:]):
        return None
    number = match["number"]
    if len(number) < 3 or re.search(r"\b(?:[Ii]n|[Ss]ince|[Bb]y) $", before(match)):
        said = number + match["flat"]
    else:
        said = f"{numbers.paired(number) if len(number) < 5 else numbers.digits(number)} {letters.names(match['flat'])}"
    return f"{said} {_COMPASS.get(match['side'], '')}"


def _labelled(match: Match) -> str | None:
    return None if re.match(r"[.,:][0-9]", after(match)) else numbers.paired(match[0])


_STREET = r"(?=(?P<street>(?: (?:[A-Z][a-z]+|[0-9]+(?:st|nd|rd|th))){1,3} \w+))"
RULES = [
    Rule(" x[0-9]{3}", r"(?<=(?:[A-Za-z,]|[-. ][0-9]{4}) )x(?=[0-9]{3,5}\b)", "extension "),
    Rule(
        "[0-9]{3}", r"(?<![\w$£€.,/:+-])\+?(?:\([0-9]{1,4}\) ?|[0-9]++[-. ]){0,6}[0-9]++(?![\w%]|[,:/][0-9])", _grouped
    ),
    Rule(
        "[0-9] [0-9]{2} [0-9]", r"(?<![\w.,])(?:\+[0-9]{1,3} [0-9]|0[0-9])(?: [0-9]{2}){4}\b", lambda m: _digits(m[0])
    ),
    Rule("[A-Z]{2}", r"(?<= )([A-Z]{2})\b(?: ([0-9]{5}(?:-[0-9]{4})?)\b)?", _state),
    Rule(
        "[0-9][A-Z]? [A-Z0-9]",
        rf"(?<![\w.,$£€:-])(?P<number>[1-9][0-9]{{0,4}})(?P<flat>[A-Z]?)(?: (?P<side>[NS][EW]?|[EW])\.?)?{_STREET}",
        _house,
    ),
    Rule(
        "[0-9]{3}",
        r"(?<=\b(?i:room|suite|flight|highway|route|apt|apartment|boeing|gate) #?)[1-9][0-9]{2,3}(?![0-9])",
        _labelled,
    ),
    Rule(DIGIT, r"\bv\.?(?=[0-9]++\.[0-9])", "version "),
    Rule(
        r"\.[0-9]+\.[0-9]",
        r"(?<![0-9.])(?![0-9]{1,2}\.[0-9]{1,2}\.[12][0-9]{3}\b)[0-9]++(?:\.[0-9]++){2,}+",
        lambda m: " point ".join(map(numbers.cardinal, m[0].split("."))),
    ),
]
