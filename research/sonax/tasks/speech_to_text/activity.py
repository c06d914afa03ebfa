"""Where a recording holds speech."""

import functools
from collections.abc import Iterable, Iterator

import jax
import numpy as np

from sonax.errors import InputError
from sonax.models import vad
from sonax.progress import log
from sonax.tuning.compiled import compiled

SILENT_PEAK = 1e-5
_CHUNK_FRAMES = 128
_LEVEL, _MOST_GAIN = 0.3, 100.0  # the detector misses faint speech, so quiet chunks are raised to this peak


def frame_size(rate: int) -> int:
    """The samples in a frame of 32 ms."""
    return rate * vad.FRAME // vad.RATE


@functools.cache
def detector() -> vad.VoiceActivity | None:
    """The voice-activity model, which hears 16 kHz. None, after a warning, if it cannot be had."""
    from sonax.pretrained import silero

    try:
        return silero.load()
    except InputError as error:
        log.warning(f"All sound is taken for speech: {error}.")
        return None


def speech_odds(
    blocks: Iterable[np.ndarray], rate: int, model: vad.VoiceActivity | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the audio again, a few seconds at a time, with each frame's probability of speech.

    Without a model, that is 1 for all but digital silence.
    """
    size, before_T, state_2D = frame_size(rate), np.zeros(vad.CONTEXT, np.float32), np.zeros((2, vad.WIDTH), np.float32)
    for samples in _chunks(blocks, _CHUNK_FRAMES * size):
        whole_T = np.pad(samples, (0, _CHUNK_FRAMES * size - len(samples)))
        peaks_F = abs(whole_T).reshape(-1, size).max(1)
        odds_F = (peaks_F >= SILENT_PEAK).astype(np.float32)
        if model is not None and odds_F.any():
            gain = np.float32(np.clip(_LEVEL / peaks_F.max(), 1, _MOST_GAIN))
            heard_F, state_2D = _detect(model, gain * np.append(before_T, whole_T), state_2D)
            odds_F *= np.asarray(heard_F)
        before_T = whole_T[-vad.CONTEXT :]
        yield samples, odds_F[: -(-len(samples) // size)]


@compiled
def _detect(model: vad.VoiceActivity, samples_T: jax.Array, state_2D: jax.Array) -> tuple[jax.Array, jax.Array]:
    with jax.default_matmul_precision("highest"):  # so that every kind of device cuts in the same places
        return model(samples_T, state_2D)


def _chunks(blocks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    held = np.zeros(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block]) if len(held) else block
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if len(held):
        yield held


def runs(flags_T: np.ndarray) -> np.ndarray:
    """The start and stop of each run of true values.

    >>> runs(np.array([True, False, True, True])).tolist()
    [[0, 1], [2, 4]]
    """
    return np.flatnonzero(np.diff(flags_T, prepend=False, append=False)).reshape(-1, 2)


def moving_mean(values_T: np.ndarray, before: int, after: int) -> np.ndarray:
    """Over each value and so many on either side, as far as there are any.

    >>> moving_mean(np.array([0, 0, 6, 0]), 0, 1).tolist()
    [0.0, 3.0, 3.0, 0.0]
    """
    totals_T, at_T = np.append(0, np.cumsum(values_T, dtype=np.float64)), np.arange(len(values_T))
    first_T, last_T = np.maximum(at_T - before, 0), np.minimum(at_T + after + 1, len(values_T))
    return (totals_T[last_T] - totals_T[first_T]) / (last_T - first_T)
