"""The compiled programs of transcription: encode a clip, and search for a batch's texts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from sonax.decoding import loop, search, whisper
from sonax.decoding.ctc import Prefix, PrefixScorer
from sonax.layers.cache import Cache
from sonax.layers.positions import Span
from sonax.layers.sublayers import Memory
from sonax.models.recogniser import Recogniser


class Method(NamedTuple):
    beam: int
    ctc_weight: float
    length_penalty: float
    controls: whisper.Controls | None
    timestamps: bool


class Found(NamedTuple):
    tokens_BT: jax.Array
    lengths_B: jax.Array
    scores_B: jax.Array
    silence_B: jax.Array  # Whisper's probability that there is no speech


class _Carried(NamedTuple):
    cache: Cache | None
    prefix: Prefix | None
    written_B: jax.Array
    silence_B: jax.Array


def encode(model: Recogniser, features_TF: jax.Array, frames: jax.Array) -> Memory:
    return model.encoder(features_TF[None], frames[None])


def best_path(model: Recogniser, memory: Memory) -> jax.Array:
    """CTC's likeliest id at each step; blank in the padding."""
    assert model.ctc is not None
    return jnp.where(memory.real_BS, model.ctc(memory.states_BSD).argmax(-1), model.end_id)[0]


def find(
    model: Recogniser,
    memory: Memory,
    prefix_P: jax.Array,
    limits_N: jax.Array,
    heat: tuple[jax.Array, jax.Array] | None,
    *,
    method: Method,
    capacity: int,
) -> Found:
    """The best text of each utterance. The scores of the decoder and of CTC are mixed by `ctc_weight`."""
    rows, forced = len(limits_N) * method.beam, len(prefix_P)
    decoder, scorer = model.decoder if method.ctc_weight < 1 else None, None
    if model.ctc is not None and method.ctc_weight > 0:
        log_probs_NTV = jax.nn.log_softmax(model.ctc(memory.states_BSD))
        scorer = PrefixScorer(log_probs_NTV, memory.real_BS, model.end_id, method.beam)
    memory = decoder.stack.remember(memory) if decoder else memory

    def step(last_B1: jax.Array, carried: _Carried) -> tuple[jax.Array, _Carried]:
        cache, prefix, written_B, silence_B = carried
        scores_BV = jnp.zeros(())
        if decoder is not None:
            x_B1D, cache = decoder(last_B1, Span.at(written_B), memory, cache)
            scores_BV = (1 - method.ctc_weight) * jax.nn.log_softmax(decoder.logits(x_B1D[:, 0]))
        if scorer is not None and prefix is not None:
            prefix = jax.lax.cond(written_B[0] > forced, scorer.extend, lambda same, _: same, prefix, last_B1[:, 0])
            scores_BV += method.ctc_weight * scorer.gains(prefix)
        if method.controls:
            silence_B = jnp.where(written_B == 0, jnp.exp(scores_BV[:, method.controls.no_timestamps - 1]), silence_B)
        return scores_BV, _Carried(cache, prefix, written_B + 1, silence_B)

    filters = []
    if method.controls:
        filters.append(whisper.suppression(method.controls, model.end_id, forced, method.timestamps))
        if method.timestamps:
            filters.append(whisper.timestamping(method.controls, model.end_id, forced))
    filters.append(search.forcing(prefix_P[None]))
    select = search.greedy(model.end_id, heat) if method.beam == 1 else search.beam(model.end_id, method.beam)

    cache = decoder.stack.empty_cache(rows, capacity) if decoder else None
    carried = _Carried(cache, scorer.empty() if scorer else None, jnp.zeros(rows, jnp.int32), jnp.zeros(rows))
    state = loop.begin(jnp.full((rows, 1), model.start_id), limits_N.repeat(method.beam), capacity, carried)
    state = loop.decode(step, search.filtered(select, filters), state, capacity)
    best_N = search.best_rows(state, method.beam, method.length_penalty)
    return Found(
        state.tokens_BTK[best_N, :, 0], state.lengths_B[best_N], state.scores_B[best_N], state.cache.silence_B[best_N]
    )
