"""Neural audio codecs behind one interface."""

import dataclasses
import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from sonax.checkpoints.tensors import Tensors
from sonax.codecs.base import Codec
from sonax.errors import unknown
from sonax.files import PathLike
from sonax.pretrained.loader import locate, read_json

# transformers' model type: our module and class
CODECS = {
    "mimi": ("mimi", "Mimi"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class CodecConfig:
    name: str = "kyutai/mimi"
    codebooks: int | None = None


def load_codec(name: PathLike = "kyutai/mimi", codebooks: int | None = None) -> Codec:
    """Loads a codec from a hub id or a folder. `codebooks` keeps the first so many; Mimi's default is 8."""
    folder = locate(name)
    return _build(read_json(folder), Tensors(folder), codebooks)


def _build(raw: Mapping[str, Any], tensors: Mapping[str, np.ndarray], codebooks: int | None) -> Codec:
    if (kind := str(raw.get("model_type"))) not in CODECS:
        raise unknown("codec type", kind, CODECS)
    module, name = CODECS[kind]
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)(raw, tensors, codebooks)
