"""Imports the encoders of T5, Flan-T5 and UMT5."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sonax.checkpoints.tensors import Tensors
from sonax.errors import InputError
from sonax.layers.activations import Activation
from sonax.layers.config import StackConfig
from sonax.layers.weights import Weights, skeleton
from sonax.models.text_encoder import EncoderConfig, TextEncoder
from sonax.pretrained import names as maps
from sonax.pretrained.loader import Names, Source, import_weights, locate, read_json

_FEED_FORWARD: dict[str, Activation] = {"relu": "relu", "gated-gelu": "gelu_tanh"}


def _kind(raw: Mapping[str, Any]) -> str | None:
    """Google's UMT5 configs have no `model_type`, only the name of a class such as UMT5ForConditionalGeneration."""
    named = re.match(r"(UM|M)?T5", (raw.get("architectures") or [""])[0])
    return raw.get("model_type") or (named[0].lower() if named else None)


def translate(raw: Mapping[str, Any]) -> EncoderConfig:
    kind, feed_forward = _kind(raw), raw.get("feed_forward_proj", "relu")
    if kind not in ("t5", "mt5", "umt5") or feed_forward not in _FEED_FORWARD:
        raise InputError(f"a pretrained encoder must be T5, Flan-T5 or UMT5, not {kind} with {feed_forward}")
    stack = StackConfig(
        layers=raw["num_layers"],
        width=raw["d_model"],
        heads=raw["num_heads"],
        hidden=raw["d_ff"],
        head_width=raw["d_kv"],
        norm_eps=raw.get("layer_norm_epsilon", 1e-6),
        activation=_FEED_FORWARD[feed_forward],
        gated=feed_forward.startswith("gated"),
        scale_scores=False,
        relative_bias="per_layer" if kind == "umt5" else "shared",
        relative_buckets=raw.get("relative_attention_num_buckets", 32),
        relative_distance=raw.get("relative_attention_max_distance", 128),
    )
    return EncoderConfig(stack=stack, vocabulary=raw["vocab_size"])


def resolve(config: EncoderConfig) -> EncoderConfig:
    """Fills in the shape of the pretrained model that `config` names, if it has none yet."""
    if config.stack is not None:
        return config
    found = translate(read_json(locate(config.pretrained, weights=False)))
    return dataclasses.replace(found, pretrained=config.pretrained, frozen=config.frozen)


def name_map(config: EncoderConfig, tensors: Mapping[str, np.ndarray], ours: str = "", theirs: str = "") -> Names:
    assert config.stack is not None
    table = f"{theirs}shared.weight" if f"{theirs}shared.weight" in tensors else f"{theirs}encoder.embed_tokens.weight"
    names = {f"{ours}embed.embedding": Source((table,))}
    names |= maps.norm(f"{ours}stack.norm", f"{theirs}encoder.final_layer_norm")
    for number in range(config.stack.layers):
        here = f"{ours}stack.layers.{number}"
        attention, mlp = (f"{theirs}encoder.block.{number}.layer.{part}" for part in (0, 1))
        bias = f"{attention}.SelfAttention.relative_attention_bias.weight"
        names |= (
            {f"{ours}stack.biases.{number}.embedding": Source((bias,))}
            | maps.norm(f"{here}.attention.norm", f"{attention}.layer_norm")
            | maps.fused(f"{here}.attention.qkv", [f"{attention}.SelfAttention.{p}" for p in "qkv"], config.stack.heads)
            | maps.linear(f"{here}.attention.out", f"{attention}.SelfAttention.o")
            | maps.norm(f"{here}.mlp.norm", f"{mlp}.layer_norm")
            | maps.linear(f"{here}.mlp.gate", f"{mlp}.DenseReluDense.wi_0")
            | maps.linear(f"{here}.mlp.up", f"{mlp}.DenseReluDense.{'wi_1' if config.stack.gated else 'wi'}")
            | maps.linear(f"{here}.mlp.down", f"{mlp}.DenseReluDense.wo")
        )
    return names


def load(config: EncoderConfig) -> Weights:
    config, tensors = resolve(config), Tensors(locate(config.pretrained))
    unused = r"^(decoder\.|lm_head\.|encoder\.embed_tokens\.|spiece_model)"
    return import_weights(skeleton(TextEncoder, config, 0), name_map(config, tensors), tensors, unused=unused)
