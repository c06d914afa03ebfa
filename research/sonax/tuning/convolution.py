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
from sonax.layers.weights import swap
from sonax.tuning import target
from sonax.tuning.products import is_plain_conv, matmul

_POINTS = (0, 1, -1, 2, -0.5)  # where Winograd's polynomials are evaluated
_TILE = 4  # the steps that it gives at once
_PIECE_FRAMES = 16


def multiply_adds(x_BT1: jax.Array, kernel_W1C: jax.Array, *_: Any, **__: Any) -> jax.Array:
    """An unpadded convolution of one channel at stride 1, in a form that fuses with what follows."""
    steps = x_BT1.shape[1] + 1 - len(kernel_W1C)
    return functools.reduce(jnp.add, (x_BT1[:, i : i + steps] * kernel_W1C[i] for i in range(len(kernel_W1C))))


class PiecewiseSeanet(nnx.Module):
    """A causal SEANet whose layers next to the waveform take a few frames at a time, and so stay in the cache.

    The others take the whole chunk, so that their many weights are read once.
    """

    def __init__(self, plain: Seanet):
        self.plain, above_latent_rate = plain, slice(2, None) if plain.decoder else slice(-2)
        for layer in list(plain.layers)[above_latent_rate]:
            with_winograd(layer)

    def history_size(self) -> int:
        return self.plain.history_size()

    def __call__(self, x_BTC: jax.Array, padding: CausalPadding) -> jax.Array:
        slow = 3 + self.plain.config.residual_layers  # the layers that read steps at the two lowest rates
        if self.plain.decoder:
            return self._in_pieces(self.plain(x_BTC, padding, slice(slow)), padding, slice(slow, None))
        return self.plain(self._in_pieces(x_BTC, padding, slice(-slow)), padding, slice(-slow, None))

    def _in_pieces(self, x_BTC: jax.Array, padding: CausalPadding, part: slice) -> jax.Array:
        def run(history_BN: jax.Array, piece: list[jax.Array]) -> tuple[jax.Array, jax.Array]:
            y_BTC = self.plain(piece[0], inner := CausalPadding(history_BN, piece[1]), part)
            return inner.next_history_BN, y_BTC

        batch, frames = padding.real_BF.shape
        count = frames // max(size for size in range(1, _PIECE_FRAMES + 1) if frames % size == 0)
        pieces = [x.reshape(batch, count, -1, *x.shape[2:]).swapaxes(0, 1) for x in (x_BTC, padding.real_BF)]
        history_BN, y_PBTC = jax.lax.scan(run, padding.history(self.plain.history_size(part)), pieces)
        padding.kept.append(history_BN)
        return y_PBTC.swapaxes(0, 1).reshape(batch, -1, y_PBTC.shape[-1])


def with_winograd(module: nnx.Module) -> None:
    """Changes the convolutions that gain by it. Their kernels grow, so these should be read for many steps."""
    # In a narrower layer the added sums cost all that is saved, and the more so on a newer CPU with faster products.
    least = 128 if target.cpu_has_bfloat16() else 64

    def faster(_: str, layer: Any) -> WinogradConv | None:
        if not is_plain_conv(layer) or layer.kernel.dtype != jnp.float32:
            return None
        inputs, outputs = layer.stride * layer.in_features, layer.out_features
        fits = len(layer.kernel) in (2 * layer.stride, 3 * layer.stride)
        return WinogradConv(layer) if fits and inputs * outputs >= least * (inputs + outputs) else None

    swap(module, faster)


class WinogradConv(Conv):
    """Winograd's F(4, 2), with five multiplications for every eight, or his F(4, 3), with six for every twelve.

    The steps of one stride are taken as the channels of one step.
    """

    def __init__(self, plain: Conv):
        self.context, self.stride, self.in_features = plain.context, plain.stride, plain.in_features
        kernel_WIO = np.asarray(plain.kernel[...]).reshape(-1, plain.stride * plain.in_features, plain.out_features)
        shares_PW = _evaluation(_TILE + len(kernel_WIO) - 1, len(kernel_WIO)).astype(np.float32)
        self.kernels = nnx.List(map(nnx.Param, jax.device_put(list(np.einsum("pw,wio->pio", shares_PW, kernel_WIO)))))
        self.bias = plain.bias

    def __call__(self, x_BTC: jax.Array, out_sharding: None = None) -> jax.Array:
        (batch, length, _), points = x_BTC.shape, len(self.kernels)
        tiles = -(-(steps := (length - self.context) // self.stride) // _TILE)
        wide_BTC = jnp.pad(x_BTC, ((0, 0), (0, (tiles + 1) * _TILE * self.stride - length), (0, 0)))
        parts = jnp.split(wide_BTC.reshape(batch, tiles + 1, -1), _TILE, axis=2)
        taps = [x[:, :-1] for x in parts] + [x[:, 1:] for x in parts[: points - _TILE]]
        spread = zip(_mixed(np.linalg.inv(_evaluation(points, points)).T, taps), self.kernels, strict=True)
        products = [matmul(x.reshape(batch * tiles, -1), kernel[...]) for x, kernel in spread]
        y_NO = jnp.concatenate(_mixed(_evaluation(points, _TILE).T, products), axis=1)
        y_BTO = y_NO.reshape(batch, tiles * _TILE, -1)[:, :steps]
        return y_BTO if self.bias is None else y_BTO + self.bias[...]


def _evaluation(points: int, terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at so many points, of which the last is infinity."""
    return np.vstack([np.vander(_POINTS[: points - 1], terms, increasing=True), np.eye(terms)[-1]])


def _mixed(matrix: np.ndarray, parts: Sequence[jax.Array]) -> list[jax.Array]:
    """A small matrix times a list of arrays, as multiply-adds that fuse."""
    terms = ([float(share) * x for share, x in zip(row, parts, strict=True) if abs(share) > 1e-9] for row in matrix)
    return [functools.reduce(jnp.add, row) for row in terms]
