"""The T5-style text encoder."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.activations import gelu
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
    def __init__(self, config: EncoderConfig, vocabulary: int, *, rngs: nnx.Rngs | None = None):
        assert config.stack is not None
        self.width, self.kernel, rngs = config.stack.width, config.kernel, nnx.Rngs(0) if rngs is None else rngs
        init = nnx.initializers.normal(1)
        self.embed = nnx.Embed(config.vocabulary or vocabulary, self.width, embedding_init=init, rngs=rngs)
        self.norms = nnx.List([config.stack.make_norm(rngs) for _ in range(config.convolutions)])
        self.convolutions = nnx.List([nnx.Linear(self.kernel * self.width, self.width, rngs=rngs) for _ in self.norms])
        self.dropout = nnx.Dropout(config.stack.dropout, rngs=rngs)
        self.stack = Stack(config.stack, rngs=rngs)

    def __call__(self, ids_BS: jax.Array, segments_BS: jax.Array, weights_BS: jax.Array | None = None) -> jax.Array:
        """With prompt weights, each state z becomes e + w(z - e), where e is the empty prompt's state there."""
        x_BSD = self.embed(ids_BS).astype(jnp.float32)
        for norm, convolve in zip(self.norms, self.convolutions, strict=True):
            taps = neighbours(norm(x_BSD), segments_BS, self.kernel)
            x_BSD += self.dropout(gelu(convolve(jnp.concatenate(taps, axis=-1))))
        states_BSD, _ = self.stack(x_BSD, Span.of(segments_BS))
        if weights_BS is None:
            return states_BSD
        empty_1SD, weights_BS1 = self._empty_prompt(ids_BS.shape[1]), weights_BS[..., None]
        return jnp.where(weights_BS1 == 1, states_BSD, empty_1SD + weights_BS1 * (states_BSD - empty_1SD))

    def _empty_prompt(self, steps: int) -> jax.Array:
        ids_1S = jnp.zeros((1, steps), jnp.int32).at[0, 0].set(_END_ID)
        return self.stack(self.embed(ids_1S), Span.whole(1, steps), keys=Span.padded(jnp.array([1]), steps))[0]
