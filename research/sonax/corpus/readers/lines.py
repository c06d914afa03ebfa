"""Text files, plain or gzipped, a line or a JSON object at a time."""

import contextlib
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from sonax import files
from sonax.audio.io import naming, open_file
from sonax.errors import InputError

MAX_LINE = 1_000_000
MAX_JSON_ARRAY = 100_000_000
"""Both in characters."""

_HEAD = 65_536


def suffix(path: Path) -> str:
    """The lower-case suffix, disregarding `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextlib.contextmanager
def _open(path: Path, errors: str = "strict") -> Iterator[TextIO]:
    with naming(path), open_file(path) as raw:
        plain: Any = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
        try:
            yield files.text_stream(plain, errors=errors, newline="")
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.start + 20]
            raise InputError(f"not UTF-8 text (near {near!r}); save it as UTF-8") from error
        except (EOFError, zlib.error) as error:
            raise InputError(f"the gzip file is truncated or damaged ({error})") from error


def head(path: Path, characters: int = _HEAD) -> str:
    """Enough of a file's beginning to tell its format, whatever the file holds."""
    with _open(path, "replace") as file:
        return file.read(characters)


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line with its number, from 1, and its line ending."""
    with _open(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise InputError(f"line {number} is longer than the limit of {MAX_LINE:,} characters")
            yield number, line


def keyed(path: Path) -> Iterator[tuple[str, str, str]]:
    """The origin, first word and remainder of each line that is not blank."""
    for number, line in lines(path):
        if parts := line.split(maxsplit=1):
            yield f"{path}:{number}", parts[0], "".join(parts[1:]).strip()


def objects(path: Path) -> Iterator[tuple[str, dict[str, Any] | InputError]]:
    """The origin and value of each object in JSON Lines or in one JSON array, or what is wrong with it."""
    if re.match(r"\s*\[\s*\{", head(path)):
        for number, value in enumerate(_array(path), 1):
            yield f"{path}:item {number}", _object(value)
        return
    for number, line in lines(path):
        if line.strip():
            yield f"{path}:{number}", _parsed(line)


def one_object(path: Path) -> dict[str, Any]:
    """The JSON object that is the whole of a file, on however many lines."""
    with _open(path) as file:
        text = file.read(MAX_LINE + 1)
    if len(text) > MAX_LINE:
        raise InputError(f"a clip's JSON may hold at most {MAX_LINE:,} characters")
    if isinstance(value := _parsed(text), InputError):
        raise value
    return value


def _parsed(text: str) -> dict[str, Any] | InputError:
    try:
        return _object(json.loads(text))
    except (ValueError, RecursionError) as error:
        return InputError(f"not valid JSON ({getattr(error, 'msg', error)})")


def _array(path: Path) -> list[Any]:
    with _open(path) as file:
        text = file.read(MAX_JSON_ARRAY + 1)
        if len(text) > MAX_JSON_ARRAY:
            raise InputError(f"a JSON array may hold at most {MAX_JSON_ARRAY:,} characters; use JSON Lines")
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid JSON ({error})") from error


def _object(value: Any) -> dict[str, Any] | InputError:
    return value if isinstance(value, dict) else InputError("not a JSON object")
