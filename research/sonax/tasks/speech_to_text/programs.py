"""The compiled programs of transcription: encode clips, and search for a batch's texts."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from sonax.decoding import loop, search, whisper
from sonax.decoding.ctc import Prefix, PrefixScorer
from sonax.decoding.loop import DecodeState
from sonax.layers.attention import Memory
from sonax.layers.cache import Cache
from sonax.layers.positions import Span
from sonax.models.recogniser import Encoded, Recogniser
from sonax.tuning.compiled import compiled


class SearchConfig(NamedTuple):
    beam: int
    ctc_weight: float
    length_penalty: float
    controls: whisper.Controls | None
    timestamps: bool


class _Carried(NamedTuple):
    cache: Cache | None
    prefix: Prefix | None
    written_B: jax.Array


@compiled
def encode(model: Recogniser, features_BTF: jax.Array, frames_B: jax.Array) -> Memory:
    return model.encoder(features_BTF, frames_B)


@compiled
def best_path(model: Recogniser, memory: Memory) -> jax.Array:
    """CTC's likeliest id at each step; blank in the padding."""
    return jnp.where(memory.real_BS, model.predict_ctc(memory).ctc_BSV.argmax(-1), model.end_id)[0]


@functools.partial(compiled, static=("config", "capacity"))
def begin(
    model: Recogniser, memory: Memory, limits_N: jax.Array, *, config: SearchConfig, capacity: int
) -> tuple[DecodeState, Encoded]:
    rows, cache = len(limits_N) * config.beam, None
    if model.decoder is not None and config.ctc_weight < 1:
        memory, cache = model.decoder.stack.precompute(memory), model.decoder.stack.empty_cache(rows, capacity)
    encoded = model.predict_ctc(memory) if config.ctc_weight > 0 else Encoded(memory, None)
    scorer = _scorer(model, encoded, config)
    carried = _Carried(cache, scorer.empty() if scorer else None, jnp.zeros(rows, jnp.int32))
    first_B1 = jnp.full((rows, 1), model.start_id, jnp.int32)
    return loop.begin(first_B1, limits_N.repeat(config.beam), capacity, carried), encoded


@functools.partial(compiled, static=("config",), donate=(1,))
def advance(
    model: Recogniser,
    state: DecodeState,
    encoded: Encoded,
    goal: loop.Goal,
    prefix_P: jax.Array,
    heat: tuple[jax.Array, jax.Array] | None,
    *,
    config: SearchConfig,
) -> DecodeState:
    """Searches for each utterance's text. The scores of the decoder and of CTC are mixed by `ctc_weight`."""
    scorer, controls, forced = _scorer(model, encoded, config), config.controls, len(prefix_P)

    def step(last_B1: jax.Array, carried: _Carried) -> tuple[jax.Array, _Carried]:
        cache, prefix, written_B = carried
        scores_BV = jnp.zeros(())
        if model.decoder is not None and config.ctc_weight < 1:
            logits, cache = model.decoder(last_B1, Span.at(written_B), encoded.memory, cache)
            scores_BV = (1 - config.ctc_weight) * jax.nn.log_softmax(logits.values()[:, 0])
        if scorer is not None and prefix is not None:
            either = functools.partial(jax.vmap(jnp.where), written_B > forced)
            prefix = jax.tree.map(either, scorer.extend(prefix, last_B1[:, 0]), prefix)
            scores_BV += config.ctc_weight * scorer.gains(prefix)
        return scores_BV, _Carried(cache, prefix, written_B + 1)

    filters = [whisper.suppression(controls, model.end_id, forced, config.timestamps)] if controls else []
    if controls and config.timestamps:
        filters.append(whisper.timestamping(controls, model.end_id, forced))
    select = search.greedy(model.end_id, heat) if config.beam == 1 else search.beam(model.end_id, config.beam)
    select = search.filtered(select, [*filters, search.forcing(prefix_P)])
    return loop.decode(step, whisper.noting_silence(select, controls) if controls else select, state, goal)


def _scorer(model: Recogniser, encoded: Encoded, config: SearchConfig) -> PrefixScorer | None:
    if encoded.ctc_BSV is None:
        return None
    return PrefixScorer(encoded.ctc_BSV, encoded.memory.real_BS, model.end_id, config.beam)
