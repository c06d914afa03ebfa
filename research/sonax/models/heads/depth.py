"""The default head, which predicts a frame's codebooks in turn."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.decoding.sampling import Sampler
from sonax.layers.activations import gelu
from sonax.layers.weights import Constant
from sonax.models.heads import Head, HeadConfig
from sonax.tuning.cross_entropy import cross_entropy
from sonax.tuning.nearest import nearest

_WIDEST_STRIDE = 4


class DepthHead(Head):
    """Predicts each codebook as a point and a sharpness in the codec's own space.

    Codes are scored by their distance from the point, so one that the corpus never used is still
    placed rightly. That is what lets an hour of audio suffice.
    """

    follows_means = True

    def __init__(self, config: HeadConfig, *, rngs: nnx.Rngs):
        super().__init__(config)
        codebooks, width, hidden = config.codes.codebooks, config.width, config.hidden
        self.vectors = CodeVectors(config.codes.spaces, config.codes.size, config.vector_width)
        self.prenet_in = nnx.Linear(self.vectors.width, width, rngs=rngs)
        self.prenet_out = nnx.Linear(width, width, rngs=rngs)
        self.input_dropout = nnx.Dropout(config.input_dropout, rngs=rngs)
        self.from_frame = nnx.Linear(width, hidden, use_bias=False, rngs=rngs)
        self.from_earlier = nnx.Linear(self.vectors.width, hidden, use_bias=False, rngs=rngs)
        self.from_codebook = nnx.Param(0.5 * rngs.params.normal((codebooks, hidden)))
        self.mix = nnx.Linear(hidden, hidden, rngs=rngs)
        self.dropout = nnx.Dropout(config.dropout, rngs=rngs)
        self.aim = nnx.Param(0.01 * rngs.params.normal((codebooks, hidden, config.vector_width + 1)))
        self.prior = nnx.Param(jnp.zeros((codebooks, config.codes.size)))
        self.deterministic, self.rngs = False, rngs.dropout.fork()

    def read(self, frames_BTK: jax.Array) -> jax.Array:
        frame_BTE = self.vectors(frames_BTK, jnp.arange(frames_BTK.shape[-1])).sum(-2)
        return self.input_dropout(self.prenet_out(self.input_dropout(gelu(self.prenet_in(frame_BTE)))))

    def loss(self, states_BTD: jax.Array, frames_BTK: jax.Array, real_BT: jax.Array) -> jax.Array:
        """In training, a codebook with a half or a quarter of the top share is scored on that part of the frames."""
        shift = 0 if self.deterministic else self.rngs.randint((), 0, _WIDEST_STRIDE)
        frame_BTF, codes_BTK, real_BT = (
            jnp.roll(x, shift, 1) for x in (self.from_frame(states_BTD), frames_BTK, real_BT)
        )
        shares_K, total = self.config.shares_K, jnp.zeros(())
        earlier_BTE = jnp.zeros((*real_BT.shape, self.vectors.width))
        for k, share in enumerate(shares_K):
            stride = 1 if self.deterministic else min(2 ** int(np.log2(shares_K.max() / share)), _WIDEST_STRIDE)
            parts = (frame_BTF, earlier_BTE, codes_BTK[..., k], real_BT * share * stride)
            frame, earlier, codes, weights = (x[:, k % stride :: stride] for x in parts)
            total += cross_entropy(self._query(frame, earlier, k), self._table(k), self.prior[k], codes, weights)
            earlier_BTE += self.vectors(codes_BTK[..., k], jnp.array(k))
        return total

    def sample(self, states_BD: jax.Array, sampler: Sampler) -> jax.Array:
        """The codebooks after the first `sampler.drawn_codebooks` keep their sum near that of their means.

        A fine codebook's distribution is wide: a draw from it is mostly noise, and its likeliest code overshoots
        the mean in the same direction frame after frame. Here each takes the code nearest to its mean plus what the
        codes before it fell short by.
        """
        frame_BF, codes = self.from_frame(states_BD), []
        earlier_BE, owed_BR = jnp.zeros((len(states_BD), self.vectors.width)), jnp.zeros(())
        for k, points_VR in enumerate(self.vectors.points[...]):
            logits_BV = self._query(frame_BF, earlier_BE, k).astype(jnp.float32) @ self._table(k) + self.prior[k]
            codes_B, odds_BV = (part[:, 0] for part in sampler.draw(logits_BV[:, None], jnp.array([k])))
            if 0 < sampler.drawn_codebooks <= k:
                owed_BR += odds_BV @ points_VR / odds_BV.sum(-1, keepdims=True)
                codes_B = nearest(owed_BR, points_VR)
                owed_BR -= points_VR[codes_B]
            earlier_BE += self.vectors(codes_B, jnp.array(k))
            codes.append(codes_B)
        return jnp.stack(codes, axis=1)

    def _query(self, frame: jax.Array, earlier: jax.Array, k: int) -> jax.Array:
        x = gelu(frame + self.from_earlier(earlier) + self.from_codebook[k])
        return (x + self.dropout(gelu(self.mix(x)))) @ self.aim[k]

    def _table(self, k: int) -> jax.Array:
        """Each code's vector, scaled to its codebook, above minus half its squared length."""
        scaled_RV = (points_RV := self.vectors.points[k].T) / jnp.sqrt(jnp.square(points_RV).mean())
        lengths_1V = -0.5 * jnp.square(scaled_RV).sum(0, keepdims=True) * len(scaled_RV) ** -0.5
        return jnp.concatenate([scaled_RV, lengths_1V]).astype(self.aim.dtype)

    def fit(self, frames_NK: np.ndarray, vectors: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        counts_KV = self._counts(frames_NK)
        points_KVR = _principal_points(vectors, counts_KV, self.config.vector_width)
        return {"vectors.points": points_KVR, "prior": _prior(counts_KV)}

    def resize(
        self,
        weights: Mapping[str, Any],
        frames_NK: np.ndarray,
        vectors: Sequence[np.ndarray],
        before: Sequence[np.ndarray],
    ) -> dict[str, np.ndarray]:
        """A new codebook starts like the last, on the same axes."""
        kept, codebooks = sum(map(len, before)), self.config.codes.codebooks
        like_K = np.minimum(np.arange(codebooks), kept - 1)
        new = {name: np.asarray(weights[name])[like_K] for name in ("vectors.points", "from_codebook", "aim", "prior")}
        new["prior"][kept:] = _prior(self._counts(frames_NK))[kept:]
        if codebooks > kept:
            last_VD, last_VR, added_KVD = (
                before[-1][-1],
                new["vectors.points"][kept - 1],
                vectors[-1][kept - codebooks :],
            )
            axes_DR = np.linalg.lstsq(last_VD - last_VD.mean(0), last_VR - last_VR.mean(0))[0]
            new["vectors.points"][kept:] = (added_KVD - added_KVD.mean(1, keepdims=True)) @ axes_DR
        return new

    def _counts(self, frames_NK: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(codes_N, minlength=self.config.codes.size) for codes_N in frames_NK.T])


class CodeVectors(nnx.Module):
    """The codec's own code vectors, on their principal axes."""

    def __init__(self, spaces: Sequence[int], size: int, width: int):
        self.spaces, self.width = tuple(spaces), len(spaces) * width
        self.points = Constant(jnp.ones((sum(spaces), size, width)))

    def __call__(self, codes_K: jax.Array, codebooks_K: jax.Array) -> jax.Array:
        """Looks codes up, each in its quantizer's part of the width, so that a frame's vectors add up."""
        found = self.points[...].at[codebooks_K, codes_K].get(mode="fill", fill_value=0)
        space_KG = jnp.repeat(jnp.eye(len(self.spaces)), np.array(self.spaces), axis=0)[codebooks_K]
        return (found[..., None, :] * space_KG[..., None]).reshape(*found.shape[:-1], self.width)


def _prior(counts_KV: np.ndarray) -> np.ndarray:
    return np.log((counts_KV + 1) / (counts_KV + 1).mean(1, keepdims=True))


def _principal_points(vectors: Sequence[np.ndarray], counts_KV: np.ndarray, width: int) -> np.ndarray:
    """Each quantizer's vectors on the axes along which the corpus varies most."""
    shares_KV = 0.8 * counts_KV / counts_KV.sum(1, keepdims=True) + 0.2 / counts_KV.shape[1]
    points = []
    for book_KVD, share_KV in zip(vectors, np.split(shares_KV, np.cumsum(list(map(len, vectors)))), strict=False):
        centred_KVD = book_KVD - np.einsum("kv,kvd->kd", share_KV, book_KVD)[:, None]
        weighted_ND = (centred_KVD * np.sqrt(share_KV)[..., None]).reshape(-1, book_KVD.shape[-1])
        variances, axes = np.linalg.eigh(weighted_ND.T @ weighted_ND)
        reduced_KVR = centred_KVD @ axes[:, ::-1][:, :width] / np.sqrt(variances[-width:].sum() / width)
        points.append(np.pad(reduced_KVR, ((0, 0), (0, 0), (0, width - reduced_KVR.shape[-1]))))
    return np.concatenate(points).astype(np.float32)
