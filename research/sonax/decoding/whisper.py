"""Whisper's decoding rules, as filters."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from sonax.decoding.loop import DecodeState, Select, at_steps
from sonax.decoding.search import NEVER, Filter

_LATEST_FIRST_TIMESTAMP = 50


@dataclasses.dataclass(frozen=True, kw_only=True)
class Controls:
    """The ids with which a model is told its language and task, and those that it may not write."""

    languages: tuple[tuple[str, int], ...]  # empty for an English-only model
    tasks: tuple[tuple[str, int], ...]
    no_timestamps: int  # the timestamps follow it, and "no speech" precedes it
    suppressed: tuple[int, ...]
    suppressed_first: tuple[int, ...]


def noting_silence(select: Select, controls: Controls) -> Select:
    """Notes the first step's probability that there is no speech."""

    def run(scores_BV: jax.Array, state: DecodeState) -> DecodeState:
        silence_B = jnp.exp(scores_BV[:, controls.no_timestamps - 1])
        return select(
            scores_BV, state._replace(no_speech_B=jnp.where(state.steps_B == 0, silence_B, state.no_speech_B))
        )

    return run


def suppression(controls: Controls, end_id: int, prefix: int, timestamps: bool) -> Filter:
    """The first step may only name a language; later ones only text, the end and, if asked, timestamps."""

    def rule(scores_BV: jax.Array, state: DecodeState) -> jax.Array:
        ids_V = np.arange(scores_BV.shape[1])
        text_V = ~np.isin(ids_V, controls.suppressed) & (
            (ids_V <= end_id) | (timestamps & (ids_V > controls.no_timestamps))
        )
        first_V = text_V & ~np.isin(ids_V, controls.suppressed_first)
        language_V = np.isin(ids_V, [token for _, token in controls.languages])
        steps_B1 = state.steps_B[:, None]
        allowed_BV = jnp.where(steps_B1 < prefix, language_V, jnp.where(steps_B1 == prefix, first_V, text_V))
        return jnp.where(allowed_BV, scores_BV, NEVER)

    return rule


def timestamping(controls: Controls, end_id: int, prefix: int) -> Filter:
    """Timestamps open the text, come in pairs between segments, and never go back."""
    first = controls.no_timestamps + 1

    def rule(scores_BV: jax.Array, state: DecodeState) -> jax.Array:
        ids_V, written_B1 = jnp.arange(scores_BV.shape[1]), state.steps_B[:, None] - prefix
        stamp_V, tokens_BT = ids_V >= first, state.tokens_BTK[..., 0]
        last_B1 = (written_B1 >= 1) & (state.last_BK >= first)
        before_B1 = (written_B1 < 2) | (at_steps(tokens_BT, state.steps_B - 2)[:, None] >= first)
        closing_B1 = last_B1 & ~before_B1
        earliest_B1 = tokens_BT.max(1, keepdims=True) + ~closing_B1
        banned_BV = (
            (last_B1 & before_B1 & stamp_V) | (closing_B1 & (ids_V < end_id)) | (stamp_V & (ids_V < earliest_B1))
        )
        banned_BV |= (written_B1 == 0) & (~stamp_V | (ids_V > first + _LATEST_FIRST_TIMESTAMP))
        kept_BV = jnp.where(banned_BV, NEVER, scores_BV)
        due_B1 = jax.nn.logsumexp(kept_BV[:, first:], 1, keepdims=True) > kept_BV[:, :first].max(1, keepdims=True)
        return jnp.where(written_B1 < 0, scores_BV, jnp.where(due_B1 & ~stamp_V, NEVER, kept_BV))

    return rule
