"""The compiled programs of generation: encode the text, set up, and decode.

Every sentence has G consecutive rows: itself, then one copy for each condition that guidance hides.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from sonax.decoding import loop
from sonax.decoding.loop import DecodeState
from sonax.decoding.sampling import Noise, Sampler, SamplingParams
from sonax.layers.attention import Memory
from sonax.layers.cache import Cache
from sonax.layers.positions import Span
from sonax.models.codec_lm import CodecLm, Decoded, Encoded
from sonax.tokens.delay import extra_steps
from sonax.tuning.compiled import compiled


class Context(NamedTuple):
    """What every step reads."""

    conditioning_BTD: jax.Array
    memory: Memory | None


@compiled
def encode(model: CodecLm, *inputs: Any) -> Encoded:
    return model.encode(*inputs)


@functools.partial(compiled, static=("capacity", "last_empty"))
def begin(
    model: CodecLm, encoded: Encoded, timeline: Any, limits_N: jax.Array, *, capacity: int, last_empty: bool
) -> tuple[DecodeState, Context]:
    """`last_empty` says that each sentence's last copy has nothing to attend to."""
    copies = (rows := len(encoded.streams["text"].states_BSD)) // len(limits_N)
    timeline = jax.tree.map(lambda part: part.repeat(copies, axis=0), timeline)
    conditioning_BTD, memory = model.condition(encoded, jnp.ones((rows, 1), jnp.int32), timeline)
    memory = memory and model.decoder.precompute(memory.replace(empty_every=copies * last_empty))
    first_NK = jnp.full((len(limits_N), len(model.head.delays)), model.head.blank)
    state = loop.begin(first_NK, limits_N, capacity, model.decoder.empty_cache(rows, capacity))
    return state, Context(conditioning_BTD, memory)


@functools.partial(compiled, donate=(1,))
def advance(
    model: CodecLm, state: DecodeState, given: tuple[Context, Noise], goal: loop.Goal, params: SamplingParams
) -> DecodeState:
    (conditioning_BTD, memory), noise = given
    copies, head = len(params.scales_G) + 1, model.head

    def step(last_NK: jax.Array, cache: Cache) -> tuple[Decoded, Cache | None]:
        conditioning_B1D = loop.at_steps(conditioning_BTD, cache.written_B)[:, None]
        previous_B1K = last_NK.repeat(copies, axis=0)[:, None]
        return model.decode(previous_B1K, Span.at(cache.written_B), conditioning_B1D, memory, cache)

    def select(decoded: Decoded, state: DecodeState) -> DecodeState:
        ends_N = jnp.zeros_like(state.ended_B)
        if decoded.end_logits_BT is not None:
            ends_N = (decoded.end_logits_BT[::copies, 0] > 0) & (state.steps_B >= noise.least_B)
        lengths_N = jnp.where(ends_N, jnp.minimum(state.steps_B, state.lengths_B), state.lengths_B)
        frame_NK = state.steps_B[:, None] - jnp.array(head.delays)
        sampler = Sampler(params, loop.at_steps(noise.uniforms_BTK, state.steps_B))
        frames_NK = head.sample(decoded.states_BTD[:, 0], sampler)[::copies]
        real_NK = (frame_NK >= 0) & (frame_NK < lengths_N[:, None])
        return loop.append(state, jnp.where(real_NK, frames_NK, head.blank), ends_N)

    return loop.decode(step, select, state, goal, tail=extra_steps(head.delays))
