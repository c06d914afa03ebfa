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


def for_part(key: jax.Array, part: jax.Array) -> jax.Array:
    """The key for one of several equal runs of a batch's rows, with which each row draws what it would in the whole."""
    return jax.random.wrap_key_data(jax.random.key_data(key).at[1].set(part.astype(jnp.uint32)), impl=_HASH)


def _mix(x: jax.Array) -> jax.Array:
    """MurmurHash3's 32-bit finaliser."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def _hashes(word: jax.Array, shape: Any, first: Any = 0) -> jax.Array:
    index = first + jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    return _mix(index * (_mix(~word) | 1) + word)


def _fold_in(key_2: jax.Array, data: Any) -> jax.Array:
    """A key holds a random word, and then the number of its part."""
    return jnp.stack([_mix(key_2[0] + (data.astype(jnp.uint32) + 1) * jnp.uint32(0x9E3779B9)), key_2[1]])


def _split(key_2: jax.Array, shape: Any) -> jax.Array:
    return jnp.stack([_hashes(_mix(key_2[0]), shape), jnp.full(shape, key_2[1])], axis=-1)


def _bits(key_2: jax.Array, width: int, shape: Any) -> jax.Array:
    if width > 32:
        return jax.lax.bitcast_convert_type(_bits(key_2, 32, (*shape, 2)), jnp.uint64)
    first = key_2[1] * jnp.uint32(math.prod(shape) % 2**32) if shape else 0  # A lone number is the whole batch's.
    return _hashes(key_2[0], shape, first).astype(f"uint{width}")


_HASH = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _fold_in(jnp.zeros(2, jnp.uint32), seed),
    split=_split,
    random_bits=_bits,
    fold_in=_fold_in,
    name="sonax_hash",
    tag="hash",
)
