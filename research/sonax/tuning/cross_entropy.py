"""Cross-entropy that never holds all logits at once."""

import functools

import jax
import jax.numpy as jnp

from sonax import sharding
from sonax.tuning import target
from sonax.tuning.products import matmul, transposed

# Logits alive on a device at a time: about a CPU's cache, or enough to keep an accelerator's matrix units busy.
_CPU_LOGITS, _ACCELERATOR_LOGITS = 2**19, 2**27


@functools.partial(jax.custom_vjp, nondiff_argnums=(5,))
def cross_entropy(
    x_BTD: jax.Array,
    kernel_DV: jax.Array,
    bias_V: jax.Array,
    targets_BT: jax.Array,
    weights_BT: jax.Array,
    smoothing: float = 0.0,
) -> jax.Array:
    """The weighted sum of the losses of `x @ kernel + bias`. A target of weight 0 may be any integer.

    Time is taken in blocks, and each block's gradient is formed while its logits are at hand.
    """
    return _forward(x_BTD, kernel_DV, bias_V, targets_BT, weights_BT, smoothing)[0]


Gradients = tuple[jax.Array, jax.Array, jax.Array]


def _forward(
    x_BTD: jax.Array,
    kernel_DV: jax.Array,
    bias_V: jax.Array,
    targets_BT: jax.Array,
    weights_BT: jax.Array,
    smoothing: float,
) -> tuple[jax.Array, Gradients]:
    (batch, steps, width), size = x_BTD.shape, len(bias_V)
    shards = sharding.row_shards(mesh) if (mesh := sharding.current_mesh()) else 1
    rows = shards * max(256, (_CPU_LOGITS if target.on_cpu() else _ACCELERATOR_LOGITS) // size)
    x_BTD, kernel_DV = sharding.by_rows(x_BTD), sharding.whole(kernel_DV)
    kernel_VD = transposed(kernel_DV)
    blocks = min(steps, -(-batch * steps // rows))

    def blocked(array: jax.Array) -> jax.Array:
        array = jnp.pad(array, [(0, 0), (0, -steps % blocks)] + [(0, 0)] * (array.ndim - 2))
        return array.reshape(batch, blocks, -1, *array.shape[2:]).swapaxes(0, 1)

    def block(sums: Gradients, inputs: Gradients) -> tuple[Gradients, jax.Array]:
        x_ND, targets_N1, weights_N1 = (part.reshape(inputs[1].size, -1) for part in inputs)
        x_ND = x_ND.astype(kernel_DV.dtype)
        logits_NV = matmul(x_ND, kernel_DV, jnp.float32) + bias_V
        top_N1 = logits_NV.max(-1, keepdims=True)
        odds_NV = jnp.exp(logits_NV - top_N1)
        total_N1 = odds_NV.sum(-1, keepdims=True)
        hit_N1 = (1 - smoothing) * jnp.take_along_axis(logits_NV, targets_N1, axis=-1, mode="clip")
        if smoothing:
            hit_N1 += smoothing * logits_NV.mean(-1, keepdims=True)
        loss = (weights_N1 * (jnp.log(total_N1) + top_N1 - hit_N1)).sum()
        wanted_NV = (jnp.arange(size) == targets_N1) * (1 - smoothing) + smoothing / size
        slope_NV = (odds_NV * (weights_N1 / total_N1) - weights_N1 * wanted_NV).astype(kernel_DV.dtype)
        update = (loss, matmul(transposed(x_ND), slope_NV), matmul(jnp.ones(len(x_ND)), slope_NV))
        return jax.tree.map(jnp.add, sums, update), matmul(slope_NV, kernel_VD).reshape(batch, -1, width)

    zeros = (jnp.zeros(()), jnp.zeros(kernel_DV.shape), jnp.zeros(size))
    inputs = (blocked(x_BTD), blocked(targets_BT), blocked(weights_BT.astype(jnp.float32)))
    (loss, kernel_slope, bias_slope), x_slope = jax.lax.scan(block, zeros, inputs)
    x_slope = x_slope.swapaxes(0, 1).reshape(batch, -1, width)[:, :steps]
    return loss, (x_slope.astype(x_BTD.dtype), kernel_slope.astype(kernel_DV.dtype), bias_slope.astype(bias_V.dtype))


def _backward(_: float, slopes: Gradients, scale: jax.Array) -> tuple[jax.Array | None, ...]:
    return *((scale * slope).astype(slope.dtype) for slope in slopes), None, None


cross_entropy.defvjp(_forward, _backward)
