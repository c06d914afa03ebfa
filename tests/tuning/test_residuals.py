import re

import jax
import numpy as np

from sonax.layers.config import StackConfig
from sonax.layers.positions import Span
from sonax.layers.transformer import Stack
from sonax.layers.weights import assemble, skeleton, weights_of
from sonax.tuning.products import flatten_products
from sonax.tuning.residuals import store_residuals


def most_operands(layers):
    """Of any loop that XLA fuses in the backward pass."""
    shapes = skeleton(Stack, StackConfig(layers=layers, width=32, heads=2, hidden=32, norm="layer"), causal=True)

    def loss(weights, x_BTD):
        flatten_products(stack := assemble(shapes, weights), training=True)
        store_residuals(stack)
        return stack(x_BTD, Span.whole(2, 8))[0].sum()

    program = jax.jit(jax.grad(loss)).lower(weights_of(shapes), np.ones((2, 8, 32), np.float32)).compile().as_text()
    return max(operands.count("%") for operands in re.findall(r" fusion\((.*?)\), kind", program))


def test_the_gradient_of_a_block_does_not_work_out_that_of_all_later_blocks_again():
    assert most_operands(4) == most_operands(2)
