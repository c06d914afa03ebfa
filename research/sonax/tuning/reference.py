"""The plain versions of the tuned functions. Accelerators run `nearest`, and `attend` where no kernel serves."""

import jax
import jax.numpy as jnp

from sonax.layers.positions import Mask

MASKED = -1e30


def attend(
    q_BHTd: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, mask: Mask | None, bias_HTS: jax.Array | None = None
) -> jax.Array:
    scores_BHTS = jnp.einsum("bhtd,bhsd->bhts", q_BHTd, k_BHSd, preferred_element_type=jnp.float32)
    scores_BHTS += 0 if bias_HTS is None else bias_HTS
    visible_B1TS = jnp.ones((1, 1, 1, 1), bool) if mask is None else mask.visible_BTS[:, None]
    shares_BHTS = jax.nn.softmax(jnp.where(visible_B1TS, scores_BHTS, MASKED)) * visible_B1TS.any(-1, keepdims=True)
    return shares_BHTS.astype(v_BHSd.dtype) @ v_BHSd


def cross_entropy(
    x_BTD: jax.Array,
    kernel_DV: jax.Array,
    bias_V: jax.Array,
    targets_BT: jax.Array,
    weights_BT: jax.Array,
    smoothing: float = 0.0,
) -> jax.Array:
    wanted_BTV = jax.nn.one_hot(targets_BT, len(bias_V)) * (1 - smoothing) + smoothing / len(bias_V)
    return -(weights_BT[..., None] * wanted_BTV * jax.nn.log_softmax(x_BTD @ kernel_DV + bias_V)).sum()


def nearest(x_ND: jax.Array, codebook_VD: jax.Array) -> jax.Array:
    products_NV = jnp.matmul(x_ND, codebook_VD.T, precision="highest")
    return (products_NV - 0.5 * jnp.square(codebook_VD).sum(-1)).argmax(-1)
