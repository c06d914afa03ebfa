"""Runs wav2vec 2.0 over clips of any lengths: its convolutions on each clip, and its stack on clips end to end."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from sonax.layers.attention import Memory
from sonax.layers.positions import Span
from sonax.models.recogniser import Recogniser
from sonax.tuning import layouts, rounding
from sonax.tuning.compiled import compiled
from sonax.tuning.shapes import length_bucket, padded

_ROW_STEPS, _ROW_MULTIPLE = 384, 32


def memories(model: Recogniser, clips: Sequence[np.ndarray], batch: int, *, rounded: bool = False) -> list[Memory]:
    """What `model.encoder` gives for each clip's samples, padded to one of a few lengths."""

    def memory(states_TD: np.ndarray) -> Memory:
        steps = length_bucket(len(states_TD))
        arrays: Any = padded([states_TD], steps, np.float32), padded([np.ones(len(states_TD))], steps)
        return Memory(*arrays)

    return list(map(memory, _run(functools.partial(_states, rounded=rounded), model, clips, batch)))


def logits(
    model: Recogniser, clips: Sequence[np.ndarray], batch: int = 16, *, rounded: bool = False
) -> list[np.ndarray]:
    """The CTC head's (steps, vocabulary) logits for each clip's samples."""
    return _run(functools.partial(_logits, rounded=rounded), model, clips, batch)


def _run(top: Callable[..., jax.Array], model: Recogniser, clips: Sequence[np.ndarray], batch: int) -> layouts.Clips:
    config = model.encoder.config

    def row(samples: np.ndarray) -> tuple[np.ndarray, np.int32]:
        most = config.samples(layouts.bucket(config.steps(len(samples))) + 1) - 1
        return padded([samples.reshape(-1, 1)], most, np.float32)[0], np.int32(len(samples))

    def stack(x_BTD: np.ndarray, span: Span) -> np.ndarray:
        extra = ((0, 0), (0, -x_BTD.shape[1] % _ROW_MULTIPLE))
        return np.asarray(top(model, np.pad(x_BTD, (*extra, (0, 0))), Span(*(np.pad(part, extra) for part in span))))

    rows = layouts.each_row(functools.partial(_embed, model), list(map(row, clips)), batch)
    inputs = [np.asarray(x_1TD)[0, : config.steps(len(clip))] for x_1TD, clip in zip(rows, clips, strict=True)]
    return layouts.packed(stack, inputs, gap=0, frames=_ROW_STEPS) if clips else []


@compiled
def _embed(model: Recogniser, samples_BN1: jax.Array, lengths_B: jax.Array) -> jax.Array:
    return model.encoder.embed(samples_BN1, lengths_B)


@functools.partial(compiled, static=("rounded",))
def _states(model: Recogniser, x_BTD: jax.Array, span: Span, *, rounded: bool) -> jax.Array:
    return (rounding.rounded(model) if rounded else model).encoder.stack(x_BTD, span)[0]


@functools.partial(compiled, static=("rounded",))
def _logits(model: Recogniser, x_BTD: jax.Array, span: Span, *, rounded: bool) -> jax.Array:
    model = rounding.rounded(model) if rounded else model
    assert model.ctc is not None
    return model.ctc(model.encoder.stack(x_BTD, span)[0]).astype(np.float32)
