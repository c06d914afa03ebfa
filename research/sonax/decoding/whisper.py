"""Whisper's decoding rules, as filters."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from sonax.decoding.loop import DecodeState, Select, at_steps
from sonax.decoding.search import NEVER, Filter

_LATEST_FIRST_TIMESTAMP = 50
_STAMP_SECONDS = 0.02


@dataclasses.dataclass(frozen=True, kw_only=True)
class Controls:
    """The ids with which a model is told its language and task, and those that it may not write."""

    languages: tuple[tuple[str, int], ...]  # empty for an English-only model
    tasks: tuple[tuple[str, int], ...]
    no_timestamps: int  # the timestamps follow it, and "no speech" precedes it
    suppressed: tuple[int, ...]
    suppressed_first: tuple[int, ...]
    alignment_heads: tuple[tuple[int, int], ...] = ()  # the layers and heads whose cross-attention follows the speech

    @property
    def previous(self) -> int:
        """The id that opens a prompt."""
        return self.no_timestamps - 2


def noting_silence(select: Select, controls: Controls) -> Select:
    """Notes the first step's probability that there is no speech."""

    def run(scores_BV: jax.Array, state: DecodeState) -> DecodeState:
        def noted() -> jax.Array:
            silence_B = jax.nn.softmax(scores_BV)[:, controls.no_timestamps - 1]
            return jnp.where(state.steps_B == 0, silence_B, state.no_speech_B)

        no_speech_B = jax.lax.cond((state.steps_B == 0).any(), noted, lambda: state.no_speech_B)
        return select(scores_BV, state._replace(no_speech_B=no_speech_B))

    return run


def rules(controls: Controls, end_id: int, prefix: int, timestamps: bool) -> list[Filter]:
    """The filters for the steps after a prefix of this length. The last makes what is left sum to one again."""
    stamping = [_timestamping(controls, end_id, prefix)] * timestamps
    return [_suppression(controls, end_id, prefix, timestamps), *stamping, lambda x_BV, _: jax.nn.log_softmax(x_BV)]


def _suppression(controls: Controls, end_id: int, prefix: int, timestamps: bool) -> Filter:
    """Only text, the end and, if asked, timestamps may be written."""

    def rule(scores_BV: jax.Array, state: DecodeState) -> jax.Array:
        ids_V = np.arange(scores_BV.shape[1])
        text_V = ~np.isin(ids_V, controls.suppressed) & (
            (ids_V <= end_id) | (timestamps & (ids_V > controls.no_timestamps))
        )
        first_V = text_V & ~np.isin(ids_V, controls.suppressed_first)
        return jnp.where(jnp.where(state.steps_B[:, None] == prefix, first_V, text_V), scores_BV, NEVER)

    return rule


def _timestamping(controls: Controls, end_id: int, prefix: int) -> Filter:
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


def stamped(tokens: Sequence[int], controls: Controls, seconds: float) -> list[tuple[float, float, list[int]]]:
    """Cuts a text at its timestamps into (start, end, tokens). One that was never closed lasts to `seconds`."""
    segments: list[tuple[float, float, list[int]]] = []
    start, text = 0.0, []
    for token in tokens:
        if token <= controls.no_timestamps:
            text.append(token)
            continue
        time = (token - controls.no_timestamps - 1) * _STAMP_SECONDS
        segments += [(start, time, text)] * bool(text)
        start, text = time, []
    return segments + [(start, seconds, text)] * bool(text)
