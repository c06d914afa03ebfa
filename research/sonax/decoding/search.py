"""Selectors that look for the likeliest text. They take log-probabilities, and one token a step."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp

from sonax.decoding.loop import DecodeState, Select, append
from sonax.decoding.sampling import sample

NEVER = -1e30
# A filter rules tokens out by setting their scores to NEVER.
Filter = Callable[[jax.Array, DecodeState], jax.Array]
_TOP_K = 50


def filtered(select: Select, filters: Sequence[Filter]) -> Select:
    def run(scores_BV: jax.Array, state: DecodeState) -> DecodeState:
        for rule in filters:
            scores_BV = rule(scores_BV, state)
        return select(scores_BV, state)

    return run


def forcing(prefix_P: jax.Array) -> Filter:
    """The first steps must give these tokens, at no cost. A negative one leaves its step free."""

    def rule(scores_BV: jax.Array, state: DecodeState) -> jax.Array:
        token_B1 = jnp.append(prefix_P, -1)[jnp.minimum(state.steps_B, len(prefix_P)), None]
        return jnp.where(token_B1 < 0, scores_BV, jnp.where(jnp.arange(scores_BV.shape[1]) == token_B1, 0, NEVER))

    return rule


def _finished(state: DecodeState) -> jax.Array:
    return state.ended_B | (state.steps_B > state.lengths_B)


def greedy(end_id: int, heat: tuple[jax.Array, jax.Array] | None = None) -> Select:
    """Takes each step's best token or, given a temperature and a uniform number for each step, samples one."""

    def select(scores_BV: jax.Array, state: DecodeState) -> DecodeState:
        if heat is None:
            tokens_B = jax.lax.top_k(scores_BV, 1)[1][:, 0]
        else:
            tokens_B = sample(scores_BV, heat[1][state.steps_B], heat[0], _TOP_K, jnp.ones(()))
        gained_B = jnp.take_along_axis(scores_BV, tokens_B[:, None], axis=1)[:, 0]
        state = state._replace(scores_B=state.scores_B + jnp.where(_finished(state), 0, gained_B))
        return append(state, tokens_B[:, None], tokens_B == end_id)

    return select


def beam(end_id: int, width: int) -> Select:
    """Each utterance has `width` consecutive rows. A finished hypothesis keeps its row while it stays good enough."""

    def select(scores_BV: jax.Array, state: DecodeState) -> DecodeState:
        rows, size = scores_BV.shape
        scores_BV = jnp.where(_finished(state)[:, None], jnp.where(jnp.arange(size) == end_id, 0, NEVER), scores_BV)
        twin_B = (state.steps_B == 0) & (jnp.arange(rows) % width > 0)
        totals_BV = jnp.where(twin_B, NEVER, state.scores_B)[:, None] + scores_BV
        best_NW, places_NW = jax.lax.top_k(totals_BV.reshape(-1, width * size), width)
        parents_B = (places_NW // size + jnp.arange(0, rows, width)[:, None]).ravel()
        tokens_B, scores_B = (places_NW % size).ravel(), best_NW.ravel()
        moved = jax.tree.map(lambda leaf: leaf[parents_B], state)
        ends_B = (tokens_B == end_id) | (scores_B <= NEVER)
        return append(moved._replace(scores_B=scores_B), tokens_B[:, None], ends_B)

    return select


def best_row(hypotheses: DecodeState, length_penalty: float) -> int:
    """Of one utterance's rows, the best by its score over its length to the power of the penalty."""
    return int((hypotheses.scores_B / (hypotheses.lengths_B + 1) ** length_penalty).argmax())
