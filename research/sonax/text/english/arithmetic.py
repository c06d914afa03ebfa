"""Ranges, sums and symbols."""

import re

from sonax.text.english.amounts import SIGN
from sonax.text.rules import Match, Rule, after, before, table

_SYMBOLS = table("""
    &=and, @=at, %=percent, +=plus, ==equals, ×=times, ÷=divided by, °=degrees, ±=plus or minus, ≈=approximately,
    ≠=is not equal to, ≤=less than or equal to, ≥=greater than or equal to, √=the square root of, ∞=infinity, π=pi,
    §=section, ¶=paragraph, ©=copyright, →=to, ‰=per mille, $=dollars, £=pounds, €=euros
""")


def _operator(match: Match) -> str | None:
    """A dash is a minus, and a cross is "times", only in a sum."""
    mark, spaced = match[0].strip(), match[0].startswith(" ")
    in_sum = re.match(r"(?:[-+*/x×÷^0-9.() ]|,[0-9])*(?:=|equals|is [0-9])", after(match)) or re.search(
        r"(?i)(?:=|what is|what's|calculate)[-+*/x×÷^0-9.() ]*$", before(match)
    )
    if mark == "-":
        return "minus" if in_sum else "to"
    if mark == "/":
        return "divided by" if spaced or (in_sum and "+" not in before(match) + after(match)) else None
    return "times" if in_sum or mark == "*" or re.match(r"10\^", after(match)) else "by"


def _power(match: Match) -> str:
    if not re.search(r"(?:[0-9)]|\b[A-Za-z]|\bmc)$", before(match)):  # a footnote
        return match[1]
    return {"2": "squared", "3": "cubed"}.get(match[1]) or f"to the power of {match[1].replace('-', 'minus ')}"


def _comparison(match: Match) -> str:
    if match[0] == "~":
        return "about"
    verb = "is " if re.search(r"(?:[0-9]|\b[b-z]) ?$", before(match)) else ""
    return f"{verb}{'less' if match[0][0] == '<' else 'greater'} than{' or equal to' * match[0].endswith('=')}"


def _symbol(match: Match) -> str:
    return " " * (before(match)[-1:] in _SYMBOLS) + _SYMBOLS[match[0]]


_SYMBOL = f"[{re.escape(''.join(_SYMBOLS))}]"
_SUFFIX = r"(?:%|st|nd|rd|th|°[CF]?|[a-z]{1,2}(?=-[0-9]++[a-z]))"  # of the first number in "5%-10%" or "5kg-10kg"
OPERATORS = [
    Rule("-", rf"(?<=[0-9]{_SUFFIX}?)(?:-| - )(?={SIGN}?[0-9])", _operator),
    Rule("[x×*/] ?[0-9(]", r"(?<=[0-9)]) ?[x×*/] ?(?=[0-9(])|(?<=[0-9] ?(?:[cm]?m|in|ft)) [x×] (?=[0-9])", _operator),
    Rule("-", rf"(?<![^ (=])-(?={SIGN}?[0-9])|(?<=\b[a-z] )-(?= \w{{1,3}} =)", "minus "),
    Rule("[0-9][x×]", r"(?<=(?<!\w)[0-9.]{1,6})[x×](?!\w| ?[-+=^])", " times"),
    Rule("[0-9]:", r"(?<=[0-9]):(?=[0-9])", " to "),
    Rule("[<>~]", r"(?:[<>]=?|~)(?= ?[$£€]?[0-9])|(?<=\w )[<>]=?(?= \w)", _comparison),
]
POWERS = [Rule(r"\^", r"\^(-?[0-9]++|[a-z]\b)", _power)]
SYMBOLS = [Rule(_SYMBOL, _SYMBOL, _symbol)]
