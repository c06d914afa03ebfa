"""The SEANet options that transformers' three codec configs share."""

from collections.abc import Mapping
from typing import Any

from sonax.layers.seanet import SeanetConfig
from sonax.pretrained.loader import require


def seanet_config(raw: Mapping[str, Any]) -> SeanetConfig:
    require(raw, audio_channels=1, trim_right_ratio=1.0, norm_type="weight_norm", normalize=False)
    return SeanetConfig(
        width=raw["hidden_size"],
        filters=raw["num_filters"],
        ratios=tuple(raw["upsampling_ratios"]),
        kernel=raw.get("kernel_size", 7),
        last_kernel=raw.get("last_kernel_size", 7),
        residual_kernel=raw.get("residual_kernel_size", 3),
        residual_layers=raw.get("num_residual_layers", 1),
        dilation_growth=raw.get("dilation_growth_rate", 2),
        compress=raw.get("compress", 2),
        shortcut=raw.get("use_conv_shortcut", True),
        lstm_layers=raw.get("num_lstm_layers", 0),
    )
