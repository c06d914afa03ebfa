"""Dates and times."""

import re

from sonax.text.english import letters, numbers
from sonax.text.english.abbreviations import DAYS, MONTHS, STOP, stop
from sonax.text.rules import DIGIT, Match, Rule, after, before, word_after, word_before, words

_NAMES = list(dict.fromkeys(MONTHS.values()))
_MONTH = f"(?:{'|'.join(_NAMES)})"
_SHORT = MONTHS | DAYS
_ALSO_WORDS = words("Jan Mar Jun Sat Sun Wed Mon")
_WHEN = words("on next last this every until till by from since through due early late mid")
_DAY = r"(?:3[01]|[12][0-9]|0?[1-9])"
_TH = "(?:st|nd|rd|th)"
_START, _END = r"(?<![\w/$£€]|[0-9][-.,:])", r"(?![\w/%]|[-.,:][0-9])"


def _name(match: Match) -> str | None:
    """A short name that is also a word, such as Sun, needs a sign that it is a date."""
    if (short := match[1]) not in _SHORT or short == "May":
        return None
    earlier, rest = before(match), after(match)
    beside = re.findall(r"(\w+)\.?(?: ?[-/&,] ?| to | and | or | through )$", earlier)
    beside += re.findall(r"^(?: ?[-/&,] ?| to | and | or | through | )(\w+)", rest)
    dated = any(word in _SHORT or word in _NAMES for word in beside) or re.match(r",? ?'?[0-9]|-[0-9]", rest)
    led = word_before(match) in _WHEN or (short in MONTHS and re.search(rf"(?:[0-9]{_TH}?(?: of)?|\bin)[ -]$", earlier))
    clear = short not in _ALSO_WORDS or dated or (match["stop"] and re.match(",| [a-z]", rest))
    return _SHORT[short] + stop(match) if clear or (led and (match["stop"] or short != "Jan")) else None


def _year(year: str) -> str:
    return numbers.year(year) if len(year) == 4 else numbers.pair(year) if year != "00" else "two thousand"


def _date(month: str, day: str, year: str | None) -> str | None:
    if not (0 < int(month) <= 12 and 0 < int(day) <= 31):
        return None
    return f"{_NAMES[int(month) - 1]} {numbers.ordinal(day)}" + (f", {_year(year)}" if year else "")


def _numeric(match: Match) -> str | None:
    """The month comes first, unless it cannot, or the parts are joined by full stops."""
    first, mark, second, year = match.groups()
    month_first, day_first = _date(first, second, year), _date(second, first, year)
    return (day_first or month_first) if mark == "." else (month_first or day_first)


def _without_year(match: Match) -> str | None:
    """Tells the date in "on 3/4" from the fraction in "by 3/4"."""
    lead, fraction = word_before(match).rstrip(",:"), int(match[1]) < int(match[2]) <= 10
    if (
        re.search(r"(?i)\b(?:exp\w*|valid (?:thru|through|until))(?: date| is| in)?[.:]? $", before(match))
        and int(match[2]) > 24
    ):
        return f"{_NAMES[int(match[1]) - 1]} {_year(match[2])}" if 0 < int(match[1]) <= 12 else None
    dated = lead in ("on", "due", "dated", "until", "born") or lead.title() in DAYS.values()
    if (
        (dated or ((lead in _WHEN or match[0][0] == "0") and not fraction))
        and word_after(match) != "of"
        and match[0] not in ("9/11", "24/7")
    ):
        return _date(match[1], match[2], None)
    return None


def _days(match: Match) -> str:
    return " to ".join(numbers.ordinal(day) for day in (match["first"], match["last"]) if day)


def _day_first(match: Match) -> str:
    article = "" if word_before(match) == "the" else "the "
    return f"{article}{_days(match).replace(' to ', ' to the ')} of {match['month']}"


def _time(match: Match) -> str:
    hour, minute, second, half = match["hour"], match["minute"], match["second"], match["half"]
    if (
        second
        and not half
        and word_before(match) not in ("at", "by", "until")
        and word_after(match) not in ("UTC", "GMT")
    ):
        parts = zip((hour, minute, second), ("hour", "minute", "second"), strict=True)
        return " ".join(numbers.counted(numbers.cardinal(n), unit) for n, unit in parts if int(n)) or "zero seconds"
    said = [numbers.cardinal(hour)]
    if minute not in (None, "00"):
        said.append(numbers.pair(minute))
    elif not half and word_after(match) not in ("o", "noon", "midnight"):
        said.append("o'clock" if 0 < int(hour) <= 12 else "hundred")
    if second and int(second):
        said.append("and " + numbers.counted(numbers.cardinal(second), "second"))
    return " ".join([*said, letters.names(half + "m") + stop(match)] if half else said)


def _decade(match: Match) -> str | None:
    if (
        match[0][0] != "'"
        and len(match[1]) == 2
        and word_before(match) in ("for", "in", "after", "every", "took", "within")
    ):
        return None  # seconds
    said = numbers.year(match[1]) if len(match[1]) == 4 else numbers.cardinal(match[1])
    return said[:-1] + "ies" if said.endswith("y") else said + "s"


_CLOCK = r"(?P<hour>[0-9]{1,2})(?::(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9]))?"
_SPAN = rf"(?P<first>{_DAY}){_TH}?(?:(?: ?- ?| to )(?P<last>{_DAY}){_TH}?)?"
RULES = [
    Rule(rf"\b(?:{'|'.join(_SHORT)})\b", rf"\b([A-Z][a-z]{{2,4}})(?![\w']){STOP}", _name),
    Rule("-", rf"(?<=\b(?:{_MONTH}|[A-Z][a-z]+day)) ?- ?(?={_MONTH}|[A-Z][a-z]+day)", " to "),
    Rule("[0-9]T[0-9]", r"(?<=-[0-9]{2})T(?=[0-9]{2}:)", " at "),
    Rule(
        "[0-9]{4}[-/]",
        rf"{_START}([12][0-9]{{3}})([-/])([01][0-9])\2([0-3][0-9]){_END}",
        lambda m: _date(m[3], m[4], m[1]),
    ),
    Rule(
        "[-/.][0-9]+[-/.][0-9]",
        rf"{_START}([0-9]{{1,2}})([-/.])([0-9]{{1,2}})\2([12][0-9]{{3}}|(?<=/)[0-9]{{2}})(?![\w/])",
        _numeric,
    ),
    Rule(
        "[0-9]/",
        rf"{_START}(0?[1-9]|1[0-2])/((?:19|20)[0-9]{{2}}){_END}",
        lambda m: f"{_NAMES[int(m[1]) - 1]} {_year(m[2])}",
    ),
    Rule("[0-9]/", rf"{_START}([0-9]{{1,2}})/([0-9]{{1,2}}){_END}", _without_year),
    Rule(_MONTH, rf"(?<=\b{_MONTH} ){_SPAN}(?![\w%]|[.,:][0-9]| ?[ap]\.?m\b)", _days),
    Rule(_MONTH, rf"{_START}{_SPAN}(?: of |[ -])(?P<month>{_MONTH})\b", _day_first),
    Rule("- ?[0-9]", r"(?i)(?<=[0-9] ?[ap]\.?m\.?|:[0-5][0-9]) ?- ?(?=[0-9])", " to "),
    Rule("- ?[0-9]", r"(?i)(?<=\b[0-9]{1,2}) ?- ?(?=[0-9:]{1,5} ?[ap]\.?m\b|[0-9]{1,2}:)", " to "),
    Rule(
        "[0-9] ?[AaPp]",
        rf"(?i)(?<![\w:]|[0-9][.,]){_CLOCK}|\.(?P<minute>[0-5][0-9]))? ?(?P<half>[ap])\.?m\b{STOP}",
        _time,
    ),
    Rule(
        ":[0-9]", rf"(?<![\w]|[0-9]:)(?<!(?i:ratio|scale|odds)(?: of| is)? ){_CLOCK})(?P<half>)(?![0-9]|:[0-9])", _time
    ),
    Rule("0'?s", r"(?:\B'|\b)((?:[12][0-9])?[0-9]0)'?s\b", _decade),
    Rule(DIGIT, r"(?<![^ ])'([0-9]{2})\b(?!')", lambda m: _year(m[1])),
]
