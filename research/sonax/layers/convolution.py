"""One-dimensional convolution over (batch, time, channels)."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.positions import neighbours
from sonax.layers.weights import weight


class Conv(nnx.Module):
    """Pads nothing: the caller adds `context` steps, in whatever way its model calls for."""

    def __init__(self, inputs: int, outputs: int, size: int, *, stride: int = 1, dilation: int = 1, bias: bool = True):
        self.stride, self.dilation, self.inputs = stride, dilation, inputs
        self.context = (size - 1) * dilation + 1 - stride
        self.kernel = weight(size, inputs, outputs, std=(size * inputs) ** -0.5)
        self.bias = weight(outputs) if bias else None

    def __call__(self, x_BTC: jax.Array) -> jax.Array:
        kernel = self.kernel.get_value()
        y_BTC = jax.lax.conv_general_dilated(
            x_BTC.astype(kernel.dtype),
            kernel,
            (self.stride,),
            "VALID",
            rhs_dilation=(self.dilation,),
            dimension_numbers=("NWC", "WIO", "NWC"),
        )
        return y_BTC if self.bias is None else y_BTC + self.bias.get_value()

    def centred(self, x_BTC: jax.Array, real_BT: jax.Array) -> jax.Array:
        """Convolves with zeros on both sides of each row's real steps."""
        side = (self.context + self.stride - 1) // 2
        return self(jnp.pad(jnp.where(real_BT[..., None], x_BTC, 0), ((0, 0), (side, side), (0, 0))))


class Depthwise(nnx.Module):
    """A centred convolution of each channel by itself, as shifted multiply-adds, which are faster on CPU."""

    def __init__(self, width: int, size: int, *, bias: bool = False):
        self.taps = weight(size, width, std=size**-0.5)
        self.bias = weight(width) if bias else None

    def __call__(self, x_BTD: jax.Array, segments_BT: jax.Array) -> jax.Array:
        taps = jnp.unstack(self.taps.get_value())
        y_BTD = functools.reduce(jnp.add, map(jnp.multiply, neighbours(x_BTD, segments_BT, len(taps)), taps))
        return y_BTD if self.bias is None else y_BTD + self.bias.get_value()
