"""Prompt weights: `(text)` stresses text by a tenth, and `(text:1.5)` sets its weight."""

import math
import re
from collections.abc import Iterator

from sonax.errors import InputError

_BRACKET = re.compile(r"(?<!\\)[()]")
_ESCAPE = re.compile(r"\\([()])")
_EMPHASIS = 1.1
_DEEPEST = 50


def parse_weights(text: str) -> list[tuple[str, float]]:
    r"""Splits a prompt into segments with their weights. `\(`, `\)` and unbalanced brackets are literal.

    >>> parse_weights("pop, (warm (pad):2)")
    [('pop, ', 1.0), ('warm ', 2.0), ('pad', 2.2)]
    """
    return [(_ESCAPE.sub(r"\1", part), weight) for part, weight in _segments(text, 1.0, _DEEPEST) if part]


def _segments(text: str, weight: float, levels_left: int) -> Iterator[tuple[str, float]]:
    if levels_left < 0:
        raise InputError(f"the prompt's brackets nest more than {_DEEPEST} deep")
    start = depth = 0
    for bracket in _BRACKET.finditer(text):
        if bracket[0] == "(" and depth == 0:
            yield text[start : bracket.start()], weight
            start = bracket.start()
        depth += 1 if bracket[0] == "(" else -1
        if bracket[0] == ")" and depth == 0:
            yield from _segments(*_weighed(text[start + 1 : bracket.start()], weight), levels_left - 1)
            start = bracket.end()
    yield text[start:], weight


def _weighed(group: str, outer: float) -> tuple[str, float]:
    """The text and weight of what stood between a pair of brackets."""
    text, _, number = group.rpartition(":")
    try:
        weight = float(number)
    except ValueError:
        weight = math.nan
    return (text, weight) if text and math.isfinite(weight) else (group, outer * _EMPHASIS)
