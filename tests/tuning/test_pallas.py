import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.pallas import tpu as pltpu

from sonax.layers.positions import Mask, Span
from sonax.tuning import pallas
from sonax.tuning.attention import attend

Q, K, V = jnp.array(np.random.default_rng(0).normal(size=(3, 1, 2, 200, 64)), jnp.float32) / 3
SPAN = Span.of(jnp.array([[1] * 70 + [2] * 110 + [0] * 20]))
CALLS = {"tpu": "tpu_custom_call", "cuda": "triton"}


def with_gradients(attention):
    return jax.jit(jax.value_and_grad(lambda *qkv: (attention(*qkv) * V).sum(), (0, 1, 2)))


def lowered(function, platform, *arguments):
    unchecked = [jax.export.DisabledSafetyCheck.custom_call("__gpu$xla.gpu.triton")]
    h100 = jax.sharding.AbstractDevice("NVIDIA H100", None, "gpu") if platform == "cuda" else None
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=h100)):
        return jax.export.export(function, platforms=[platform], disabled_checks=unchecked)(*arguments).mlir_module()


@pytest.mark.parametrize("kernel", [pallas.tpu_flash, functools.partial(pallas.gpu_flash, interpret=True)], ids=CALLS)
def test_flash_equals_the_plain_path_with_gradients(kernel):
    wanted = with_gradients(lambda *qkv: attend(*qkv, Mask(SPAN, SPAN, causal=True)))(Q, K, V)
    with pltpu.force_tpu_interpret_mode(pltpu.InterpretParams() if kernel is pallas.tpu_flash else None):
        got = with_gradients(lambda *qkv: pallas.tiled(functools.partial(kernel, causal=True), *qkv, SPAN.segments_BT))(
            Q, K, V
        )
    for ours, plain in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(ours, plain, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("platform", CALLS)
def test_flash_lowers(platform):
    function = with_gradients(lambda *qkv: attend(*qkv, Mask(SPAN, SPAN, causal=True, kernel="pallas")))
    assert CALLS[platform] in lowered(function, platform, Q, K, V)


def test_decode_reads_only_the_filled_blocks_and_lowers():
    q, k, v = Q[:, :, :1], *(x[:, :, :192].at[:, :, 128:].set(jnp.nan) for x in (K, V))
    slots = Span.of(jnp.array([[1] * 30 + [0] * 10 + [1] * 60 + [0] * 92]))
    mask = Mask(Span.at(jnp.array([99])), slots, filled=jnp.array(100), kernel="pallas")
    wanted = jax.nn.dot_product_attention(
        *(x[:, :, :100].swapaxes(1, 2) for x in (q, k, v)), mask=mask.visible_BTS[..., :100], scale=1.0
    )
    arguments = (q, k, v, mask.visible_BTS[:, 0], mask.filled)
    with pltpu.force_tpu_interpret_mode():
        on_tpu = pallas.tpu_decode(*arguments)
    for got in (on_tpu, pallas.gpu_decode(*arguments, interpret=True), attend(q, k, v, mask)):
        np.testing.assert_allclose(got, wanted.swapaxes(1, 2), atol=1e-5)
    for platform, call in CALLS.items():
        assert call in lowered(jax.jit(lambda *qkv: attend(*qkv, mask)), platform, q, k, v)
