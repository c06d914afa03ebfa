"""Products of a few rows with a matrix of int8 or bfloat16, on a CPU.

XLA has no fast product for these. So they are written as sums of slices, which it fuses into one loop that widens each
value as it is read.
"""

import functools
import operator

import jax
import jax.numpy as jnp

from sonax.tuning import target

_LARGE = 2**20  # entries of a kernel
_STREAMS = 8  # rows of a kernel that are read side by side; more would not fit the registers of AVX2


def suits(x_ND: jax.Array, kernel_DF: jax.Array) -> bool:
    narrow, large = kernel_DF.dtype in (jnp.int8, jnp.bfloat16), kernel_DF.size >= _LARGE
    return len(x_ND) == 1 and narrow and large and len(kernel_DF) % _STREAMS == 0 and target.on_cpu()


@jax.jit
def vector_product(x_1D: jax.Array, kernel_DF: jax.Array) -> jax.Array:
    if kernel_DF.dtype == jnp.bfloat16:  # which XLA would widen in a pass of its own
        kernel_DF = jax.lax.bitcast_convert_type(kernel_DF, jnp.uint16)
    # Tied to the vector, the kernel cannot be widened once and for all, outside the decode loop.
    x_1D, kernel_DF = jax.lax.optimization_barrier((x_1D.astype(jnp.float32), kernel_DF))
    x_GN1, kernel_GNF = x_1D.reshape(_STREAMS, -1, 1), kernel_DF.reshape(_STREAMS, -1, kernel_DF.shape[1])
    sums_NF = functools.reduce(operator.add, (x_GN1[n] * _widened(kernel_GNF[n]) for n in range(_STREAMS)))
    return jnp.ones((1, len(sums_NF))) @ sums_NF


def _widened(x: jax.Array) -> jax.Array:
    """From int8, or from the bits of bfloat16."""
    if x.dtype == jnp.int8:
        return x.astype(jnp.float32)
    return jax.lax.bitcast_convert_type(x.astype(jnp.uint32) << 16, jnp.float32)
