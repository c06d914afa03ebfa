"""The head of the bundled voices, which draws a frame's coarse codes and predicts what they leave over."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.decoding.sampling import Sampler
from sonax.errors import InputError
from sonax.layers.activations import gelu
from sonax.layers.weights import Constant
from sonax.models.heads import Head, HeadConfig
from sonax.models.heads.depth import DepthHead


class ResidualHead(Head):
    """Draws the first `coded` codebooks as the depth head does. The sum of all the others is one vector, regressed.

    A draw from a fine codebook is mostly noise, whereas the mean of their sum is the detail that can be foreseen.
    The decoder reads only the codes, so it never depends on a smoother past than the one it was trained on.
    """

    continuous = follows_means = True

    def __init__(self, config: HeadConfig, *, rngs: nnx.Rngs, coded: int = 4, hidden: int = 384, weight: float = 10.0):
        super().__init__(config)
        *earlier, last = (codes := config.codes).spaces
        if coded <= sum(earlier):
            raise InputError(f"model.head_options.coded must be at least {sum(earlier) + 1} for this codec")
        self.coded, self.weight = min(coded, codes.codebooks), weight
        drawn = dataclasses.replace(codes, spaces=(*earlier, min(last, coded - sum(earlier))))
        self.coarse = DepthHead(dataclasses.replace(config, codes=drawn), rngs=rngs)
        self.from_frame = nnx.Linear(config.width, hidden, rngs=rngs)
        self.from_codes = nnx.Linear(self.coded * config.vector_width, hidden, use_bias=False, rngs=rngs)
        self.mix = nnx.Linear(hidden, hidden, rngs=rngs)
        self.dropout = nnx.Dropout(config.dropout, rngs=rngs)
        width = codes.width // len(codes.spaces)  # only the last quantizer has codebooks left
        self.residual = nnx.Linear(hidden, width, kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.unit = Constant(jnp.ones(()))

    def __call__(self, states_BTD: jax.Array, codes_BTK: jax.Array) -> jax.Array:
        """The residual, over `unit`."""
        points_BTKR = self.coarse.vectors.points[...].at[jnp.arange(self.coded), codes_BTK].get(mode="clip")
        x_BTF = gelu(self.from_frame(states_BTD) + self.from_codes(points_BTKR.reshape(*codes_BTK.shape[:-1], -1)))
        return self.residual(x_BTF + self.dropout(gelu(self.mix(x_BTF)))).astype(jnp.float32)

    def read(self, frames_BTK: jax.Array) -> jax.Array:
        return self.coarse.read(self._codes(frames_BTK))

    def loss(self, states_BTD: jax.Array, frames_BTK: jax.Array, real_BT: jax.Array) -> jax.Array:
        codes_BTK = self._codes(frames_BTK)
        residual_BTE = frames_BTK[..., -self.residual.out_features :] / self.unit[...]
        errors_BT = jnp.square(self(states_BTD, codes_BTK) - residual_BTE).mean(-1)
        return self.coarse.loss(states_BTD, codes_BTK, real_BT) + self.weight * errors_BT.sum(where=real_BT)

    def sample(self, states_BD: jax.Array, sampler: Sampler) -> jax.Array:
        codes_BK = self.coarse.sample(states_BD, sampler)
        residual_BE = self.unit[...] * self(states_BD, codes_BK)
        residual_BE = jnp.pad(residual_BE, ((0, 0), (self.config.codes.width - self.residual.out_features, 0)))
        return jnp.concatenate([codes_BK, residual_BE], axis=-1)

    def fit(self, frames_NK: np.ndarray, vectors: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        drawn = [books[:count] for books, count in zip(vectors, self.coarse.config.codes.spaces, strict=True)]
        coarse = self.coarse.fit(frames_NK[:, : self.coded].astype(int), drawn)
        unit = frames_NK[:, -self.residual.out_features :].std() or 1  # a shallow codec leaves nothing
        return {f"coarse.{name}": value for name, value in coarse.items()} | {"unit": np.array(unit, np.float32)}

    def _codes(self, frames_BTK: jax.Array) -> jax.Array:
        return frames_BTK[..., : self.coded].astype(jnp.int32)
