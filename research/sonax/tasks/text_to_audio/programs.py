"""The three compiled programs of generation: read the text, set up, and decode.

Every sentence has G consecutive rows: itself, then one copy for each condition that guidance hides.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from sonax.decoding import loop
from sonax.decoding.sampling import Draws, Rules, guide, odds, sample
from sonax.layers.cache import Cache
from sonax.layers.positions import Span
from sonax.layers.sublayers import Memory
from sonax.models.codec_lm import CodecLm, Words
from sonax.tokens.delay import extra_steps


class Prompt(NamedTuple):
    ids_BS: Any
    lengths_B: Any
    weights_BS: Any  # None if all are 1


class Context(NamedTuple):
    """What every step reads."""

    added_BTD: jax.Array
    memory: Memory | None


def read(
    model: CodecLm, prompts: Mapping[str, Prompt], voice_E: jax.Array | None
) -> tuple[dict[str, Words], jax.Array, jax.Array | None]:
    """Each stream's states, the manner of speaking and, for aligned text, each token's duration in frames."""
    words = {}
    for name, (ids_BS, lengths_B, weights_BS) in prompts.items():
        segments_BS = Span.padded(lengths_B, ids_BS.shape[1]).segments_BT
        words[name] = Words(model.encode(name, ids_BS, segments_BS, weights_BS), segments_BS)
    voices_B1E = None if voice_E is None else jnp.broadcast_to(voice_E, (len(ids_BS), 1, len(voice_E)))
    manner_B1D = model.manner(words, voices_B1E, jnp.ones((len(ids_BS), 1), jnp.int32))
    if model.timing is None:
        return words, manner_B1D, None
    return words, manner_B1D, jnp.exp(model.timing.log_durations(words["text"].states_BSD + manner_B1D))


def begin(
    model: CodecLm,
    words: Mapping[str, Words],
    added_BTD: jax.Array,
    timeline: tuple[jax.Array, jax.Array] | None,
    limits_B: jax.Array,
    *,
    capacity: int,
    blank: bool,
) -> tuple[loop.State, Context]:
    """`blank` says that each sentence's last copy has nothing to attend to."""
    copies = len(added_BTD) // len(limits_B)
    if model.timing is not None and timeline is not None:
        added_BTD += model.timing(words["text"], *(jnp.repeat(part, copies, axis=0) for part in timeline))
    if memory := model.memory(words):
        memory = model.decoder.remember(memory.without_blanks(copies) if blank else memory)
    first_BK = jnp.full((len(limits_B), len(model.delays)), model.size)
    state = loop.begin(first_BK, limits_B, capacity, model.decoder.empty_cache(len(added_BTD), capacity))
    return state, Context(added_BTD, memory)


def advance(
    model: CodecLm,
    state: loop.State,
    given: tuple[Context, Draws],
    goal: loop.Goal,
    rules: Rules,
    *,
    top_k: int,
    drawn: int,
) -> loop.State:
    (added_BTD, memory), draws = given
    copies, delays_K = len(rules.scales_G) + 1, jnp.array(model.delays)
    if memory:
        blank = len(memory.states_BSD) < len(added_BTD)
        memory = model.decoder.absorb(memory)._replace(blank_every=copies if blank else None)

    def step(last_BK: jax.Array, cache: Cache) -> tuple[jax.Array, Cache | None]:
        added_B1D = loop.at_steps(added_BTD, cache.written_B)[:, None]
        previous_B1K = jnp.repeat(last_BK, copies, axis=0)[:, None]
        x_B1D, new_cache = model(previous_B1K, Span.at(cache.written_B), added_B1D, memory, cache)
        return x_B1D[:, 0], new_cache

    def select(x_BD: jax.Array, state: loop.State) -> loop.State:
        uniforms_BK = loop.at_steps(draws.uniforms_BTK, state.steps_B)

        def pick(logits_BKV: jax.Array, books_K: jax.Array) -> tuple[jax.Array, jax.Array]:
            guided_NV = guide(logits_BKV.reshape(len(logits_BKV), -1), rules.scales_G).reshape(-1, model.size)
            temperatures_N1 = jnp.tile(rules.temperatures_K[books_K], len(uniforms_BK))[:, None]
            codes_N = sample(guided_NV, uniforms_BK[:, books_K].ravel(), temperatures_N1, top_k, rules.top_p)
            odds_NKV = odds(guided_NV, temperatures_N1).reshape(-1, len(books_K), model.size)
            return jnp.repeat(codes_N.reshape(-1, len(books_K)), copies, axis=0), jnp.repeat(odds_NKV, copies, axis=0)

        ends_B = jnp.zeros_like(state.ended_B)
        if model.end is not None:
            ends_B = (model.end(x_BD[::copies])[:, 0] > 0) & (state.steps_B >= draws.least_B)
        frames_B = jnp.where(ends_B, jnp.minimum(state.steps_B, state.lengths_B), state.lengths_B)
        frame_BK = state.steps_B[:, None] - delays_K
        real_BK = (frame_BK >= 0) & (frame_BK < frames_B[:, None])
        codes_BK = model.head.sample(x_BD, pick, drawn)
        return loop.append(state, jnp.where(real_BK, codes_BK[::copies], model.size), ends_B)

    return loop.decode(step, select, state, goal, tail=extra_steps(model.delays))
