"""Parts by name: a built-in one, or `package.module:Name` for a part of your own."""

import pkgutil
import re
from collections.abc import Mapping
from typing import Any

from sonax.errors import InputError, unknown

OUTSIDE = re.compile(r"([^\W\d]\w*)(\.\w+)*:\w+(\.\w+)*")


def resolve(what: str, name: str, built_in: Mapping[str, str]) -> Any:
    """Imports the part that `name` stands for. `built_in` maps short names to `package.module:Name`."""
    if name in built_in:
        return pkgutil.resolve_name(built_in[name])
    if not OUTSIDE.fullmatch(name):
        raise InputError(f"{unknown(what, name, built_in)} (yours is named as package.module:Name)")
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot import the {what} {name}: {error}") from error
