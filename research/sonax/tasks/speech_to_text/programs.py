"""The compiled programs of transcription: encode clips, name their language, search for their texts and time them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.decoding import loop, search, whisper
from sonax.decoding.ctc import Prefix, PrefixScorer
from sonax.decoding.loop import DecodeState
from sonax.layers.attention import Memory
from sonax.layers.cache import Cache
from sonax.layers.positions import Span
from sonax.models.recogniser import Encoded, Recogniser
from sonax.tuning import rounding
from sonax.tuning.compiled import compiled

Heads = tuple[tuple[int, int], ...]  # each a layer of the decoder, and a head of its cross-attention


class SearchConfig(NamedTuple):
    beam: int
    ctc_weight: float
    length_penalty: float
    controls: whisper.Controls | None
    timestamps: bool
    rounded: bool


class Given(NamedTuple):
    """What each utterance's search reads."""

    encoded: Encoded
    prefix_NP: jax.Array


class _Carried(NamedTuple):
    cache: Cache | None
    prefix: Prefix | None
    written_B: jax.Array


@functools.partial(compiled, static=("rounded",))
def encode(model: Recogniser, features_BTF: jax.Array, frames_B: jax.Array, *, rounded: bool) -> Memory:
    return _tuned(model, rounded).encoder(features_BTF, frames_B)


@compiled
def best_path(model: Recogniser, memory: Memory) -> jax.Array:
    """CTC's likeliest id at each step; blank in the padding."""
    return jnp.where(memory.real_BS, model.predict_ctc(memory).ctc_BSV.argmax(-1), model.end_id)[0]


@compiled
def ctc_scores(model: Recogniser, memory: Memory, ids_U: jax.Array) -> jax.Array:
    """The log-probabilities of these ids at each step."""
    return model.predict_ctc(memory).ctc_BSV[0][:, ids_U]


@functools.partial(compiled, static=("parts",))
def language_odds(model: Recogniser, memory: Memory, parts_S: jax.Array, ids_L: jax.Array, *, parts: int) -> jax.Array:
    """Whisper's probability of each language: for the whole window, and then from each part of its states alone."""
    assert model.decoder is not None
    both = Memory(memory.states_BSD.repeat(2, axis=0), jnp.stack([jnp.ones_like(parts_S), parts_S]))
    span = Span(np.tile(np.arange(1, parts + 1, dtype=np.int32), (2, 1)), np.zeros((2, parts), np.int32))
    logits, _ = model.decoder(jnp.full((2, parts), model.start_id), span, model.decoder.stack.precompute(both))
    states_PD = jnp.concatenate([logits.states_BTD[0, :1], logits.states_BTD[1]])
    return jax.nn.softmax(states_PD @ logits.kernel_DV.T[ids_L].T)


@functools.partial(compiled, static=("config", "capacity"))
def begin(
    model: Recogniser,
    memory: Memory,
    limits_N: jax.Array,
    context_C: jax.Array,
    *,
    config: SearchConfig,
    capacity: int,
) -> tuple[DecodeState, Encoded]:
    """The decoder first reads `context_C`, a prompt, in one pass."""
    model, rows, cache = _tuned(model, config.rounded), len(limits_N) * config.beam, None
    if model.decoder is not None and config.ctc_weight < 1:
        memory, cache = model.decoder.stack.precompute(memory), model.decoder.stack.empty_cache(rows, capacity)
        if len(context_C):
            _, cache = model.decoder(jnp.tile(context_C, (rows, 1)), Span.whole(rows, len(context_C)), memory, cache)
    encoded = model.predict_ctc(memory) if config.ctc_weight > 0 else Encoded(memory, None)
    scorer = _scorer(model, encoded, config)
    carried = _Carried(cache, scorer.empty() if scorer else None, jnp.zeros(rows, jnp.int32))
    first_B1 = jnp.full((rows, 1), model.start_id, jnp.int32)
    state = loop.begin(first_B1, limits_N.repeat(config.beam), capacity, carried)
    return search.begin_beams(state) if config.beam > 1 else state, encoded


@compiled
def rounded_head(model: Recogniser) -> jax.Array:
    """The kernel of a decoder's tied output layer, for `advance`."""
    assert model.decoder is not None
    return rounding.rounded_kernel(model.decoder.embed.embedding[...].T)


@functools.partial(compiled, static=("config",), donate=(1,))
def advance(
    model: Recogniser,
    state: DecodeState,
    given: Given,
    goal: loop.Goal,
    temperature: jax.Array | None,
    head_DV: jax.Array | None,
    *,
    config: SearchConfig,
) -> DecodeState:
    """Searches for each utterance's text. The scores of the decoder and of CTC are mixed by `ctc_weight`."""
    model = _tuned(model, config.rounded)
    scorer, controls, forced = _scorer(model, given.encoded, config), config.controls, given.prefix_NP.shape[1]

    def step(last_B1: jax.Array, carried: _Carried) -> tuple[jax.Array, _Carried]:
        cache, prefix, written_B = carried
        scores_BV = jnp.zeros(())
        if model.decoder is not None and cache is not None:
            logits, cache = model.decoder(last_B1, Span.at(cache.written_B), given.encoded.memory, cache)
            scores_BV = logits.values()[:, 0] if head_DV is None else rounding.product(logits.states_BTD[:, 0], head_DV)
            # Whisper's are normalised after its filters.
            scores_BV = scores_BV if controls else (1 - config.ctc_weight) * jax.nn.log_softmax(scores_BV)
        if scorer is not None and prefix is not None:
            either = functools.partial(jax.vmap(jnp.where), written_B > forced)
            prefix = jax.tree.map(either, scorer.extend(prefix, last_B1[:, 0]), prefix)
            scores_BV += config.ctc_weight * scorer.gains(prefix)
        return scores_BV, _Carried(cache, prefix, written_B + 1)

    if config.beam == 1:
        select = search.greedy(model.end_id, temperature)
    else:
        uncounted = forced if controls else -1  # OpenAI's length is that of the text; fairseq's includes the end
        select = search.beam(model.end_id, config.beam, config.length_penalty, uncounted, hasty=bool(controls))
    filters = whisper.rules(controls, model.end_id, forced, config.timestamps) if controls else []
    select = search.filtered(select, [*filters, search.forcing(given.prefix_NP.repeat(config.beam, axis=0))])
    return loop.decode(step, whisper.noting_silence(select, controls) if controls else select, state, goal)


def _tuned(model: Recogniser, rounded: bool) -> Recogniser:
    return rounding.rounded(model) if rounded else model


def _scorer(model: Recogniser, encoded: Encoded, config: SearchConfig) -> PrefixScorer | None:
    if encoded.ctc_BSV is None:
        return None
    return PrefixScorer(encoded.ctc_BSV, encoded.memory.real_BS, model.end_id, config.beam)


@functools.partial(compiled, static=("heads", "writable", "rounded"))
def attention(
    model: Recogniser, memory: Memory, tokens_U: jax.Array, sizes: Any, *, heads: Heads, writable: int, rounded: bool
) -> tuple[jax.Array, jax.Array, jax.Array | None]:
    """Where these heads look as the decoder predicts each token, given `sizes`: how many tokens and steps are real.

    Returns the mean of their weights; the mean after each head's weights for a step are standardised; and, unless
    `writable` is 0, each token's probability among the first so many ids.
    """
    model = _tuned(model, rounded)
    assert model.decoder is not None
    taps = [_Tap(layer.cross) for layer in model.decoder.stack.layers]
    for layer, tap in zip(model.decoder.stack.layers, taps, strict=True):
        layer.cross = tap  # type: ignore[assignment]
    inputs_1U = jnp.append(model.start_id, tokens_U[:-1])[None]
    logits, _ = model.decoder(inputs_1U, Span.whole(*inputs_1U.shape), memory)

    real_U1, real_S = jnp.arange(len(tokens_U))[:, None] < sizes[0], jnp.arange(memory.states_BSD.shape[1]) < sizes[1]
    weights_US = standard_US = jnp.zeros(())
    for number, tap in enumerate(taps):
        if chosen := [head for layer, head in heads if layer == number]:
            weights_HUS = jax.nn.softmax(jnp.where(real_S, tap.scores(np.array(chosen)), search.NEVER))
            centred_HUS = (weights_HUS - (weights_HUS * real_U1).sum(1, keepdims=True) / sizes[0]) * real_U1
            standard_HUS = centred_HUS * jax.lax.rsqrt(jnp.square(centred_HUS).sum(1, keepdims=True) / sizes[0] + 1e-20)
            weights_US, standard_US = weights_US + weights_HUS.sum(0), standard_US + standard_HUS.sum(0)
    odds_U = None
    if writable:
        odds_UV = jax.nn.softmax(logits.values()[0, :, :writable])
        odds_U = jnp.take_along_axis(odds_UV, tokens_U[:, None], axis=1, mode="clip")[:, 0]
    return weights_US / len(heads), standard_US / len(heads), odds_U


class _Tap(nnx.Module):
    """Stands in for a cross-attention layer, and can then give the scores of its last call."""

    def __init__(self, layer: Any):
        self.layer = layer
        self.scores: Callable[[np.ndarray], jax.Array]

    def __call__(self, x_BTD: jax.Array, span: Span, memory: Memory, cached: Any) -> jax.Array:
        plain = getattr(self.layer, "plain", self.layer)
        (q_BHTd, _), (k_BHSd, _) = plain.queries(x_BTD, span, memory), plain.keys_and_values(memory)
        self.scores = lambda heads_H: jnp.matmul(
            q_BHTd[0, heads_H], k_BHSd[0, heads_H].mT, preferred_element_type=float
        )
        return self.layer(x_BTD, span, memory, cached)
