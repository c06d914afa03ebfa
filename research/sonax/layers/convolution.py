"""One-dimensional convolution over (batch, time, channels)."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.layers.positions import neighbours
from sonax.layers.weights import weight

_POINTS = (0, 1, -1, 2, -0.5)  # where Winograd's polynomials are evaluated


class Conv(nnx.Module):
    """Pads nothing: the caller adds `context` steps, in whatever way its model calls for."""

    def __init__(self, inputs: int, outputs: int, size: int, *, stride: int = 1, dilation: int = 1, bias: bool = True):
        self.stride, self.dilation, self.inputs = stride, dilation, inputs
        self.context = (size - 1) * dilation + 1 - stride
        self.kernel = weight(size, inputs, outputs, std=(size * inputs) ** -0.5)
        self.bias = weight(outputs) if bias else None

    def __call__(self, x_BTC: jax.Array) -> jax.Array:
        kernel = self.kernel.get_value()
        x_BTC = x_BTC.astype(kernel.dtype)
        if self.inputs == self.stride == self.dilation == 1:  # Multiply-adds fuse with what follows.
            steps = x_BTC.shape[1] - self.context
            y_BTC = functools.reduce(jnp.add, (x_BTC[:, i : i + steps] * kernel[i] for i in range(len(kernel))))
        else:
            layout = ("NWC", "WIO", "NWC")
            y_BTC = jax.lax.conv_general_dilated(x_BTC, kernel, (self.stride,), "VALID", None, (self.dilation,), layout)
        return y_BTC if self.bias is None else y_BTC + self.bias.get_value()

    def centred(self, x_BTC: jax.Array, real_BT: jax.Array) -> jax.Array:
        """Convolves with zeros on both sides of each row's real steps."""
        side = (self.context + self.stride - 1) // 2
        return self(jnp.pad(jnp.where(real_BT[..., None], x_BTC, 0), ((0, 0), (side, side), (0, 0))))


class WinogradConv(nnx.Module):
    """A centred kernel-3 convolution in half the multiplications: Winograd's F(4, 3), for inference with wide layers.

    The kernel is held as `transformed` gives it.
    """

    def __init__(self, inputs: int, outputs: int):
        self.kernel, self.bias = weight(len(_POINTS) + 1, inputs, outputs), weight(outputs)

    @staticmethod
    def transformed(kernel_3IO: np.ndarray) -> np.ndarray:
        return np.tensordot(_evaluation(3).astype(np.float32), kernel_3IO, 1)

    def __call__(self, x_BTC: jax.Array, real_BT: jax.Array) -> jax.Array:
        batch, steps, channels = x_BTC.shape
        wide_BTC = jnp.pad(jnp.where(real_BT[..., None], x_BTC, 0), ((0, 0), (1, 3 + -steps % 4), (0, 0)))
        tiles_BN4C = wide_BTC.reshape(batch, -1, 4, channels)
        taps = [*jnp.unstack(tiles_BN4C[:, :-1], axis=2), *jnp.unstack(tiles_BN4C[:, 1:, :2], axis=2)]
        spread_6BNC = jnp.stack(_mixed(np.linalg.inv(_evaluation(6)).T, taps))
        products_6NC = jnp.matmul(spread_6BNC.reshape(6, -1, channels), self.kernel.get_value(), precision="highest")
        y_N4C = jnp.stack(_mixed(_evaluation(4).T, jnp.unstack(products_6NC)), axis=1)
        return y_N4C.reshape(batch, -1, y_N4C.shape[-1])[:, :steps] + self.bias.get_value()


def _evaluation(terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points, and at infinity."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _mixed(matrix: np.ndarray, parts: Sequence[jax.Array]) -> list[jax.Array]:
    """A small matrix times a list of arrays, as multiply-adds that fuse."""
    return [
        functools.reduce(
            jnp.add, (float(share) * part for share, part in zip(row, parts, strict=True) if abs(share) > 1e-9)
        )
        for row in matrix
    ]


class Depthwise(nnx.Module):
    """A centred convolution of each channel by itself, as shifted multiply-adds, which are faster on CPU."""

    def __init__(self, width: int, size: int, *, bias: bool = False):
        self.taps = weight(size, width, std=size**-0.5)
        self.bias = weight(width) if bias else None

    def __call__(self, x_BTD: jax.Array, segments_BT: jax.Array) -> jax.Array:
        taps = jnp.unstack(self.taps.get_value())
        y_BTD = functools.reduce(jnp.add, map(jnp.multiply, neighbours(x_BTD, segments_BT, len(taps)), taps))
        return y_BTD if self.bias is None else y_BTD + self.bias.get_value()
