"""The one exception that means "the input is wrong", as opposed to a bug in sonax."""

import difflib
from collections.abc import Iterable

_LISTED = 100


class InputError(ValueError):
    """A mistake that the user can mend. The CLI prints its message without a traceback."""


def unknown(what: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a mistyped name: it suggests the nearest choice, or lists them.

    >>> str(unknown("policy", "lbb", ["lb", "sm"]))
    "unknown policy 'lbb'; did you mean 'lb'?"
    """
    choices = sorted(choices, key=lambda choice: (choice[:1].isdigit(), choice))
    if nearest := difflib.get_close_matches(name, choices, n=1):
        return InputError(f"unknown {what} {name!r}; did you mean {nearest[0]!r}?")
    more = f" and {len(choices) - _LISTED} more" * (len(choices) > _LISTED)
    return InputError(f"unknown {what} {name!r}; choose from {', '.join(choices[:_LISTED])}{more}")
