"""What bounds everything else: matrix products and memory bandwidth."""

import jax
import jax.numpy as jnp

from speed.timing import Row, timed


def rows(_data):
    product, square, wide = jax.jit(jnp.matmul), jnp.ones((2048, 2048)), jnp.ones((16_384, 16_384))
    seconds, _ = timed(lambda: product(square, square).block_until_ready(), 5)
    yield Row("float32 matrix product", "GFLOP/s", 2 * 2048**3 / seconds / 1e9, note=jax.devices()[0].device_kind)
    seconds, _ = timed(lambda: product(wide[:1], wide).block_until_ready(), 5)
    yield Row("Vector times a 1 GB matrix", "GB/s", wide.nbytes / seconds / 1e9)
