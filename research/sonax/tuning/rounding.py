"""Transformers and convolutions with rounded products, for a CPU that multiplies bfloat16 twice as fast as float32.

Sums, norms and the residual stream stay in float32. XLA uses those instructions only if a product's result is float32
and its right operand is not transposed. It has no fast product for a single query, so those are written as sums of
slices, which it fuses into one loop.
"""

import functools
import math
import operator
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.layers.attention import CrossAttention, Memory, SelfAttention, join_heads, split_heads
from sonax.layers.cache import KeysAndValues, write
from sonax.layers.convolution import Conv
from sonax.layers.lora import kernel_of
from sonax.layers.positions import Mask, Span
from sonax.layers.weights import swap
from sonax.tuning import reference, target
from sonax.tuning.attention import BLOCK, attend, is_decoding
from sonax.tuning.cross_attention import DecodingCrossAttention
from sonax.tuning.products import is_plain_conv, matmul, taps
from sonax.tuning.softmax import Partial

_QUERY_BLOCK = 512
_FEW_QUERIES = 8
_MOST_TERMS = 64
_SHIFT, _TOP = 100, 100  # scores above the mean, in bits, of up to the sum of these need no pass for their maximum


def pays() -> bool:
    return target.cpu_has_bfloat16()


def rounded[M: nnx.Module](module: M) -> M:
    """Changes `module` in place. Call it within a compiled function, and before any loop."""
    return swap(swap(module, _dense), _attention)


def with_rounded_kernels[M: nnx.Module](module: M) -> M:
    """Changes `module` in place and for good, so that each call reads half as much."""
    layers: list[Any] = [x for _, x in nnx.iter_modules(module) if type(x) is nnx.Linear or is_plain_conv(x)]
    for layer, kernel in zip(layers, _all_rounded([layer.kernel[...] for layer in layers]), strict=True):
        layer.kernel.set_value(kernel)
        if type(layer) is Conv:
            layer.conv_general_dilated = _convolution
        else:
            layer.dot_general = _flat
    return module


@jax.jit
def _all_rounded(kernels: list[jax.Array]) -> list[jax.Array]:
    return [kernel.astype(jnp.bfloat16) for kernel in kernels]


def _flat(x: jax.Array, kernel_DF: jax.Array, *_: Any, **__: Any) -> jax.Array:
    return product(x.reshape(-1, x.shape[-1]), kernel_DF).reshape(*x.shape[:-1], -1)


def _dense(_: str, layer: Any) -> nnx.Module | None:
    if is_plain_conv(layer):
        layer.conv_general_dilated = _convolution
    return _Linear(layer) if type(layer) in (nnx.Linear, nnx.LoRALinear) else None


def _attention(_: str, layer: Any) -> nnx.Module | None:
    if isinstance(layer, DecodingCrossAttention):
        return _CrossAttention(layer.plain)
    return _SelfAttention(layer) if type(layer) is SelfAttention and not layer.config.rope_base else None


def product(x: jax.Array, y: jax.Array) -> jax.Array:
    return matmul(x, y.astype(jnp.bfloat16))


def _convolution(x_BTC: jax.Array, kernel_WCD: jax.Array, strides: tuple[int], *_: Any, **__: Any) -> jax.Array:
    """One product. The taps are laid side by side before it or after it, whichever is narrower."""
    (size, inputs, outputs), last = kernel_WCD.shape, x_BTC.shape[1] + 1 - len(kernel_WCD)
    if outputs < inputs and strides[0] == 1:
        y_BTWD = _flat(x_BTC, kernel_WCD.swapaxes(0, 1).reshape(inputs, -1)).reshape(*x_BTC.shape[:2], size, outputs)
        return functools.reduce(operator.add, (y_BTWD[:, at : at + last, at] for at in range(size)))
    bits_BTC = jax.lax.bitcast_convert_type(x_BTC.astype(jnp.bfloat16), jnp.uint16)  # or XLA copies them as float32
    bits_BTW = taps(bits_BTC, size, strides[0])
    return _flat(jax.lax.bitcast_convert_type(bits_BTW, jnp.bfloat16), kernel_WCD.reshape(-1, outputs))


def rounded_kernel(kernel_DV: jax.Array) -> jax.Array:
    """What `product` reads fastest. Make it in a program of its own if the kernel is a transposed table."""
    return jax.lax.optimization_barrier(kernel_DV.astype(jnp.bfloat16))


class _Linear(nnx.Module):
    def __init__(self, plain: nnx.Linear):
        self.kernel_DF = nnx.data(rounded_kernel(kernel_of(plain)))
        self.bias: Any = plain.bias

    def __call__(self, x: jax.Array) -> jax.Array:
        y = _flat(x, self.kernel_DF)
        return y if self.bias is None else y + self.bias[...]


class _SelfAttention(nnx.Module):
    def __init__(self, plain: SelfAttention):
        self.plain, self.norm = plain, plain.norm

    def __call__(self, x_BTD: jax.Array, mask: Mask, bias_HTS: Any, cached: Any) -> tuple[jax.Array, KeysAndValues]:
        plain, segments_BT = self.plain, mask.keys.segments_BT
        whole = not mask.causal and isinstance(segments_BT, np.ndarray) and (segments_BT == 1).all()
        if bias_HTS is not None or not (whole or is_decoding(mask)):
            return plain(x_BTD, mask, bias_HTS, cached)
        q, k, v = split_heads(plain.qkv(plain.norm(x_BTD)), plain.config.heads, 3)
        q *= plain.config.score_scale
        if cached is None:
            return plain.out(join_heads(attend_all(q, k, v))), (k, v)
        k, v = (write(old, new, cached[1], axis=2) for old, new in zip(cached[0], (k, v), strict=True))
        return plain.out(join_heads(attend_cache(q, k, v, mask.visible_BTS, mask.filled))), (k, v)


class _CrossAttention(nnx.Module):
    """Keeps the keys and values of a memory without padding in int8, since every step reads them all."""

    def __init__(self, plain: CrossAttention):
        self.plain = plain

    def keys_and_values(self, memory: Memory) -> Any:
        def of_row(states_SD: jax.Array) -> tuple[jax.Array, ...]:
            k_1HSd, v_1HSd = self.plain.keys_and_values(Memory(states_SD[None], None))
            (keys, key_scales, _), values = _in_int8(k_1HSd), _in_int8(v_1HSd)  # a shift of all keys changes nothing
            return tuple(x[0] for x in (keys.mT, key_scales, *values))

        return jax.lax.map(of_row, memory.states_BSD)

    def __call__(self, x_BTD: jax.Array, span: Span, memory: Memory, cached: Any) -> jax.Array:
        q_BHTd, mask = self.plain.queries(x_BTD, span, memory)
        assert mask is None
        if cached is None:
            y_BHTd = attend_all(q_BHTd, *self.plain.keys_and_values(memory))
        else:
            k_BHdS, key_scales_BH1d, v_BHSd, value_scales_BH1d, means_BH1d = cached
            y_BHTd = _attend_int8(q_BHTd * key_scales_BH1d, k_BHdS, v_BHSd) * value_scales_BH1d + means_BH1d
        return self.plain.out(join_heads(y_BHTd)).reshape(x_BTD.shape)


@jax.jit
def _in_int8(x_BHSd: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Values, scales and offsets, the last two for each channel."""
    low_BH1d, high_BH1d = x_BHSd.min(2, keepdims=True), x_BHSd.max(2, keepdims=True)
    scales_BH1d, middles_BH1d = (high_BH1d - low_BH1d) / 254 + 1e-20, (high_BH1d + low_BH1d) / 2
    return jnp.rint((x_BHSd - middles_BH1d) / scales_BH1d).astype(jnp.int8), scales_BH1d, middles_BH1d


@jax.jit  # like the others here, so that it is traced once for all layers
def _attend_int8(q_BHTd: jax.Array, k_BHdS: jax.Array, v_BHSd: jax.Array) -> jax.Array:
    if q_BHTd.shape[2] > _FEW_QUERIES:
        return attend(q_BHTd, k_BHdS.mT.astype(jnp.float32), v_BHSd.astype(jnp.float32), None)
    # Tied to the queries, they cannot be widened to float32 once and for all, outside the decode loop.
    q_BHTd, k_BHdS, v_BHSd = jax.lax.optimization_barrier((q_BHTd, k_BHdS, v_BHSd))
    scores_BHTS = _looped(q_BHTd, k_BHdS)
    odds_BHTS = jnp.exp(scores_BHTS - scores_BHTS.max(-1, keepdims=True))
    return _looped(odds_BHTS, v_BHSd) / odds_BHTS.sum(-1, keepdims=True)


def _looped(x_TK: jax.Array, y_KN: jax.Array) -> jax.Array:
    """`x @ y` for a few rows, with any leading axes."""
    size = x_TK.shape[-1]
    step = min(n for n in range(1, size + 1) if size % n == 0 and size // n <= _MOST_TERMS)
    parts = (slice(at, at + step) for at in range(0, size, step))
    return _summed((x_TK[..., part, None] * y_KN[..., None, part, :].astype(jnp.float32) for part in parts), -2)


def _summed(terms: Iterable[jax.Array], axis: int) -> jax.Array:
    """Adds the terms up, and then along an axis. Dropping a bit in between keeps XLA from unfusing the first part."""
    return jax.lax.reduce_precision(functools.reduce(operator.add, terms), 8, 22).sum(axis)


def _exp2(x: jax.Array) -> jax.Array:
    """Two to the power of x to within 1%, built as the bits of a bfloat16. It is never 0 or infinite."""
    bits = (x * 128 + (127 * 128 + 0.5)).clip(128, 254 * 128).astype(jnp.int32).astype(jnp.int16)
    fraction = bits & 127  # the mantissa, which so far runs straight from one power of two to the next
    return jax.lax.bitcast_convert_type(bits - (((fraction * (128 - fraction) >> 3) * 11 + 256) >> 9), jnp.bfloat16)


@jax.jit
def attend_cache(
    q_BH1d: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, visible_B1S: jax.Array, filled: Any
) -> jax.Array:
    """`attend` for one step, which reads the filled blocks of a cache without copying them."""
    visible_B11S, width = visible_B1S[:, None], q_BH1d.shape[-1]

    def add(number: jax.Array, so_far: Partial) -> Partial:
        first, size = number * BLOCK, math.gcd(width, 16)

        def keys(at: int) -> jax.Array:
            return jax.lax.dynamic_slice(k_BHSd, (0, 0, first, at), (*k_BHSd.shape[:2], BLOCK, size))

        def values(at: int) -> jax.Array:
            return jax.lax.dynamic_slice_in_dim(v_BHSd, first + at, 8, axis=2)

        scores = _summed((q_BH1d[..., at : at + size] * keys(at) for at in range(0, width, size)), -1)[:, :, None]
        scores = jnp.where(jax.lax.dynamic_slice_in_dim(visible_B11S, first, BLOCK, axis=3), scores, reference.MASKED)
        odds = jnp.exp(scores - (top := scores.max(-1, keepdims=True)))
        mixed = _summed((odds[:, :, 0, at : at + 8, None] * values(at) for at in range(0, BLOCK, 8)), 2)[:, :, None]
        return so_far.merge(Partial(top, odds.sum(-1, keepdims=True), mixed))

    blocks = -(-jnp.minimum(filled, k_BHSd.shape[2]) // BLOCK)
    return jax.lax.fori_loop(0, blocks, add, Partial.of_nothing(q_BH1d.shape)).result()


@jax.jit
def attend_all(q_BHTd: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array) -> jax.Array:
    """`attend` without a mask, a block of one head's queries at a time, so that the scores stay in the cache.

    With the keys centred, a row's best score is at least 0 and rarely huge, so a fixed shift serves for its maximum.
    """
    (batch, heads, steps, width), block = q_BHTd.shape, min(q_BHTd.shape[2], _QUERY_BLOCK)

    def attend_head(given: tuple[jax.Array, ...]) -> jax.Array:
        q_Td, k_Sd, v_Sd = given
        k_Sd = (k_Sd - k_Sd.mean(0)).astype(jnp.bfloat16)
        v_dS = jnp.pad(v_Sd.T, ((0, 1), (0, 0)), constant_values=1).astype(jnp.bfloat16)  # the ones sum the odds
        q_NdT = jnp.pad(q_Td * np.log2(np.e), ((0, -steps % block), (0, 0))).reshape(-1, block, width).mT
        k_Sd, v_dS = jax.lax.optimization_barrier((k_Sd, v_dS))
        y_NdT = jax.lax.map(lambda q_dT: product(v_dS, _exp2(product(k_Sd, q_dT) - _SHIFT)), q_NdT)
        return y_NdT.mT.reshape(-1, width + 1)[:steps]

    each = tuple(x.reshape(-1, *x.shape[2:]).astype(jnp.float32) for x in (q_BHTd, k_BHSd, v_BHSd))
    y_BHTd = jax.lax.map(attend_head, each).reshape(batch, heads, steps, -1)
    fits = y_BHTd[..., -1].max() < 2.0**_TOP
    plainly = functools.partial(attend, q_BHTd, k_BHSd, v_BHSd, None)
    return jax.lax.cond(fits, lambda: y_BHTd[..., :-1] / y_BHTd[..., -1:], lambda: plainly().astype(jnp.float32))
