"""Neural audio codecs behind one interface."""

import dataclasses
import pkgutil
from collections.abc import Mapping

import numpy as np

from sonax import parts
from sonax.checkpoints.tensors import Tensors
from sonax.codecs.base import Codec
from sonax.errors import unknown
from sonax.files import PathLike
from sonax.pretrained.loader import locate, read_json

# By transformers' model type.
CODECS = {
    "encodec": "sonax.codecs.whole:Encodec",
    "mimi": "sonax.codecs.mimi:Mimi",
    "wavtokenizer": "sonax.codecs.whole:WavTokenizer",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class CodecConfig:
    name: str = "kyutai/mimi"
    codebooks: int | None = None


def load_codec(name: PathLike = "kyutai/mimi", codebooks: int | None = None) -> Codec:
    """Loads a codec from a hub id, a folder, a MusicGen model that holds one, or WavTokenizer's `.ckpt`.

    `package.module:Name` is called with `codebooks`, which keeps the first so many: by default 8, or all if fewer.
    """
    if parts.OUTSIDE.fullmatch(str(name)):
        return parts.call("codec", str(name), {}, codebooks)
    path = locate(name)
    tensors: Mapping[str, np.ndarray]
    if path.is_file():
        from sonax.pretrained.wavtokenizer import original_config

        raw, tensors = original_config(path), Tensors(path)
    elif "audio_encoder" in (raw := read_json(path)):
        raw, tensors = raw["audio_encoder"], Tensors(path, prefix="audio_encoder.")
    else:
        tensors = Tensors(path)
    if (kind := str(raw.get("model_type"))) not in CODECS:
        raise unknown("codec type", kind, CODECS)
    return pkgutil.resolve_name(CODECS[kind])(raw, tensors, codebooks)
