import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from sonax.layers.attention import View, attend
from sonax.layers.basic import Dropout
from sonax.layers.config import StackConfig
from sonax.layers.loss import cross_entropy
from sonax.layers.positions import Span
from sonax.layers.sublayers import Memory
from sonax.layers.transformer import Stack
from sonax.layers.weights import assemble, shapes

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def stack(causal=True, cross=False, **options):
    skeleton = Stack(StackConfig(layers=2, width=16, heads=2, hidden=24, **options), causal=causal, cross=cross)
    return assemble(skeleton, {name: jnp.array(0.3 * normal(*slot.shape)) for name, slot in shapes(skeleton).items()})


@pytest.mark.parametrize(
    ("steps", "slots", "window", "heard"), [(20, 20, None, 5), (150, 320, None, 600), (30, 8, 8, 5)]
)
def test_cached_decoding_equals_the_full_pass(steps, slots, window, heard):
    model, x_BTD = stack(cross=True, rope_base=100.0, window=window, bias=True), normal(2, steps, 16)
    memory = Memory(normal(2, heard, 16), Span.padded(jnp.array([heard, 3]), heard).segments_BT)

    def step(cache, x_BD):
        y_B1D, cache = model(
            x_BD[:, None], Span.at(cache.written_B), memory=model.absorb(model.remember(memory)), cache=cache
        )
        return cache, y_B1D[:, 0]

    full = jax.jit(lambda: model(x_BTD, Span.of(jnp.ones((2, steps))), memory=memory)[0])()
    _, stepped = jax.lax.scan(step, model.empty_cache(2, slots), x_BTD.swapaxes(0, 1))
    np.testing.assert_allclose(stepped.swapaxes(0, 1), full, atol=2e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"rope_base": 100.0},
        {"causal": False, "relative_bias": "shared"},
        {"causal": False, "conformer_kernel": 5, "remat": True},
    ],
)
def test_a_packed_example_equals_itself_alone(options):
    model, x_BTD, states_BSD = stack(cross=True, **options), normal(1, 12, 16), normal(1, 5, 16)
    run = jax.jit(lambda x, segments, memory: model(x, Span.of(segments), memory=memory)[0])
    packed = run(x_BTD, np.array([[1] * 4 + [2] * 6 + [0] * 2]), Memory(states_BSD, np.array([[1, 1, 2, 2, 0]])))
    alone = run(x_BTD[:, 4:10], np.ones((1, 6), int), Memory(states_BSD[:, 2:4], np.ones((1, 2), int)))
    np.testing.assert_allclose(packed[:, 4:10], alone, atol=1e-5)


@pytest.mark.parametrize(
    ("steps", "causal", "window"), [(7, True, 5), (600, True, 5), (301, True, None), (301, False, None)]
)
def test_packed_attention_matches_jax_with_gradients(steps, causal, window):
    inputs, slope = (*normal(3, 2, 4, steps, 4), normal(4, steps, steps)), normal(2, 4, steps, 4)
    span = Span.of(1 + (np.arange(steps) > np.array([[steps], [steps // 3]])))
    own_B1TS = span.segments_BT[:, None, :, None] == span.segments_BT[:, None, None]

    def theirs(q, k, v, bias):
        options = {"scale": 1.0, "is_causal": causal, "local_window_size": window and (window - 1, 0)}
        mixed = jax.nn.dot_product_attention(*(x.swapaxes(1, 2) for x in (q, k, v)), bias[None], own_B1TS, **options)
        return mixed.swapaxes(1, 2)

    def ours(q, k, v, bias):
        return attend(q, k, v, View(span, span, causal, window), bias)

    def with_gradients(function):
        mixed, backward = jax.vjp(function, *inputs)
        return mixed, *backward(slope)

    for found, wanted in zip(*(jax.jit(with_gradients, static_argnums=0)(f) for f in (ours, theirs)), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_query_that_sees_nothing_gives_zero():
    view = View(Span.of(jnp.ones((1, 2))), Span.of(jnp.zeros((1, 3))))
    assert not attend(normal(1, 1, 2, 4), normal(1, 1, 3, 4), normal(1, 1, 3, 4), view).any()


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_blocked_cross_entropy_matches_optax_with_gradients(smoothing):
    arrays = (normal(2, 301, 8), normal(8, 3000), normal(3000))
    targets = RNG.integers(3000, size=(2, 301))
    weights = abs(normal(2, 301))

    def plain(x, table, bias):
        labels = optax.smooth_labels(jax.nn.one_hot(targets, 3000), smoothing)
        return 0.5 * (weights * optax.softmax_cross_entropy(x @ table + bias, labels)).sum()

    ours = jax.jit(jax.value_and_grad(lambda *a: 0.5 * cross_entropy(*a, targets, weights, smoothing), (0, 1, 2)))(
        *arrays
    )
    for got, wanted in zip(
        *map(jax.tree.leaves, (ours, jax.jit(jax.value_and_grad(plain, (0, 1, 2)))(*arrays))), strict=True
    ):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)


def test_dropout_masks_are_unbiased_and_independent():
    drop, ones = Dropout(jax.random.key(0)), jnp.ones((200, 200))
    first, second, other = drop(ones, 0.25), drop(ones, 0.25), Dropout(jax.random.key(1))(ones, 0.25)
    assert float(first.mean()) == pytest.approx(1, abs=0.02)
    for mask in (second, other, first.T, jnp.roll(first, 1)):
        assert float(((first == 0) & (mask == 0)).mean()) == pytest.approx(0.25**2, abs=0.006)
