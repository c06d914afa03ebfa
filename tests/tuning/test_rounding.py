import jax
import numpy as np
import pytest
from flax import nnx

from sonax.layers.attention import Memory
from sonax.layers.config import StackConfig
from sonax.layers.positions import Span
from sonax.layers.transformer import Stack
from sonax.tuning import reference, rounding
from sonax.tuning.compiled import compiled
from sonax.tuning.products import flatten_products


@pytest.mark.parametrize("scale", [0.5, 30])
def test_attention_is_near_the_plain_one_even_where_scores_are_too_large_for_the_fixed_shift(scale):
    q, k, v = np.random.default_rng(0).standard_normal((3, 1, 2, 600, 8), np.float32)
    np.testing.assert_allclose(
        rounding.attend_all(q * scale, k + 5, v), reference.attend(q * scale, k + 5, v, None), atol=0.02
    )


def test_steps_through_a_rounded_cache_are_near_one_plain_pass():
    stack = Stack(StackConfig(layers=1, width=16, heads=2, hidden=16), causal=True, cross=True, rngs=nnx.Rngs(0))
    random = np.random.default_rng(0)
    x_BTD, memory = (
        random.standard_normal((2, 70, 16), np.float32),
        Memory(random.standard_normal((1, 6, 16), np.float32), None),
    )

    @compiled
    def stepwise(stack, x_BTD, memory):
        stack = rounding.rounded(stack)
        memory = stack.precompute(memory)
        _, cache = stack(x_BTD[:, :60], Span.whole(2, 60), memory=memory, cache=stack.empty_cache(2, 128))

        def step(cache, x_BD):
            return stack(x_BD[:, None], Span.at(cache.written_B), memory=memory, cache=cache)[::-1]

        return jax.lax.scan(step, cache, x_BTD[:, 60:].swapaxes(0, 1))[1][:, :, 0].swapaxes(0, 1)

    plain = compiled(lambda stack, x, memory: stack(x, Span.whole(2, 70), memory=memory)[0])(stack, x_BTD, memory)
    assert 1e-4 < abs(stepwise(stack, x_BTD, memory) - plain[:, 60:]).max() < 0.03


def test_gradients_of_bfloat16_products_are_those_of_the_rounded_operands():
    x, kernel, slope = (np.random.default_rng(0).integers(-4, 5, shape) / 2 for shape in ((2, 3, 5), (5, 4), (2, 3, 4)))

    def loss(x, kernel):
        layer = nnx.Linear(5, 4, use_bias=False, dtype="bfloat16", rngs=nnx.Rngs(0))
        layer.kernel.set_value(kernel)
        flatten_products(layer, training=True)
        return (layer(x) * slope).sum()

    x_slope, kernel_slope = jax.jit(jax.grad(loss, (0, 1)))(x, kernel)
    np.testing.assert_array_equal(x_slope, slope @ kernel.T)
    np.testing.assert_array_equal(kernel_slope, np.einsum("btd,btf->df", x, slope))
