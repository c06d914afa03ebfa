"""The one transformer stack. T5, GPT-2, Whisper, Mimi's and the Conformer are its configurations."""

import dataclasses
import functools
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers import cache as kv
from sonax.layers.attention import View, attend
from sonax.layers.basic import ACTIVATIONS, NO_DROPOUT, Activation, Dropout, Linear, Norm
from sonax.layers.convolution import Depthwise
from sonax.layers.positions import RelativeBias, Span, rotate, rotation
from sonax.layers.weights import weight


@dataclasses.dataclass(frozen=True, kw_only=True)
class StackConfig:
    layers: int
    width: int
    heads: int
    hidden: int
    head_width: int | None = None
    norm: Literal["rms", "layer"] = "rms"
    norm_bias: bool = False
    norm_eps: float = 1e-6
    final_norm: bool = True
    bias: bool = False
    activation: Activation = "gelu_tanh"
    gated: bool = True
    scale_scores: bool = True
    rope_base: float | None = None
    relative_bias: Literal["none", "shared", "per_layer"] = "none"
    relative_buckets: int = 32
    relative_distance: int = 128
    window: int | None = None
    layer_scale: bool = False
    conformer_kernel: int | None = None
    init_std: float | None = None
    dropout: float = 0.0
    remat: bool = False

    def __post_init__(self) -> None:
        if min(self.layers, self.width, self.heads, self.hidden) < 1:
            raise ValueError("layers, width, heads and hidden must be positive")
        if self.head_width is None and self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")
        if self.rope_base and self.per_head % 2:
            raise ValueError(f"rotary embedding needs an even head width, got {self.per_head}")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be in [0, 1), got {self.dropout}")

    @property
    def per_head(self) -> int:
        return self.head_width or self.width // self.heads

    @property
    def score_scale(self) -> float:
        return self.per_head**-0.5 if self.scale_scores else 1.0

    def make_norm(self) -> Norm:
        return Norm(self.width, centre=self.norm == "layer", bias=self.norm_bias, eps=self.norm_eps)

    def entry(self, outputs: int) -> Linear:
        """A projection that reads the residual stream."""
        return Linear(self.width, outputs, bias=self.bias, std=self.init_std)

    def exit(self, inputs: int) -> Linear:
        """A projection that adds to the residual stream, and starts smaller the deeper the stack is."""
        std = (self.init_std or inputs**-0.5) * (2 * self.layers) ** -0.5
        return Linear(inputs, self.width, bias=self.bias, std=std)


class Memory(NamedTuple):
    """What cross-attention reads. It may have fewer rows than the queries: beams share theirs."""

    states_BSD: jax.Array
    segments_BS: jax.Array | None
    layers: tuple[kv.KeysAndValues, ...] | None = None


class _Pass(NamedTuple):
    """What all layers of one call share."""

    view: View | None
    rotation: tuple[jax.Array, jax.Array] | None
    written_B: jax.Array | None
    drop: Dropout


class Stack(nnx.Module):
    def __init__(self, config: StackConfig, *, causal: bool = False, cross: bool = False):
        self.config, self.causal = config, causal
        tables = {"none": 0, "shared": 1, "per_layer": config.layers}[config.relative_bias]
        self.biases = nnx.List(
            [RelativeBias(config.heads, config.relative_buckets, config.relative_distance) for _ in range(tables)]
        )
        self.layers = nnx.List([Block(config, cross) for _ in range(config.layers)])
        self.norm = config.make_norm() if config.final_norm else None

    def __call__(
        self,
        x_BTD: jax.Array,
        span: Span | None,
        *,
        keys: Span | None = None,
        memory: Memory | None = None,
        cache: kv.Cache | None = None,
        drop: Dropout = NO_DROPOUT,
    ) -> tuple[jax.Array, kv.Cache | None]:
        """Runs the steps in `span`, after those in `cache`. No span means whole rows, free of padding.

        `keys` gives the steps other segment ids as keys than they have as queries.
        """
        config, view, turn = self.config, None, None
        if span is not None:
            slots = keys or span
            if cache is not None:
                slots = Span(*(kv.write(*pair, cache.written_B, 1) for pair in zip(cache.slots, span, strict=True)))
            view = View(span, slots, self.causal, config.window)
            turn = rotation(span.positions_BT, config.per_head, config.rope_base) if config.rope_base else None
        shared = _Pass(view, turn, cache and cache.written_B, drop)
        biases = [table(x_BTD.shape[1]) for table in self.biases] or [None]

        x_BTD, rings = drop(x_BTD.astype(jnp.float32), config.dropout), []
        for number, layer in enumerate(self.layers):
            run = functools.partial(layer, shared=shared, memory=memory, number=number)
            x_BTD, ring = (jax.checkpoint(run) if config.remat else run)(
                x_BTD, biases[number % len(biases)], cache and cache.layers[number]
            )
            rings.append(ring)
        if cache is not None:
            cache = kv.Cache(tuple(rings), slots, cache.written_B + x_BTD.shape[1])
        return (x_BTD if self.norm is None else self.norm(x_BTD)), cache

    def empty_cache(self, batch: int, slots: int) -> kv.Cache:
        shape = (batch, self.config.heads, slots, self.config.per_head)
        dtype = self.layers[0].attention.out.kernel.get_value().dtype
        layers = tuple((jnp.zeros(shape, dtype), jnp.zeros(shape, dtype)) for _ in self.layers)
        span = Span(jnp.zeros((batch, slots), jnp.int32), jnp.zeros((batch, slots), jnp.int32))
        return kv.Cache(layers, span, jnp.zeros(batch, jnp.int32))

    def remember(self, memory: Memory) -> Memory:
        """Projects a memory once, ahead of decoding."""
        return memory._replace(layers=tuple(layer.cross.project(memory.states_BSD) for layer in self.layers))


class Block(nnx.Module):
    """Pre-norm residual block. A Conformer's adds a convolution between two half-step MLPs."""

    def __init__(self, config: StackConfig, cross: bool):
        self.config = config
        conformer = config.conformer_kernel is not None
        self.first_mlp = Mlp(config) if conformer else None
        self.attention = SelfAttention(config)
        self.cross = CrossAttention(config) if cross else None
        self.convolution = ConformerConvolution(config) if conformer else None
        self.mlp = Mlp(config)
        self.attention_scale = weight(config.width, mean=0.01) if config.layer_scale else None
        self.mlp_scale = weight(config.width, mean=0.01) if config.layer_scale else None

    def __call__(
        self,
        x_BTD: jax.Array,
        bias_HTS: jax.Array | None,
        ring: kv.KeysAndValues | None,
        *,
        shared: _Pass,
        memory: Memory | None,
        number: int,
    ) -> tuple[jax.Array, kv.KeysAndValues]:
        def branch(y_BTD: jax.Array, scale: nnx.Param | None = None) -> jax.Array:
            return shared.drop(y_BTD if scale is None else y_BTD * scale.get_value(), self.config.dropout)

        span = shared.view.queries if shared.view else None
        share = 1.0 if self.first_mlp is None else 0.5
        if self.first_mlp is not None:
            x_BTD += share * branch(self.first_mlp(x_BTD))
        attended_BTD, ring = self.attention(x_BTD, shared, bias_HTS, ring)
        x_BTD += branch(attended_BTD, self.attention_scale)
        if self.cross is not None and memory is not None and span is not None:
            x_BTD += branch(self.cross(x_BTD, span, memory, number))
        if self.convolution is not None and span is not None:
            x_BTD += branch(self.convolution(x_BTD, span))
        return x_BTD + share * branch(self.mlp(x_BTD), self.mlp_scale), ring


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
        self, x_BTD: jax.Array, shared: _Pass, bias_HTS: jax.Array | None, ring: kv.KeysAndValues | None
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

    def project(self, states_BSD: jax.Array) -> kv.KeysAndValues:
        k, v = jnp.unstack(_split_heads(self.kv(states_BSD), self.config.heads, 2))
        return k, v

    def __call__(self, x_BTD: jax.Array, span: Span, memory: Memory, number: int) -> jax.Array:
        rows, view = len(memory.states_BSD), None
        if memory.segments_BS is not None:
            queries = Span(*(part.reshape(rows, -1) for part in span))
            view = View(queries, Span(memory.segments_BS, memory.segments_BS))
        q_BTD = self.q(self.norm(x_BTD)) * self.config.score_scale
        q = _split_heads(q_BTD.reshape(rows, -1, q_BTD.shape[-1]), self.config.heads, 1)[0]
        k, v = memory.layers[number] if memory.layers else self.project(memory.states_BSD)
        return self.out(_join_heads(attend(q, k, v, view))).reshape(x_BTD.shape)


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
