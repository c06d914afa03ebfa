"""The pre-norm attention branches of a transformer block."""

import jax
import jax.numpy as jnp
from flax import nnx, struct

from sonax.layers.cache import KeysAndValues, write
from sonax.layers.config import StackConfig
from sonax.layers.positions import Mask, Span, rotate
from sonax.tuning.attention import attend


class Memory(struct.PyTreeNode):
    """Encoded states, for cross-attention to read. They may have fewer rows than the queries: beams share theirs."""

    states_BSD: jax.Array
    segments_BS: jax.Array | None  # None if no row has padding
    layers: tuple[KeysAndValues | None, ...] | None = None  # from `Stack.precompute`
    empty_every: int = struct.field(pytree_node=False, default=0)  # the last of every so many rows is all padding

    @property
    def real_BS(self) -> jax.Array:
        return jnp.ones(self.states_BSD.shape[:2], bool) if self.segments_BS is None else self.segments_BS > 0


class SelfAttention(nnx.Module):
    def __init__(self, config: StackConfig, *, rngs: nnx.Rngs):
        self.config = config
        self.norm = config.make_norm(rngs)
        self.qkv = config.input_projection((config.heads + 2 * config.groups) * config.per_head, rngs)
        self.out = config.output_projection(config.heads * config.per_head, rngs)

    def __call__(
        self, x_BTD: jax.Array, mask: Mask, bias_HTS: jax.Array | None, cached: tuple[KeysAndValues, jax.Array] | None
    ) -> tuple[jax.Array, KeysAndValues]:
        """`cached` holds the keys and values of earlier steps, and each row's count of them."""
        config, shared = self.config, self.config.heads // self.config.groups
        *queries, k, v = split_heads(self.qkv(self.norm(x_BTD)), config.groups, shared + 2)
        q = queries[0] if shared == 1 else jnp.stack(queries, axis=2).reshape(len(k), -1, *k.shape[2:])
        if config.rope_base:
            q, k = (rotate(x, mask.queries.positions_BT, config.rope_base, config.rope_scaling) for x in (q, k))
        if cached is not None:
            (keys, values), written_B = cached
            k, v = write(keys, k, written_B, axis=2), write(values, v, written_B, axis=2)
        elif config.centre_keys:
            k -= k[:, :, :1]
        k_BHSd, v_BHSd = (x if shared == 1 else x.repeat(shared, axis=1) for x in (k, v))
        return self.out(join_heads(attend(q * config.score_scale, k_BHSd, v_BHSd, mask, bias_HTS))), (k, v)


class CrossAttention(nnx.Module):
    def __init__(self, config: StackConfig, *, rngs: nnx.Rngs):
        self.config = config
        self.norm = config.make_norm(rngs)
        self.q = config.input_projection(config.heads * config.per_head, rngs)
        self.kv = config.input_projection(2 * config.heads * config.per_head, rngs)
        self.out = config.output_projection(config.heads * config.per_head, rngs)

    def __call__(self, x_BTD: jax.Array, span: Span, memory: Memory, cached: KeysAndValues | None) -> jax.Array:
        q_BHTd, mask = self.queries(x_BTD, span, memory)
        k_BHSd, v_BHSd = cached or self.keys_and_values(memory)
        return self.out(join_heads(attend(q_BHTd, k_BHSd, v_BHSd, mask))).reshape(x_BTD.shape)

    def queries(self, x_BTD: jax.Array, span: Span, memory: Memory) -> tuple[jax.Array, Mask | None]:
        """Rows that share a row of memory are joined end to end."""
        rows, segments_BS = len(memory.states_BSD), memory.segments_BS
        q_BTD = self.q(self.norm(x_BTD)) * self.config.score_scale
        (q_BHTd,) = split_heads(q_BTD.reshape(rows, -1, q_BTD.shape[-1]), self.config.heads, 1)
        joined = Span(*(part.reshape(rows, -1) for part in span))
        keys = Span(segments_BS, segments_BS)
        return q_BHTd, None if segments_BS is None else Mask(joined, keys, kernel=self.config.kernel)

    def keys_and_values(self, memory: Memory) -> KeysAndValues:
        k_BHSd, v_BHSd = split_heads(self.kv(memory.states_BSD), self.config.heads, 2)
        return k_BHSd, v_BHSd


def split_heads(x_BTD: jax.Array, heads: int, parts: int) -> tuple[jax.Array, ...]:
    """Unpacks a fused projection. Heads are outermost in it, so it shards by head."""
    return jnp.unstack(x_BTD.reshape(*x_BTD.shape[:2], heads, parts, -1).transpose(3, 0, 2, 1, 4))


def join_heads(x_BHTd: jax.Array) -> jax.Array:
    return x_BHTd.swapaxes(1, 2).reshape(x_BHTd.shape[0], x_BHTd.shape[2], -1)
