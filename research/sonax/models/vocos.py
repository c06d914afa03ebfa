"""WavTokenizer's decoder: a Vocos backbone and an inverse short-time Fourier transform."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.layers.activations import gelu
from sonax.layers.config import layer_norm
from sonax.layers.convolution import Conv, Depthwise
from sonax.layers.positions import Mask, Span
from sonax.tuning.attention import attend

GAP = 3  # the padding frames that keep two clips of a row apart
_OVERLAP = 4  # hops in one Fourier frame
_GROUPS = 32
_EPS = 1e-6
_LARGEST_MAGNITUDE = 100.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class VocosConfig:
    inputs: int
    width: int
    hidden: int
    layers: int
    hop: int


class Vocos(nnx.Module):
    """Gives (batch, frames, hop) samples. No layer crosses segments, so a clip in a row equals that clip alone."""

    def __init__(self, config: VocosConfig, *, rngs: nnx.Rngs):
        width = config.width
        self.embed = Conv(config.inputs, width, 7, rngs=rngs)
        self.context = nnx.List(kind(width, rngs=rngs) for kind in (Resnet, Resnet, Attention, Resnet, Resnet))
        self.context_norm = GroupNorm(width)
        self.norm = layer_norm(width, epsilon=_EPS, rngs=rngs)
        self.blocks = nnx.List([ConvNext(width, config.hidden, rngs=rngs) for _ in range(config.layers)])
        self.final_norm = layer_norm(width, epsilon=_EPS, rngs=rngs)
        self.spectrum = nnx.Linear(width, _OVERLAP * config.hop + 2, rngs=rngs)

    def __call__(self, latent_BTD: jax.Array, segments_BT: jax.Array) -> jax.Array:
        real_BT = segments_BT > 0
        x_BTD = self.embed.centred(latent_BTD, real_BT)
        for layer in self.context:
            x_BTD += layer(x_BTD, segments_BT)
        x_BTD = self.norm(self.context_norm(x_BTD, segments_BT))
        for block in self.blocks:
            x_BTD += block(x_BTD, segments_BT)
        log_magnitudes_BTF, phases_BTF = jnp.split(self.spectrum(self.final_norm(x_BTD)), 2, axis=-1)
        return _inverse_stft(log_magnitudes_BTF, phases_BTF, real_BT)


def _inverse_stft(log_magnitudes_BTF: jax.Array, phases_BTF: jax.Array, real_BT: jax.Array) -> jax.Array:
    magnitudes_BTF = jnp.minimum(jnp.exp(log_magnitudes_BTF), _LARGEST_MAGNITUDE)
    frames_BTW = jnp.fft.irfft(
        jax.lax.complex(magnitudes_BTF * jnp.cos(phases_BTF), magnitudes_BTF * jnp.sin(phases_BTF))
    )
    batch, steps, size = frames_BTW.shape
    hop, window_BTW = size // _OVERLAP, jnp.where(real_BT[..., None], np.hanning(size + 1)[:-1], 0)

    def overlap_add(x_BTW: jax.Array) -> jax.Array:
        parts = jnp.split(x_BTW, _OVERLAP, axis=-1)
        shifted = (jnp.pad(part, ((0, 0), (i, _OVERLAP - 1 - i), (0, 0))) for i, part in enumerate(parts))
        return functools.reduce(jnp.add, shifted).reshape(batch, -1)[:, (size - hop) // 2 :][:, : steps * hop]

    samples_BS = overlap_add(frames_BTW * window_BTW) / jnp.maximum(overlap_add(window_BTW**2), 1e-11)
    return samples_BS.reshape(batch, steps, hop)


class GroupNorm(nnx.Module):
    def __init__(self, width: int):
        self.scale, self.bias = nnx.Param(jnp.ones(width)), nnx.Param(jnp.zeros(width))

    def __call__(self, x_BTD: jax.Array, segments_BT: jax.Array) -> jax.Array:
        batch, steps, width = x_BTD.shape
        shares_DG = np.eye(_GROUPS, dtype=np.float32).repeat(width // _GROUPS, axis=0) * _GROUPS / width

        def own_sum(values_TG: jax.Array, segments_T: jax.Array) -> jax.Array:
            return jax.ops.segment_sum(values_TG, segments_T, steps + 1)[segments_T]

        def group_mean(values_BTD: jax.Array) -> jax.Array:
            means_BTG = jnp.matmul(values_BTD, shares_DG, precision="highest")
            sums_BTG, counts_BT1 = (jax.vmap(own_sum)(x, segments_BT) for x in (means_BTG, jnp.ones((batch, steps, 1))))
            return (sums_BTG / counts_BT1).repeat(width // _GROUPS, axis=-1)

        x_BTD -= group_mean(x_BTD)
        return x_BTD * jax.lax.rsqrt(group_mean(x_BTD**2) + _EPS) * self.scale[...] + self.bias[...]


class Resnet(nnx.Module):
    def __init__(self, width: int, *, rngs: nnx.Rngs):
        self.norms = nnx.List([GroupNorm(width), GroupNorm(width)])
        self.convs = nnx.List(Conv(width, width, 3, rngs=rngs) for _ in self.norms)

    def __call__(self, x_BTD: jax.Array, segments_BT: jax.Array) -> jax.Array:
        for norm, conv in zip(self.norms, self.convs, strict=True):
            x_BTD = conv.centred(jax.nn.silu(norm(x_BTD, segments_BT)), segments_BT > 0)
        return x_BTD


class Attention(nnx.Module):
    """One head, as wide as the model."""

    def __init__(self, width: int, *, rngs: nnx.Rngs):
        self.norm = GroupNorm(width)
        self.qkv = nnx.Linear(width, 3 * width, rngs=rngs)
        self.out = nnx.Linear(width, width, rngs=rngs)

    def __call__(self, x_BTD: jax.Array, segments_BT: jax.Array) -> jax.Array:
        q, k, v = jnp.split(self.qkv(self.norm(x_BTD, segments_BT))[:, None], 3, axis=-1)
        span = Span(segments_BT, segments_BT)
        return self.out(attend(q * q.shape[-1] ** -0.5, k, v, Mask(span, span))[:, 0])


class ConvNext(nnx.Module):
    def __init__(self, width: int, hidden: int, *, rngs: nnx.Rngs):
        self.depthwise = Depthwise(width, 7, use_bias=True, rngs=rngs)
        self.norm = layer_norm(width, epsilon=_EPS, rngs=rngs)
        self.up = nnx.Linear(width, hidden, rngs=rngs)
        self.down = nnx.Linear(hidden, width, rngs=rngs)
        self.gain = nnx.Param(jnp.ones(width))

    def __call__(self, x_BTD: jax.Array, segments_BT: jax.Array) -> jax.Array:
        return self.gain[...] * self.down(gelu(self.up(self.norm(self.depthwise(x_BTD, segments_BT)))))
