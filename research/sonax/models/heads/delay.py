"""MusicGen's head."""

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.decoding.sampling import Sampler
from sonax.layers.lora import kernel_of
from sonax.models.heads import Head, HeadConfig
from sonax.tuning.cross_entropy import cross_entropy


class DelayHead(Head):
    """A table and an output layer for each codebook. All are predicted at once, and codebook k runs k steps late."""

    def __init__(self, config: HeadConfig, *, rngs: nnx.Rngs):
        super().__init__(config)
        self.size, columns, normal = config.codes.size, len(self.delays), nnx.initializers.normal
        self.embed = nnx.Embed(columns * (self.size + 1), config.width, embedding_init=normal(columns**-0.5), rngs=rngs)
        self.logits = nnx.Linear(config.width, columns * self.size, use_bias=False, kernel_init=normal(0.02), rngs=rngs)

    @property
    def delays(self) -> tuple[int, ...]:
        """Channels alternate, codebook by codebook."""
        return tuple(k for k in range(self.config.codes.codebooks) for _ in range(self.config.channels))

    def read(self, frames_BTK: jax.Array) -> jax.Array:
        return self.embed(frames_BTK + (self.size + 1) * jnp.arange(len(self.delays))).sum(-2, dtype=jnp.float32)

    def loss(self, states_BTD: jax.Array, frames_BTK: jax.Array, real_BT: jax.Array) -> jax.Array:
        weights_BTK, no_bias_V = (frames_BTK != self.blank) * self.config.shares_K, jnp.zeros(self.size)
        losses = [
            cross_entropy(states_BTD, kernel_DV, no_bias_V, frames_BTK[..., k], weights_BTK[..., k])
            for k, kernel_DV in enumerate(jnp.split(kernel_of(self.logits), len(self.delays), axis=1))
        ]
        return jnp.array(losses).sum()

    def sample(self, states_BD: jax.Array, sampler: Sampler) -> jax.Array:
        logits_BKV = self.logits(states_BD).reshape(len(states_BD), -1, self.size).astype(jnp.float32)
        return sampler.draw(logits_BKV, jnp.arange(len(self.delays)))[0]
