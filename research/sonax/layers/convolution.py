"""One-dimensional convolution over (batch, time, channels)."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.positions import neighbours


class Conv(nnx.Conv):
    """Pads nothing: the caller adds `context` steps, in whatever way its model calls for."""

    def __init__(self, inputs: int, outputs: int, size: int, *, stride: int = 1, dilation: int = 1, **options: Any):
        super().__init__(inputs, outputs, size, stride, padding="VALID", kernel_dilation=dilation, **options)
        self.stride, self.context = stride, (size - 1) * dilation + 1 - stride

    def centred(self, x_BTC: jax.Array, real_BT: jax.Array) -> jax.Array:
        """Convolves with zeros on both sides of each row's real steps."""
        side = (self.context + self.stride - 1) // 2
        return self(jnp.pad(jnp.where(real_BT[..., None], x_BTC, 0), ((0, 0), (side, side), (0, 0))))


class Depthwise(nnx.Module):
    """A centred convolution of each channel by itself, which stays within each example."""

    def __init__(self, width: int, size: int, *, use_bias: bool = False, rngs: nnx.Rngs):
        self.taps = nnx.Param(size**-0.5 * rngs.params.normal((size, width)))
        self.bias = nnx.Param(jnp.zeros(width)) if use_bias else None

    def __call__(self, x_BTD: jax.Array, segments_BT: jax.Array) -> jax.Array:
        taps = jnp.unstack(self.taps[...])
        y_BTD = functools.reduce(jnp.add, map(jnp.multiply, neighbours(x_BTD, segments_BT, len(taps)), taps))
        return y_BTD if self.bias is None else y_BTD + self.bias[...]
