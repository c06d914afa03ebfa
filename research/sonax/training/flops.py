"""Counts the arithmetic in a traced function's matrix products and convolutions."""

import math
from typing import Any

from jax.extend import core


def count(jaxpr: Any) -> float:
    """Two operations for each multiply-add. Scans count every turn, which XLA's own estimate does not."""
    total = 0.0
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        if name == "dot_general":
            left = equation.invars[0].aval.shape
            depth = math.prod(left[axis] for axis in params["dimension_numbers"][0][0])
            total += 2 * depth * equation.outvars[0].aval.size
        elif name == "conv_general_dilated":
            kernel = equation.invars[1].aval
            depth = kernel.size // kernel.shape[params["dimension_numbers"].rhs_spec[0]]
            total += 2 * depth * equation.outvars[0].aval.size
        else:
            total += params.get("length", 1) * sum(map(count, core.jaxprs_in_params(params)))
    return total
