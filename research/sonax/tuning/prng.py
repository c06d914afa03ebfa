"""Keys for `jax.random` that hash each element's index, as SplitMix does.

The hash fuses into the arithmetic around it, and gives the same bits under any sharding. On a CPU, JAX's default
generator makes dropout cost more than the layers that it regularises.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.random import define_prng_impl


def key(seed: int) -> jax.Array:
    return jax.random.key(seed, impl=_HASH)


def _mix(x: jax.Array) -> jax.Array:
    """MurmurHash3's 32-bit finaliser."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def _fold_in(key_1: jax.Array, data: Any) -> jax.Array:
    return _mix(key_1 + (data.astype(jnp.uint32) + 1) * jnp.uint32(0x9E3779B9))


def _bits(key_1: jax.Array, width: int, shape: Any) -> jax.Array:
    if width > 32:
        return jax.lax.bitcast_convert_type(_bits(key_1, 32, (*shape, 2)), jnp.uint64)
    index = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    return _mix(index * (_mix(~key_1[0]) | 1) + key_1[0]).astype(f"uint{width}")


_HASH = define_prng_impl(
    key_shape=(1,),
    seed=lambda seed: _fold_in(jnp.zeros(1, jnp.uint32), seed),
    split=lambda key_1, shape: _bits(_mix(key_1), 32, (*shape, 1)),
    random_bits=_bits,
    fold_in=_fold_in,
    name="sonax_hash",
    tag="hash",
)
