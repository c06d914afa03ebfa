import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sonax.layers.positions import Mask, Span
from sonax.tuning import kernels, target, tpu_decode
from sonax.tuning.attention import attend

Q, K, V = jnp.array(np.random.default_rng(0).normal(size=(3, 1, 2, 200, 64)), jnp.float32) / 3
SPAN = Span.of(jnp.array([[1] * 70 + [2] * 110 + [0] * 20]))
HIDDEN = Span.of(jnp.array([[1] * 150 + [3] * 50]))  # keys, of which the second example sees none
MASKS = {
    "causal": Mask(SPAN, SPAN, causal=True),
    "encoder": Mask(SPAN, SPAN),
    "window": Mask(SPAN, SPAN, causal=True, window=32),
    "cross": Mask(SPAN, HIDDEN),
}


def with_gradients(attention, mask):
    return jax.jit(jax.value_and_grad(lambda *qkv: (attention(*qkv, mask) * V).sum(), (0, 1, 2)))


def independent(q, k, v, mask):
    visible = mask.visible_BTS[:, None]
    y = jax.nn.dot_product_attention(*(x.swapaxes(1, 2) for x in (q, k, v)), mask=visible, scale=1.0)
    return y.swapaxes(1, 2) * visible.any(-1, keepdims=True)


def has_tpu_kernel(function, *arguments):
    with target.tracing_for("tpu"):
        return "tpu_custom_call" in jax.export.export(function, platforms=["tpu"])(*arguments).mlir_module()


def on_a_gpu(mask, dtype="bfloat16"):
    with target.tracing_for("cuda"):
        return kernels.choose(Q.astype(dtype), V.astype(dtype), mask)


def assert_right_with_its_gradients(kernel, mask):
    got, wanted = (jax.tree.leaves(with_gradients(each, mask)(Q, K, V)) for each in (kernel, independent))
    for ours, plain in zip(got, wanted, strict=True):
        np.testing.assert_allclose(ours, plain, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", MASKS)
def test_a_tpus_kernel_is_the_default_and_is_right(name):
    assert has_tpu_kernel(with_gradients(attend, MASKS[name]), Q, K, V)
    assert_right_with_its_gradients(kernels.splash, MASKS[name])


@pytest.mark.parametrize("name", ["causal", "encoder", "window"])
def test_a_gpus_kernel_is_the_default_and_is_given_the_right_mask(name):
    assert on_a_gpu(MASKS[name]) is kernels.flash
    assert_right_with_its_gradients(kernels.flash, MASKS[name])


def test_a_gpu_takes_the_plain_path_where_its_kernel_would_be_wrong_or_is_turned_off():
    assert on_a_gpu(MASKS["cross"]) is on_a_gpu(MASKS["causal"], "float32") is None
    assert on_a_gpu(Mask(SPAN, SPAN, kernel="xla")) is None


def test_decode_reads_only_the_filled_blocks_and_lowers():
    q, k, v = Q[:, :, :1], *(x[:, :, :192].at[:, :, 128:].set(jnp.nan) for x in (K, V))
    slots = Span.of(jnp.array([[1] * 30 + [0] * 10 + [1] * 60 + [0] * 92]))
    mask = Mask(Span.at(jnp.array([99])), slots, filled=jnp.array(100), kernel="pallas")
    wanted = independent(q, jnp.nan_to_num(k), jnp.nan_to_num(v), mask)
    np.testing.assert_allclose(tpu_decode.attend(q, k, v, mask), wanted, atol=1e-5)
    assert has_tpu_kernel(jax.jit(lambda *qkv: attend(*qkv, mask)), q, k, v)
