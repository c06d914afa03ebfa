"""Checks nested records against dataclasses."""

import functools
from typing import Any, TypeVar

import pydantic

from sonax.errors import InputError

T = TypeVar("T")

_adapter: Any = functools.cache(pydantic.TypeAdapter)


def validate(kind: type[T], record: Any) -> T:
    """Builds `kind` from parsed JSON or YAML, ignoring other keys. An `InputError` names the first fault."""
    if isinstance(record, InputError):
        raise record
    try:
        return _adapter(kind).validate_python(record)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc'])) or 'top level'}: {first['msg']}") from error
