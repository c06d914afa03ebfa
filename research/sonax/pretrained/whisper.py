"""Imports Whisper and Speech2Text, which share fairseq's layers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sonax.layers.config import StackConfig
from sonax.layers.weights import Weights
from sonax.models.recogniser import Recogniser, RecogniserConfig, SpeechEncoderConfig
from sonax.models.token_lm import TokenLmConfig
from sonax.pretrained import names as maps
from sonax.pretrained.loader import Source, import_weights, require


def _stack(raw: Mapping[str, Any], side: str) -> StackConfig:
    return StackConfig(
        layers=raw[f"{side}_layers"],
        width=raw["d_model"],
        heads=raw[f"{side}_attention_heads"],
        hidden=raw[f"{side}_ffn_dim"],
        norm="layer",
        norm_bias=True,
        norm_eps=1e-5,
        bias=True,
        activation=raw["activation_function"],
        gated=False,
    )


def translate_whisper(raw: Mapping[str, Any]) -> RecogniserConfig:
    require(raw, scale_embedding=False, tie_word_embeddings=True, activation_function="gelu")
    encoder = SpeechEncoderConfig(
        stack=_stack(raw, "encoder"),
        positions="learned",
        context=raw["max_source_positions"],
        strides=(1, 2),
        kernel=3,
        hears_padding=True,
    )
    decoder = TokenLmConfig(
        stack=_stack(raw, "decoder"), positions="learned", context=raw["max_target_positions"], tied=True
    )
    return RecogniserConfig(encoder=encoder, decoder=decoder)


def translate_speech2text(raw: Mapping[str, Any]) -> RecogniserConfig:
    kernels = raw["conv_kernel_sizes"]
    require(raw, input_channels=1, conv_kernel_sizes=kernels[:1] * len(kernels))
    placing = {
        "positions": "sinusoids",
        "first_position": raw["pad_token_id"] + 1,
        "scale_input": raw["scale_embedding"],
    }
    encoder = SpeechEncoderConfig(
        stack=_stack(raw, "encoder"),
        strides=(2,) * len(kernels),
        kernel=kernels[0],
        channels=raw["conv_channels"] // 2,
        subsampler="glu",
        **placing,
    )
    decoder = TokenLmConfig(
        stack=_stack(raw, "decoder"),
        context=raw["max_target_positions"],
        tied=raw.get("tie_word_embeddings", True),
        **placing,
    )
    return RecogniserConfig(encoder=encoder, decoder=decoder)


def load(skeleton: Recogniser, tensors: Mapping[str, np.ndarray]) -> Weights:
    assert skeleton.decoder is not None
    key_bias = "model.encoder.layers.0.self_attn.k_proj.bias" in tensors
    table = "model.decoder.embed_tokens.weight"
    names = {"decoder.embed.embedding": Source((table if table in tensors else "lm_head.weight",))}
    names |= maps.linear("decoder.head", "lm_head")
    for side, stack in (("encoder", skeleton.encoder.stack), ("decoder", skeleton.decoder.stack)):
        names |= maps.fairseq_stack(f"{side}.stack", f"model.{side}", stack.config, key_bias)
        names[f"{side}.place.positions.embedding"] = Source((f"model.{side}.embed_positions.weight",))
    for number in range(len(skeleton.encoder.subsample)):
        theirs = f"conv.conv_layers.{number}" if key_bias else f"conv{number + 1}"
        names |= maps.conv(f"encoder.subsample.{number}", f"model.encoder.{theirs}")
    return import_weights(skeleton, names, tensors, unused=r"^(proj_out|lm_head)\.|embed_positions\.weights$")
