"""Recipes: YAML files and `key=value` overrides, checked against frozen dataclasses."""

import dataclasses
import functools
import json
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pydantic
import yaml

from sonax import parts, resources
from sonax.errors import InputError, unknown
from sonax.files import PathLike

Tree = dict[str, Any]
Overrides = Iterable[str] | Mapping[str, Any]

MAX_OVERRIDE_CHARACTERS = 1000


def recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(resources.CONFIGS.glob("*.yaml"))}


def read_recipe(name: PathLike, _seen: tuple[Path, ...] = ()) -> Tree:
    """Reads a bundled recipe or a YAML file, on top of the one that its `extends` key names."""
    path = recipes().get(str(name), Path(name))
    if not path.is_file():
        raise unknown("recipe", str(name), recipes())
    if path.resolve() in _seen:
        raise InputError(f"{path} extends itself")
    tree = _load_yaml(path.read_bytes(), str(path))
    if path.parent != resources.CONFIGS:
        parts.LAST_RESORTS.append(str(path.resolve().parent))  # so that a recipe finds the code beside it
    if not isinstance(tree, dict):
        raise InputError(f"{path}: a recipe is a mapping of keys to values")
    if (base := tree.pop("extends", None)) is None:
        return tree
    base = base if str(base) in recipes() else path.parent / str(base)
    return merge(read_recipe(base, (*_seen, path.resolve())), tree)


def parse_overrides(overrides: Overrides) -> Tree:
    """Nests dotted keys. In the `key=value` form, values are YAML.

    >>> parse_overrides(["train.steps=10", "train.betas=[0.9, 0.95]"])
    {'train': {'steps': 10, 'betas': [0.9, 0.95]}}
    """
    tree: Tree = {}
    for key, value in overrides.items() if isinstance(overrides, Mapping) else map(_split, overrides):
        for part in reversed(key.split(".")):
            value = {part: value}
        tree = merge(tree, value)
    return tree


def _split(override: str) -> tuple[str, Any]:
    if len(override) > MAX_OVERRIDE_CHARACTERS or override.count(".") + override.count("[") > 100:
        raise InputError(f"the override {override[:40]!r}... is too long or too deeply nested")
    key, equals, text = override.partition("=")
    if not (equals and key):
        raise InputError(f"{override!r} is not of the form key=value, such as train.steps=100")
    return key, _load_yaml(text, key) if text else ""


class _Loader(yaml.SafeLoader):
    """Leaves `no` as text, for it is Norwegian's code. A key that takes a flag still reads it as false."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        return self.DEFAULT_SCALAR_TAG if value == "no" else super().resolve(kind, value, implicit)


def _load_yaml(source: str | bytes, where: str) -> Any:
    try:
        return yaml.load(source, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{where}: not valid YAML: {' '.join(str(error).split())}") from error


def merge(base: Tree, changes: Tree) -> Tree:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if nested else value
    return merged


def parse[T](kind: type[T], tree: Tree) -> T:
    """Builds a dataclass from plain values. The error names the first wrong key and why."""
    try:
        return _adapter(list[kind]).validate_python([tree])[0]  # type: ignore[valid-type]
    except pydantic.ValidationError as error:
        problems = error.errors()
        mistyped = [p for p in problems if p["type"] == "unexpected_keyword_argument"]
        problem = (mistyped or problems)[0]
        key = ".".join(map(str, problem["loc"][1:]))
        if mistyped:
            raise unknown("key", key, _keys(kind)) from None
        raise InputError(f"{key or 'recipe'}: {problem['msg'].removeprefix('Value error, ')}") from None


@functools.cache
def _adapter(listed: Any) -> pydantic.TypeAdapter[Any]:
    # Inside a list, plain dataclasses inherit the settings.
    settings = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
    return pydantic.TypeAdapter(listed, config=settings)


def _keys(kind: Any, prefix: str = "") -> list[str]:
    keys = []
    for name, hint in typing.get_type_hints(kind).items():
        keys.append(prefix + name)
        for inner in filter(dataclasses.is_dataclass, (hint, *typing.get_args(hint))):
            keys += _keys(inner, f"{prefix}{name}.")
    return keys


def plain(config: Any) -> Tree:
    """A dataclass as it comes back from JSON."""
    return json.loads(json.dumps(dataclasses.asdict(config)))


def differences(old: Any, new: Any, key: str = "") -> dict[str, tuple[Any, Any]]:
    """The dotted keys at which two trees differ.

    >>> differences({"a": {"b": 1, "c": 2}}, {"a": {"b": 1, "c": 3}})
    {'a.c': (2, 3)}
    """
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {} if old == new else {key: (old, new)}
    found: dict[str, tuple[Any, Any]] = {}
    for name in old | new:
        found |= differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    return found


def describe(changes: Mapping[str, tuple[Any, Any]]) -> str:
    return "; ".join(f"{key} was {old!r} and is now {new!r}" for key, (old, new) in changes.items())


def values_at(tree: Any, keys: Iterable[str]) -> list[Any]:
    """The values at these dotted keys, or the items of those that are lists.

    >>> values_at({"a": {"b": 1, "c": [2, 3]}}, ["a.b", "a.b.c", "a.c"])
    [1, None, 2, 3]
    """
    found = []
    for key in keys:
        value = functools.reduce(lambda t, part: t.get(part) if isinstance(t, dict) else None, key.split("."), tree)
        found += value if isinstance(value, list) else [value]
    return found
