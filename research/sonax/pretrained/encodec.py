"""Imports EnCodec from its transformers-format safetensors."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from sonax.layers.seanet import Seanet
from sonax.layers.weights import assemble
from sonax.models.mirror_codec import MirrorCodec, MirrorCodecConfig
from sonax.pretrained import names as maps
from sonax.pretrained.loader import Source, import_weights, require
from sonax.pretrained.seanet import seanet_config


def translate(raw: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> MirrorCodecConfig:
    require(raw, pad_mode="reflect", chunk_length_s=None)
    return MirrorCodecConfig(
        seanet=seanet_config(raw),
        vocos=None,
        causal=raw["use_causal_conv"],
        rate=raw["sampling_rate"],
        codebooks=sum(name.endswith(".codebook.embed") for name in tensors),
        codebook_size=raw["codebook_size"],
    )


def load(skeleton: MirrorCodec, tensors: Mapping[str, np.ndarray]) -> MirrorCodec:
    assert isinstance(skeleton.decoder, Seanet)
    books = tuple(f"quantizer.layers.{k}.codebook.embed" for k in range(skeleton.config.codebooks))
    names = {"quantizer.vectors": Source(books, lambda *parts: np.stack(parts))}
    names |= maps.seanet("encoder", "encoder", skeleton.encoder, tensors)
    names |= maps.seanet("decoder", "decoder", skeleton.decoder, tensors)
    return assemble(skeleton, jax.device_put(import_weights(skeleton, names, tensors, unused=r"^quantizer\.")))
