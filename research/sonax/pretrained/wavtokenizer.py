"""Imports WavTokenizer, under transformers' names or the original ones."""

import operator
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import yaml

from sonax.errors import InputError
from sonax.layers.weights import assemble
from sonax.models.mirror_codec import MirrorCodec, MirrorCodecConfig
from sonax.models.vocos import Attention, Vocos, VocosConfig
from sonax.pretrained import names as maps
from sonax.pretrained.loader import Names, Source, import_weights, require
from sonax.pretrained.seanet import seanet_config

_DEFAULTS = {
    "sampling_rate": 24_000,
    "num_filters": 32,
    "hidden_size": 512,
    "num_lstm_layers": 2,
    "codebook_size": 4096,
    "decoder_hidden_size": 768,
    "decoder_intermediate_size": 2304,
    "decoder_num_layers": 12,
}
_RENAMES = {
    "feature_extractor.encodec.encoder.model": "encoder_model.encoder.layers",
    "feature_extractor.encodec.quantizer.vq.layers.0._codebook": "encoder_model.quantizer.codebook",
    "conv.conv": "conv",
    "head.out": "head.linear",
}
_NOT_FOR_INFERENCE = r"^(?!encoder_model\.|backbone\.|head\.)|^head\.istft\.|\.codebook\."


def original_config(checkpoint: Path) -> dict[str, Any]:
    """Translates the YAML of the checkpoint's name, or else the only one beside it."""
    beside = sorted(checkpoint.parent.glob("*.y*ml"))
    found = [path for path in beside if path.stem == checkpoint.stem] or beside
    if len(found) != 1:
        raise InputError(f"put the YAML config of {checkpoint} beside it, as {checkpoint.stem}.yaml")
    try:
        model = yaml.safe_load(found[0].read_bytes())["model"]["init_args"]
        encoder, backbone = (model[part]["init_args"] for part in ("feature_extractor", "backbone"))
        return {
            "model_type": "wavtokenizer",
            "upsampling_ratios": encoder["dowmsamples"],  # sic
            "codebook_size": encoder["vq_bins"],
            "hidden_size": backbone["input_channels"],
            "decoder_hidden_size": backbone["dim"],
            "decoder_intermediate_size": backbone["intermediate_dim"],
            "decoder_num_layers": backbone["num_layers"],
        }
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise InputError(f"{found[0]} is not a WavTokenizer config: {error!r}") from error


def translate(raw: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> MirrorCodecConfig:
    raw = _DEFAULTS | dict(raw)
    require(raw, pad_mode="reflect", use_causal_conv=False, decoder_attention_num_groups=32, norm_eps=1e-6)
    seanet = seanet_config(raw)
    vocos = VocosConfig(
        inputs=seanet.width,
        width=raw["decoder_hidden_size"],
        hidden=raw["decoder_intermediate_size"],
        layers=raw["decoder_num_layers"],
        hop=seanet.hop,
    )
    return MirrorCodecConfig(
        seanet=seanet,
        vocos=vocos,
        causal=False,
        rate=raw["sampling_rate"],
        codebooks=1,
        codebook_size=raw["codebook_size"],
    )


def load(skeleton: MirrorCodec, stored: Mapping[str, np.ndarray]) -> MirrorCodec:
    assert isinstance(skeleton.decoder, Vocos)
    tensors = {_renamed(name): stored[name] for name in stored}
    names = (
        {"quantizer.vectors": Source(("encoder_model.quantizer.codebook.embed",), lambda book: book[None])}
        | maps.seanet("encoder", "encoder_model.encoder", skeleton.encoder, tensors)
        | maps.conv("decoder.embed", "backbone.embed")
        | maps.norm("decoder.context_norm", "backbone.pos_net.5")
        | _adaptive_norm("decoder.norm", "backbone.norm")
        | maps.norm("decoder.final_norm", "backbone.final_layer_norm")
        | maps.linear("decoder.spectrum", "head.linear")
    )
    for number, layer in enumerate(skeleton.decoder.context):
        here, there = f"decoder.context.{number}", f"backbone.pos_net.{number}"
        if isinstance(layer, Attention):
            names |= maps.norm(f"{here}.norm", f"{there}.norm") | maps.linear(f"{here}.out", f"{there}.proj_out")
            names |= maps.fused(f"{here}.qkv", [f"{there}.{part}" for part in "qkv"], heads=1)
        for i in () if isinstance(layer, Attention) else (0, 1):
            names |= maps.norm(f"{here}.norms.{i}", f"{there}.norm{i + 1}")
            names |= maps.conv(f"{here}.convs.{i}", f"{there}.conv{i + 1}")
    for number in range(len(skeleton.decoder.blocks)):
        here, there = f"decoder.blocks.{number}", f"backbone.convnext.{number}"
        names |= (
            {f"{here}.depthwise.taps": Source((f"{there}.dwconv.weight",), lambda taps: taps[:, 0].T)}
            | {f"{here}.depthwise.bias": Source((f"{there}.dwconv.bias",)), f"{here}.gain": Source((f"{there}.gamma",))}
            | _adaptive_norm(f"{here}.norm", f"{there}.norm")
            | maps.linear(f"{here}.up", f"{there}.pwconv1")
            | maps.linear(f"{here}.down", f"{there}.pwconv2")
        )
    return assemble(skeleton, jax.device_put(import_weights(skeleton, names, tensors, unused=_NOT_FOR_INFERENCE)))


def _renamed(name: str) -> str:
    for original, renamed in _RENAMES.items():
        name = name.replace(original, renamed)
    return name


def _adaptive_norm(ours: str, theirs: str) -> Names:
    """Inference uses the first of the bandwidths' rows."""
    first = operator.itemgetter(0)
    return {
        f"{ours}.scale": Source((f"{theirs}.scale.weight",), first),
        f"{ours}.bias": Source((f"{theirs}.shift.weight",), first),
    }
