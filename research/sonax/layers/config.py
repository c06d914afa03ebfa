"""The options of a transformer stack. They name behaviour, never a model family."""

import dataclasses
import functools
from typing import Any, Literal

import jax.numpy as jnp
from flax import nnx

from sonax.layers.activations import Activation
from sonax.layers.positions import Kernel, RopeScaling

layer_norm = functools.partial(nnx.LayerNorm, use_fast_variance=False, dtype=jnp.float32)


@dataclasses.dataclass(frozen=True, kw_only=True)
class StackConfig:
    layers: int
    width: int
    heads: int
    hidden: int
    head_width: int | None = None
    key_heads: int | None = None  # if fewer than `heads`, each serves a group of queries in self-attention
    norm: Literal["rms", "layer"] = "rms"
    norm_bias: bool = False
    norm_eps: float = 1e-6
    final_norm: bool = True
    post_norm: bool = False  # the residual stream passes through each norm too
    bias: bool = False
    activation: Activation = "gelu_tanh"
    gated: bool = True
    scale_scores: bool = True
    centre_keys: bool = False  # changes only rounding, for keys whose common part dwarfs their differences
    rope_base: float | None = None
    rope_scaling: RopeScaling | None = None
    relative_bias: Literal["none", "shared", "per_layer"] = "none"
    relative_buckets: int = 32
    relative_distance: int = 128
    window: int | None = None
    layer_scale: bool = False
    conformer_kernel: int | None = None
    init_std: float | None = None
    dropout: float = 0.0
    remat: bool = False
    kernel: Kernel = "auto"

    def __post_init__(self) -> None:
        if min(self.layers, self.width, self.heads, self.hidden) < 1:
            raise ValueError("layers, width, heads and hidden must be positive")
        if self.head_width is None and self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")
        if self.groups < 1 or self.heads % self.groups:
            raise ValueError(f"heads {self.heads} is not a multiple of key_heads {self.key_heads}")
        if self.rope_base and self.per_head % 2:
            raise ValueError(f"rotary embedding needs an even head width, got {self.per_head}")
        if self.post_norm and self.conformer_kernel:
            raise ValueError("a Conformer has no post_norm form")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be in [0, 1), got {self.dropout}")

    @property
    def per_head(self) -> int:
        return self.head_width or self.width // self.heads

    @property
    def groups(self) -> int:
        return self.key_heads or self.heads

    @property
    def score_scale(self) -> float:
        return self.per_head**-0.5 if self.scale_scores else 1.0

    def make_norm(self, rngs: nnx.Rngs) -> nnx.RMSNorm | nnx.LayerNorm:
        if self.norm == "rms" and not self.norm_bias:
            return nnx.RMSNorm(self.width, epsilon=self.norm_eps, dtype=jnp.float32, rngs=rngs)
        kind = layer_norm if self.norm == "layer" else _BiasedRmsNorm
        return kind(self.width, epsilon=self.norm_eps, use_bias=self.norm_bias, rngs=rngs)

    def input_projection(self, outputs: int, rngs: nnx.Rngs) -> nnx.Linear:
        """Reads the residual stream."""
        init = nnx.initializers.normal(self.init_std or self.width**-0.5)
        return nnx.Linear(self.width, outputs, use_bias=self.bias, kernel_init=init, rngs=rngs)

    def output_projection(self, inputs: int, rngs: nnx.Rngs) -> nnx.Linear:
        """Adds to the residual stream, and starts smaller the deeper the stack is."""
        init = nnx.initializers.normal((self.init_std or inputs**-0.5) * (2 * self.layers) ** -0.5)
        return nnx.Linear(inputs, self.width, use_bias=self.bias, kernel_init=init, rngs=rngs)


class _BiasedRmsNorm(nnx.LayerNorm):
    def __call__(self, x: Any, **_: Any) -> Any:
        x = x.astype(jnp.float32)
        return x * (jnp.square(x).mean(-1, keepdims=True) + self.epsilon) ** -0.5 * self.scale + self.bias
