"""Projections, norms, activations and dropout.

Products run in the dtype of their weights and norms in float32, so casting the weights to
bfloat16 is all that mixed precision takes.
"""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.precision import Int8
from sonax.layers.weights import weight

Activation = Literal["gelu", "gelu_tanh", "relu", "silu"]


def gelu(x: jax.Array) -> jax.Array:
    """Exact GELU. `jax.nn.gelu` goes through erfc, which takes three times as long on CPU."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


def elu(x: jax.Array) -> jax.Array:
    return jnp.where(x > 0, x, jnp.exp(x) - 1)


ACTIVATIONS: dict[Activation, Callable[[jax.Array], jax.Array]] = {
    "gelu": gelu,
    "gelu_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
}


class Linear(nnx.Module):
    def __init__(self, inputs: int, outputs: int, *, bias: bool = False, std: float | None = None):
        self.kernel = weight(inputs, outputs, std=inputs**-0.5 if std is None else std)
        self.bias = weight(outputs) if bias else None

    def __call__(self, x: jax.Array) -> jax.Array:
        kernel, x_ND = self.kernel.get_value(), x.reshape(-1, x.shape[-1])
        y = kernel.project(x_ND) if isinstance(kernel, Int8) else x_ND.astype(kernel.dtype) @ kernel
        if self.bias is not None:
            y += self.bias.get_value()
        return y.reshape(*x.shape[:-1], y.shape[-1])


class Embedding(nnx.Module):
    def __init__(self, size: int, width: int, *, std: float = 1.0):
        self.table = weight(size, width, std=std)

    def __call__(self, ids: jax.Array) -> jax.Array:
        return jnp.take(self.table.get_value(), ids, axis=0, mode="clip").astype(jnp.float32)


class Norm(nnx.Module):
    """LayerNorm, or RMSNorm when it does not `centre`."""

    def __init__(self, width: int, *, centre: bool = True, bias: bool = True, eps: float = 1e-5):
        self.centre, self.eps = centre, eps
        self.scale = weight(width, mean=1.0)
        self.bias = weight(width) if bias else None

    def __call__(self, x: jax.Array) -> jax.Array:
        x = x.astype(jnp.float32)
        if self.centre:
            x -= x.mean(-1, keepdims=True)
        x = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + self.eps) * self.scale.get_value()
        return x if self.bias is None else x + self.bias.get_value()


class Dropout:
    """The dropout of one forward pass: each call draws a new mask. Without a key it does nothing.

    Masks hash each element's index, which fuses into the neighbouring arithmetic and gives the same
    bits under any sharding. Threefry costs more on CPU than the layers it would regularise.
    """

    def __init__(self, key: jax.Array | None = None):
        self._seed = None if key is None else jax.random.bits(key, (), jnp.uint32)
        self._calls = 0
        self.active = key is not None

    def integer(self, below: int) -> jax.Array | int:
        """A random whole number, for other choices of what to leave out; 0 without a key."""
        return 0 if self._seed is None else (_mix(self._seed) % below).astype(jnp.int32)

    def __call__(self, x: jax.Array, rate: float) -> jax.Array:
        if self._seed is None or not rate:
            return x
        self._calls += 1
        index = jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape)
        bits = _mix(index + _mix(self._seed + self._calls))
        return jnp.where(bits >= jnp.uint32(rate * 2**32), x / (1 - rate), 0)


def _mix(x: jax.Array) -> jax.Array:
    """MurmurHash3's 32-bit finaliser."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


NO_DROPOUT = Dropout()
