"""wav2vec 2.0's encoder, which hears samples and not a spectrogram."""

import dataclasses
import math
from typing import Any, Literal

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.activations import gelu
from sonax.layers.attention import Memory
from sonax.layers.config import StackConfig, layer_norm
from sonax.layers.convolution import Conv
from sonax.layers.positions import Span
from sonax.layers.transformer import Stack


@dataclasses.dataclass(frozen=True, kw_only=True)
class WaveformConfig:
    """The convolutions before the stack."""

    channels: tuple[int, ...] = (512,) * 7
    kernels: tuple[int, ...] = (10, 3, 3, 3, 3, 2, 2)
    strides: tuple[int, ...] = (5, 2, 2, 2, 2, 2, 2)
    bias: bool = False
    norm: Literal["time", "channels"] = "time"  # over the clip after the first layer, or over each step after each
    standardise: bool = True  # gives each clip zero mean and unit variance
    position_kernel: int = 128
    position_groups: int = 16

    def __post_init__(self) -> None:
        if not 0 < len(self.channels) == len(self.kernels) == len(self.strides):
            raise ValueError("channels, kernels and strides must each have a value for every convolution")

    @property
    def hop(self) -> int:
        """Samples from one step to the next."""
        return math.prod(self.strides)

    def steps(self, samples: Any, layers: int | None = None) -> Any:
        """The length after all the convolutions, or after the first `layers`."""
        for kernel, stride in list(zip(self.kernels, self.strides, strict=True))[:layers]:
            samples = (samples >= kernel) * ((samples - kernel) // stride + 1)
        return samples

    def samples(self, steps: int) -> int:
        """The fewest that give so many steps.

        >>> WaveformConfig().samples(2), WaveformConfig().steps(719)
        (720, 1)
        """
        for kernel, stride in zip(self.kernels[::-1], self.strides[::-1], strict=True):
            steps = (steps - 1) * stride + kernel
        return steps


class WaveformEncoder(nnx.Module):
    """A padded row gives what its clip gives alone."""

    def __init__(self, config: WaveformConfig, stack: StackConfig, *, rngs: nnx.Rngs):
        self.config, widths = config, (1, *config.channels)
        self.subsample = nnx.List(
            Conv(widths[i], widths[i + 1], kernel, stride=stride, use_bias=config.bias, rngs=rngs)
            for i, (kernel, stride) in enumerate(zip(config.kernels, config.strides, strict=True))
        )
        axis, normed = (1, config.channels[:1]) if config.norm == "time" else (2, config.channels)
        self.norms = nnx.List(layer_norm(width, epsilon=1e-5, reduction_axes=axis, rngs=rngs) for width in normed)
        self.norm = layer_norm(widths[-1], epsilon=stack.norm_eps, rngs=rngs)
        self.project = nnx.Linear(widths[-1], stack.width, rngs=rngs)
        groups = config.position_groups
        self.place = Conv(stack.width, stack.width, config.position_kernel, feature_group_count=groups, rngs=rngs)
        self.stack = Stack(stack, rngs=rngs)

    def __call__(self, samples_BN1: jax.Array, lengths_B: jax.Array) -> Memory:
        x_BTD = self.embed(samples_BN1, lengths_B)
        span = Span.padded(self.config.steps(lengths_B), x_BTD.shape[1])
        return Memory(self.stack(x_BTD, span)[0], span.segments_BT)

    def embed(self, samples_BN1: jax.Array, lengths_B: jax.Array) -> jax.Array:
        """The stack's input. A wide convolution tells each step where it stands among its neighbours."""

        def real(x_BTC: jax.Array, layers: int | None) -> jax.Array:
            counts_B = jnp.maximum(self.config.steps(lengths_B, layers), 1)  # a filler row must not divide by zero
            return (jnp.arange(x_BTC.shape[1]) < counts_B[:, None])[..., None]

        x_BTC = samples_BN1
        if self.config.standardise:
            x_BTC -= x_BTC.mean(1, keepdims=True, where=real(x_BTC, 0))
            x_BTC *= jax.lax.rsqrt(jnp.square(x_BTC).mean(1, keepdims=True, where=real(x_BTC, 0)) + 1e-7)
        for number, conv in enumerate(self.subsample):
            x_BTC = conv(x_BTC)
            if number < len(self.norms):
                x_BTC = self.norms[number](x_BTC, mask=real(x_BTC, 1) if self.config.norm == "time" else None)
            x_BTC = gelu(x_BTC)
        x_BTD = jnp.where(real(x_BTC, None), self.project(self.norm(x_BTC)), 0)
        sides = (self.config.position_kernel // 2, (self.config.position_kernel - 1) // 2)
        return x_BTD.astype(jnp.float32) + gelu(self.place(jnp.pad(x_BTD, ((0, 0), sides, (0, 0)))))
