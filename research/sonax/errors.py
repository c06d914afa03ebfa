"""The one exception that means "the input is wrong", as opposed to a bug in sonax."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake that the user can mend. The CLI prints its message without a traceback."""


def unknown(what: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a mistyped name: it suggests the nearest choice, or lists them all.

    >>> str(unknown("policy", "lbb", ["lb", "sm"]))
    "unknown policy 'lbb'; did you mean 'lb'?"
    """
    choices = sorted(choices)
    if nearest := difflib.get_close_matches(name, choices, n=1):
        return InputError(f"unknown {what} {name!r}; did you mean {nearest[0]!r}?")
    return InputError(f"unknown {what} {name!r}; choose from {', '.join(choices)}")
