"""Mimi's encoder and decoder. Each takes one chunk of a stream of packed rows, and the state that the last one left."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.cache import Cache
from sonax.layers.config import StackConfig
from sonax.layers.padding import CausalPadding
from sonax.layers.positions import Span
from sonax.layers.quantizer import Quantizer
from sonax.layers.seanet import Seanet, SeanetConfig
from sonax.layers.transformer import Stack

_STEPS_PER_FRAME = 2  # the transformers run at twice the frame rate


@dataclasses.dataclass(frozen=True, kw_only=True)
class MimiConfig:
    seanet: SeanetConfig
    stack: StackConfig
    rate: int
    codebooks: int
    codebook_size: int
    codebook_width: int

    @property
    def hop(self) -> int:
        return self.seanet.hop * _STEPS_PER_FRAME

    @property
    def spaces(self) -> dict[str, int]:
        """The quantizers, which all see the same latent, and how many codebooks each has."""
        return {"semantic": 1} | ({"acoustic": self.codebooks - 1} if self.codebooks > 1 else {})

    @property
    def gap(self) -> int:
        """The padding frames that keep two clips of a row apart: enough for the widest convolution."""
        return -(-(max(self.seanet.kernel, self.seanet.last_kernel) - 1) // _STEPS_PER_FRAME)


class StreamState(NamedTuple):
    history_BN: jax.Array
    cache: Cache | None


class Encoder(nnx.Module):
    def __init__(self, config: MimiConfig, *, rngs: nnx.Rngs):
        self.config, width, size, narrow = config, config.stack.width, config.codebook_size, config.codebook_width
        self.seanet = Seanet(config.seanet, decoder=False, rngs=rngs)
        self.stack = Stack(config.stack, causal=True, rngs=rngs)
        self.downsample = nnx.Linear(2 * _STEPS_PER_FRAME * width, width, use_bias=False, rngs=rngs)
        self.projections = nnx.List(nnx.Linear(width, narrow, use_bias=False, rngs=rngs) for _ in config.spaces)
        self.quantizers = nnx.List(Quantizer(count, size, narrow, rngs=rngs) for count in config.spaces.values())

    @jax.default_matmul_precision("highest")  # accelerators round by default, which changes the codes
    def __call__(self, samples_BFS: jax.Array, frames: Span, state: StreamState) -> tuple[jax.Array, StreamState]:
        """Turns (rows, frames, hop) samples into (rows, frames, codebooks) codes."""
        padding = CausalPadding(state.history_BN, frames.segments_BT > 0)
        x_BTD = self.seanet(samples_BFS.reshape(len(samples_BFS), -1, 1), padding)
        x_BTD, cache = self.stack(x_BTD, _steps_of(frames), cache=state.cache)

        # A kernel-4, stride-2 convolution. A clip's first step is replicated to its left.
        pairs_BFD = padding.extend(x_BTD.reshape(*samples_BFS.shape[:2], -1), 1, 1)
        replicated_BFD = jnp.tile(x_BTD[:, ::_STEPS_PER_FRAME], _STEPS_PER_FRAME)
        before_BFD = jnp.where(frames.positions_BT[..., None] == 0, replicated_BFD, pairs_BFD[:, :-1])
        latent_BFD = self.downsample(jnp.concatenate([before_BFD, pairs_BFD[:, 1:]], axis=-1))

        parts = zip(self.projections, self.quantizers, strict=True)
        codes_BFK = jnp.concatenate([quantise(project(latent_BFD)) for project, quantise in parts], axis=-1)
        return codes_BFK, StreamState(padding.next_history_BN, cache)


class Decoder(nnx.Module):
    def __init__(self, config: MimiConfig, *, rngs: nnx.Rngs):
        self.config, width, narrow = config, config.stack.width, config.codebook_width
        self.projections = nnx.List(nnx.Linear(narrow, width, use_bias=False, rngs=rngs) for _ in config.spaces)
        self.upsample = nnx.Param(jnp.ones((2, _STEPS_PER_FRAME, width)))
        self.stack = Stack(config.stack, causal=True, rngs=rngs)
        self.seanet = Seanet(config.seanet, decoder=True, rngs=rngs)

    def __call__(self, latent_BFE: jax.Array, frames: Span, state: StreamState) -> tuple[jax.Array, StreamState]:
        """Turns the quantizers' vectors, side by side, into (rows, frames, hop) samples."""
        padding = CausalPadding(state.history_BN, frames.segments_BT > 0)
        parts = zip(self.projections, jnp.split(latent_BFE, len(self.projections), axis=-1), strict=True)
        x_BFD = jnp.stack([project(part) for project, part in parts]).sum(0)

        # A depthwise transposed convolution: each frame spreads over its own two steps and the next two.
        wide_BF1D, (own, later) = padding.extend(x_BFD, 1, 1)[:, :, None], self.upsample[...]
        x_BTD = (wide_BF1D[:, 1:] * own + wide_BF1D[:, :-1] * later).reshape(len(x_BFD), -1, x_BFD.shape[-1])

        x_BTD, cache = self.stack(x_BTD, _steps_of(frames), cache=state.cache)
        samples_BFS = self.seanet(x_BTD, padding).reshape(*x_BFD.shape[:2], -1)
        return samples_BFS, StreamState(padding.next_history_BN, cache)


def initial_state(half: Encoder | Decoder, *, rows: int, most_frames: int | None) -> StreamState:
    """The state before chunks of up to `most_frames` or, with None, before a chunk that no other will follow."""
    stack = half.config.stack
    history = half.seanet.history_size() + stack.width * (_STEPS_PER_FRAME if isinstance(half, Encoder) else 1)
    if most_frames is None:
        return StreamState(jnp.zeros((rows, history)), None)
    slots = (stack.window or 0) + most_frames * _STEPS_PER_FRAME
    return StreamState(jnp.zeros((rows, history)), half.stack.empty_cache(rows, -(-slots // 16) * 16))


def _steps_of(frames: Span) -> Span:
    segments_BT, positions_BT = (jnp.repeat(part, _STEPS_PER_FRAME, axis=1) for part in frames)
    return Span(segments_BT, positions_BT * _STEPS_PER_FRAME + jnp.arange(segments_BT.shape[1]) % _STEPS_PER_FRAME)
