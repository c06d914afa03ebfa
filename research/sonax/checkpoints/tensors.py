"""Named tensors on disk. Nothing here unpickles objects."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
import numpy as np
import safetensors
import safetensors.numpy

from sonax import files
from sonax.errors import InputError


class Tensors(Mapping[str, np.ndarray]):
    """The tensors of a safetensors file, or of a model folder's, each read when it is asked for."""

    def __init__(self, path: Path, prefix: str = ""):
        """With a `prefix`, only the tensors whose names start with it, which is left off."""
        self._prefix = prefix
        paths = [path] if path.is_file() else [path / "model.safetensors"]
        if (index := path / "model.safetensors.index.json").is_file():
            paths = sorted({path / name for name in json.loads(index.read_bytes())["weight_map"].values()})
        self._files: dict[str, Any] = {}
        for file in paths:
            try:
                opened = safetensors.safe_open(file, "numpy")
            except (OSError, safetensors.SafetensorError) as error:
                raise InputError(f"cannot read weights from {file}: {error}") from error
            self._files |= {
                name.removeprefix(prefix): opened for name in opened.offset_keys() if name.startswith(prefix)
            }

    def __getitem__(self, name: str) -> np.ndarray:
        return self._files[name].get_tensor(self._prefix + name)

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def save_tensors(path: Path, tensors: Mapping[str, Any]) -> None:
    with files.atomic(path) as scratch:
        arrays = {name: np.ascontiguousarray(value) for name, value in tensors.items()}
        scratch.write_bytes(safetensors.numpy.save(arrays))


def read_torch(path: Path) -> dict[str, np.ndarray]:
    """Reads the `state_dict` of a PyTorch checkpoint through its tensors-only loader."""
    try:
        import torch
    except ImportError as error:
        raise InputError(f"reading {path} needs PyTorch: `pip install torch`, or use safetensors") from error
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(f"{path} is not a checkpoint of plain tensors, so it is refused") from error
    return {name: tensor.float().numpy() for name, tensor in stored.get("state_dict", stored).items()}
