"""Keeps a CPU's backward pass linear in a transformer's depth.

The gradient of the residual stream is a chain of sums. With layer norms, XLA would work it all out for each block.
"""

from typing import Any

import jax
from flax import nnx

from sonax.layers.transformer import Block
from sonax.tuning import target


def store_residuals(module: nnx.Module) -> None:
    for _, layer in nnx.iter_modules(module):
        if type(layer) is Block and target.on_cpu():
            object.__setattr__(layer, "__class__", _StoringBlock)  # A wrapper would change the names of its weights.


class _StoringBlock(Block):
    def __call__(self, x_BTD: jax.Array, *others: Any) -> Any:  # type: ignore[override]
        return super().__call__(jax.lax.optimization_barrier(x_BTD), *others)
