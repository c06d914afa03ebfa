"""Imports wav2vec 2.0 with a CTC head, in its base shape and in the large one that has a norm in every layer."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from sonax.layers.config import StackConfig
from sonax.layers.weights import Weights
from sonax.models.recogniser import Recogniser, RecogniserConfig, SpeechEncoderConfig
from sonax.models.waveform_encoder import WaveformConfig
from sonax.pretrained import names as maps
from sonax.pretrained.loader import Names, Source, import_weights, require

_POSITIONS = "wav2vec2.encoder.pos_conv_embed.conv"


def translate(raw: Mapping[str, Any], standardise: bool) -> RecogniserConfig:
    require(raw, hidden_act="gelu", feat_extract_activation="gelu", add_adapter=False, adapter_attn_dim=None)
    stack = StackConfig(
        layers=raw["num_hidden_layers"],
        width=raw["hidden_size"],
        heads=raw["num_attention_heads"],
        hidden=raw["intermediate_size"],
        norm="layer",
        norm_bias=True,
        norm_eps=raw["layer_norm_eps"],
        post_norm=not raw["do_stable_layer_norm"],
        centre_keys=True,  # the base model's last scores reach 20,000, where float32 has steps of 0.002
        bias=True,
        activation="gelu",
        gated=False,
        dropout=raw.get("hidden_dropout", 0.0),
    )
    waveform = WaveformConfig(
        channels=tuple(raw["conv_dim"]),
        kernels=tuple(raw["conv_kernel"]),
        strides=tuple(raw["conv_stride"]),
        bias=raw["conv_bias"],
        norm="time" if raw["feat_extract_norm"] == "group" else "channels",
        standardise=standardise,
        position_kernel=raw["num_conv_pos_embeddings"],
        position_groups=raw["num_conv_pos_embedding_groups"],
    )
    return RecogniserConfig(encoder=SpeechEncoderConfig(stack=stack, waveform=waveform), ctc=True)


def load(skeleton: Recogniser, tensors: Mapping[str, np.ndarray]) -> Weights:
    return import_weights(skeleton, _names(skeleton, tensors), tensors, unused=r"masked_spec_embed$")


def _names(skeleton: Recogniser, present: Collection[str]) -> Names:
    stack, encoder = skeleton.encoder.stack.config, "wav2vec2.encoder"
    names = maps.linear("ctc", "lm_head") | maps.conv("encoder.place", _POSITIONS)
    for gain, direction in (("weight_g", "weight_v"), [f"parametrizations.weight.original{n}" for n in (0, 1)]):
        if f"{_POSITIONS}.{gain}" in present:
            names["encoder.place.kernel"] = Source((f"{_POSITIONS}.{gain}", f"{_POSITIONS}.{direction}"), _fold)
    names |= maps.norm("encoder.norm", "wav2vec2.feature_projection.layer_norm")
    names |= maps.linear("encoder.project", "wav2vec2.feature_projection.projection")
    for number in range(len(skeleton.encoder.subsample)):
        there = f"wav2vec2.feature_extractor.conv_layers.{number}"
        names |= maps.conv(f"encoder.subsample.{number}", f"{there}.conv")
        names |= maps.norm(f"encoder.norms.{number}", f"{there}.layer_norm")

    ours, theirs = [], []  # the norms, in the order in which they run
    for number in range(stack.layers):
        here, there = f"encoder.stack.layers.{number}", f"{encoder}.layers.{number}"
        ours += [f"{here}.attention.norm", f"{here}.mlp.norm"]
        theirs += [f"{there}.layer_norm", f"{there}.final_layer_norm"]
        names |= (
            maps.fused(f"{here}.attention.qkv", [f"{there}.attention.{p}_proj" for p in "qkv"], stack.heads)
            | maps.linear(f"{here}.attention.out", f"{there}.attention.out_proj")
            | maps.linear(f"{here}.mlp.up", f"{there}.feed_forward.intermediate_dense")
            | maps.linear(f"{here}.mlp.down", f"{there}.feed_forward.output_dense")
        )
    theirs.insert(0 if stack.post_norm else len(theirs), f"{encoder}.layer_norm")
    for here, there in zip([*ours, "encoder.stack.norm"], theirs, strict=True):
        names |= maps.norm(here, there)
    return names


def _fold(gain_11W: np.ndarray, direction_OIW: np.ndarray) -> np.ndarray:
    """Weight normalisation here has a gain for each tap."""
    lengths_11W = np.sqrt(np.square(direction_OIW, dtype=np.float64).sum((0, 1), keepdims=True))
    return (direction_OIW * (gain_11W / lengths_11W)).astype(np.float32).T
