"""Imports Whisper and Speech2Text, which share fairseq's layers, and describes Whisper for export."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from sonax.errors import InputError
from sonax.layers.config import StackConfig
from sonax.layers.weights import Weights
from sonax.models.recogniser import Recogniser, RecogniserConfig, SpeechEncoderConfig
from sonax.models.token_lm import TokenLmConfig
from sonax.pretrained import names as maps
from sonax.pretrained.loader import Names, Source, import_weights, require

_TABLE = "model.decoder.embed_tokens.weight"
_SIZES = {"layers": "{}_layers", "width": "d_model", "heads": "{}_attention_heads", "hidden": "{}_ffn_dim"}
_ONLY_FOR_TRAINING = ("init_std", "dropout", "remat", "kernel")


def _stack(raw: Mapping[str, Any], side: str) -> StackConfig:
    return StackConfig(
        **{ours: raw[theirs.format(side)] for ours, theirs in _SIZES.items()},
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


def whisper_config(config: RecogniserConfig) -> dict[str, Any]:
    """The inverse of `translate_whisper`. It refuses a model that computes anything else."""
    assert config.decoder is not None
    raw = {"model_type": "whisper", "architectures": ["WhisperForConditionalGeneration"], "activation_function": "gelu"}
    sides: dict[str, Any] = {"encoder": config.encoder, "decoder": config.decoder}
    sizes = {"max_source_positions": config.encoder.context, "max_target_positions": config.decoder.context}
    for side, part in sides.items():
        sizes |= {theirs.format(side): getattr(part.stack, ours) for ours, theirs in _SIZES.items()}
        bare = dataclasses.replace(part.stack, **{name: getattr(StackConfig, name) for name in _ONLY_FOR_TRAINING})
        sides[side] = dataclasses.replace(part, stack=bare)
    if dataclasses.replace(config, **sides) != translate_whisper(raw | sizes):
        raise InputError("this model's layers are no longer Whisper's, so transformers cannot run it")
    return raw | sizes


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
    key_bias = "model.encoder.layers.0.self_attn.k_proj.bias" in tensors
    names = name_map(skeleton, key_bias, _TABLE if _TABLE in tensors else "lm_head.weight")
    return import_weights(skeleton, names, tensors, unused=r"^(proj_out|lm_head)\.|embed_positions\.weights$")


def name_map(skeleton: Recogniser, key_bias: bool = False, table: str = _TABLE) -> Names:
    """Speech2Text's keys have a bias, and Whisper's have none."""
    assert skeleton.decoder is not None
    names = {"decoder.embed.embedding": Source((table,))}
    names |= maps.linear("decoder.head", "lm_head")
    for side, stack in (("encoder", skeleton.encoder.stack), ("decoder", skeleton.decoder.stack)):
        names |= maps.fairseq_stack(f"{side}.stack", f"model.{side}", stack.config, key_bias)
        names[f"{side}.place.positions.embedding"] = Source((f"model.{side}.embed_positions.weight",))
    for number in range(len(skeleton.encoder.subsample)):
        theirs = f"conv.conv_layers.{number}" if key_bias else f"conv{number + 1}"
        names |= maps.conv(f"encoder.subsample.{number}", f"model.encoder.{theirs}")
    return names
