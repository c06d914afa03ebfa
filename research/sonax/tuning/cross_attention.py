"""Cross-attention for decoding, where a few queries read the same memory at every step."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.attention import CrossAttention, Memory, join_heads, split_heads
from sonax.layers.cache import KeysAndValues
from sonax.layers.lora import kernel_of
from sonax.layers.positions import Span
from sonax.tuning import target
from sonax.tuning.attention import attend

_LONG_MEMORY = 512


class DecodingCrossAttention(nnx.Module):
    """Skips the rows whose memory is empty, and never projects a long memory."""

    def __init__(self, plain: CrossAttention):
        self.plain = plain
        keys_1HDd, values_1HDd = split_heads(kernel_of(plain.kv)[None], plain.config.heads, 2)
        self.keys_HdD, self.values_HDd = nnx.data(keys_1HDd[0].mT), nnx.data(values_1HDd[0])

    def keys_and_values(self, memory: Memory) -> KeysAndValues | None:
        if memory.states_BSD.shape[1] > _LONG_MEMORY:
            return None
        return self.plain.keys_and_values(_without_empty(memory, _skipped(memory)))

    def __call__(self, x_BTD: jax.Array, span: Span, memory: Memory, cached: KeysAndValues | None) -> jax.Array:
        if memory.layers is None:
            return self.plain(x_BTD, span, memory, cached)
        shape, every = x_BTD.shape, _skipped(memory)
        x_BTD, span, memory = _without_empty((x_BTD, span, memory.replace(layers=None)), every)
        y_BTD = self._unprojected(x_BTD, span, memory) if cached is None else self.plain(x_BTD, span, memory, cached)
        if not every:
            return y_BTD
        y_NGTD = y_BTD.reshape(-1, every - 1, *y_BTD.shape[1:])
        nothing_N1TD = jnp.zeros_like(y_NGTD[:, :1]) + (0 if self.plain.out.bias is None else self.plain.out.bias[...])
        return jnp.concatenate([y_NGTD, nothing_N1TD], axis=1).reshape(shape)

    def _unprojected(self, x_BTD: jax.Array, span: Span, memory: Memory) -> jax.Array:
        """Projects the few queries and results instead of the many states, which every layer then reads as they are.

        A key bias shifts all of a query's scores alike, so it drops out.
        """
        (q_BHTd, mask), heads = self.plain.queries(x_BTD, span, memory), self.plain.config.heads
        mask = mask and dataclasses.replace(mask, queries=Span(*(jnp.tile(part, heads) for part in mask.queries)))
        q_BHTD = jnp.einsum("bhtd,hdx->bhtx", q_BHTd, self.keys_HdD)
        states_B1SD = memory.states_BSD[:, None].astype(q_BHTd.dtype)
        mixed = attend(q_BHTD.reshape(len(q_BHTD), 1, -1, q_BHTD.shape[-1]), states_B1SD, states_B1SD, mask)
        y_BHTd = jnp.einsum("bhtx,hxd->bhtd", mixed.reshape(q_BHTD.shape), self.values_HDd)
        if (bias := self.plain.kv.bias) is not None:
            y_BHTd += split_heads(bias[...][None, None], heads, 2)[1]
        return self.plain.out(join_heads(y_BHTd)).reshape(x_BTD.shape)


def _skipped(memory: Memory) -> int:
    """An accelerator would spend more on launching the extra kernels than it saves."""
    return memory.empty_every if target.on_cpu() else 0


def _without_empty(tree: Any, every: int) -> Any:
    if not every:
        return tree
    return jax.tree.map(lambda x: x.reshape(-1, every, *x.shape[1:])[:, :-1].reshape(-1, *x.shape[1:]), tree)
