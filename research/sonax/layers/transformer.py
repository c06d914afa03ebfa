"""The one transformer stack. T5, GPT-2, Whisper, Mimi's and the Conformer are its configurations."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers import cache as kv
from sonax.layers.attention import View
from sonax.layers.basic import NO_DROPOUT, Dropout
from sonax.layers.config import StackConfig
from sonax.layers.positions import RelativeBias, Span, rotation
from sonax.layers.sublayers import ConformerConvolution, CrossAttention, Memory, Mlp, Pass, SelfAttention
from sonax.layers.weights import weight


class Stack(nnx.Module):
    def __init__(self, config: StackConfig, *, causal: bool = False, cross: bool = False):
        self.config, self.causal = config, causal
        tables = {"none": 0, "shared": 1, "per_layer": config.layers}[config.relative_bias]
        sizes = (config.heads, config.relative_buckets, config.relative_distance)
        self.biases = nnx.List([RelativeBias(*sizes) for _ in range(tables)])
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
            slots = (keys or span) if cache is None else cache.slots_after(span)
            filled = None if cache is None else cache.written_B.max() + x_BTD.shape[1]
            view = View(span, slots, self.causal, config.window, filled, config.kernel)
            if config.rope_base:
                turn = rotation(span.positions_BT, config.per_head, config.rope_base)
        shared = Pass(view, turn, cache.written_B if cache else None, drop)
        biases: list[jax.Array | None] = [table(x_BTD.shape[1]) for table in self.biases] or [None]

        x_BTD, rings = drop(x_BTD.astype(jnp.float32), config.dropout), []
        for number, layer in enumerate(self.layers):
            run = functools.partial(layer, shared=shared, memory=memory, number=number)
            run = jax.checkpoint(run) if config.remat else run  # type: ignore[assignment]
            x_BTD, ring = run(x_BTD, biases[number % len(biases)], cache.layers[number] if cache else None)
            rings.append(ring)
        if cache is not None:
            cache = kv.Cache(tuple(rings), slots, cache.written_B + x_BTD.shape[1])
        return (x_BTD if self.norm is None else self.norm(x_BTD)), cache

    def empty_cache(self, batch: int, slots: int) -> kv.Cache:
        shape = (batch, self.config.heads, slots, self.config.per_head)
        dtype = self.layers[0].attention.norm.scale.get_value().dtype
        layers = tuple((jnp.zeros(shape, dtype), jnp.zeros(shape, dtype)) for _ in self.layers)
        span = Span(jnp.zeros((batch, slots), jnp.int32), jnp.zeros((batch, slots), jnp.int32))
        return kv.Cache(layers, span, jnp.zeros(batch, jnp.int32))

    def remember(self, memory: Memory) -> Memory:
        """Computes a short memory's keys and values, once for all steps."""
        crosses = (layer.cross for layer in self.layers if layer.cross)
        return memory if memory.long else memory._replace(layers=tuple(c.project(memory.states_BSD) for c in crosses))

    def absorb(self, memory: Memory) -> Memory:
        """Readies a long memory for decoding. The result is no longer batch-first."""
        crosses = (layer.cross for layer in self.layers if layer.cross)
        return memory._replace(layers=tuple(cross.projections() for cross in crosses)) if memory.long else memory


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
        shared: Pass,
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
