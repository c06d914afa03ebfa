"""The product of one row and a large matrix on a CPU, which should take as long as reading the matrix does.

XLA's own is that fast only for a wide matrix of float32. This one is a sum of slices, which XLA fuses into one loop
that widens each value as it is read.
"""

import functools
import operator

import jax
import jax.numpy as jnp

from sonax.tuning import target

_LARGE, _WIDE = 2**20, 4096  # entries and columns of a kernel
_STREAMS = 8  # rows that are read side by side; more would not fit the registers of AVX2


def suits(x_ND: jax.Array, kernel_DF: jax.Array) -> bool:
    slow = kernel_DF.size >= _LARGE and (kernel_DF.dtype != jnp.float32 or kernel_DF.shape[1] < _WIDE)
    return len(x_ND) == 1 and slow and len(kernel_DF) % _STREAMS == 0 and target.on_cpu()


@jax.jit
def vector_product(x_1D: jax.Array, kernel_DF: jax.Array) -> jax.Array:
    # Tied to the vector, the kernel cannot be widened once and for all, outside the decode loop.
    x_1D, kernel_DF = jax.lax.optimization_barrier((x_1D.astype(jnp.float32), kernel_DF))
    if kernel_DF.dtype == jnp.bfloat16:  # which XLA would widen in a pass of its own
        kernel_DF = jax.lax.bitcast_convert_type(kernel_DF, jnp.uint16)
    x_GN1, kernel_GNF = x_1D.reshape(_STREAMS, -1, 1), kernel_DF.reshape(_STREAMS, -1, kernel_DF.shape[1])
    sums_NF = functools.reduce(operator.add, (x_GN1[n] * _widened(kernel_GNF[n]) for n in range(_STREAMS)))
    return jnp.ones((1, len(sums_NF))) @ sums_NF


def _widened(x: jax.Array) -> jax.Array:
    if x.dtype == jnp.uint16:  # the bits of bfloat16
        return jax.lax.bitcast_convert_type(x.astype(jnp.uint32) << 16, jnp.float32)
    return x.astype(jnp.float32)
