"""Mimi's encoder and decoder, each a function from one chunk of a tape and its state to the next."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.basic import Linear
from sonax.layers.cache import Cache
from sonax.layers.config import StackConfig
from sonax.layers.edges import Tape
from sonax.layers.positions import Span
from sonax.layers.quantizer import Quantizer
from sonax.layers.seanet import Seanet, SeanetConfig
from sonax.layers.transformer import Stack
from sonax.layers.weights import weight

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


class State(NamedTuple):
    fast_tails: jax.Array
    slow_tails: jax.Array
    cache: Cache


class Half(nnx.Module):
    """What the encoder and the decoder have in common.

    The fast layers, next to the waveform, take a chunk `piece` frames at a time, so that their many steps
    stay in the processor's cache. The slow ones take all of it, so that their many weights are read once.
    """

    resampler_tail: int  # the values that resampling carries from one chunk to the next

    def __init__(self, config: MimiConfig, piece: int, *, decoder: bool):
        self.config, self.piece = config, piece
        self.seanet = Seanet(config.seanet, decoder=decoder)
        slow = 2 + config.seanet.residual_layers  # the level next to the transformer
        self.fast: slice = slice(slow, None) if decoder else slice(-slow)
        self.slow: slice = slice(slow) if decoder else slice(-slow, None)
        self.stack = Stack(config.stack, causal=True)
        widths = (config.codebook_width, config.stack.width)[:: 1 if decoder else -1]
        self.projections = nnx.List([Linear(*widths) for _ in config.spaces])
        self.quantizers = nnx.List(
            [Quantizer(count, config.codebook_size, config.codebook_width) for count in config.spaces.values()]
        )
        # Dead frames between two clips: enough for the widest convolution at the lowest rate.
        reach = (config.seanet.kernel if decoder else config.seanet.last_kernel) - 1
        self.gap = -(-reach // _STEPS_PER_FRAME)

    def start(self, most_frames: int) -> State:
        """The state before any chunk, none of which may be longer than `most_frames`."""
        fast, slow = (self.seanet.context_values(part) for part in (self.fast, self.slow))
        slots = (self.config.stack.window or 0) + most_frames * _STEPS_PER_FRAME
        cache = self.stack.empty_cache(1, -(-slots // 16) * 16)
        return State(jnp.zeros(fast), jnp.zeros(slow + self.resampler_tail), cache)

    def in_pieces(self, x_BTC: jax.Array, frames: Span, tails: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Runs the fast layers."""

        def run(tails: jax.Array, piece: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            y_BTC = self.seanet(piece[0][None], tape := Tape(tails, piece[1]), self.fast)
            return tape.tails, y_BTC[0]

        live_NF = (frames.segments_BT > 0).reshape(-(-frames.segments_BT.size // self.piece), -1)
        tails, y_NTC = jax.lax.scan(run, tails, (x_BTC.reshape(len(live_NF), -1, x_BTC.shape[-1]), live_NF))
        return y_NTC.reshape(1, -1, y_NTC.shape[-1]), tails

    def transform(self, x_BTD: jax.Array, frames: Span, cache: Cache) -> tuple[jax.Array, Cache]:
        segments_BT, positions_BT = (jnp.repeat(part, _STEPS_PER_FRAME, axis=1) for part in frames)
        positions_BT = positions_BT * _STEPS_PER_FRAME + jnp.arange(x_BTD.shape[1]) % _STEPS_PER_FRAME
        x_BTD, new_cache = self.stack(x_BTD, Span(segments_BT, positions_BT), cache=cache)
        return x_BTD, new_cache or cache


class Encoder(Half):
    def __init__(self, config: MimiConfig, piece: int):
        super().__init__(config, piece, decoder=False)
        self.downsample = Linear(2 * _STEPS_PER_FRAME * config.stack.width, config.stack.width)
        self.resampler_tail = _STEPS_PER_FRAME * config.stack.width

    def __call__(self, samples_FS: jax.Array, frames: Span, state: State) -> tuple[jax.Array, State]:
        """Turns (frames, hop) samples into (frames, codebooks) codes."""
        tape = Tape(state.slow_tails, frames.segments_BT[0] > 0)
        x_BTC, fast_tails = self.in_pieces(samples_FS.reshape(1, -1, 1), frames, state.fast_tails)
        x_BTD, cache = self.transform(self.seanet(x_BTC, tape, self.slow), frames, state.cache)

        # A kernel-4, stride-2 convolution. A clip's first step is replicated to its left.
        pairs_BFD = tape.extend(x_BTD.reshape(1, len(samples_FS), -1), 1, 1)
        replicated_BFD = jnp.tile(x_BTD[:, ::_STEPS_PER_FRAME], _STEPS_PER_FRAME)
        before_BFD = jnp.where(frames.positions_BT[..., None] == 0, replicated_BFD, pairs_BFD[:, :-1])
        latent_BFD = self.downsample(jnp.concatenate([before_BFD, pairs_BFD[:, 1:]], axis=-1))

        parts = zip(self.projections, self.quantizers, strict=True)
        codes_BFK = jnp.concatenate([quantizer.encode(project(latent_BFD)) for project, quantizer in parts], -1)
        return codes_BFK[0], State(fast_tails, tape.tails, cache)


class Decoder(Half):
    def __init__(self, config: MimiConfig, piece: int):
        super().__init__(config, piece, decoder=True)
        self.upsample = weight(2, _STEPS_PER_FRAME, config.stack.width, std=1.0)
        self.resampler_tail = config.stack.width

    def __call__(self, codes_FK: jax.Array, frames: Span, state: State) -> tuple[jax.Array, State]:
        """Turns (frames, codebooks) codes into (frames, hop) samples."""
        tape = Tape(state.slow_tails, frames.segments_BT[0] > 0)
        parts = zip(self.projections, self.quantizers, jnp.split(codes_FK[None], [1], axis=-1), strict=False)
        latent_BFD = jnp.stack([project(quantizer.decode(codes)) for project, quantizer, codes in parts]).sum(0)

        # A depthwise transposed convolution: each frame spreads over its own two steps and the next two.
        wide_BF1D, (own, later) = tape.extend(latent_BFD, 1, 1)[:, :, None], self.upsample.get_value()
        x_BTD = (wide_BF1D[:, 1:] * own + wide_BF1D[:, :-1] * later).reshape(1, -1, latent_BFD.shape[-1])

        x_BTD, cache = self.transform(x_BTD, frames, state.cache)
        samples_BT1, fast_tails = self.in_pieces(self.seanet(x_BTD, tape, self.slow), frames, state.fast_tails)
        return samples_BT1.reshape(len(codes_FK), -1), State(fast_tails, tape.tails, cache)
