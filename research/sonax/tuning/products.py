"""Dense layers as plain matrix products. Given more axes, XLA transposes the activations to get each gradient.

On a mesh, this is also where the activations of any model are held to their rows.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sonax import sharding
from sonax.layers.convolution import Conv
from sonax.layers.weights import dotted
from sonax.tuning import target, vectors


def flatten_products(module: nnx.Module, *, training: bool = False) -> None:
    for path, layer in nnx.iter_modules(module):
        if isinstance(layer, nnx.Linear) and layer.dot_general is jax.lax.dot_general:
            layer.dot_general = _flat_product(sharding.axes_of(f"{dotted(path)}.kernel"), training)
        elif isinstance(layer, nnx.Embed) and sharding.current_mesh():
            layer.embedding.set_value(sharding.whole(layer.embedding[...]))


@functools.cache
def _flat_product(axes: tuple[str, ...], training: bool) -> Callable[..., jax.Array]:
    def product(x: jax.Array, kernel_DF: jax.Array, _: Any, **options: Any) -> jax.Array:
        x_ND = sharding.by_rows(x, tensor=axes[0] == "tensor").reshape(-1, x.shape[-1])
        if training and _is_narrow(kernel_DF):
            y_NF = _widened(x_ND, kernel_DF)
        elif not training and vectors.suits(x_ND, kernel_DF):
            y_NF = vectors.vector_product(x_ND, kernel_DF).astype(kernel_DF.dtype)
        elif _is_narrow(kernel_DF) or _suits_onednn(x_ND, kernel_DF):
            y_NF = matmul(x_ND, kernel_DF).astype(kernel_DF.dtype)
        else:
            y_NF = jax.lax.dot_general(x_ND, kernel_DF, (((1,), (0,)), ((), ())), **options)
        return sharding.by_rows(y_NF.reshape(*x.shape[:-1], kernel_DF.shape[-1]), tensor=axes[1] == "tensor")

    return product


def matmul(x: jax.Array, y: jax.Array, result: Any = None) -> jax.Array:
    """`x @ y` in the type of `y`, with sums of type `result`. On a CPU those are float32, or bfloat16 would be slow."""
    if _suits_onednn(x, y):
        axes = ("NWC", "WIO", "NWC")  # With the rows as its batch, a convolution's gradients are such products too.
        return jax.lax.conv_general_dilated(x[:, None], y[None], (1,), "VALID", dimension_numbers=axes)[:, 0]
    return jnp.matmul(x.astype(y.dtype), y, preferred_element_type=jnp.float32 if _is_narrow(y) else result)


def transposed(x: jax.Array) -> jax.Array:
    """`x.mT`, for `matmul`. A CPU's bfloat16 product needs a real copy, which only a flat barrier makes XLA take."""
    if not _is_narrow(x) or _is_sharded():
        return x.mT
    return jax.lax.optimization_barrier(x.mT.ravel()).reshape(x.mT.shape)


def is_plain_conv(layer: Any) -> bool:
    return type(layer) is Conv and layer.kernel_dilation == layer.feature_group_count == 1


def taps(x_BTC: jax.Array, size: int, stride: int) -> jax.Array:
    """Lays side by side the steps that each output of a convolution reads, which makes it one product."""
    last = x_BTC.shape[1] + 1 - size
    return jnp.concatenate([x_BTC[:, at : at + last : stride] for at in range(size)], axis=-1)


def _is_narrow(x: jax.Array) -> bool:
    return x.dtype == jnp.bfloat16 and target.on_cpu()


def _is_sharded() -> bool:
    return bool((mesh := sharding.current_mesh()) and mesh.size > 1)


def has_onednn() -> bool:
    """On Zen 3 and Skylake, oneDNN is up to half again as fast as XLA's usual library. XLA gives it only convolutions.

    CPUs as new as to have bfloat16 instructions have not been compared, and keep the usual one.
    """
    return target.cpu_has("avx2") and not target.cpu_has_bfloat16()


def _suits_onednn(x: jax.Array, y: jax.Array) -> bool:
    plain = x.ndim == y.ndim == 2 and x.dtype == y.dtype == jnp.float32
    return plain and len(x) > 1 and not _is_sharded() and has_onednn()


def _backward(operands: tuple[jax.Array, jax.Array], slope_NF: jax.Array) -> tuple[jax.Array, jax.Array]:
    x_ND, kernel_DF = operands
    slope_NF = slope_NF.astype(kernel_DF.dtype)
    x_slope, kernel_slope = matmul(slope_NF, transposed(kernel_DF)), matmul(transposed(x_ND), slope_NF)
    return x_slope.astype(x_ND.dtype), kernel_slope.astype(kernel_DF.dtype)


_widened = jax.custom_vjp(lambda x_ND, kernel_DF: matmul(x_ND, kernel_DF))
_widened.defvjp(lambda *operands: (matmul(*operands), operands), _backward)
