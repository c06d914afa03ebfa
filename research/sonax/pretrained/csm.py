"""Sesame's CSM from its transformers layout, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sonax.layers.config import StackConfig
from sonax.layers.positions import RopeScaling
from sonax.layers.weights import Weights
from sonax.models.csm import Csm, CsmConfig
from sonax.pretrained import names as maps
from sonax.pretrained.loader import Names, Source, export_weights, import_weights, require

CODEC = "codec_model."
_TABLES = ("backbone_model.embed_tokens.embed_audio_tokens.weight", "depth_decoder.model.embed_tokens.weight")


def translate(raw: Mapping[str, Any], tensors: Mapping[str, np.ndarray], text_start: int, text_end: int) -> CsmConfig:
    """Some fine-tuned checkpoints hold two different tables of codes, though their config says that they are one."""
    differ = all(name in tensors for name in _TABLES) and not np.array_equal(tensors[_TABLES[0]], tensors[_TABLES[1]])
    return CsmConfig(
        backbone=_llama(raw),
        depth=_llama(raw["depth_decoder_config"]),
        text_size=raw["text_vocab_size"],
        codebooks=raw["num_codebooks"],
        codebook_size=raw["vocab_size"],
        text_start=text_start,
        text_end=text_end,
        end_code=raw["codebook_eos_token_id"],
        context=raw["max_position_embeddings"],
        tied=raw.get("tie_codebooks_embeddings", True) and not differ,
    )


def _llama(raw: Mapping[str, Any]) -> StackConfig:
    rope = raw.get("rope_parameters") or {"rope_theta": raw["rope_theta"], **(raw.get("rope_scaling") or {})}
    require(raw, attention_bias=False, mlp_bias=False, hidden_act="silu")
    scaling = None
    if (kind := rope.get("rope_type", rope.get("type", "default"))) == "llama3":
        scaling = RopeScaling(
            factor=rope["factor"],
            slow=rope["original_max_position_embeddings"] / rope["low_freq_factor"],
            fast=rope["original_max_position_embeddings"] / rope["high_freq_factor"],
        )
    else:
        require({"model_type": "csm", "rope_type": kind}, rope_type="default")
    return StackConfig(
        layers=raw["num_hidden_layers"],
        width=raw["hidden_size"],
        heads=raw["num_attention_heads"],
        key_heads=raw["num_key_value_heads"],
        head_width=raw.get("head_dim"),
        hidden=raw["intermediate_size"],
        norm_eps=raw["rms_norm_eps"],
        activation="silu",
        rope_base=rope["rope_theta"],
        rope_scaling=scaling,
    )


def load(skeleton: Csm, tensors: Mapping[str, np.ndarray]) -> Weights:
    names = _names(skeleton.config)
    if skeleton.config.tied and _TABLES[0] not in tensors:  # either copy may have been left out
        names["audio.embedding"] = names["depth_audio.embedding"]
    return import_weights(skeleton, names, tensors, unused=rf"^{CODEC}|^depth_decoder\.model\.embed_tokens\.")


def export(config: CsmConfig, weights: Weights) -> dict[str, np.ndarray]:
    """The tensors that `load` would make these weights from, but for the codec's."""
    return export_weights(_names(config), {"depth_audio.embedding": weights["audio.embedding"]} | weights)


def _names(config: CsmConfig) -> Names:
    return (
        {"text.embedding": Source(("embed_text_tokens.weight",)), "audio.embedding": Source(_TABLES[:1])}
        | maps.llama_stack("backbone", "backbone_model", config.backbone)
        | maps.linear("first", "lm_head")
        | {"depth_audio.embedding": Source(_TABLES[1:])}
        | maps.linear("depth.project", "depth_decoder.model.inputs_embeds_projector")
        | maps.llama_stack("depth.stack", "depth_decoder.model", config.depth)
        | {"depth.kernel": Source(("depth_decoder.codebooks_head.weight",))}
    )
