"""The search of a vector quantiser."""

import jax
import jax.numpy as jnp

from sonax.tuning import reference, target


def nearest(x_ND: jax.Array, codebook_VD: jax.Array) -> jax.Array:
    """The number of the codebook's nearest row to each row of `x_ND`."""
    if not target.on_cpu():
        return reference.nearest(x_ND, codebook_VD)
    # An argmax from plain reductions, which a CPU takes many times faster. The barrier has both read the same scores.
    scores_NV = jax.lax.optimization_barrier(x_ND @ codebook_VD.T - 0.5 * jnp.square(codebook_VD).sum(-1))
    beaten_NV = scores_NV < scores_NV.max(-1, keepdims=True)
    return jnp.where(beaten_NV, jnp.inf, jnp.arange(len(codebook_VD), dtype=jnp.float32)).min(-1).astype(jnp.int32)
