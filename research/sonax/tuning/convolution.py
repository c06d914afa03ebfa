"""Faster stand-ins for a codec's convolutions on a CPU."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.layers.convolution import Conv
from sonax.layers.padding import CausalPadding
from sonax.layers.seanet import Seanet

_POINTS = (0, 1, -1, 2, -0.5)  # where Winograd's polynomials are evaluated
_PIECE_FRAMES = 8


def multiply_adds(x_BT1: jax.Array, kernel_W1C: jax.Array, *_: Any, **__: Any) -> jax.Array:
    """An unpadded convolution of one channel at stride 1, in a form that fuses with what follows."""
    steps = x_BT1.shape[1] + 1 - len(kernel_W1C)
    return functools.reduce(jnp.add, (x_BT1[:, i : i + steps] * kernel_W1C[i] for i in range(len(kernel_W1C))))


class PiecewiseSeanet(nnx.Module):
    """A causal SEANet whose layers next to the waveform take a few frames at a time, and so stay in the cache.

    The others take the whole chunk, so that their many weights are read once.
    """

    def __init__(self, plain: Seanet):
        self.plain = plain

    def history_size(self) -> int:
        return self.plain.history_size()

    def __call__(self, x_BTC: jax.Array, padding: CausalPadding) -> jax.Array:
        slow = 2 + self.plain.config.residual_layers
        if self.plain.decoder:
            return self._in_pieces(self.plain(x_BTC, padding, slice(slow)), padding, slice(slow, None))
        return self.plain(self._in_pieces(x_BTC, padding, slice(-slow)), padding, slice(-slow, None))

    def _in_pieces(self, x_BTC: jax.Array, padding: CausalPadding, part: slice) -> jax.Array:
        def run(history_BN: jax.Array, piece: list[jax.Array]) -> tuple[jax.Array, jax.Array]:
            y_BTC = self.plain(piece[0], inner := CausalPadding(history_BN, piece[1]), part)
            return inner.next_history_BN, y_BTC

        batch, count = len(x_BTC), -(-padding.real_BF.shape[1] // _PIECE_FRAMES)
        pieces = [x.reshape(batch, count, -1, *x.shape[2:]).swapaxes(0, 1) for x in (x_BTC, padding.real_BF)]
        history_BN, y_PBTC = jax.lax.scan(run, padding.history(self.plain.history_size(part)), pieces)
        padding.kept.append(history_BN)
        return y_PBTC.swapaxes(0, 1).reshape(batch, -1, y_PBTC.shape[-1])


class WinogradConv(nnx.Module):
    """`Conv.centred` for a kernel of 3 in half the multiplications: Winograd's F(4, 3), which pays in wide layers."""

    def __init__(self, plain: Conv):
        kernel_6IO = np.tensordot(_evaluation(3).astype(np.float32), plain.kernel[...], 1)
        self.kernel = nnx.Param(jax.device_put(kernel_6IO))
        self.bias: Any = plain.bias

    def centred(self, x_BTC: jax.Array, real_BT: jax.Array) -> jax.Array:
        batch, steps, channels = x_BTC.shape
        wide_BTC = jnp.pad(jnp.where(real_BT[..., None], x_BTC, 0), ((0, 0), (1, 3 + -steps % 4), (0, 0)))
        tiles_BN4C = wide_BTC.reshape(batch, -1, 4, channels)
        taps = [*jnp.unstack(tiles_BN4C[:, :-1], axis=2), *jnp.unstack(tiles_BN4C[:, 1:, :2], axis=2)]
        spread_6BNC = jnp.stack(_mixed(np.linalg.inv(_evaluation(6)).T, taps))
        products_6NC = spread_6BNC.reshape(6, -1, channels) @ self.kernel[...]
        y_N4C = jnp.stack(_mixed(_evaluation(4).T, jnp.unstack(products_6NC)), axis=1)
        return y_N4C.reshape(batch, -1, y_N4C.shape[-1])[:, :steps] + self.bias[...]


def _evaluation(terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points, and at infinity."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _mixed(matrix: np.ndarray, parts: Sequence[jax.Array]) -> list[jax.Array]:
    """A small matrix times a list of arrays, as multiply-adds that fuse."""
    terms = ([float(share) * x for share, x in zip(row, parts, strict=True) if abs(share) > 1e-9] for row in matrix)
    return [functools.reduce(jnp.add, row) for row in terms]
