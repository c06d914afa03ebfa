"""The one transformer stack. T5, GPT-2, Whisper, Mimi's and the Conformer are its configurations."""

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.activations import ACTIVATIONS
from sonax.layers.attention import CrossAttention, Memory, SelfAttention
from sonax.layers.cache import Cache, KeysAndValues
from sonax.layers.config import StackConfig
from sonax.layers.convolution import Depthwise
from sonax.layers.positions import Mask, RelativeBias, Span


class Stack(nnx.Module):
    def __init__(self, config: StackConfig, *, causal: bool = False, cross: bool = False, rngs: nnx.Rngs):
        if cross and config.post_norm:
            raise ValueError("a stack with cross-attention has no post_norm form")
        self.config, self.causal, self.cross = config, causal, cross
        tables = {"none": 0, "shared": 1, "per_layer": config.layers}[config.relative_bias]
        sizes = (config.heads, config.relative_buckets, config.relative_distance)
        self.biases = nnx.List([RelativeBias(*sizes, rngs=rngs) for _ in range(tables)])
        self.dropout = nnx.Dropout(config.dropout, rngs=rngs if config.dropout else None)
        self.layers = nnx.List([Block(config, cross, rngs=rngs) for _ in range(config.layers)])
        self.norm = config.make_norm(rngs) if config.final_norm else None

    def __call__(
        self,
        x_BTD: jax.Array,
        span: Span,
        *,
        keys: Span | None = None,
        memory: Memory | None = None,
        cache: Cache | None = None,
    ) -> tuple[jax.Array, Cache | None]:
        """Runs the steps in `span`, after those in `cache`. `keys` gives them other segments as keys."""
        if self.cross != (memory is not None):
            raise ValueError("a stack takes a memory if, and only if, it has cross-attention")
        slots = (keys or span) if cache is None else cache.slots_after(span)
        filled = None if cache is None else cache.written_B.max() + x_BTD.shape[1]
        mask = Mask(span, slots, self.causal, self.config.window, filled, self.config.kernel)
        biases: list[jax.Array | None] = [table(x_BTD.shape[1]) for table in self.biases] or [None]

        def run(number: int, layer: Block, x_BTD: jax.Array) -> tuple[jax.Array, KeysAndValues]:
            cached = cache and (cache.layers[number], cache.written_B)
            projected = memory.layers[number] if memory and memory.layers else None
            return layer(x_BTD, mask, biases[number % len(biases)], cached, memory, projected)

        run_layer = nnx.remat(run, static_argnums=0) if self.config.remat and cache is None else run
        x_BTD, written = self.dropout(x_BTD.astype(jnp.float32)), []
        for number, layer in enumerate(self.layers):
            x_BTD, keys_and_values = run_layer(number, layer, x_BTD)
            written.append(keys_and_values)
        x_BTD = x_BTD if self.norm is None else self.norm(x_BTD)
        return x_BTD, cache and Cache(tuple(written), slots, cache.written_B + x_BTD.shape[1])

    def empty_cache(self, batch: int, slots: int) -> Cache:
        shape = (batch, self.config.groups, slots, self.config.per_head)
        dtype = jax.tree.leaves(self.layers[0].attention.norm)[0].dtype
        layers = tuple((jnp.zeros(shape, dtype), jnp.zeros(shape, dtype)) for _ in self.layers)
        span = Span(jnp.zeros((batch, slots), jnp.int32), jnp.zeros((batch, slots), jnp.int32))
        return Cache(layers, span, jnp.zeros(batch, jnp.int32))

    def precompute(self, memory: Memory) -> Memory:
        """Adds each layer's keys and values, once for all the steps of decoding."""
        return memory.replace(layers=tuple(layer.cross.keys_and_values(memory) for layer in self.layers if layer.cross))


class Block(nnx.Module):
    """Pre-norm residual block. A Conformer's adds a convolution between two half-step MLPs."""

    def __init__(self, config: StackConfig, cross: bool, *, rngs: nnx.Rngs):
        self.post_norm, conformer = config.post_norm, config.conformer_kernel is not None
        self.first_mlp = Mlp(config, rngs=rngs) if conformer else None
        self.attention = SelfAttention(config, rngs=rngs)
        self.attention_scale = nnx.Param(jnp.full(config.width, 0.01, jnp.float32)) if config.layer_scale else 1.0
        self.cross = CrossAttention(config, rngs=rngs) if cross else None
        self.convolution = ConformerConvolution(config, rngs=rngs) if conformer else None
        self.mlp = Mlp(config, rngs=rngs)
        self.mlp_scale = nnx.Param(jnp.full(config.width, 0.01, jnp.float32)) if config.layer_scale else 1.0
        self.dropout = nnx.Dropout(config.dropout, rngs=rngs if config.dropout else None)

    def __call__(
        self,
        x_BTD: jax.Array,
        mask: Mask,
        bias_HTS: jax.Array | None,
        cached: tuple[KeysAndValues, jax.Array] | None,
        memory: Memory | None,
        projected: KeysAndValues | None,
    ) -> tuple[jax.Array, KeysAndValues]:
        share = 1.0 if self.first_mlp is None else 0.5
        if self.first_mlp is not None:
            x_BTD += share * self.dropout(self.first_mlp(x_BTD))
        attended_BTD, keys_and_values = self.attention(x_BTD, mask, bias_HTS, cached)
        x_BTD = self._residual(self.attention, x_BTD) + self.dropout(self.attention_scale * attended_BTD)
        if self.cross is not None:
            assert memory is not None
            x_BTD += self.dropout(self.cross(x_BTD, mask.queries, memory, projected))
        if self.convolution is not None:
            x_BTD += self.dropout(self.convolution(x_BTD, mask.queries))
        return self._residual(self.mlp, x_BTD) + share * self.dropout(self.mlp_scale * self.mlp(x_BTD)), keys_and_values

    def _residual(self, branch: "SelfAttention | Mlp", x_BTD: jax.Array) -> jax.Array:
        """In a post-norm stack, the norm that ends one branch is the one that begins the next."""
        return branch.norm(x_BTD) if self.post_norm else x_BTD


class Mlp(nnx.Module):
    def __init__(self, config: StackConfig, *, rngs: nnx.Rngs):
        self.activation = config.activation
        self.norm = config.make_norm(rngs)
        self.gate = config.input_projection(config.hidden, rngs) if config.gated else None
        self.up = config.input_projection(config.hidden, rngs)
        self.down = config.output_projection(config.hidden, rngs)

    def __call__(self, x_BTD: jax.Array) -> jax.Array:
        normed_BTD, activate = self.norm(x_BTD), ACTIVATIONS[self.activation]
        if self.gate is None:
            return self.down(activate(self.up(normed_BTD)))
        return self.down(activate(self.gate(normed_BTD)) * self.up(normed_BTD))


class ConformerConvolution(nnx.Module):
    """Uses a per-step norm where the paper has BatchNorm, so a clip never depends on its batch."""

    def __init__(self, config: StackConfig, *, rngs: nnx.Rngs):
        self.norm = config.make_norm(rngs)
        self.glu = config.input_projection(2 * config.width, rngs)
        self.depthwise = Depthwise(config.width, config.conformer_kernel or 1, rngs=rngs)
        self.inner_norm = config.make_norm(rngs)
        self.out = config.output_projection(config.width, rngs)

    def __call__(self, x_BTD: jax.Array, span: Span) -> jax.Array:
        mixed_BTD = self.depthwise(jax.nn.glu(self.glu(self.norm(x_BTD))), span.segments_BT)
        return self.out(jax.nn.silu(self.inner_norm(mixed_BTD)))
