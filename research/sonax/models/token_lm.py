"""A decoder over one stream of tokens: the joint language model, and a recogniser's text decoder."""

import dataclasses
from typing import Literal

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.basic import NO_DROPOUT, Dropout, Embedding, Linear
from sonax.layers.cache import Cache
from sonax.layers.config import StackConfig
from sonax.layers.loss import cross_entropy
from sonax.layers.positions import Span, sinusoids
from sonax.layers.sublayers import Memory
from sonax.layers.transformer import Stack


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


class Placement(nnx.Module):
    def __init__(self, config: InputConfig):
        self.config, learned = config, config.positions == "learned"
        self.positions = Embedding(config.context, config.stack.width, std=0.02) if learned else None

    def __call__(self, x_BTD: jax.Array, positions_BT: jax.Array) -> jax.Array:
        config = self.config
        x_BTD = x_BTD * config.stack.width**0.5 if config.scale_input else x_BTD
        if config.positions == "sinusoids":
            return x_BTD + sinusoids(positions_BT + config.first_position, config.stack.width)
        return x_BTD if self.positions is None else x_BTD + self.positions(positions_BT)


class TokenLm(nnx.Module):
    def __init__(self, config: TokenLmConfig, inputs: int, outputs: int, *, cross: bool = False):
        width = config.stack.width
        self.embed = Embedding(inputs, width, std=config.stack.init_std or width**-0.5)
        self.place = Placement(config)
        self.stack = Stack(config.stack, causal=True, cross=cross)
        self.head = None if config.tied else Linear(width, outputs, std=0.02)

    def __call__(
        self,
        ids_BT: jax.Array,
        span: Span,
        memory: Memory | None = None,
        cache: Cache | None = None,
        drop: Dropout = NO_DROPOUT,
    ) -> tuple[jax.Array, Cache | None]:
        return self.stack(
            self.place(self.embed(ids_BT), span.positions_BT), span, memory=memory, cache=cache, drop=drop
        )

    def logits(self, x_BD: jax.Array) -> jax.Array:
        if self.head is not None:
            return self.head(x_BD).astype(jnp.float32)
        table_VD = self.embed.table.get_value()
        return jnp.einsum("bd,vd->bv", x_BD.astype(table_VD.dtype), table_VD, preferred_element_type=jnp.float32)

    def loss(self, x_BTD: jax.Array, targets_BT: jax.Array, mask_BT: jax.Array, smoothing: float = 0.0) -> jax.Array:
        """The sum over the masked steps."""
        table_DV = self.embed.table.get_value().T if self.head is None else self.head.kernel.get_value()
        return cross_entropy(x_BTD, table_DV, jnp.zeros(table_DV.shape[1]), targets_BT, mask_BT, smoothing)
