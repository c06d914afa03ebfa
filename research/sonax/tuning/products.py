"""Dense layers as plain matrix products. Given more axes, XLA transposes the activations to get each gradient.

On a mesh, this is also where the activations of any model are held to their rows.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
from flax import nnx

from sonax import sharding
from sonax.layers.weights import dotted


def flatten_products(module: nnx.Module) -> None:
    for path, layer in nnx.iter_modules(module):
        if isinstance(layer, nnx.Linear) and layer.dot_general is jax.lax.dot_general:
            layer.dot_general = _flat_product(sharding.axes_of(f"{dotted(path)}.kernel"))
        elif isinstance(layer, nnx.Embed) and sharding.current_mesh():
            layer.embedding.set_value(sharding.whole(layer.embedding[...]))


@functools.cache
def _flat_product(axes: tuple[str, ...]) -> Callable[..., jax.Array]:
    def product(x: jax.Array, kernel_DF: jax.Array, _: Any, **options: Any) -> jax.Array:
        x_ND = sharding.by_rows(x, tensor=axes[0] == "tensor").reshape(-1, x.shape[-1])
        y_NF = jax.lax.dot_general(x_ND, kernel_DF, (((1,), (0,)), ((), ())), **options)
        return sharding.by_rows(y_NF.reshape(*x.shape[:-1], kernel_DF.shape[-1]), tensor=axes[1] == "tensor")

    return product
