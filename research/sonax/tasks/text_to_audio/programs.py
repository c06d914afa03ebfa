"""The three compiled programs of generation: read the text, set up, and decode.

Every sentence has G consecutive rows: itself, then one copy for each condition that guidance hides.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from sonax.decoding import loop
from sonax.decoding.sampling import Rules, guide, sample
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
) -> tuple[dict[str, Words], jax.Array | None]:
    """Encodes each stream and, for aligned text, predicts each token's duration in frames."""
    words = {}
    for name, (ids_BS, lengths_B, weights_BS) in prompts.items():
        segments_BS = Span.padded(lengths_B, ids_BS.shape[1]).segments_BT
        words[name] = Words(model.encode(name, ids_BS, segments_BS, weights_BS), segments_BS)
    if model.timing is None:
        return words, None
    return words, jnp.exp(model.timing.log_durations(words["text"].states_BSD + model.timbre(voice_E)))


def begin(
    model: CodecLm,
    words: Mapping[str, Words],
    voice_E: jax.Array | None,
    timeline: tuple[jax.Array, jax.Array] | None,
    limits_B: jax.Array,
    *,
    capacity: int,
) -> tuple[loop.State, Context]:
    rows = len(words["text"].states_BSD)
    added_BTD = jnp.zeros((1, 1, 1)) + model.timbre(voice_E)
    if model.timing is not None and timeline is not None:
        added_BTD += model.timing(
            words["text"], *(jnp.repeat(part, rows // len(limits_B), axis=0) for part in timeline)
        )
    memory = model.memory(words)
    first_BK = jnp.full((len(limits_B), len(model.delays)), model.size)
    state = loop.begin(first_BK, limits_B, capacity, model.decoder.empty_cache(rows, capacity))
    return state, Context(added_BTD, memory and model.decoder.remember(memory))


def advance(
    model: CodecLm, state: loop.State, context: Context, rules: Rules, until: jax.Array, *, top_k: int
) -> loop.State:
    copies, delays_K = len(rules.scales_G) + 1, jnp.array(model.delays)

    def step(last_BK: jax.Array, cache: Cache) -> tuple[jax.Array, Cache | None]:
        added_B1D = jax.lax.dynamic_slice_in_dim(context.added_BTD, cache.written_B[0], 1, axis=1)
        previous_B1K = jnp.repeat(last_BK, copies, axis=0)[:, None]
        x_B1D, new_cache = model(previous_B1K, Span.at(cache.written_B), added_B1D, context.memory, cache)
        return x_B1D[:, 0], new_cache

    def select(x_BD: jax.Array, state: loop.State) -> loop.State:
        def pick(logits_BV: jax.Array, k: jax.Array) -> jax.Array:
            uniform_B, guided_BV = rules.uniforms_BTK[:, state.step, k], guide(logits_BV, rules.scales_G)
            return jnp.repeat(sample(guided_BV, uniform_B, rules.temperatures_K[k], top_k, rules.top_p), copies)

        ends_B = jnp.zeros_like(state.ended_B)
        if model.end is not None:
            ends_B = (model.end(x_BD[::copies])[:, 0] > 0) & (state.step >= rules.least_B)
        frames_B = jnp.where(ends_B, jnp.minimum(state.step, state.lengths_B), state.lengths_B)
        frame_K = state.step - delays_K
        codes_BK = model.head.sample(x_BD, pick)[::copies]
        return loop.append(
            state, jnp.where((frame_K >= 0) & (frame_K < frames_B[:, None]), codes_BK, model.size), ends_B
        )

    return loop.decode(step, select, state, until, tail=extra_steps(model.delays))
