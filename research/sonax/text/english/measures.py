"""Money and units."""

import re

from sonax.text.english import amounts, numbers, usage
from sonax.text.english.abbreviations import STOP, stop
from sonax.text.english.amounts import AMOUNT, FRACTION, SIGN, START
from sonax.text.english.units import CURRENCIES, UNITS, plural
from sonax.text.rules import DIGIT, Match, Rule, after, any_of, before, table, word_after, word_before, words

_SCALES = table("k=thousand, m|mn|mm=million, b|bn=billion, t|tn=trillion")
_PER = words("day week month year hour minute second night person head serving user seat unit item piece share gallon")
_DETERMINERS = words("a an the this each every another my your his her its our their")
_EXTENTS = words("long wide high tall deep thick away apart old ago later earlier each north south east west left")
_COUNTED = {
    word.lower()
    for name in (*UNITS.values(), *CURRENCIES.values())
    for word in (*name.split(), "feet", "pence", "cup", "pint")
}
_MONEY = f"{SIGN}|[0-9kmn] ?[A-Z]{{3}}|[A-Z]{{3}} ?[0-9]"
_SCALE = r"(?: (?P<scale>thousand|[mb]illion|trillion|bn)\b|(?P<scale>(?i:[mbt]n|mm|[kmbt]))\b)?"
_UNIT = r"(?:(?:sq|cu|fl)\.? ?)?(?:° ?[CFNSEW]\b|[°%¢]|[A-Za-zμΩ]{1,4}+(?:\^[23]|(?<=m|ft)[23])?(?![\p{L}']|\^))"


def _describes(match: Match) -> bool:
    """Whether an amount describes the noun after it, as in "a $5 bill", and so takes no plural."""
    noun, earlier = word_after(match), before(match).lower().split()
    if not noun or noun in _EXTENTS or not (lead := set(earlier[-2:]) & _DETERMINERS):
        return False
    led = earlier[-1] in lead or usage.is_adjective(earlier[-1])
    return led and not (match.groupdict().get("stop") and noun.istitle()) and usage.is_nominal(noun.lower())


def _money(match: Match) -> str:
    unit, (whole, _, cents) = CURRENCIES[match["sign"]], match["amount"].partition(".")
    units = unit if _describes(match) else plural(unit)
    scale = _SCALES.get((match["scale"] or "").lower(), match["scale"] or "")
    if least := match.groupdict().get("least"):
        small = _SCALES.get((match["small"] or "").lower(), "")
        return f"{amounts.number(least)} {small} to {amounts.number(match['amount'])} {scale} {units}"
    if scale or len(cents) != 2 or unit.split()[-1] not in ("dollar", "pound", "euro"):
        return f"{numbers.decimal(whole, cents)} {scale} {unit if match['amount'] == '1' and not scale else units}"
    said = numbers.counted(numbers.cardinal(whole), unit, units)
    if cents == "00":
        return said
    small = "penny" if unit == "pound" else "cent"
    change = numbers.counted(numbers.cardinal(cents), small, small if units == unit else plural(small))
    return f"{said} {change}" if whole.strip("0") else change


def _unit(symbol: str) -> str | None:
    """The name of a unit, which may be a square or a cube."""
    found = re.fullmatch(r"(?:(sq|cu)\.? ?)?(.+?)(?:\^?([23]))?", symbol.replace("fl. ", "fl ").replace("° ", "°"))
    if not found or found[2] not in UNITS:
        return None
    if found[3] and found[2] == "s":
        return "second squared"
    return {"sq": "square ", "2": "square ", "cu": "cubic ", "3": "cubic "}.get(found[1] or found[3], "") + UNITS[
        found[2]
    ]


def _measure(match: Match) -> str | None:
    amount, symbol, gap, noun = match["amount"], match["unit"], match["gap"], word_after(match)
    if (
        symbol in ("k", "K", "m", "M", "B", "bn")
        and not gap
        and (len(symbol) > 1 or symbol == "M" or usage.is_plural(noun))
    ):
        return f"{amounts.number(amount)} {_SCALES[symbol.lower()]}{match['stop'] or ''}"
    if symbol in ("C", "F") and (
        word_before(match) in ("to", "at", "is", "was", "minus", "hit", "reached") or "." in amount
    ):
        symbol = "°" + symbol
    if not (unit := _unit(symbol)) or not _is_unit(match):
        return None
    if symbol == "m" and re.search(r"\bhours? $|[0-9]h ?$", before(match)):
        unit = "minute"
    describes = gap == "-" or _describes(match)
    last = "." if match["stop"] and re.match(" [A-Z0-9]", after(match)) and symbol != "ft" else stop(match)
    if re.fullmatch("[0-9]+/[0-9]+", amount) and not describes:
        return f"{_part_of(amount, unit)} {unit}{last}"
    return f"{amounts.number(amount)} {unit if amount == '1' or describes else plural(unit)}{last}"


def _is_unit(match: Match) -> bool:
    """Short symbols are also words, initials and the letters of seats."""
    symbol, noun = match["unit"], word_after(match)
    if symbol == "in":
        closed = match["stop"] and (
            re.match(",| [a-z]", after(match)) or re.search(r"(?:f(?:ee|oo)t|by|is) $", before(match))
        )
        return not match["gap"] or bool(closed) or noun in _EXTENTS or noun in ("by", "x", "of")
    if word_before(match) in ("seat", "room", "row", "gate", "apartment", "flat", "unit", "figure", "section", "table"):
        return len(symbol) > 1 or not symbol.isalpha()
    if symbol in ("A", "N", "J", "t"):
        return bool(match["gap"] == " " and not noun) or noun in ("of", "fuse", "current", "charger")
    return True


def _part(match: Match) -> str | None:
    """A fraction before a unit that is written out, as in "1/2 cup"."""
    unit = word_after(match)
    return _part_of(match[0], unit) if unit in _COUNTED - {"of", "per"} and not _describes(match) else None


def _part_of(fraction: str, unit: str) -> str:
    """What comes before a unit: "half an", "three quarters of a"."""
    article = "an" if re.match("[aeio]|hour", unit) else "a"
    return f"half {article}" if fraction == "1/2" else f"{amounts.fraction(fraction)} of {article}"


def _per(match: Match) -> str | None:
    """A slash after an amount, which is in words by now."""
    unit = match[1] if match[1] in _PER else _unit(match[1])
    priced = word_before(match).removesuffix("s") in _COUNTED or re.search(r"[0-9](?: \w+)?$", before(match))
    return f"per {unit}" if unit and (priced or (match[1] in _PER and word_before(match).endswith("s"))) else None


def _height(match: Match) -> str:
    feet, inches = numbers.cardinal(match[1]), numbers.cardinal(match[2])
    return f"{numbers.counted(feet, 'foot', 'feet')} {numbers.counted(inches, 'inch', 'inches')}"


def _mark(match: Match) -> str | None:
    """A quotation mark after a number is inches or feet, unless it closes a quotation."""
    if re.search(rf"(?:^|[ (]){match[2]}[^{match[2]}]*$", before(match)):
        return None
    return match[1] + ("in" if match[2] == '"' else "ft")


# These come before a dash is read as "to".
RANGES = [
    Rule("[0-9]'", r"""(?<![\w.])([0-9]{1,2})' ?([0-9]{1,2})(?:"|''|\b)""", _height),
    Rule("""[0-9]["']""", rf"""{START}({AMOUNT})(["'])(?!\w)""", _mark),
    Rule(
        SIGN,
        rf"(?P<sign>{SIGN})(?P<least>[0-9][0-9,.]{{0,20}}+)(?P<small>[kKmM])? ?- ?(?P=sign)?"
        rf"(?P<amount>[0-9]++(?:,[0-9]{{3}})*+(?:\.[0-9]++)?){_SCALE}",
        _money,
    ),
]
RULES = [
    Rule(_MONEY, rf"(?P<sign>{SIGN}|\b(?:{any_of(CURRENCIES)})) ?(?P<amount>{AMOUNT}){_SCALE}", _money),
    Rule(_MONEY, rf"{START}(?P<amount>{AMOUNT}){_SCALE} ?(?P<sign>{any_of(CURRENCIES)})(?!\p{{L}})", _money),
    Rule("[0-9]p", r"(?<![\w.])([0-9]{1,2})p\b", lambda m: numbers.counted(numbers.cardinal(m[1]), "penny", "pence")),
    Rule(  # Of letters, only the "h" and "m" of "1h30m15s" may come right before it.
        DIGIT,
        rf"{START}(?<![A-Za-gi-ln-z])(?P<amount>{FRACTION}|{AMOUNT})(?P<gap>[ -]?)(?P<unit>{_UNIT}){STOP}",
        _measure,
    ),
    Rule("/", r"(?<=\w) ?/ ?((?:sq\.? )?[A-Za-z]{1,7}+(?:\^?[23])?)(?![\w/])", _per),
    Rule("[0-9]/", r"(?<![\w/]|[0-9][. ])[1-9]/[2-8](?= )", _part),
]
