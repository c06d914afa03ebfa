import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from sonax.layers.attention import Memory
from sonax.layers.config import StackConfig
from sonax.layers.positions import Mask, Span
from sonax.layers.transformer import Stack
from sonax.layers.weights import assemble, skeleton, weights_of
from sonax.tuning import prng, reference
from sonax.tuning.attention import attend
from sonax.tuning.compiled import compiled
from sonax.tuning.cross_entropy import cross_entropy
from sonax.tuning.nearest import nearest

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def stack(causal=True, cross=False, **options):
    shapes = skeleton(Stack, StackConfig(layers=2, width=16, heads=2, hidden=24, **options), causal=causal, cross=cross)
    return assemble(shapes, {name: jnp.array(0.3 * normal(*slot.shape)) for name, slot in weights_of(shapes).items()})


@pytest.mark.parametrize(
    ("steps", "slots", "window", "heard"), [(20, 20, None, 5), (150, 320, None, 600), (30, 8, 8, 5)]
)
def test_cached_decoding_equals_the_full_pass(steps, slots, window, heard):
    model, x_BTD = stack(cross=True, rope_base=100.0, window=window, bias=True), normal(2, steps, 16)
    memory = Memory(normal(2, heard, 16), Span.padded(jnp.array([heard, 3]), heard).segments_BT)

    def decode(model):
        def step(cache, x_BD):
            y_B1D, cache = model(x_BD[:, None], Span.at(cache.written_B), memory=model.precompute(memory), cache=cache)
            return cache, y_B1D[:, 0]

        return jax.lax.scan(step, model.empty_cache(2, slots), x_BTD.swapaxes(0, 1))[1]

    full = jax.jit(lambda: model(x_BTD, Span.of(jnp.ones((2, steps))), memory=memory)[0])()
    stepped = compiled(decode)(model)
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
    run = functools.partial(nnx.jit(lambda model, x, ids, memory: model(x, Span.of(ids), memory=memory)[0]), model)
    packed = run(x_BTD, np.array([[1] * 4 + [2] * 6 + [0] * 2]), Memory(states_BSD, np.array([[1, 1, 2, 2, 0]])))
    alone = run(x_BTD[:, 4:10], np.ones((1, 6), int), Memory(states_BSD[:, 2:4], np.ones((1, 2), int)))
    np.testing.assert_allclose(packed[:, 4:10], alone, atol=1e-5)


@pytest.mark.parametrize(
    ("steps", "causal", "window"), [(7, True, 5), (600, True, 5), (301, True, None), (301, False, None)]
)
@pytest.mark.parametrize("attend", [attend, reference.attend], ids=["tuned", "plain"])
def test_packed_attention_matches_jax_with_gradients(steps, causal, window, attend):
    inputs, slope = (*normal(3, 2, 4, steps, 4), normal(4, steps, steps)), normal(2, 4, steps, 4)
    span = Span.of(1 + (np.arange(steps) > np.array([[steps], [steps // 3]])))
    own_B1TS = span.segments_BT[:, None, :, None] == span.segments_BT[:, None, None]

    def theirs(q, k, v, bias):
        options = {"scale": 1.0, "is_causal": causal, "local_window_size": window and (window - 1, 0)}
        mixed = jax.nn.dot_product_attention(*(x.swapaxes(1, 2) for x in (q, k, v)), bias[None], own_B1TS, **options)
        return mixed.swapaxes(1, 2)

    def ours(q, k, v, bias):
        return attend(q, k, v, Mask(span, span, causal, window), bias)

    def with_gradients(function):
        mixed, backward = jax.vjp(function, *inputs)
        return mixed, *backward(slope)

    for found, wanted in zip(*(jax.jit(with_gradients, static_argnums=0)(f) for f in (ours, theirs)), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


@pytest.mark.parametrize("window", [None, 200])
def test_long_packed_rows_match_jax_with_gradients(window):
    inputs, slope = normal(3, 2, 1100, 2, 4), normal(2, 1100, 2, 4)
    span = Span.of(np.array([np.repeat([1, 2, 3, 0], [128, 700, 3, 269]), np.ones(1100, int)]))
    own_B1TS = span.segments_BT[:, None, :, None] == span.segments_BT[:, None, None]

    def theirs(*qkv):
        options = {"scale": 1.0, "is_causal": True, "local_window_size": window and (window - 1, 0)}
        return jax.nn.dot_product_attention(*qkv, mask=own_B1TS, **options)

    def ours(*qkv):
        return attend(*(x.swapaxes(1, 2) for x in qkv), Mask(span, span, True, window)).swapaxes(1, 2)

    found, wanted = (jax.jit(lambda f=f: (f(*inputs), *jax.vjp(f, *inputs)[1](slope)))() for f in (ours, theirs))
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_long_packed_row_attends_to_its_texts_as_in_jax_and_its_padding_to_nothing():
    inputs, slope = [normal(1, steps, 2, 4) for steps in (1100, 140, 140)], normal(1, 1100, 2, 4)
    frames, texts = (np.repeat([1, 2, 3, 0], n)[None] for n in ([128, 700, 3, 269], [20, 115, 1, 4]))
    own_B1TS = frames[:, None, :, None] == texts[:, None, None]

    def theirs(*qkv):
        return jax.nn.dot_product_attention(*qkv, mask=own_B1TS, scale=1.0) * (frames > 0)[..., None, None]

    def ours(*qkv):
        mask = Mask(Span.of(frames), Span.of(np.where(texts, texts, 9)))
        return attend(*(x.swapaxes(1, 2) for x in qkv), mask).swapaxes(1, 2)

    found, wanted = (jax.jit(lambda f=f: (f(*inputs), *jax.vjp(f, *inputs)[1](slope)))() for f in (ours, theirs))
    for each in zip(found, wanted, strict=True):
        np.testing.assert_allclose(*each, atol=1e-4)


@pytest.mark.parametrize("attend", [attend, reference.attend], ids=["tuned", "plain"])
def test_a_query_that_sees_nothing_gives_zero(attend):
    view = Mask(Span.of(jnp.ones((1, 2))), Span.of(jnp.zeros((1, 3))))
    assert not attend(normal(1, 1, 2, 4), normal(1, 1, 3, 4), normal(1, 1, 3, 4), view).any()


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("cross_entropy", [cross_entropy, reference.cross_entropy], ids=["tuned", "plain"])
def test_cross_entropy_matches_optax_with_gradients(smoothing, cross_entropy):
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
    (drop, another), ones = (nnx.Dropout(0.25, rngs=nnx.Rngs(prng.key(seed))) for seed in (0, 1)), jnp.ones((200, 200))
    first, second, other = drop(ones), drop(ones), another(ones)
    assert float(first.mean()) == pytest.approx(1, abs=0.02)
    for mask in (second, other, first.T, jnp.roll(first, 1)):
        assert float(((first == 0) & (mask == 0)).mean()) == pytest.approx(0.25**2, abs=0.006)


def test_hashed_keys_draw_independent_normal_numbers():
    keys = [prng.key(0), *jax.random.split(prng.key(0), 3), *(jax.random.fold_in(prng.key(0), n) for n in range(4))]
    drawn = np.stack([jax.random.normal(key, (200, 200)) for key in keys])
    assert [np.mean(drawn**power) for power in (1, 2, 4)] == pytest.approx([0, 1, 3], abs=0.04)
    assert abs(np.corrcoef(drawn.reshape(8, -1)) - np.eye(8)).max() < 0.025  # five standard errors
    assert np.linalg.norm(drawn, 2, axis=(1, 2)) == pytest.approx(2 * 200**0.5, rel=0.05)  # Marchenko and Pastur's edge


@pytest.mark.parametrize("nearest", [nearest, reference.nearest], ids=["tuned", "plain"])
def test_the_nearest_code_is_the_one_at_the_least_distance(nearest):
    x_ND, codebook_VD = normal(50, 4), normal(300, 4)
    np.testing.assert_array_equal(
        nearest(x_ND, codebook_VD), np.linalg.norm(x_ND[:, None] - codebook_VD, axis=-1).argmin(1)
    )


def test_no_layer_is_left_out_for_want_of_an_argument():
    x_BTD = normal(1, 6, 16)
    with pytest.raises(ValueError, match="memory"):
        stack(cross=True)(x_BTD, Span.whole(1, 6))
    rotary = stack(causal=False, rope_base=100.0)
    whole, padded, mirrored = (
        jax.jit(lambda x=x, span=span: rotary(x, span)[0])()
        for x, span in (
            (x_BTD, Span.whole(1, 6)),
            (x_BTD, Span.padded(jnp.array([6]), 6)),
            (x_BTD[:, ::-1], Span.whole(1, 6)),
        )
    )
    np.testing.assert_allclose(whole, padded, atol=1e-5)
    assert abs(mirrored[:, ::-1] - whole).max() > 1e-3  # without positions, order would not matter


def test_a_compiled_function_follows_its_module_as_it_is_trained_or_changed():
    model, run = nnx.Sequential(nnx.Linear(2, 1, rngs=nnx.Rngs(0)), nnx.Dropout(0.9)), compiled(lambda m, x: m(x))
    for kernel, wanted in (([[1.0], [2.0]], 3), ([[5.0], [2.0]], 7)):
        model.layers[0].kernel[...] = jnp.array(kernel)
        assert run(model, jnp.ones(2)) == wanted
    model.layers[1] = nnx.Linear(1, 1, kernel_init=nnx.initializers.constant(3), rngs=nnx.Rngs(0))
    assert run(model, jnp.ones(2)) == 21
