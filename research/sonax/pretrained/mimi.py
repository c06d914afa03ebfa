"""Imports Mimi from its transformers-format safetensors."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import nnx

from sonax import config as recipes
from sonax import resources
from sonax.checkpoints.tensors import Tensors
from sonax.layers.config import StackConfig
from sonax.layers.weights import assemble, fingerprint, skeleton, weights_of
from sonax.models.mimi import Decoder, Encoder, MimiConfig
from sonax.models.mimi_tail import Tail, TailConfig
from sonax.pretrained import names as maps
from sonax.pretrained.loader import Names, Source, converted, import_weights, read_json, require
from sonax.pretrained.seanet import seanet_config

TAIL = resources.DATA / "mimi_tail"


def translate(raw: Mapping[str, Any], codebooks: int) -> MimiConfig:
    heads = raw["num_attention_heads"]
    require(raw, use_causal_conv=True, pad_mode="constant", num_semantic_quantizers=1, hidden_act="gelu")
    require(raw, num_key_value_heads=heads, upsample_groups=raw["hidden_size"])
    stack = StackConfig(
        layers=raw["num_hidden_layers"],
        width=raw["hidden_size"],
        heads=heads,
        hidden=raw["intermediate_size"],
        head_width=raw["head_dim"],
        norm="layer",
        norm_bias=True,
        norm_eps=raw["norm_eps"],
        final_norm=False,
        activation="gelu",
        gated=False,
        rope_base=raw.get("rope_parameters", raw)["rope_theta"],
        window=raw["sliding_window"],
        layer_scale=True,
    )
    return MimiConfig(
        seanet=seanet_config(raw),
        stack=stack,
        rate=raw["sampling_rate"],
        codebooks=codebooks,
        codebook_size=raw["codebook_size"],
        codebook_width=raw["codebook_dim"],
    )


def vectors(config: MimiConfig, tensors: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    return [converted(source, tensors) for source in _codebooks(config)]


def _codebooks(config: MimiConfig) -> list[Source]:
    """One source for each quantizer's (codebooks, size, width) vectors."""

    def means(*parts: np.ndarray) -> np.ndarray:
        sums_KVD = np.stack(parts[::2])
        return np.divide(sums_KVD, np.maximum(np.stack(parts[1::2]), 1e-5)[..., None], out=sums_KVD)

    return [
        Source(
            tuple(
                f"quantizer.{space}_residual_vector_quantizer.layers.{k}.codebook.{part}"
                for k in range(count)
                for part in ("embed_sum", "cluster_usage")
            ),
            means,
        )
        for space, count in config.spaces.items()
    ]


def load(half: Encoder | Decoder, tensors: Mapping[str, np.ndarray]) -> Encoder | Decoder:
    config, decoding = half.config, isinstance(half, Decoder)
    side = "decoder" if decoding else "encoder"
    names: Names = maps.seanet("seanet", side, half.seanet, tensors) | {
        "downsample.kernel": Source(("downsample.conv.weight",), lambda w: w.T.reshape(-1, len(w))),
        "upsample": Source(("upsample.conv.weight",), lambda w: w.T.reshape(2, 2, -1)),
    }
    for number, (space, source) in enumerate(zip(config.spaces, _codebooks(config), strict=True)):
        projection = f"quantizer.{space}_residual_vector_quantizer.{'output' if decoding else 'input'}_proj"
        names |= maps.linear(f"projections.{number}", projection) | {f"quantizers.{number}.vectors": source}
    for number in range(config.stack.layers):
        here, there = f"stack.layers.{number}", f"{side}_transformer.layers.{number}"
        names |= (
            maps.norm(f"{here}.attention.norm", f"{there}.input_layernorm")
            | maps.fused(f"{here}.attention.qkv", [f"{there}.self_attn.{p}_proj" for p in "qkv"], config.stack.heads)
            | maps.linear(f"{here}.attention.out", f"{there}.self_attn.o_proj")
            | maps.norm(f"{here}.mlp.norm", f"{there}.post_attention_layernorm")
            | maps.linear(f"{here}.mlp.up", f"{there}.mlp.fc1")
            | maps.linear(f"{here}.mlp.down", f"{there}.mlp.fc2")
        )
        names[f"{here}.attention_scale"] = Source((f"{there}.self_attn_layer_scale.scale",))
        names[f"{here}.mlp_scale"] = Source((f"{there}.mlp_layer_scale.scale",))
    other_half = "encoder|downsample" if decoding else "decoder|upsample"
    return assemble(half, jax.device_put(import_weights(half, names, tensors, unused=f"^({other_half}|quantizer)")))


def with_tail(decoder: Decoder) -> Decoder:
    """Puts the bundled tail in place of the last layers, unless it was distilled from other weights than these."""
    config, layers = recipes.parse(TailConfig, read_json(TAIL)), list(decoder.seanet.layers)
    if fingerprint(weights_of(decoder.seanet)) == config.teacher:
        weights = {name: value.astype(np.float32) for name, value in Tensors(TAIL).items()}
        tail = assemble(skeleton(Tail, config), jax.device_put(weights))
        decoder.seanet.layers = nnx.List([*layers[: config.kept], tail])
    return decoder
