"""Two ways for a language model to read and write a frame of several codebooks.

In both, the id `size` stands for "no code": before the first frame, and in the gaps of a delay pattern.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.layers.basic import Dropout, Embedding, Linear, gelu
from sonax.layers.loss import cross_entropy
from sonax.layers.quantizer import nearest
from sonax.layers.weights import weight

_THINNEST = 4

# (logits_BKV, the numbers of those codebooks) to the codes_BK that were drawn, and the odds_BKV of all
Pick = Callable[[jax.Array, jax.Array], tuple[jax.Array, jax.Array]]
Sums = tuple[jax.Array, jax.Array]


class DelayHead(nnx.Module):
    """MusicGen's: a table and an output layer for each codebook, all predicted at once."""

    def __init__(self, codebooks: int, size: int, width: int):
        self.size = size
        self.embed = Embedding(codebooks * (size + 1), width, std=codebooks**-0.5)
        self.logits = Linear(width, codebooks * size, std=0.02)

    def read(self, codes_BTK: jax.Array, drop: Dropout) -> jax.Array:
        return self.embed(codes_BTK + (self.size + 1) * jnp.arange(codes_BTK.shape[-1])).sum(-2)

    def loss(self, x_BTD: jax.Array, codes_BTK: jax.Array, shares_K: np.ndarray, drop: Dropout) -> jax.Array:
        tables = jnp.split(self.logits.kernel.get_value(), codes_BTK.shape[-1], axis=1)
        no_bias_V, weights_BTK = jnp.zeros(self.size), (codes_BTK < self.size) * shares_K
        return jnp.array(
            [
                cross_entropy(x_BTD, table, no_bias_V, codes_BTK[..., k], weights_BTK[..., k])
                for k, table in enumerate(tables)
            ]
        ).sum()

    def sample(self, x_BD: jax.Array, pick: Pick, drawn: int = 0) -> jax.Array:
        """Every codebook is drawn, since these tables have no geometry to take a mean in."""
        logits_BKV = self.logits(x_BD).reshape(len(x_BD), -1, self.size).astype(jnp.float32)
        return pick(logits_BKV, jnp.arange(logits_BKV.shape[1]))[0]


class CodeVectors(nnx.Module):
    """The codec's own code vectors, on their principal axes. They are set from the data, never trained."""

    def __init__(self, spaces: Sequence[int], size: int, width: int):
        self.spaces, self.width = tuple(spaces), len(spaces) * width
        self.points = weight(sum(spaces), size, width, std=1.0)

    def __call__(self, codes_K: jax.Array, codebooks_K: jax.Array) -> jax.Array:
        """Looks codes up, each in its quantizer's part of the width, so that a frame's vectors add up."""
        points_KVR = self.points.get_value()
        found = points_KVR.at[codebooks_K, codes_K].get(mode="fill", fill_value=0).astype(jnp.float32)
        space_KG = jnp.repeat(jnp.eye(len(self.spaces)), np.array(self.spaces), axis=0)[codebooks_K]
        return (found[..., None, :] * space_KG[..., None]).reshape(*found.shape[:-1], self.width)


class DepthHead(nnx.Module):
    """Predicts a frame's codebooks in turn, each as a point and a sharpness in the codec's own space.

    Codes are scored by their distance from the point, so one that the corpus never used is still
    placed rightly. That is what lets an hour of audio suffice.
    """

    def __init__(self, vectors: CodeVectors, width: int, hidden: int, input_dropout: float, dropout: float):
        codebooks, size, rank = vectors.points.get_value().shape
        self.vectors, self.input_dropout, self.dropout = vectors, input_dropout, dropout
        self.prenet_in = Linear(vectors.width, width, bias=True)
        self.prenet_out = Linear(width, width, bias=True)
        self.from_frame = Linear(width, hidden)
        self.from_earlier = Linear(vectors.width, hidden)
        self.from_codebook = weight(codebooks, hidden, std=0.5)
        self.mix = Linear(hidden, hidden, bias=True)
        self.aim = weight(codebooks, hidden, rank + 1, std=0.01)
        self.prior = weight(codebooks, size)

    def read(self, codes_BTK: jax.Array, drop: Dropout) -> jax.Array:
        frame_BTE = self.vectors(codes_BTK, jnp.arange(codes_BTK.shape[-1])).sum(-2)
        x_BTD = drop(gelu(self.prenet_in(frame_BTE)), self.input_dropout)
        return drop(self.prenet_out(x_BTD), self.input_dropout)

    def loss(self, x_BTD: jax.Array, codes_BTK: jax.Array, shares_K: np.ndarray, drop: Dropout) -> jax.Array:
        """In training, a codebook with a half or a quarter of the top share is scored on that part of the frames."""
        frame_BTF, codes_BTK = (
            jnp.roll(x, drop.integer(_THINNEST), axis=1) for x in (self.from_frame(x_BTD), codes_BTK)
        )
        tables_KRV, total = self._tables(), jnp.zeros(())
        earlier_BTE = jnp.zeros((*x_BTD.shape[:2], self.vectors.width))
        for k, share in enumerate(shares_K):
            stride = min(2 ** int(np.log2(shares_K.max() / share)), _THINNEST) if drop.active else 1
            frame, earlier, codes = (x[:, k % stride :: stride] for x in (frame_BTF, earlier_BTE, codes_BTK[..., k]))
            weights = (codes < tables_KRV.shape[-1]) * share * stride
            total += cross_entropy(
                self._query(frame, earlier, k, drop), tables_KRV[k], self.prior.get_value()[k], codes, weights
            )
            earlier_BTE += self.vectors(codes_BTK[..., k], jnp.array(k))
        return total

    def sample(self, x_BD: jax.Array, pick: Pick, drawn: int = 0) -> jax.Array:
        """With `drawn`, the codebooks after so many are not drawn, but keep their sum near that of their means.

        A fine codebook's distribution is wide: a draw from it is mostly noise, and its likeliest code overshoots
        the mean in the same direction frame after frame. Here each takes the code nearest to its mean plus what the
        codes before it fell short by.
        """
        frame_BF, tables_KRV, points_KVR = self.from_frame(x_BD), self._tables(), self.vectors.points.get_value()

        def next_code(sums: Sums, k: jax.Array, draw: bool) -> tuple[Sums, jax.Array]:
            earlier_BE, owed_BR = sums
            query_BR = self._query(frame_BF, earlier_BE, k, Dropout())
            logits_BV = query_BR.astype(jnp.float32) @ tables_KRV[k] + self.prior.get_value()[k]
            codes_B, odds_BV = (part[:, 0] for part in pick(logits_BV[:, None], k[None]))
            if not draw:
                points_VR = points_KVR[k].astype(jnp.float32)
                owed_BR += odds_BV @ points_VR / odds_BV.sum(-1, keepdims=True)
                owed_BR, codes_B = nearest(owed_BR, points_VR)
            return (earlier_BE + self.vectors(codes_B, k), owed_BR), codes_B

        sums = jnp.zeros((len(x_BD), self.vectors.width)), jnp.zeros((len(x_BD), points_KVR.shape[-1]))
        drawn_K, averaged_K = np.split(np.arange(len(points_KVR)), [drawn or len(points_KVR)])
        sums, coarse_KB = jax.lax.scan(functools.partial(next_code, draw=True), sums, drawn_K)
        _, fine_KB = jax.lax.scan(functools.partial(next_code, draw=False), sums, averaged_K)
        return jnp.concatenate([coarse_KB, fine_KB]).T

    def _query(self, frame: jax.Array, earlier: jax.Array, k: int | jax.Array, drop: Dropout) -> jax.Array:
        x = gelu(frame + self.from_earlier(earlier) + self.from_codebook.get_value()[k])
        return (x + drop(gelu(self.mix(x)), self.dropout)) @ self.aim.get_value()[k]

    def _tables(self) -> jax.Array:
        """Each code's vector, scaled to its codebook, above minus half its squared length."""
        points_KVR = self.vectors.points.get_value()
        scaled_KVR = points_KVR / jnp.sqrt(jnp.square(points_KVR.astype(jnp.float32)).mean((1, 2), keepdims=True))
        lengths_KV1 = -0.5 * jnp.square(scaled_KVR).sum(-1, keepdims=True) * scaled_KVR.shape[-1] ** -0.5
        return jnp.concatenate([scaled_KVR, lengths_KV1], axis=-1).mT.astype(points_KVR.dtype)
