"""Dense layers as plain matrix products. Given more axes, XLA transposes the activations to get each gradient."""

from typing import Any

import jax
from flax import nnx


def flatten_products(module: nnx.Module) -> None:
    for _, layer in nnx.iter_modules(module):
        if isinstance(layer, nnx.Linear) and layer.dot_general is jax.lax.dot_general:
            layer.dot_general = _flat_product


def _flat_product(x: jax.Array, kernel_DF: jax.Array, _: Any, **options: Any) -> jax.Array:
    y_NF = jax.lax.dot_general(x.reshape(-1, x.shape[-1]), kernel_DF, (((1,), (0,)), ((), ())), **options)
    return y_NF.reshape(*x.shape[:-1], kernel_DF.shape[-1])
