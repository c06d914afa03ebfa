"""Parts by name: a built-in one, or `package.module:Name` for a part of your own."""

import functools
import inspect
import pkgutil
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sonax import runtime
from sonax.errors import InputError, unknown

OUTSIDE = re.compile(r"([^\W\d]\w*)(\.\w+)*:\w+(\.\w+)*")
LAST_RESORTS: list[str] = []  # folders searched after installed packages; the command line adds the current one
DATA_KEYS = ("codec.name", "text.kind", "tags.kind")  # where a recipe names the parts that prepared data needs
MODEL_KEYS = ("task", "model.head", *DATA_KEYS)


def resolve(what: str, name: str, built_in: Mapping[str, str]) -> Any:
    """Imports the part that `name` stands for. `built_in` maps short names to `package.module:Name`."""
    if name in built_in:
        return pkgutil.resolve_name(built_in[name])
    if not OUTSIDE.fullmatch(name):
        raise InputError(f"{unknown(what, name, built_in)} (yours is named as package.module:Name)")
    runtime.own_code_only = False
    sys.path.extend(folder for folder in LAST_RESORTS if folder not in sys.path)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"cannot import the {what} {name} ({error}); install it, or add its folder to PYTHONPATH"
        ) from error


def call(what: str, name: str, built_in: Mapping[str, str], *args: Any, **options: Any) -> Any:
    """Builds a part. Arguments that it does not take are a mistake in the recipe."""
    part = resolve(what, name, built_in)
    try:
        inspect.signature(functools.partial(part.__init__, None) if inspect.isclass(part) else part).bind(
            *args, **options
        )
    except TypeError as error:
        raise InputError(f"cannot build the {what} {name}: {error}") from None
    return part(*args, **options)


def packages(names: Iterable[Any]) -> set[str]:
    """The top-level packages of those `names` that are strings of the form `package.module:Name`."""
    return {match[1] for name in names if isinstance(name, str) and (match := OUTSIDE.fullmatch(name))}


def trusted(trust: Collection[str], own: Iterable[Any] = ()) -> set[str]:
    """The packages in `trust`, and those of the names that the user gave."""
    return ({trust} if isinstance(trust, str) else set(trust)) | packages(own)


def check_trust(where: object, names: Iterable[Any], trust: Collection[str]) -> None:
    """Refuses the `names` stored in `where` if resolving them would run a package that is not in `trust`."""
    if needed := sorted(packages(names) - trusted(trust)):
        flags = " ".join(f"--trust {package}" for package in needed)
        raise InputError(
            f"{where} needs code from {', '.join(needed)}; to let it run, pass {flags}, or trust={needed} in Python"
        )
