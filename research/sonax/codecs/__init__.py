"""Neural audio codecs behind one interface."""

import dataclasses
import pkgutil
from typing import Any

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
# For a model that holds its codec: the section of its config, and how the names of those tensors begin.
_INSIDE = {"audio_encoder": "audio_encoder.", "codec_config": "codec_model."}


@dataclasses.dataclass(frozen=True, kw_only=True)
class CodecConfig:
    name: str = "kyutai/mimi"
    codebooks: int | None = None


def load_codec(name: PathLike = "kyutai/mimi", codebooks: int | None = None) -> Codec:
    """Loads a codec from a hub id, a folder, a MusicGen or CSM model that holds one, or WavTokenizer's `.ckpt`.

    `package.module:Name` is called with `codebooks`, which keeps the first so many: by default 8, or all if fewer.
    """
    if parts.OUTSIDE.fullmatch(str(name)):
        return parts.call("codec", str(name), {}, codebooks)
    raw, tensors = codec_tensors(name)
    if (kind := str(raw.get("model_type"))) not in CODECS:
        raise unknown("codec type", kind, CODECS)
    return pkgutil.resolve_name(CODECS[kind])(raw, tensors, codebooks)


def codec_tensors(name: PathLike) -> tuple[dict[str, Any], Tensors]:
    """A published codec's config and tensors."""
    if (path := locate(name)).is_file():
        from sonax.pretrained.wavtokenizer import original_config

        return original_config(path), Tensors(path)
    raw = read_json(path)
    section = next((section for section in _INSIDE if section in raw), None)
    return (raw[section], Tensors(path, prefix=_INSIDE[section])) if section else (raw, Tensors(path))
