"""Residual vector quantisation."""

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.weights import weight


class Quantizer(nnx.Module):
    """Each codebook takes the row nearest to what the earlier ones left over."""

    def __init__(self, codebooks: int, size: int, width: int):
        self.vectors = weight(codebooks, size, width, std=1.0)

    def encode(self, x_BTD: jax.Array) -> jax.Array:
        """A row at a time, which bounds the distances held."""
        return jax.lax.map(lambda x_TD: jax.lax.scan(nearest, x_TD, self.vectors.get_value())[1].T, x_BTD)

    def decode(self, codes_BTK: jax.Array) -> jax.Array:
        return self.vectors.get_value()[jnp.arange(codes_BTK.shape[-1]), codes_BTK].sum(-2)


def nearest(left_ND: jax.Array, book_VD: jax.Array) -> tuple[jax.Array, jax.Array]:
    """What is left of each row after its nearest code, and that code."""
    products_NV = jnp.matmul(left_ND, book_VD.T, precision="highest")
    # An argmax from plain reductions, which a CPU takes many times faster. The barrier has both read the same scores.
    scores_NV = jax.lax.optimization_barrier(products_NV - 0.5 * (book_VD * book_VD).sum(-1))
    beaten_NV = scores_NV < scores_NV.max(-1, keepdims=True)
    codes_N = jnp.where(beaten_NV, jnp.inf, jnp.arange(len(book_VD), dtype=jnp.float32)).min(-1).astype(jnp.int32)
    return left_ND - book_VD[codes_N], codes_N
