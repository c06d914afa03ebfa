"""The product of one row and a large matrix on a CPU, which should take as long as reading the matrix does.

XLA's own is that fast only for a wide matrix of float32. This one is a sum of slices, which XLA fuses into one loop
that widens each value as it is read.
"""

import jax
import jax.numpy as jnp

from sonax.tuning import target

_LARGE, _WIDE = 2**20, 4096  # entries and columns of a kernel
_FEW = 4  # rows that are quicker one by one, where XLA must imitate bfloat16
_STREAMS = 8  # rows that are read side by side; more would not fit the registers of AVX2
_PASSES = 4  # which add to the same sums, so that those are few enough to stay in the cache


def suits(x_ND: jax.Array, kernel_DF: jax.Array) -> bool:
    slow = kernel_DF.size >= _LARGE and (kernel_DF.dtype != jnp.float32 or kernel_DF.shape[1] < _WIDE)
    most_rows = _FEW if kernel_DF.dtype == jnp.bfloat16 and not target.cpu_has_bfloat16() else 1
    return len(x_ND) <= most_rows and slow and len(kernel_DF) % (_PASSES * _STREAMS) == 0 and target.on_cpu()


@jax.jit
def vector_product(x_ND: jax.Array, kernel_DF: jax.Array) -> jax.Array:
    if len(x_ND) == 1:
        return _of_row(x_ND, kernel_DF)
    return jax.lax.map(lambda x_D: _of_row(x_D[None], kernel_DF)[0], x_ND)


def _of_row(x_1D: jax.Array, kernel_DF: jax.Array) -> jax.Array:
    # Tied to the vector, the kernel cannot be widened once and for all, outside the decode loop.
    x_1D, kernel_DF = jax.lax.optimization_barrier((x_1D.astype(jnp.float32), kernel_DF))
    if kernel_DF.dtype == jnp.bfloat16:  # which XLA would widen in a pass of its own
        kernel_DF = jax.lax.bitcast_convert_type(kernel_DF, jnp.uint16)
    x_PGN1, kernel_PGNF = (x.reshape(_PASSES, _STREAMS, -1, x.shape[1]) for x in (x_1D.T, kernel_DF))
    sums_NF = jnp.zeros(kernel_PGNF.shape[2:])
    for turn in range(_PASSES):
        terms = (x_PGN1[turn, n] * _widened(kernel_PGNF[turn, n]) for n in range(_STREAMS))
        sums_NF = jax.lax.optimization_barrier(sum(terms, sums_NF))
    return jnp.ones((1, len(sums_NF))) @ sums_NF


def _widened(x: jax.Array) -> jax.Array:
    if x.dtype == jnp.uint16:  # the bits of bfloat16
        return jax.lax.bitcast_convert_type(x.astype(jnp.uint32) << 16, jnp.float32)
    return x.astype(jnp.float32)
