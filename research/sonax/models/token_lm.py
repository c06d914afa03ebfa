"""A decoder over one stream of tokens: the joint language model, and a recogniser's text decoder."""

import dataclasses
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.attention import Memory
from sonax.layers.cache import Cache
from sonax.layers.config import StackConfig
from sonax.layers.lora import kernel_of
from sonax.layers.positions import Span, sinusoids
from sonax.layers.transformer import Stack
from sonax.tuning.cross_entropy import cross_entropy

_small = nnx.initializers.normal(0.02)


@dataclasses.dataclass(frozen=True, kw_only=True)
class InputConfig:
    """How a stack's input is scaled and told its position."""

    stack: StackConfig
    positions: Literal["none", "learned", "sinusoids"] = "none"
    first_position: int = 0
    context: int = 1024
    scale_input: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class TokenLmConfig(InputConfig):
    tied: bool = False


class TokenLm(nnx.Module):
    def __init__(self, config: TokenLmConfig, inputs: int, outputs: int, *, cross: bool = False, rngs: nnx.Rngs):
        width = config.stack.width
        init = nnx.initializers.normal(config.stack.init_std or width**-0.5)
        self.embed = nnx.Embed(inputs, width, embedding_init=init, rngs=rngs)
        self.place = PositionEmbedding(config, rngs=rngs)
        self.stack = Stack(config.stack, causal=True, cross=cross, rngs=rngs)
        self.head = None if config.tied else nnx.Linear(width, outputs, use_bias=False, kernel_init=_small, rngs=rngs)

    def __call__(
        self, ids_BT: jax.Array, span: Span, memory: Memory | None = None, cache: Cache | None = None
    ) -> tuple["Logits", Cache | None]:
        x_BTD = self.place(self.embed(ids_BT), span.positions_BT)
        x_BTD, cache = self.stack(x_BTD, span, memory=memory, cache=cache)
        return Logits(x_BTD, self.embed.embedding[...].T if self.head is None else kernel_of(self.head)), cache


class Logits(NamedTuple):
    """Held as two factors, so that a loss never needs the whole product in memory."""

    states_BTD: jax.Array
    kernel_DV: jax.Array

    def values(self) -> jax.Array:
        x_ND = self.states_BTD.reshape(-1, len(self.kernel_DV)).astype(self.kernel_DV.dtype)
        logits_NV = jnp.matmul(x_ND, self.kernel_DV, preferred_element_type=jnp.float32)
        return logits_NV.reshape(*self.states_BTD.shape[:-1], -1)

    def cross_entropy(self, targets_BT: jax.Array, mask_BT: jax.Array, smoothing: float = 0.0) -> jax.Array:
        """The sum over the masked steps."""
        return cross_entropy(*self, jnp.zeros(self.kernel_DV.shape[1]), targets_BT, mask_BT, smoothing)


class PositionEmbedding(nnx.Module):
    def __init__(self, config: InputConfig, *, rngs: nnx.Rngs):
        self.config, width, learned = config, config.stack.width, config.positions == "learned"
        self.positions = nnx.Embed(config.context, width, embedding_init=_small, rngs=rngs) if learned else None

    def __call__(self, x_BTD: jax.Array, positions_BT: jax.Array) -> jax.Array:
        config = self.config
        x_BTD = x_BTD.astype(jnp.float32) * (config.stack.width**0.5 if config.scale_input else 1)
        if config.positions == "sinusoids":
            return x_BTD + sinusoids(positions_BT + config.first_position, config.stack.width)
        # Padding may run past the table, where `nnx.Embed` would give NaN.
        return (
            x_BTD if self.positions is None else x_BTD + self.positions(jnp.minimum(positions_BT, config.context - 1))
        )
