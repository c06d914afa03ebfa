"""Forced alignment under CTC, for a text that the speaker may leave and take up again anywhere.

Each letter has a state, and so has the blank after it. One more state, `OUTSIDE`, explains any speech at a price.
The path may go there after a word, and come back at the start of any word, so that it can follow an aside, a skip
and a retake.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

OUTSIDE = -1


class Letters(NamedTuple):
    """A text, or parts of one. Costs are in nats, and infinite where a move is not allowed."""

    ids_L: Any
    follows_L: Any  # whether a letter comes straight after the one before it
    enter_L: Any  # the cost of coming to this letter from outside
    leave_L: Any  # the cost of going outside after it


@jax.jit
def best_states(scores_TV: jax.Array, outside_T: jax.Array, letters: Letters, start: int, blank: int) -> jax.Array:
    """The best path on from the state `start`. Letter n is state 2n, and its blank 2n + 1. It may end anywhere."""

    def interleaved(letter_L: Any, blank_L: Any) -> jax.Array:
        return jnp.stack(jnp.broadcast_arrays(letter_L, blank_L), axis=1).ravel()

    ids_L, follows_L = letters.ids_L, letters.follows_L
    ids_N = interleaved(ids_L, blank)
    step_N = jnp.where(interleaved(follows_L, True), 0, -jnp.inf)
    skip_N = jnp.where(interleaved(follows_L & (ids_L != jnp.roll(ids_L, 1)), False), 0, -jnp.inf)
    enter_N, leave_N = interleaved(letters.enter_L, jnp.inf), letters.leave_L.repeat(2)

    def forward(best: tuple[jax.Array, jax.Array], frame: tuple[jax.Array, jax.Array]) -> tuple[Any, Any]:
        (inside_N, outside), (scores_V, outside_score) = best, frame
        top_N, moves_N = inside_N, jnp.zeros(len(ids_N), jnp.int8)
        others = (jnp.roll(inside_N, 1) + step_N, jnp.roll(inside_N, 2) + skip_N, outside - enter_N)
        for move, other_N in enumerate(others, start=1):
            top_N, moves_N = jnp.maximum(top_N, other_N), jnp.where(other_N > top_N, move, moves_N)
        leaver = (inside_N - leave_N).argmax()
        left = inside_N[leaver] - leave_N[leaver]
        best = top_N + scores_V[ids_N], jnp.maximum(left, outside) + outside_score
        return best, (moves_N, jnp.where(left > outside, leaver, OUTSIDE))

    def backward(state: jax.Array, choices: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        moves_N, leaver = choices
        before = jnp.where(moves_N[state] == 3, OUTSIDE, state - moves_N[state])
        return jnp.where(state == OUTSIDE, leaver, before), state

    first = jnp.where(jnp.arange(len(ids_N)) == start, 0, -jnp.inf), jnp.where(start == OUTSIDE, 0, -jnp.inf)
    (inside_N, outside), choices = jax.lax.scan(forward, first, (scores_TV, outside_T))
    last = jnp.where(inside_N.max() >= outside, inside_N.argmax(), OUTSIDE)
    return jax.lax.scan(backward, last, choices, reverse=True)[1]
