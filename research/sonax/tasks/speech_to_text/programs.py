"""The compiled programs of transcription: encode a clip, and search for a batch's texts."""

import functools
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


class Heard(NamedTuple):
    """What every step reads of each utterance."""

    memory: Memory
    ctc_NTV: jax.Array | None  # log-probabilities


class _Carried(NamedTuple):
    cache: Cache | None
    prefix: Prefix | None
    written_B: jax.Array


def encode(model: Recogniser, features_TF: jax.Array, frames: jax.Array) -> Memory:
    return model.encoder(features_TF[None], frames[None])


def best_path(model: Recogniser, memory: Memory) -> jax.Array:
    """CTC's likeliest id at each step; blank in the padding."""
    assert model.ctc is not None
    return jnp.where(memory.real_BS, model.ctc(memory.states_BSD).argmax(-1), model.end_id)[0]


def begin(
    model: Recogniser, memory: Memory, limits_N: jax.Array, *, method: Method, capacity: int
) -> tuple[loop.State, Heard]:
    rows, cache, ctc_NTV = len(limits_N) * method.beam, None, None
    if model.ctc is not None and method.ctc_weight > 0:
        ctc_NTV = jax.nn.log_softmax(model.ctc(memory.states_BSD))
    if model.decoder is not None and method.ctc_weight < 1:
        memory, cache = model.decoder.stack.remember(memory), model.decoder.stack.empty_cache(rows, capacity)
    scorer = _scorer(model, heard := Heard(memory, ctc_NTV), method)
    carried = _Carried(cache, scorer.empty() if scorer else None, jnp.zeros(rows, jnp.int32))
    return loop.begin(jnp.full((rows, 1), model.start_id), limits_N.repeat(method.beam), capacity, carried), heard


def advance(
    model: Recogniser,
    state: loop.State,
    heard: Heard,
    goal: loop.Goal,
    prefix_P: jax.Array,
    heat: tuple[jax.Array, jax.Array] | None,
    *,
    method: Method,
) -> loop.State:
    """Searches for each utterance's text. The scores of the decoder and of CTC are mixed by `ctc_weight`."""
    decoder = model.decoder if method.ctc_weight < 1 else None
    scorer = _scorer(model, heard, method)
    forced = len(prefix_P)
    memory = decoder.stack.absorb(heard.memory) if decoder else None

    def step(last_B1: jax.Array, carried: _Carried) -> tuple[jax.Array, _Carried]:
        cache, prefix, written_B = carried
        scores_BV = jnp.zeros(())
        if decoder is not None:
            x_B1D, cache = decoder(last_B1, Span.at(written_B), memory, cache)
            scores_BV = (1 - method.ctc_weight) * jax.nn.log_softmax(decoder.logits(x_B1D[:, 0]))
        if scorer is not None and prefix is not None:
            either = functools.partial(jax.vmap(jnp.where), written_B > forced)
            prefix = jax.tree.map(either, scorer.extend(prefix, last_B1[:, 0]), prefix)
            scores_BV += method.ctc_weight * scorer.gains(prefix)
        return scores_BV, _Carried(cache, prefix, written_B + 1)

    filters = []
    if method.controls:
        filters.append(whisper.suppression(method.controls, model.end_id, forced, method.timestamps))
        if method.timestamps:
            filters.append(whisper.timestamping(method.controls, model.end_id, forced))
    filters.append(search.forcing(prefix_P))
    select = search.greedy(model.end_id, heat) if method.beam == 1 else search.beam(model.end_id, method.beam)
    select = search.filtered(select, filters)
    return loop.decode(
        step, whisper.noting_silence(select, method.controls) if method.controls else select, state, goal
    )


def _scorer(model: Recogniser, heard: Heard, method: Method) -> PrefixScorer | None:
    if heard.ctc_NTV is None:
        return None
    return PrefixScorer(heard.ctc_NTV, heard.memory.real_BS, model.end_id, method.beam)
