"""A flow-matching head: it makes each frame as a vector of the codec's latent, and not as codes.

A small network sees the decoder's state and a mix of the frame with noise, and predicts the clean frame. Sampling
starts from noise and walks toward that prediction in a few steps.

Shapes: B rows, T frames, D the decoder's width, E the latent's width, R the principal axes that are kept.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.decoding.sampling import Sampler
from sonax.layers.weights import Constant
from sonax.models.heads import Head, HeadConfig


class FlowHead(Head):
    continuous = True

    def __init__(self, config: HeadConfig, *, rngs: nnx.Rngs, axes: int = 192, blocks: int = 2, steps: int = 8):
        super().__init__(config)
        latent, hidden = config.codes.width, config.hidden
        self.steps, self.rngs = steps, rngs.noise.fork()
        self.mean = Constant(jnp.zeros(latent))
        self.axes = Constant(jnp.eye(latent, min(axes, latent)))
        self.scale = Constant(jnp.ones(()))

        rank = self.axes.shape[1]
        self.prenet_in = nnx.Linear(rank, config.width, rngs=rngs)
        self.prenet_out = nnx.Linear(config.width, config.width, rngs=rngs)
        self.input_dropout = nnx.Dropout(config.input_dropout, rngs=rngs)

        self.from_state = nnx.Linear(config.width, hidden, rngs=rngs)
        self.from_mix = nnx.Linear(rank, hidden, rngs=rngs)
        self.from_time = nnx.Linear(8, hidden, rngs=rngs)
        self.blocks = nnx.List([Block(hidden, config.dropout, rngs=rngs) for _ in range(blocks)])
        self.out = nnx.Linear(hidden, rank, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, states_BD: jax.Array, mix_BR: jax.Array, time_B1: jax.Array) -> jax.Array:
        """The clean frame, from a mix that is all noise at time 0 and all frame at time 1."""
        clock_B8 = jnp.cos(jnp.pi / 2 * time_B1 * jnp.arange(1, 9))
        x_BF = self.from_state(states_BD) + self.from_mix(time_B1 * mix_BR) + self.from_time(clock_B8)
        for block in self.blocks:
            x_BF += block(x_BF)
        return self.out(x_BF)

    def read(self, frames_BTE: jax.Array) -> jax.Array:
        x_BTD = self.input_dropout(nnx.gelu(self.prenet_in(self._reduced(frames_BTE))))
        return self.input_dropout(self.prenet_out(x_BTD))

    def loss(self, states_BTD: jax.Array, frames_BTE: jax.Array, real_BT: jax.Array) -> jax.Array:
        clean_BTR = self._reduced(frames_BTE)
        time_BT1 = (
            self.rngs.uniform((*real_BT.shape, 1)) ** 2
        )  # mostly noisy, where the decoder's state must do the work
        mix_BTR = time_BT1 * clean_BTR + (1 - time_BT1) * self.rngs.normal(clean_BTR.shape)
        errors_BT = jnp.square(self(states_BTD, mix_BTR, time_BT1) - clean_BTR).mean(-1)
        return 10 * errors_BT.sum(where=real_BT)  # so that it weighs about as much as the codes' loss does

    def sample(self, states_BD: jax.Array, sampler: Sampler) -> jax.Array:
        def step(mix_BR: jax.Array, done: jax.Array) -> tuple[jax.Array, None]:
            clean_BR = sampler.guide(self(states_BD, mix_BR, jnp.full((len(mix_BR), 1), done / self.steps)))
            return mix_BR + (clean_BR - mix_BR) / (self.steps - done), None

        noise_BR = sampler.temperature * sampler.normal()[:, : self.axes.shape[1]]
        clean_BR, _ = jax.lax.scan(step, noise_BR, jnp.arange(self.steps))
        return self.mean + self.scale * clean_BR @ self.axes[...].T

    def fit(self, frames_NE: np.ndarray, vectors: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """The corpus's mean frame, and the axes along which its frames vary most."""
        variances_E, axes_EE = np.linalg.eigh(np.cov(frames_NE, rowvar=False))
        rank = self.axes.shape[1]
        return {"mean": frames_NE.mean(0), "axes": axes_EE[:, -rank:], "scale": np.sqrt(variances_E[-rank:].mean())}

    def _reduced(self, frames_BTE: jax.Array) -> jax.Array:
        return (frames_BTE - self.mean) @ self.axes[...] / self.scale


class Block(nnx.Module):
    def __init__(self, width: int, dropout: float, *, rngs: nnx.Rngs):
        self.norm = nnx.RMSNorm(width, rngs=rngs)
        self.up = nnx.Linear(width, width, rngs=rngs)
        self.dropout = nnx.Dropout(dropout, rngs=rngs)
        self.down = nnx.Linear(width, width, rngs=rngs)

    def __call__(self, x_BF: jax.Array) -> jax.Array:
        return self.down(self.dropout(nnx.silu(self.up(self.norm(x_BF)))))
