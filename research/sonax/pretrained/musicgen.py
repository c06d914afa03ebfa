"""Imports MusicGen as a configuration of the codec language model."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from sonax.layers.config import StackConfig
from sonax.layers.weights import Weights
from sonax.models.codec_lm import CodecLm, CodecLmConfig
from sonax.pretrained import names as maps
from sonax.pretrained import t5
from sonax.pretrained.loader import Source, import_weights, require


def translate(raw: Mapping[str, Any]) -> CodecLmConfig:
    decoder, text = raw["decoder"], raw["text_encoder"]
    require(decoder, scale_embedding=False, cross_attention_hidden_size=None)
    stack = StackConfig(
        layers=decoder["num_hidden_layers"],
        width=decoder["hidden_size"],
        heads=decoder["num_attention_heads"],
        hidden=decoder["ffn_dim"],
        norm="layer",
        norm_bias=True,
        norm_eps=1e-5,
        activation=decoder["activation_function"],
        gated=False,
    )
    return CodecLmConfig(
        text=dataclasses.replace(t5.translate(text), frozen=True),
        decoder=stack,
        head="delay",
        ends=False,
        sinusoids=True,
        project_text=text["d_model"] != stack.width,
        channels=decoder.get("audio_channels", 1),
    )


def load(skeleton: CodecLm, tensors: Mapping[str, np.ndarray]) -> Weights:
    streams = range(len(skeleton.head.delays))
    tables = tuple(f"decoder.model.decoder.embed_tokens.{k}.weight" for k in streams)
    heads = tuple(f"decoder.lm_heads.{k}.weight" for k in streams)
    names = (
        t5.name_map(skeleton.config.text, tensors, "text.", "text_encoder.")
        | maps.linear("text_bridge", "enc_to_dec_proj")
        | maps.fairseq_stack("decoder", "decoder.model.decoder", skeleton.config.decoder)
        | {"head.embed.embedding": Source(tables, lambda *parts: np.concatenate(parts))}
        | {"head.logits.kernel": Source(heads, lambda *parts: np.concatenate(parts).T)}
    )
    unused = r"^audio_encoder\.|embed_positions\.weights$|^text_encoder\.encoder\.embed_tokens\."
    return import_weights(skeleton, names, tensors, unused=unused)
