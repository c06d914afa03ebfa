"""The one strict loader. An importer is a config translation and a name map over it."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax import nnx

from sonax import files, resources
from sonax.checkpoints.tensors import weight_files
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.layers.weights import Weights, weights_of


class Source(NamedTuple):
    """Their tensors, the function that makes one of ours from them and, if it can be exported, the inverse."""

    names: tuple[str, ...]
    convert: Callable[..., np.ndarray] = np.asarray
    restore: Callable[[np.ndarray], Sequence[np.ndarray]] | None = None


Names = dict[str, Source]


def locate(name: PathLike, *also: str, weights: bool = True) -> Path:
    """The folder of a model, given as a path or a hub id. It must `also` hold these files.

    Of the sets of weights that a model is published with, only one is fetched.
    """
    small = ["*.json", "merges.txt", "spiece.model", "sentencepiece.bpe.model", "text/*", "tags/*"]
    folder = resources.fetch(name, small, needs=["config.json|sonax.json", *also])
    if not weights or folder.is_file() or weight_files(folder, files.listing(folder)):
        return folder
    listing = resources.listing(name)
    return resources.fetch(name, [*small, *weight_files(resources.fetch(name, small), listing)])


def read_json(folder: Path, name: str = "config.json") -> dict[str, Any]:
    try:
        return json.loads((folder / name).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {folder / name}: {error}") from error


def require(config: Mapping[str, Any], **supported: Any) -> None:
    """Refuses a config whose options would make the import silently wrong."""
    for key, value in supported.items():
        if config.get(key, value) != value:
            raise InputError(f"{config.get('model_type')} with {key}={config[key]!r} is not supported")


def converted(source: Source, tensors: Mapping[str, np.ndarray]) -> np.ndarray:
    if missing := [name for name in source.names if name not in tensors]:
        raise InputError(f"the checkpoint lacks {', '.join(missing[:3])}")
    return source.convert(*(np.asarray(tensors[name], np.float32) for name in source.names))


def import_weights(
    skeleton: nnx.Module, names: Names, tensors: Mapping[str, np.ndarray], *, unused: str = "$^"
) -> Weights:
    """Every weight of `skeleton`, on the host. Each of their tensors must be used, or match `unused`."""
    slots = weights_of(skeleton)
    needed = {theirs for ours in slots for theirs in names[ours].names}
    if extra := sorted(name for name in tensors if name not in needed and not re.search(unused, name)):
        raise InputError(f"the checkpoint has {len(extra)} unknown tensors, such as {extra[:3]}")

    def fill(ours: str) -> np.ndarray:
        if (value := converted(names[ours], tensors)).shape != slots[ours].shape:
            raise InputError(
                f"{names[ours].names[0]}: got shape {value.shape}, but the config needs {slots[ours].shape}"
            )
        return np.asarray(value, order="C")

    with ThreadPoolExecutor(4) as pool:
        return dict(zip(slots, pool.map(fill, slots), strict=True))


def export_weights(names: Names, weights: Weights) -> dict[str, np.ndarray]:
    """The inverse of `import_weights`: their tensors, from ours."""
    tensors: dict[str, np.ndarray] = {}
    for ours, value in weights.items():
        source = names.get(ours)
        if source is None or not (source.restore or source.convert is np.asarray):
            raise InputError(f"the published architecture has no place for {ours}")
        parts = source.restore(np.asarray(value)) if source.restore else [np.asarray(value)]
        tensors |= dict(zip(source.names, parts, strict=True))
    return tensors
