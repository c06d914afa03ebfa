"""wav2vec 2.0's encoder, which hears samples and not a spectrogram."""

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.activations import gelu
from sonax.layers.attention import Memory
from sonax.layers.config import StackConfig, layer_norm
from sonax.layers.convolution import Conv
from sonax.layers.positions import Span
from sonax.layers.transformer import Stack
from sonax.layers.waveform import Subsampler, WaveformConfig


class WaveformEncoder(nnx.Module):
    """A padded row gives what its clip gives alone."""

    def __init__(self, config: WaveformConfig, stack: StackConfig, *, rngs: nnx.Rngs):
        self.config, self.subsample = config, Subsampler(config, rngs=rngs)
        self.norm = layer_norm(config.channels[-1], epsilon=stack.norm_eps, rngs=rngs)
        self.project = nnx.Linear(config.channels[-1], stack.width, rngs=rngs)
        groups = config.position_groups
        self.place = Conv(stack.width, stack.width, config.position_kernel, feature_group_count=groups, rngs=rngs)
        self.stack = Stack(stack, rngs=rngs)

    def __call__(self, samples_BN1: jax.Array, lengths_B: jax.Array) -> Memory:
        x_BTD = self.embed(samples_BN1, lengths_B)
        span = Span.padded(self.config.steps(lengths_B), x_BTD.shape[1])
        return Memory(self.stack(x_BTD, span)[0], span.segments_BT)

    def embed(self, samples_BN1: jax.Array, lengths_B: jax.Array) -> jax.Array:
        """The stack's input. A wide convolution tells each step where it stands among its neighbours."""
        if self.config.standardise:
            real_BN1 = self.config.real(samples_BN1, lengths_B, layers=0)
            samples_BN1 -= samples_BN1.mean(1, keepdims=True, where=real_BN1)
            samples_BN1 *= jax.lax.rsqrt(jnp.square(samples_BN1).mean(1, keepdims=True, where=real_BN1) + 1e-7)
        x_BTD = self.project(self.norm(self.subsample(samples_BN1, lengths_B)))
        x_BTD = jnp.where(self.config.real(x_BTD, lengths_B), x_BTD, 0)
        sides = (self.config.position_kernel // 2, (self.config.position_kernel - 1) // 2)
        return x_BTD.astype(jnp.float32) + gelu(self.place(jnp.pad(x_BTD, ((0, 0), sides, (0, 0)))))
