"""Activation functions, by the names that recipes use."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp

Activation = Literal["gelu", "gelu_tanh", "relu", "silu"]


def gelu(x: jax.Array) -> jax.Array:
    """Exact GELU. `jax.nn.gelu` goes through erfc, which takes three times as long on CPU."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


def elu(x: jax.Array) -> jax.Array:
    return jnp.where(positive := x > 0, x, jnp.exp(jnp.where(positive, 0, x)) - 1)  # or an overflow spoils the slope


ACTIVATIONS: dict[Activation, Callable[[jax.Array], jax.Array]] = {
    "gelu": gelu,
    "gelu_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
}
