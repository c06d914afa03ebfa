import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sonax.layers.positions import Mask, Span
from sonax.tuning import decode_kernels, pallas, target
from sonax.tuning.attention import attend

Q, K, V = jnp.array(np.random.default_rng(0).normal(size=(3, 1, 2, 200, 64)), jnp.float32) / 3
SPAN = Span.of(jnp.array([[1] * 70 + [2] * 110 + [0] * 20]))
HIDDEN = Span.of(jnp.array([[1] * 150 + [3] * 50]))  # keys, of which the second example sees none
CALLS = {"tpu": "tpu_custom_call", "cuda": "triton"}
MASKS = {
    "causal": Mask(SPAN, SPAN, causal=True),
    "encoder": Mask(SPAN, SPAN),
    "window": Mask(SPAN, SPAN, causal=True, window=32),
    "cross": Mask(SPAN, HIDDEN),
}
SERVED = [("cuda", "causal"), ("cuda", "encoder"), *(("tpu", name) for name in MASKS)]


def with_gradients(attention, mask):
    return jax.jit(jax.value_and_grad(lambda *qkv: (attention(*qkv, mask) * V).sum(), (0, 1, 2)))


def independent(q, k, v, mask):
    visible = mask.visible_BTS[:, None]
    y = jax.nn.dot_product_attention(*(x.swapaxes(1, 2) for x in (q, k, v)), mask=visible, scale=1.0)
    return y.swapaxes(1, 2) * visible.any(-1, keepdims=True)


def lowered(function, platform, *arguments):
    unchecked = [jax.export.DisabledSafetyCheck.custom_call("__gpu$xla.gpu.triton")]
    h100 = jax.sharding.AbstractDevice("NVIDIA H100", None, "gpu") if platform == "cuda" else None
    mesh = jax.sharding.AbstractMesh((), (), abstract_device=h100)
    with jax.sharding.use_abstract_mesh(mesh), target.tracing_for(platform):
        return jax.export.export(function, platforms=[platform], disabled_checks=unchecked)(*arguments).mlir_module()


@pytest.mark.parametrize(("platform", "name"), SERVED)
def test_a_kernel_is_the_default_and_is_right_with_its_gradients(platform, name):
    assert CALLS[platform] in lowered(with_gradients(attend, MASKS[name]), platform, Q, K, V)
    kernel = pallas.flash if platform == "cuda" else pallas.splash
    got, wanted = (jax.tree.leaves(with_gradients(each, MASKS[name])(Q, K, V)) for each in (kernel, independent))
    for ours, plain in zip(got, wanted, strict=True):
        np.testing.assert_allclose(ours, plain, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("mask", [MASKS["window"], MASKS["cross"], Mask(SPAN, SPAN, kernel="xla")])
def test_a_gpu_takes_the_plain_path_where_its_kernel_would_be_wrong_or_is_turned_off(mask):
    assert CALLS["cuda"] not in lowered(with_gradients(attend, mask), "cuda", Q, K, V)


def test_decode_reads_only_the_filled_blocks_and_lowers():
    q, k, v = Q[:, :, :1], *(x[:, :, :192].at[:, :, 128:].set(jnp.nan) for x in (K, V))
    slots = Span.of(jnp.array([[1] * 30 + [0] * 10 + [1] * 60 + [0] * 92]))
    mask = Mask(Span.at(jnp.array([99])), slots, filled=jnp.array(100), kernel="pallas")
    wanted = independent(q, jnp.nan_to_num(k), jnp.nan_to_num(v), mask)
    for kernel in (decode_kernels.on_tpu, decode_kernels.on_gpu):
        np.testing.assert_allclose(kernel(q, k, v, mask), wanted, atol=1e-5)
    for platform, call in CALLS.items():
        assert call in lowered(jax.jit(lambda *qkv: attend(*qkv, mask)), platform, q, k, v)


def test_a_step_of_cross_attention_on_a_gpu_may_see_nothing():
    q, k, v = (jnp.tile(x, (2, 1, 1, 1)) for x in (Q[:, :, :1], K[:, :, :48], V[:, :, :48]))
    mask = Mask(Span.at(jnp.array([5, 5])), Span.padded(jnp.array([40, 0]), 48))
    np.testing.assert_allclose(decode_kernels.on_gpu(q, k, v, mask), independent(q, k, v, mask), atol=1e-5)
    assert CALLS["cuda"] in lowered(jax.jit(lambda *qkv: attend(*qkv, mask)), "cuda", q, k, v)
