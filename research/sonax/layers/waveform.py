"""wav2vec 2.0's convolutions, from samples to a step every 20 ms."""

import dataclasses
import math
from typing import Any, Literal

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.activations import gelu
from sonax.layers.config import layer_norm
from sonax.layers.convolution import Conv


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

    def real(self, x_BTC: jax.Array, lengths_B: jax.Array, layers: int | None = None) -> jax.Array:
        """A (B, T, 1) mask of the output of so many `layers`. A filler row has one step, so that it has a mean."""
        return (jnp.arange(x_BTC.shape[1]) < jnp.maximum(self.steps(lengths_B, layers), 1)[:, None])[..., None]

    def samples(self, steps: int, layers: int | None = None) -> int:
        """The fewest that give so many steps.

        >>> WaveformConfig().samples(2), WaveformConfig().steps(719)
        (720, 1)
        """
        for kernel, stride in list(zip(self.kernels, self.strides, strict=True))[:layers][::-1]:
            steps = (steps - 1) * stride + kernel
        return steps


class Subsampler(nnx.Module):
    def __init__(self, config: WaveformConfig, *, rngs: nnx.Rngs):
        self.config, widths = config, (1, *config.channels)
        self.layers = nnx.List(
            Conv(widths[i], widths[i + 1], kernel, stride=stride, use_bias=config.bias, rngs=rngs)
            for i, (kernel, stride) in enumerate(zip(config.kernels, config.strides, strict=True))
        )
        axis, normed = (1, config.channels[:1]) if config.norm == "time" else (2, config.channels)
        self.norms = nnx.List(layer_norm(width, epsilon=1e-5, reduction_axes=axis, rngs=rngs) for width in normed)

    def __call__(self, x_BTC: jax.Array, lengths_B: jax.Array, first: int = 0) -> jax.Array:
        """Runs the layers from `first` on. `lengths_B` counts samples."""
        for number in range(first, len(self.layers)):
            x_BTC = self.layers[number](x_BTC)
            if number < len(self.norms):
                real_BT1 = self.config.real(x_BTC, lengths_B, 1) if self.config.norm == "time" else None
                x_BTC = self.norms[number](x_BTC, mask=real_BT1)
            x_BTC = gelu(x_BTC)
        return x_BTC
