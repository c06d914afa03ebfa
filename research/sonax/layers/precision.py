"""Lower precision for inference."""

from collections.abc import Mapping
from fnmatch import fnmatch
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sonax.errors import unknown

PRECISIONS = ("float32", "bfloat16", "int8")
_IN_INT8 = ("*.attention.*.kernel", "*.cross.q.kernel", "*.cross.out.kernel", "*mlp.*.kernel")


class Int8(NamedTuple):
    """A kernel with a scale for each output. Its inputs are rounded likewise, row by row, as they come."""

    values_DF: jax.Array
    scales_1F: jax.Array

    def project(self, x_ND: jax.Array) -> jax.Array:
        values_ND, scales_N1 = _rounded(x_ND, axis=1)
        return jnp.matmul(values_ND, self.values_DF, preferred_element_type=jnp.int32) * scales_N1 * self.scales_1F


def _rounded(x: Any, axis: int) -> tuple[Any, Any]:
    scales = abs(x).max(axis, keepdims=True) / 127 + 1e-20
    return (x / scales).round().astype(np.int8), scales


def with_precision(weights: Mapping[str, Any], precision: str) -> dict[str, Any]:
    """int8 applies to the projections inside transformer blocks, and leaves the rest in float32."""
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)

    def lowered(name: str, value: Any) -> Any:
        if precision != "int8":
            return value if value.dtype == precision else np.asarray(value).astype(precision)
        return Int8(*_rounded(np.asarray(value), axis=0)) if any(fnmatch(name, p) for p in _IN_INT8) else value

    return {name: lowered(name, value) for name, value in weights.items()}
