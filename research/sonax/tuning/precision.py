"""Products in bfloat16 or int8. Norms, softmaxes and the residual stream stay in float32."""

from fnmatch import fnmatch
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.errors import unknown
from sonax.layers.lora import kernel_of
from sonax.layers.weights import swap
from sonax.tuning import vectors

PRECISIONS = ("float32", "bfloat16", "int8")
_IN_INT8 = ("*.attention.*", "*.cross.q", "*.cross.out", "*mlp.*")


def with_precision[M: nnx.Module](module: M, precision: str) -> M:
    """Changes `module` in place. int8 applies to the projections inside transformer blocks, and cannot be trained."""
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    if precision == "int8":
        return swap(module, _in_int8)
    if precision == "bfloat16":
        nnx.update(module, jax.tree.map(lambda value: value.astype(precision), nnx.state(module, nnx.Param)))
        for _, layer in nnx.iter_modules(module):
            if isinstance(layer, nnx.Linear | nnx.LoRA | nnx.Conv | nnx.Embed):
                layer.dtype = jnp.bfloat16
    return module


class Int8Linear(nnx.Module):
    """A kernel with a scale for each output. Its inputs are rounded likewise, row by row, as they come."""

    def __init__(self, plain: nnx.Linear):
        values_DF, scales_1F = jax.device_put(_rounded(np.asarray(kernel_of(plain)), axis=0))
        self.values, self.scales, self.bias = nnx.Variable(values_DF), nnx.Variable(scales_1F), plain.bias

    def __call__(self, x: jax.Array) -> jax.Array:
        if vectors.suits(x_ND := x.reshape(-1, x.shape[-1]), self.values[...]):
            y_NF = vectors.vector_product(x_ND, self.values[...]) * self.scales[...]
        else:
            values_ND, scales_N1 = _rounded(x_ND, axis=1)
            y_NF = (
                jnp.matmul(values_ND, self.values[...], preferred_element_type=jnp.int32) * scales_N1 * self.scales[...]
            )
        return (y_NF if self.bias is None else y_NF + self.bias[...]).reshape(*x.shape[:-1], -1)


def _in_int8(name: str, layer: nnx.Module) -> Int8Linear | None:
    return Int8Linear(layer) if isinstance(layer, nnx.Linear) and any(fnmatch(name, p) for p in _IN_INT8) else None


def _rounded(x: Any, axis: int) -> tuple[Any, Any]:
    scales = abs(x).max(axis, keepdims=True) / 127 + 1e-20
    return (x / scales).round().astype(np.int8), scales
