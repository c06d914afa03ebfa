"""Selectors that look for the likeliest text. They take log-probabilities, and one token a step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from sonax.decoding.loop import DecodeState, Select, append, at_steps

NEVER = -1e30
# A filter rules tokens out by setting their scores to NEVER.
Filter = Callable[[jax.Array, DecodeState], jax.Array]


def filtered(select: Select, filters: Sequence[Filter]) -> Select:
    def run(scores_BV: jax.Array, state: DecodeState) -> DecodeState:
        for rule in filters:
            scores_BV = rule(scores_BV, state)
        return select(scores_BV, state)

    return run


def forcing(prefix_BP: jax.Array) -> Filter:
    """Each row's first steps must give these tokens, at no cost."""

    def rule(scores_BV: jax.Array, state: DecodeState) -> jax.Array:
        token_B1 = at_steps(jnp.pad(prefix_BP, ((0, 0), (0, 1)), constant_values=-1), state.steps_B)[:, None]
        return jnp.where(token_B1 < 0, scores_BV, jnp.where(jnp.arange(scores_BV.shape[1]) == token_B1, 0, NEVER))

    return rule


def _is_over(state: DecodeState) -> jax.Array:
    return state.ended_B | (state.steps_B > state.lengths_B)


def greedy(end_id: int, temperature: jax.Array | None = None) -> Select:
    """Takes each step's best token or, given a temperature, samples one. No row depends on its batch."""

    def select(scores_BV: jax.Array, state: DecodeState) -> DecodeState:
        ranks_BV = scores_BV
        if temperature is not None:
            key = jax.random.key((1000 * temperature).astype(jnp.uint32))
            noise = jax.vmap(lambda step: jax.random.gumbel(jax.random.fold_in(key, step), scores_BV.shape[1:]))
            ranks_BV = scores_BV + temperature * noise(state.steps_B)
        tokens_B1 = jax.lax.top_k(ranks_BV, 1)[1]
        gained_B = jnp.take_along_axis(scores_BV, tokens_B1, axis=1)[:, 0]
        state = state._replace(scores_B=state.scores_B + jnp.where(_is_over(state), 0, gained_B))
        return append(state, tokens_B1, tokens_B1[:, 0] == end_id)

    return select


class Finished(NamedTuple):
    """The best hypothesis that has ended, and how many have. All the rows of an utterance hold the same."""

    tokens_BTK: jax.Array
    lengths_B: jax.Array
    scores_B: jax.Array
    counts_B: jax.Array


def begin_beams(state: DecodeState) -> DecodeState:
    tokens_BTK, zeros_B = jnp.zeros_like(state.tokens_BTK), jnp.zeros_like(state.steps_B)
    return state._replace(finished=Finished(tokens_BTK, zeros_B, jnp.full_like(state.scores_B, -jnp.inf), zeros_B))


def beam(end_id: int, width: int, length_penalty: float = 0.0, uncounted: int = 0, *, hasty: bool = False) -> Select:
    """Each utterance has `width` consecutive rows of unfinished hypotheses, and at the end all hold the best one.

    Those that end are ranked by their score over their length, less `uncounted`, to the power of the penalty. A hasty
    search, like OpenAI's, stops once `width` have ended. Any other goes on while an unfinished one has a better score.
    """

    def rank(scores_B: jax.Array, lengths_B: jax.Array) -> jax.Array:
        return scores_B / jnp.maximum(lengths_B - uncounted, 1) ** length_penalty

    def select(scores_BV: jax.Array, state: DecodeState) -> DecodeState:
        (rows, size), over_B, at_limit_B = scores_BV.shape, state.ended_B, state.steps_B >= state.lengths_B
        scores_BV = jnp.where(at_limit_B[:, None], jnp.where(jnp.arange(size) == end_id, 0, NEVER), scores_BV)
        twin_B = (state.steps_B == 0) & (jnp.arange(rows) % width > 0)
        totals_BV = jnp.where(twin_B, NEVER, state.scores_B)[:, None] + scores_BV
        # Each row ends in only one way, so `width` of twice as many candidates go on.
        best_NC, places_NC = jax.lax.top_k(totals_BV.reshape(-1, width * size), 2 * width)
        parents_NC, tokens_NC = places_NC // size + jnp.arange(0, rows, width)[:, None], places_NC % size
        going_NC = tokens_NC != end_id
        ending_NC = ~going_NC & (going_NC.cumsum(1) < width) & (best_NC > NEVER / 2) & ~over_B[::width, None]

        def each_row(values_NC: jax.Array, places_NW: jax.Array) -> jax.Array:
            return jnp.take_along_axis(values_NC, places_NW, axis=1).ravel()

        first_NW, old = ending_NC.argmax(1, keepdims=True).repeat(width, axis=1), state.finished
        scores_B = each_row(jnp.where(ending_NC, best_NC, -jnp.inf), first_NW)
        new = Finished(state.tokens_BTK[each_row(parents_NC, first_NW)], state.steps_B, scores_B, old.counts_B)
        best = _either(rank(scores_B, state.steps_B) > rank(old.scores_B, old.lengths_B), new, old)
        best = best._replace(counts_B=old.counts_B + ending_NC.sum(1).repeat(width))

        kept_NW = jnp.argsort(~going_NC, axis=1, stable=True)[:, :width]
        parents_B, scores_B = each_row(parents_NC, kept_NW), each_row(best_NC, kept_NW)
        moved = jax.tree.map(lambda leaf: leaf[parents_B], state._replace(finished=None))
        moved = append(moved._replace(scores_B=scores_B), each_row(tokens_NC, kept_NW)[:, None], jnp.zeros(rows, bool))
        enough_B = best.counts_B >= (width if hasty or length_penalty else 1)
        done_B = over_B | at_limit_B | (enough_B & (hasty | (best.scores_B >= scores_B[::width].repeat(width))))
        tokens_BTK, lengths_B, scores_B = _either(done_B, best[:3], (moved.tokens_BTK, moved.lengths_B, scores_B))
        return moved._replace(
            tokens_BTK=tokens_BTK, lengths_B=lengths_B, scores_B=scores_B, ended_B=done_B, finished=best
        )

    return select


def _either(first_B: jax.Array, first: Any, second: Any) -> Any:
    return jax.tree.map(lambda *rows: jax.vmap(jnp.where)(first_B, *rows), first, second)
