"""The one decode loop. Sampling, beam search and streaming differ only in what they pass to it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


class DecodeState(NamedTuple):
    """All that decoding carries. Every array is batch-first, those in `cache` too, and each row keeps its own time."""

    steps_B: jax.Array
    tokens_BTK: jax.Array  # ids, or the numbers of continuous frames
    last_BK: jax.Array
    lengths_B: jax.Array  # each row's limit, until it ends
    ended_B: jax.Array  # by itself, not at its limit
    scores_B: jax.Array
    no_speech_B: jax.Array  # its probability, for a model that gives one
    cache: Any
    finished: Any = None  # hypotheses that a beam search has set aside


class Goal(NamedTuple):
    """How far to take each request, whose rows are consecutive, and how many may be left short of that."""

    until_N: Any
    spare: Any = 0


# (the last tokens, cache) to (logits, or whatever the selector reads, cache)
Step = Callable[[jax.Array, Any], tuple[Any, Any]]
Select = Callable[[Any, DecodeState], DecodeState]


def begin(first_BK: jax.Array, limits_B: jax.Array, capacity: int, cache: Any) -> DecodeState:
    batch, width = first_BK.shape
    return DecodeState(
        steps_B=jnp.zeros(batch, jnp.int32),
        tokens_BTK=jnp.zeros((batch, capacity, width), first_BK.dtype),
        last_BK=first_BK,
        lengths_B=limits_B.astype(jnp.int32),
        ended_B=jnp.zeros(batch, bool),
        scores_B=jnp.zeros(batch, jnp.float32),
        no_speech_B=jnp.zeros(batch, jnp.float32),
        cache=cache,
    )


def at_steps(values_BT: jax.Array, steps_B: jax.Array) -> jax.Array:
    """Each row's value at its own step, or at the nearest that there is.

    >>> at_steps(jnp.array([[1, 2], [3, 4]]), jnp.array([0, 7])).tolist()
    [1, 4]
    """
    return values_BT[jnp.arange(len(steps_B)), jnp.clip(steps_B, 0, values_BT.shape[1] - 1)]


def append(state: DecodeState, tokens_BK: jax.Array, ends_B: jax.Array) -> DecodeState:
    """Records a step. A row ends once; the step at which it does is not part of its length."""
    ends_B &= ~state.ended_B & (state.steps_B <= state.lengths_B)
    tokens_BK = tokens_BK.astype(state.last_BK.dtype)
    return state._replace(
        steps_B=state.steps_B + 1,
        tokens_BTK=state.tokens_BTK.at[jnp.arange(len(ends_B)), state.steps_B].set(tokens_BK, mode="drop"),
        last_BK=tokens_BK,
        lengths_B=jnp.where(ends_B, state.steps_B, state.lengths_B),
        ended_B=state.ended_B | ends_B,
    )


def unfinished(state: DecodeState, until_N: Any, tail: int) -> Any:
    """Which requests have a row that has reached neither `until_N` nor `tail` steps past its length."""
    steps_NG, lengths_NG = (values_B.reshape(len(until_N), -1) for values_B in (state.steps_B, state.lengths_B))
    return ((steps_NG < until_N[:, None]) & (steps_NG < lengths_NG + tail)).any(1)


def decode(step: Step, select: Select, state: DecodeState, goal: Goal, tail: int = 1) -> DecodeState:
    """Steps every row until the goal is met. Call it again to go on."""

    def advance(state: DecodeState) -> DecodeState:
        output, cache = step(state.last_BK, state.cache)
        return select(output, state._replace(cache=cache))

    return jax.lax.while_loop(lambda state: unfinished(state, goal.until_N, tail).sum() > goal.spare, advance, state)
