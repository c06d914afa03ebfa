"""Wide layers that read a few steps at a time, as those at a codec's frame rate do.

oneDNN multiplies such a kernel a fifth faster if it is stored with its outputs first, and is the left operand.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.layers.convolution import Conv
from sonax.tuning import products

_LARGE = 2**18  # entries of a kernel


def with_flipped_kernels(module: nnx.Module) -> None:
    """Changes `module` for good, so it can then only be run. Beyond about 200 steps at a time, nothing is gained."""
    layers: list[Any] = [layer for _, layer in nnx.iter_modules(module) if _gains(layer)]
    for layer in layers:
        kernel = np.asarray(layer.kernel[...])
        layer.kernel.set_value(jax.device_put(kernel.reshape(-1, kernel.shape[-1]).T))
        if type(layer) is Conv:
            layer.conv_general_dilated = _convolution
        else:
            layer.dot_general = _product


def _gains(layer: Any) -> bool:
    plain = type(layer) is nnx.Linear or products.is_plain_conv(layer)
    return plain and layer.kernel.size >= _LARGE and layer.kernel.dtype == jnp.float32 and products.has_onednn()


def _product(x: jax.Array, kernel_FD: jax.Array, *_: Any, **__: Any) -> jax.Array:
    return products.matmul(kernel_FD, x.reshape(-1, x.shape[-1]).T).T.reshape(*x.shape[:-1], -1)


def _convolution(x_BTC: jax.Array, kernel_FD: jax.Array, strides: tuple[int], *_: Any, **__: Any) -> jax.Array:
    return _product(products.taps(x_BTC, kernel_FD.shape[1] // x_BTC.shape[-1], strides[0]), kernel_FD)
