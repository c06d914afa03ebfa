"""Named tensors on disk. Nothing here unpickles objects."""

import functools
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
import numpy as np
import safetensors
import safetensors.numpy

from sonax import files
from sonax.checkpoints.pytorch import read_torch
from sonax.errors import InputError

_INDEX = ".index.json"
_LAYOUTS = [name + ending for name in ("model.safetensors", "pytorch_model.bin") for ending in ("", _INDEX)]
_BESIDE_ORIGINAL = f"transformers.safetensors{_INDEX}"  # where model.safetensors has its makers' own layout


def weight_files(folder: Path, listing: Collection[str]) -> list[str]:
    """The first whole set of weights in a model's `listing`, if any. `folder` holds the index of a sharded set."""
    for name in (name for name in (_BESIDE_ORIGINAL, *_LAYOUTS) if name in listing):
        try:
            names = json.loads((folder / name).read_bytes())["weight_map"].values() if name.endswith(_INDEX) else [name]
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"cannot read {folder / name}: {error!r}") from error
        if all(name in listing for name in names):
            return sorted(set(names))
    return []


class Tensors(Mapping[str, np.ndarray]):
    """The tensors of a safetensors or PyTorch file, or of a model folder's, each read when it is asked for."""

    def __init__(self, path: Path, prefix: str = ""):
        """With a `prefix`, only the tensors whose names start with it, which is left off."""
        paths = [path / name for name in weight_files(path, files.listing(path))] if path.is_dir() else [path]
        if not paths:
            raise InputError(f"cannot read weights from {path}: it lacks {_LAYOUTS[0]} and {_LAYOUTS[2]}, or a shard")
        self._readers = {
            name.removeprefix(prefix): read
            for file in paths
            for name, read in _readers(file).items()
            if name.startswith(prefix)
        }

    def __getitem__(self, name: str) -> np.ndarray:
        return self._readers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)


def _readers(file: Path) -> dict[str, Callable[[], np.ndarray]]:
    if file.suffix != ".safetensors":
        return {name: mapped.copy for name, mapped in read_torch(file).items()}
    try:
        opened = safetensors.safe_open(file, "numpy")
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"cannot read weights from {file}: {error}") from error
    return {name: functools.partial(opened.get_tensor, name) for name in opened.offset_keys()}


def save_tensors(path: Path, tensors: Mapping[str, Any], framework: str | None = None) -> None:
    """transformers wants to be told the `framework` whose layout the tensors have: "pt"."""
    with files.atomic(path) as scratch:
        arrays = {name: np.asarray(value, order="C") for name, value in tensors.items()}
        scratch.write_bytes(safetensors.numpy.save(arrays, {"format": framework} if framework else None))
