"""The one decode loop. Sampling, beam search and streaming differ only in what they pass to it."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class State(NamedTuple):
    """All that decoding carries. Apart from `step`, every array is batch-first, those in `cache` too."""

    step: jax.Array
    tokens_BTK: jax.Array
    last_BK: jax.Array
    lengths_B: jax.Array  # each row's limit, until it ends
    ended_B: jax.Array  # by itself, not at its limit
    scores_B: jax.Array
    cache: Any


# (the last tokens, cache) to (logits, or whatever the selector reads, cache)
Step = Callable[[jax.Array, Any], tuple[Any, Any]]
Select = Callable[[Any, State], State]


def begin(first_BK: jax.Array, limits_B: jax.Array, capacity: int, cache: Any) -> State:
    batch, width = first_BK.shape
    return State(
        step=jnp.zeros((), jnp.int32),
        tokens_BTK=jnp.zeros((batch, capacity, width), jnp.int32),
        last_BK=first_BK.astype(jnp.int32),
        lengths_B=limits_B.astype(jnp.int32),
        ended_B=jnp.zeros(batch, bool),
        scores_B=jnp.zeros(batch, jnp.float32),
        cache=cache,
    )


def append(state: State, tokens_BK: jax.Array, ends_B: jax.Array) -> State:
    """Records a step. A row ends once; the step at which it does is not part of its length."""
    ends_B &= ~state.ended_B & (state.step <= state.lengths_B)
    tokens_BK = tokens_BK.astype(jnp.int32)
    return state._replace(
        step=state.step + 1,
        tokens_BTK=jax.lax.dynamic_update_index_in_dim(state.tokens_BTK, tokens_BK, state.step, axis=1),
        last_BK=tokens_BK,
        lengths_B=jnp.where(ends_B, state.step, state.lengths_B),
        ended_B=state.ended_B | ends_B,
    )


def decode(step: Step, select: Select, state: State, until: int | jax.Array, tail: int = 1) -> State:
    """Runs up to step `until`, or until every row is `tail` steps past its length. Call it again to go on."""

    def running(state: State) -> jax.Array:
        return state.step < jnp.minimum(until, state.lengths_B.max() + tail)

    def advance(state: State) -> State:
        output, cache = step(state.last_BK, state.cache)
        return select(output, state._replace(cache=cache))

    return jax.lax.while_loop(running, advance, state)


def stages(
    run: Callable[[State, int], State], state: State, marks: Iterable[int], delay: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Drives a compiled `decode` to each mark, then to the end. Tokens are whole `delay` steps after they start.

    Yields the tokens, how many of each row are whole, and which rows have ended.
    """
    capacity = state.tokens_BTK.shape[1]
    for mark in itertools.chain(marks, [capacity]):
        state = run(state, min(mark + delay, capacity))
        step, tokens_BTK, lengths_B, ended_B = jax.device_get(
            (state.step, state.tokens_BTK, state.lengths_B, state.ended_B)
        )
        yield np.array(tokens_BTK), np.clip(step - delay, 0, lengths_B), np.array(ended_B)
        if step >= lengths_B.max() + max(delay, 1):
            return
