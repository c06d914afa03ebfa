"""Keeps traced programs beside JAX's compiled ones, since a command would spend longer tracing them than running them.

A trace is found again by the source that made it. That holds only while nothing can have changed the code in memory,
so only the command line reuses traces, and only until it imports a part from outside sonax.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import pkgutil
import re
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import flax
import jax

from sonax import files, runtime
from sonax.tuning import target

_SETTINGS = ("JAX_", "XLA_", "FLAX_")


def reused(function: Callable[..., Any], identity: tuple[Hashable, ...], *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, within `jax.jit`. The text of `identity` must say all else that it depends on."""
    if not (runtime.own_code_only and target.on_cpu() and (folder := jax.config.jax_compilation_cache_dir)):
        return function(*args, **kwargs)
    leaves, tree = jax.tree.flatten((args, kwargs))
    traced = {n: leaf for n, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}
    described = [repr(jax.typeof(leaf) if n in traced else leaf) for n, leaf in enumerate(leaves)]
    key = re.sub(" at 0x[0-9a-f]+", "", repr((_sources(), identity, tree, described)))
    if " object>" in key:  # an argument that its text does not describe
        return function(*args, **kwargs)
    path = files.path(folder) / "traces" / hashlib.sha256(key.encode()).hexdigest()
    with contextlib.suppress(Exception):  # A trace that is missing or damaged is made again.
        return _called(path.read_bytes(), list(traced.values()))

    outline = None

    def flat(*arrays: jax.Array) -> list[Any]:
        nonlocal outline
        own = dict(zip(traced, arrays, strict=True))
        args, kwargs = jax.tree.unflatten(tree, [own.get(n, leaf) for n, leaf in enumerate(leaves)])
        results: list[Any] = []
        outline = _outline(function(*args, **kwargs), results)
        return results

    program = jax.export.export(jax.jit(flat))(*traced.values()).serialize()
    stored = json.dumps(outline).encode() + b"\n" + program
    with contextlib.suppress(OSError), files.atomic(path) as scratch:
        scratch.write_bytes(stored)
    return _called(stored, list(traced.values()))


def _called(stored: bytes, arrays: list[jax.Array]) -> Any:
    outline, _, program = stored.partition(b"\n")
    return _filled(json.loads(outline), jax.export.deserialize(bytearray(program)).call(*arrays))


def _outline(value: Any, arrays: list[Any]) -> Any:
    """A result as JSON: each part's kind and content. Its arrays are added to the list."""
    if value is None or isinstance(value, int):
        return "constant", value
    if dataclasses.is_dataclass(value) or hasattr(value, "_asdict"):
        fields = value._asdict() if isinstance(value, tuple) else vars(value)  # type: ignore[attr-defined]
        return f"{type(value).__module__}:{type(value).__qualname__}", _outline(fields, arrays)
    if isinstance(value, dict):
        return "dict", {name: _outline(part, arrays) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value).__name__, [_outline(part, arrays) for part in value]
    arrays.append(value)
    return "array", len(arrays) - 1


def _filled(outline: Any, arrays: list[jax.Array]) -> Any:
    match outline:
        case "constant", value:
            return value
        case "array", number:
            return arrays[number]
        case "dict", parts:
            return {name: _filled(part, arrays) for name, part in parts.items()}
        case ("list" | "tuple") as kind, parts:
            return (list if kind == "list" else tuple)(_filled(part, arrays) for part in parts)
    name, fields = outline
    if not name.startswith("sonax.") or not isinstance(kind := pkgutil.resolve_name(name), type):
        raise ValueError(f"{name} is not a result of sonax's")
    return kind(**_filled(fields, arrays))


@functools.cache
def _sources() -> Any:
    stats = ((str(path), path.stat()) for path in sorted(Path(runtime.__file__).parent.rglob("*.py")))
    settings = sorted(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
    return jax.__version__, flax.__version__, settings, [(name, at.st_size, at.st_mtime_ns) for name, at in stats]
