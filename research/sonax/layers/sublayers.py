"""The pre-norm branches of a transformer block."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers import cache as kv
from sonax.layers.attention import View, attend
from sonax.layers.basic import ACTIVATIONS, Dropout
from sonax.layers.config import StackConfig
from sonax.layers.convolution import Depthwise
from sonax.layers.positions import Span, rotate

_LONG_MEMORY = 512


class Memory(NamedTuple):
    """What cross-attention reads. It may have fewer rows than the queries: beams share theirs."""

    states_BSD: jax.Array
    segments_BS: jax.Array | None
    layers: tuple[kv.KeysAndValues, ...] | None = None
    blank_every: int | None = None  # every so many rows of queries, the last has no row here and hears nothing

    @property
    def long(self) -> bool:
        return self.states_BSD.shape[1] > _LONG_MEMORY

    def without_blanks(self, every: int) -> "Memory":
        return _without_blanks(self, every)

    @property
    def real_BS(self) -> jax.Array:
        return jnp.ones(self.states_BSD.shape[:2], bool) if self.segments_BS is None else self.segments_BS > 0


class Pass(NamedTuple):
    """What all layers of one call share."""

    view: View | None
    rotation: tuple[jax.Array, jax.Array] | None
    written_B: jax.Array | None
    drop: Dropout


def _without_blanks(tree: Any, every: int) -> Any:
    return jax.tree.map(lambda x: x.reshape(-1, every, *x.shape[1:])[:, :-1].reshape(-1, *x.shape[1:]), tree)


def _split_heads(x_BTD: jax.Array, heads: int, parts: int) -> jax.Array:
    """Unpacks a fused projection. Heads are outermost in it, so it shards by head."""
    return x_BTD.reshape(*x_BTD.shape[:2], heads, parts, -1).transpose(3, 0, 2, 1, 4)


def _join_heads(x_BHTd: jax.Array) -> jax.Array:
    return x_BHTd.swapaxes(1, 2).reshape(x_BHTd.shape[0], x_BHTd.shape[2], -1)


class SelfAttention(nnx.Module):
    def __init__(self, config: StackConfig):
        self.config = config
        self.norm = config.make_norm()
        self.qkv = config.entry(3 * config.heads * config.per_head)
        self.out = config.exit(config.heads * config.per_head)

    def __call__(
        self, x_BTD: jax.Array, shared: Pass, bias_HTS: jax.Array | None, ring: kv.KeysAndValues | None
    ) -> tuple[jax.Array, kv.KeysAndValues]:
        q, k, v = jnp.unstack(_split_heads(self.qkv(self.norm(x_BTD)), self.config.heads, 3))
        if shared.rotation:
            q, k = rotate(q, *shared.rotation), rotate(k, *shared.rotation)
        if ring is not None and shared.written_B is not None:
            k, v = kv.write(ring[0], k, shared.written_B, 2), kv.write(ring[1], v, shared.written_B, 2)
        return self.out(_join_heads(attend(q * self.config.score_scale, k, v, shared.view, bias_HTS))), (k, v)


class CrossAttention(nnx.Module):
    def __init__(self, config: StackConfig):
        self.config = config
        self.norm = config.make_norm()
        self.q = config.entry(config.heads * config.per_head)
        self.kv = config.entry(2 * config.heads * config.per_head)
        self.out = config.exit(config.heads * config.per_head)

    def __call__(self, x_BTD: jax.Array, span: Span, memory: Memory, number: int) -> jax.Array:
        if not (every := memory.blank_every):
            return self._hear(x_BTD, span, memory, number)
        hearing_BTD, span = _without_blanks((x_BTD, span), every)
        y_BTD = self._hear(hearing_BTD, span, memory, number)
        y_NGTD = y_BTD.reshape(-1, every - 1, *y_BTD.shape[1:])
        nothing_N1TD = jnp.zeros_like(y_NGTD[:, :1]) + (0 if self.out.bias is None else self.out.bias.get_value())
        return jnp.concatenate([y_NGTD, nothing_N1TD], axis=1).reshape(x_BTD.shape)

    def _hear(self, x_BTD: jax.Array, span: Span, memory: Memory, number: int) -> jax.Array:
        rows, view = len(memory.states_BSD), None
        q_BTD = self.q(self.norm(x_BTD)) * self.config.score_scale
        q = _split_heads(q_BTD.reshape(rows, -1, q_BTD.shape[-1]), self.config.heads, 1)[0]
        absorbed = memory.layers is not None and memory.long
        if memory.segments_BS is not None:
            queries = Span(*(jnp.tile(part.reshape(rows, -1), self.config.heads if absorbed else 1) for part in span))
            view = View(queries, Span(memory.segments_BS, memory.segments_BS))
        k, v = memory.layers[number] if memory.layers else self.project(memory.states_BSD)
        attended = self._absorbed(q, k, v, memory.states_BSD, view) if absorbed else attend(q, k, v, view)
        return self.out(_join_heads(attended)).reshape(x_BTD.shape)

    def projections(self) -> kv.KeysAndValues:
        """The key and value kernels, by head."""
        keys_HDd, values_HDd = _split_heads(self.kv.kernel.get_value()[None], self.config.heads, 2)[:, 0]
        return keys_HDd.mT, values_HDd

    def project(self, states_BSD: jax.Array) -> kv.KeysAndValues:
        k, v = jnp.unstack(_split_heads(self.kv(states_BSD), self.config.heads, 2))
        return k, v

    def _absorbed(
        self, q_BHTd: jax.Array, keys_HdD: jax.Array, values_HDd: jax.Array, states_BSD: jax.Array, view: View | None
    ) -> jax.Array:
        """Projects the few queries and results instead of the many states.

        Every layer then reads the same states rather than keys and values of its own, and none are
        computed. A key bias shifts all of a query's scores alike, so it drops out.
        """
        q_BHTD = jnp.einsum("bhtd,hdx->bhtx", q_BHTd, keys_HdD)
        states_B1SD = states_BSD[:, None].astype(q_BHTd.dtype)
        mixed = attend(q_BHTD.reshape(len(q_BHTD), 1, -1, q_BHTD.shape[-1]), states_B1SD, states_B1SD, view)
        y_BHTd = jnp.einsum("bhtx,hxd->bhtd", mixed.reshape(q_BHTD.shape), values_HDd)
        if self.kv.bias is None:
            return y_BHTd
        return y_BHTd + _split_heads(self.kv.bias.get_value()[None, None], self.config.heads, 2)[1]


class Mlp(nnx.Module):
    def __init__(self, config: StackConfig):
        self.activation = config.activation
        self.norm = config.make_norm()
        self.gate = config.entry(config.hidden) if config.gated else None
        self.up = config.entry(config.hidden)
        self.down = config.exit(config.hidden)

    def __call__(self, x_BTD: jax.Array) -> jax.Array:
        normed_BTD, activate = self.norm(x_BTD), ACTIVATIONS[self.activation]
        if self.gate is None:
            return self.down(activate(self.up(normed_BTD)))
        return self.down(activate(self.gate(normed_BTD)) * self.up(normed_BTD))


class ConformerConvolution(nnx.Module):
    """Uses a per-step norm where the paper has BatchNorm, so a clip never depends on its batch."""

    def __init__(self, config: StackConfig):
        self.norm = config.make_norm()
        self.glu = config.entry(2 * config.width)
        self.depthwise = Depthwise(config.width, config.conformer_kernel or 1)
        self.inner_norm = config.make_norm()
        self.out = config.exit(config.width)

    def __call__(self, x_BTD: jax.Array, span: Span) -> jax.Array:
        mixed_BTD = self.depthwise(jax.nn.glu(self.glu(self.norm(x_BTD))), span.segments_BT)
        return self.out(jax.nn.silu(self.inner_norm(mixed_BTD)))
