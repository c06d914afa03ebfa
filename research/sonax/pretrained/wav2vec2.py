"""Imports and exports wav2vec 2.0 with a CTC head: the base shape, and the large one with its norms first."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from sonax.errors import InputError
from sonax.layers.config import StackConfig
from sonax.layers.waveform import WaveformConfig
from sonax.layers.weights import Weights
from sonax.models.recogniser import Recogniser, RecogniserConfig, SpeechEncoderConfig
from sonax.pretrained import names as maps
from sonax.pretrained.loader import Names, Source, import_weights, require

_POSITIONS = "wav2vec2.encoder.pos_conv_embed.conv"
_STACK = {  # ours: theirs
    "layers": "num_hidden_layers",
    "width": "hidden_size",
    "heads": "num_attention_heads",
    "hidden": "intermediate_size",
    "norm_eps": "layer_norm_eps",
    "dropout": "hidden_dropout",
}
_WAVEFORM = {
    "channels": "conv_dim",
    "kernels": "conv_kernel",
    "strides": "conv_stride",
    "bias": "conv_bias",
    "position_kernel": "num_conv_pos_embeddings",
    "position_groups": "num_conv_pos_embedding_groups",
}
_FIXED = {"hidden_act": "gelu", "feat_extract_activation": "gelu", "add_adapter": False, "adapter_attn_dim": None}


def translate(raw: Mapping[str, Any], standardise: bool) -> RecogniserConfig:
    require(raw, **_FIXED)
    raw = {key: tuple(value) if isinstance(value, list) else value for key, value in raw.items()}
    stack = StackConfig(
        **{ours: raw[theirs] for ours, theirs in _STACK.items()},
        norm="layer",
        norm_bias=True,
        post_norm=not raw["do_stable_layer_norm"],
        centre_keys=True,  # the base model's last scores reach 20,000, where float32 has steps of 0.002
        bias=True,
        activation="gelu",
        gated=False,
    )
    waveform = WaveformConfig(
        **{ours: raw[theirs] for ours, theirs in _WAVEFORM.items()},
        norm="time" if raw["feat_extract_norm"] == "group" else "channels",
        standardise=standardise,
    )
    return RecogniserConfig(encoder=SpeechEncoderConfig(stack=stack, waveform=waveform), ctc=True)


def published_config(config: RecogniserConfig) -> dict[str, Any]:
    """The inverse of `translate`. A model that has been changed beyond what transformers can say is refused."""
    stack, waveform = config.encoder.stack, config.encoder.waveform
    assert waveform is not None
    raw = {theirs: getattr(stack, ours) for ours, theirs in _STACK.items()}
    raw |= {theirs: getattr(waveform, ours) for ours, theirs in _WAVEFORM.items()}
    raw |= {
        "do_stable_layer_norm": not stack.post_norm,
        "feat_extract_norm": "group" if waveform.norm == "time" else "layer",
    }
    again = translate(raw, waveform.standardise).encoder.stack
    if config.decoder or dataclasses.replace(again, remat=stack.remat, kernel=stack.kernel) != stack:
        raise InputError("this model is no longer a wav2vec 2.0, so transformers cannot run it")
    kind = {"model_type": "wav2vec2", "architectures": ["Wav2Vec2ForCTC"]}
    return kind | raw | _FIXED | {"mask_time_prob": 0.0}  # it has no vector to mask with


def load(skeleton: Recogniser, tensors: Mapping[str, np.ndarray]) -> Weights:
    return import_weights(skeleton, name_map(skeleton, tensors), tensors, unused=r"masked_spec_embed$")


def name_map(skeleton: Recogniser, present: Collection[str] = (f"{_POSITIONS}.weight_g",)) -> Names:
    """The position convolution has been stored under several names, and `present` tells which."""
    stack, encoder = skeleton.encoder.stack.config, "wav2vec2.encoder"
    names = maps.linear("ctc", "lm_head") | maps.conv("encoder.place", _POSITIONS)
    for gain, direction in (("weight_g", "weight_v"), [f"parametrizations.weight.original{n}" for n in (0, 1)]):
        if f"{_POSITIONS}.{gain}" in present:
            names["encoder.place.kernel"] = Source(
                (f"{_POSITIONS}.{gain}", f"{_POSITIONS}.{direction}"), _fold, _unfold
            )
    names |= maps.norm("encoder.norm", "wav2vec2.feature_projection.layer_norm")
    names |= maps.linear("encoder.project", "wav2vec2.feature_projection.projection")
    for number in range(len(skeleton.encoder.subsample.layers)):
        there = f"wav2vec2.feature_extractor.conv_layers.{number}"
        names |= maps.conv(f"encoder.subsample.layers.{number}", f"{there}.conv")
        names |= maps.norm(f"encoder.subsample.norms.{number}", f"{there}.layer_norm")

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
    return (direction_OIW * (gain_11W / _lengths(direction_OIW))).astype(np.float32).T


def _unfold(kernel_WIO: np.ndarray) -> list[np.ndarray]:
    return [_lengths(kernel_WIO.T).astype(kernel_WIO.dtype), kernel_WIO.T]


def _lengths(weight_OIW: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(weight_OIW.astype(np.float64)).sum((0, 1), keepdims=True))
