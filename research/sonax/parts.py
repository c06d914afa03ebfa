"""Parts by name: a built-in one, or `package.module:Name` for a part of your own."""

import pkgutil
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sonax.errors import InputError, unknown

OUTSIDE = re.compile(r"([^\W\d]\w*)(\.\w+)*:\w+(\.\w+)*")
LAST_RESORTS: list[str] = []  # folders searched after installed packages; the command line adds the current one


def resolve(what: str, name: str, built_in: Mapping[str, str]) -> Any:
    """Imports the part that `name` stands for. `built_in` maps short names to `package.module:Name`."""
    if name in built_in:
        return pkgutil.resolve_name(built_in[name])
    if not OUTSIDE.fullmatch(name):
        raise InputError(f"{unknown(what, name, built_in)} (yours is named as package.module:Name)")
    sys.path.extend(folder for folder in LAST_RESORTS if folder not in sys.path)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot import the {what} {name}: {error}") from error


def packages(names: Iterable[Any]) -> set[str]:
    """The top-level packages of those `names` that are strings of the form `package.module:Name`."""
    return {match[1] for name in names if isinstance(name, str) and (match := OUTSIDE.fullmatch(name))}


def check_trust(where: object, names: Iterable[Any], trust: Collection[str]) -> None:
    """Refuses the `names` stored in `where` if resolving them would run a package that is not in `trust`."""
    if needed := sorted(packages(names) - ({trust} if isinstance(trust, str) else set(trust))):
        flags = " ".join(f"--trust {package}" for package in needed)
        raise InputError(
            f"{where} needs code from {', '.join(needed)}; to let it run, pass {flags}, or trust={needed} in Python"
        )
