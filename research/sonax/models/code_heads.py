"""Two ways for a language model to read and write a frame of several codebooks.

In both, the id `size` stands for "no code": before the first frame, and in the gaps of a delay pattern.
"""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.layers.basic import Dropout, Embedding, Linear, gelu
from sonax.layers.loss import cross_entropy
from sonax.layers.weights import weight

_THINNEST = 4

# (logits_BKV, the numbers of those codebooks) to codes_BK
Pick = Callable[[jax.Array, jax.Array], jax.Array]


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

    def sample(self, x_BD: jax.Array, pick: Pick) -> jax.Array:
        logits_BKV = self.logits(x_BD).reshape(len(x_BD), -1, self.size).astype(jnp.float32)
        return pick(logits_BKV, jnp.arange(logits_BKV.shape[1]))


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

    def sample(self, x_BD: jax.Array, pick: Pick) -> jax.Array:
        frame_BF, tables_KRV = self.from_frame(x_BD), self._tables()

        def next_code(earlier_BE: jax.Array, k: jax.Array) -> tuple[jax.Array, jax.Array]:
            query_BR = self._query(frame_BF, earlier_BE, k, Dropout())
            logits_BV = query_BR.astype(jnp.float32) @ tables_KRV[k] + self.prior.get_value()[k]
            codes_B = pick(logits_BV[:, None], k[None])[:, 0]
            return earlier_BE + self.vectors(codes_B, k), codes_B

        return jax.lax.scan(next_code, jnp.zeros((len(x_BD), self.vectors.width)), jnp.arange(len(tables_KRV)))[1].T

    def _query(self, frame: jax.Array, earlier: jax.Array, k: int | jax.Array, drop: Dropout) -> jax.Array:
        x = gelu(frame + self.from_earlier(earlier) + self.from_codebook.get_value()[k])
        return (x + drop(gelu(self.mix(x)), self.dropout)) @ self.aim.get_value()[k]

    def _tables(self) -> jax.Array:
        """Each code's vector, scaled to its codebook, above minus half its squared length."""
        points_KVR = self.vectors.points.get_value()
        scaled_KVR = points_KVR / jnp.sqrt(jnp.square(points_KVR.astype(jnp.float32)).mean((1, 2), keepdims=True))
        lengths_KV1 = -0.5 * jnp.square(scaled_KVR).sum(-1, keepdims=True) * scaled_KVR.shape[-1] ** -0.5
        return jnp.concatenate([scaled_KVR, lengths_KV1], axis=-1).mT.astype(points_KVR.dtype)
