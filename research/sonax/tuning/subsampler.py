"""A faster stand-in for wav2vec 2.0's convolutions on a CPU."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.activations import gelu
from sonax.layers.convolution import Conv
from sonax.layers.waveform import Subsampler

_LAYERS = 4  # that take a block at a time
_BLOCK_STEPS = 256  # about so many come out of the last of them


class BlockedSubsampler(nnx.Module):
    """The first layers, whose outputs are large, take a block of one clip at a time, and so stay in the cache."""

    def __init__(self, plain: Subsampler):
        self.plain = plain

    def __call__(self, samples_BN1: jax.Array, lengths_B: jax.Array) -> jax.Array:
        plain, config = self.plain, self.plain.config
        if len(samples_BN1) > 1 or len(plain.layers) < _LAYERS or plain.layers[0].kernel.dtype != jnp.float32:
            return plain(samples_BN1, lengths_B)
        steps = config.steps(samples_BN1.shape[1], _LAYERS)
        each = -(-steps // (blocks := max(round(steps / _BLOCK_STEPS), 1)))
        hop = each * math.prod(config.strides[1:_LAYERS])
        span = config.steps(config.samples(each, _LAYERS), 1)

        windows_TW, kernel_WC, bias_C = self._first_layer(samples_BN1, lengths_B)
        windows_TW = jnp.pad(windows_TW, ((0, max((blocks - 1) * hop + span - len(windows_TW), 0)), (0, 0)))

        def block(start: jax.Array) -> jax.Array:
            x_TC = jax.lax.dynamic_slice_in_dim(windows_TW, start, span) @ kernel_WC + bias_C
            for number in range(_LAYERS):
                x_TC = _convolved(plain.layers[number], x_TC) if number else x_TC
                x_TC = gelu(plain.norms[number](x_TC[None])[0] if config.norm == "channels" else x_TC)
            return x_TC

        x_1TC = jax.lax.map(block, hop * jnp.arange(blocks)).reshape(1, blocks * each, -1)
        return plain(x_1TC[:, :steps], lengths_B, first=_LAYERS)

    def _first_layer(self, samples_1N1: jax.Array, lengths_1: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """As a product. A norm over time is folded in, since its statistics follow from those of the few inputs."""
        config, conv = self.plain.config, self.plain.layers[0]
        norm: Any = self.plain.norms[0]
        kernel_WC, reach = conv.kernel[:, 0], conv.stride * config.steps(samples_1N1.shape[1], 1)
        windows_TW = jnp.stack([samples_1N1[0, i:, 0][: reach : conv.stride] for i in range(len(kernel_WC))], axis=1)
        if config.norm == "channels":
            return windows_TW, kernel_WC, jnp.zeros(()) if conv.bias is None else conv.bias[...]
        real_T1 = config.real(windows_TW[None], lengths_1, 1)[0]
        windows_TW = jnp.where(real_T1, windows_TW - windows_TW.mean(0, where=real_T1), 0)
        root_WW = jnp.linalg.qr(windows_TW, mode="r")  # a covariance would lose the quiet frequencies to rounding
        variance_C = jnp.square(root_WW @ kernel_WC).sum(0) / real_T1.sum()
        return windows_TW, kernel_WC * norm.scale[...] * jax.lax.rsqrt(variance_C + norm.epsilon), norm.bias[...]


def _convolved(conv: Conv, x_TC: jax.Array) -> jax.Array:
    """Under a kernel of 3 at stride 2, neighbouring outputs share a step, so two take five products and not six."""
    if (len(conv.kernel[...]), conv.stride) != (3, 2):
        return conv(x_TC[None])[0]
    pairs, kernel_3CD = -(-(steps := (len(x_TC) - 1) // 2) // 2), conv.kernel[...]
    x_TC = jnp.pad(x_TC, ((0, max(4 * pairs + 1 - len(x_TC), 0)), (0, 0)))
    a, b, c, d, e = (x_TC[i : i + 4 * pairs - 3 : 4] for i in range(5))
    shared_PD = c @ (kernel_3CD[0] + kernel_3CD[2]) + (0 if conv.bias is None else conv.bias[...])
    first_PD = jnp.hstack([a - c, b]) @ kernel_3CD[:2].reshape(-1, conv.out_features)
    second_PD = jnp.hstack([d, e - c]) @ kernel_3CD[1:].reshape(-1, conv.out_features)
    return jnp.stack([first_PD + shared_PD, second_PD + shared_PD], axis=1).reshape(2 * pairs, -1)[:steps]
