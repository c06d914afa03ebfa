"""Residual vector quantisation."""

import jax
from flax import nnx

from sonax.tuning.nearest import nearest


class Quantizer(nnx.Module):
    """Each codebook takes the row nearest to what the earlier ones left over."""

    def __init__(self, codebooks: int, size: int, width: int, *, rngs: nnx.Rngs):
        self.vectors = nnx.Param(rngs.params.normal((codebooks, size, width)))

    def __call__(self, x_BTD: jax.Array) -> jax.Array:
        def quantise(left_TD: jax.Array, codebook_VD: jax.Array) -> tuple[jax.Array, jax.Array]:
            codes_T = nearest(left_TD, codebook_VD)
            return left_TD - codebook_VD[codes_T], codes_T

        return jax.lax.map(lambda x_TD: jax.lax.scan(quantise, x_TD, self.vectors[...])[1].T, x_BTD)
