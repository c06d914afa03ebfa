"""Sesame's CSM: a backbone over text and frames gives each frame's first code, and a depth decoder gives the rest."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.cache import Cache
from sonax.layers.config import StackConfig
from sonax.layers.positions import Span
from sonax.layers.transformer import Stack

AUDIO = -1
"""In place of a text token, at the steps that hold a frame."""

_small = nnx.initializers.normal(0.02)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CsmConfig:
    backbone: StackConfig
    depth: StackConfig
    text_size: int
    codebooks: int
    codebook_size: int  # with a few ids beyond the codec's own
    text_start: int
    text_end: int
    end_code: int = 0  # a frame of it ends a turn
    context: int = 2048
    tied: bool = True  # the depth decoder reads codes through the backbone's table

    def __post_init__(self) -> None:
        if self.codebooks < 2:
            raise ValueError(f"a depth decoder needs at least 2 codebooks, got {self.codebooks}")


class Csm(nnx.Module):
    def __init__(self, config: CsmConfig, *, rngs: nnx.Rngs):
        self.config, width, codes = config, config.backbone.width, config.codebooks * config.codebook_size
        self.text = nnx.Embed(config.text_size, width, embedding_init=_small, rngs=rngs)
        self.audio = nnx.Embed(codes, width, embedding_init=_small, rngs=rngs)
        self.backbone = Stack(config.backbone, causal=True, rngs=rngs)
        self.first = nnx.Linear(width, config.codebook_size, use_bias=False, kernel_init=_small, rngs=rngs)
        self.depth_audio = None if config.tied else nnx.Embed(codes, width, embedding_init=_small, rngs=rngs)
        self.depth = DepthDecoder(config, rngs=rngs)

    def __call__(
        self, tokens_BT: jax.Array, codes_BTK: jax.Array, span: Span, chosen_BN: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The logits of the next step's first code, and those of the other codes of the frames at the chosen steps."""
        states_BTD, _ = self.backbone(self.read(tokens_BT, codes_BTK), span)
        before_ND = jnp.take_along_axis(states_BTD, chosen_BN[..., None] - 1, axis=1).reshape(chosen_BN.size, -1)
        codes_NK = jnp.take_along_axis(codes_BTK, chosen_BN[..., None], axis=1).reshape(chosen_BN.size, -1)
        x_NKD = jnp.concatenate([before_ND[:, None], self.read_codes(codes_NK[:, :-1])], axis=1)
        depths_NKD, _ = self.depth(x_NKD)
        rest_NKV = self.depth.logits(depths_NKD[:, 1:])
        return self.first(states_BTD), rest_NKV.reshape(*chosen_BN.shape, *rest_NKV.shape[1:])

    def read(self, tokens_BT: jax.Array, codes_BTK: jax.Array) -> jax.Array:
        """The backbone's input: a token's vector, or the sum of those of a frame's codes."""
        offsets_K = self.config.codebook_size * jnp.arange(self.config.codebooks)
        frames_BTD = self.audio(codes_BTK + offsets_K).sum(2, dtype=jnp.float32)
        return jnp.where(tokens_BT[..., None] == AUDIO, frames_BTD, self.text(jnp.maximum(tokens_BT, 0)))

    def read_codes(self, codes_NK: jax.Array, start: jax.Array | int = 0) -> jax.Array:
        """The depth decoder's input for consecutive codebooks, from `start` on."""
        table = self.audio if self.depth_audio is None else self.depth_audio
        return table(codes_NK + self.config.codebook_size * (start + jnp.arange(codes_NK.shape[1])))


class DepthDecoder(nnx.Module):
    """Runs along one frame: over the backbone's state, and then over each code. Each codebook has its own head."""

    def __init__(self, config: CsmConfig, *, rngs: nnx.Rngs):
        self.project = nnx.Linear(config.backbone.width, config.depth.width, use_bias=False, rngs=rngs)
        self.stack = Stack(config.depth, causal=True, rngs=rngs)
        self.kernel = nnx.Param(_small(rngs.params(), (config.codebooks - 1, config.depth.width, config.codebook_size)))

    def __call__(self, x_NKD: jax.Array, cache: Cache | None = None) -> tuple[jax.Array, Cache | None]:
        span = Span.whole(*x_NKD.shape[:2])
        if cache is not None:
            span = Span(jnp.asarray(span.segments_BT), span.positions_BT + cache.written_B[:, None])
        return self.stack(self.project(x_NKD), span, cache=cache)

    def logits(self, states_NKD: jax.Array, start: jax.Array | int = 0) -> jax.Array:
        """From the states after consecutive codebooks, from `start` on, the logits of the ones that follow them."""
        kernel_KDV = jax.lax.dynamic_slice_in_dim(self.kernel[...], start, states_NKD.shape[1])
        return (states_NKD.astype(kernel_KDV.dtype).swapaxes(0, 1) @ kernel_KDV).swapaxes(0, 1)
