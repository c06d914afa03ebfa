"""The T5-style text encoder."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.basic import NO_DROPOUT, Dropout, Embedding, Linear, gelu
from sonax.layers.config import StackConfig
from sonax.layers.positions import Span, neighbours
from sonax.layers.transformer import Stack

_END_ID = 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class EncoderConfig:
    """Give a `stack`, or name a `pretrained` T5, Flan-T5 or UMT5, which then sets `stack` and `vocabulary`."""

    stack: StackConfig | None = None
    convolutions: int = 0
    kernel: int = 5
    vocabulary: int | None = None
    pretrained: str = ""
    frozen: bool = False

    def __post_init__(self) -> None:
        if self.stack is None and not self.pretrained:
            raise ValueError("an encoder needs a stack or a pretrained model")


class TextEncoder(nnx.Module):
    def __init__(self, config: EncoderConfig, vocabulary: int):
        assert config.stack is not None
        self.width, self.kernel, self.dropout = config.stack.width, config.kernel, config.stack.dropout
        self.embed = Embedding(config.vocabulary or vocabulary, self.width)
        self.norms = nnx.List([config.stack.make_norm() for _ in range(config.convolutions)])
        self.convolutions = nnx.List([Linear(config.kernel * self.width, self.width, bias=True) for _ in self.norms])
        self.stack = Stack(config.stack)

    def __call__(self, ids_BS: jax.Array, segments_BS: jax.Array, drop: Dropout = NO_DROPOUT) -> jax.Array:
        x_BSD = self.embed(ids_BS)
        for norm, convolve in zip(self.norms, self.convolutions, strict=True):
            taps = neighbours(norm(x_BSD), segments_BS, self.kernel)
            x_BSD += drop(gelu(convolve(jnp.concatenate(taps, axis=-1))), self.dropout)
        return self.stack(x_BSD, Span.of(segments_BS), drop=drop)[0]

    def weighted(self, states_BSD: jax.Array, weights_BS: jax.Array) -> jax.Array:
        """Applies prompt weights: each state z becomes e + w(z - e), where e is the empty prompt's there."""
        steps = states_BSD.shape[1]
        ids_1S = jnp.zeros((1, steps), jnp.int32).at[0, 0].set(_END_ID)
        everything, first = Span.padded(jnp.array([steps]), steps), Span.padded(jnp.array([1]), steps)
        empty_1SD, _ = self.stack(self.embed(ids_1S), everything, keys=first)
        weights_BS1 = weights_BS[..., None]
        return jnp.where(weights_BS1 == 1, states_BSD, empty_1SD + weights_BS1 * (states_BSD - empty_1SD))
