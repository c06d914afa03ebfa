"""What an aligner hears in a recording, a few minutes at a time. Each block is kept, so that a killed job resumes."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonax import files
from sonax.audio.io import read_blocks
from sonax.audio.trim import quietest
from sonax.checkpoints.tensors import Tensors, save_tensors
from sonax.tasks.speech_to_text import waveforms
from sonax.tasks.speech_to_text.transcriber import Transcriber
from sonax.tuning import rounding

_WINDOW_STEPS = range(513, 704)  # a window ends at its quietest moment among these
_QUIET_STEPS = 11
_BLOCK_WINDOWS = 12


class Heard(NamedTuple):
    """For each step of the aligner."""

    scores_TV: np.ndarray  # each symbol's log-probability less that of the likeliest
    decibels_T: np.ndarray


def blocks(path: Path, aligner: Transcriber) -> Iterator[list[np.ndarray]]:
    """Lists of windows of samples, each of whole steps but for the recording's last."""
    windows = _windows(read_blocks(path, aligner.config.features.rate), aligner.module.encoder.config.hop)
    while block := list(itertools.islice(windows, _BLOCK_WINDOWS)):
        yield block


def hear(windows: list[np.ndarray], kept: Path, aligner: Transcriber) -> Heard:
    """Reads `kept`, which is first written if need be."""
    if not kept.exists():
        config = aligner.module.encoder.config
        counts = [-(-len(window) // config.hop) for window in windows]
        clips = [
            np.pad(w, (0, config.samples(count) - len(w)), "edge") for w, count in zip(windows, counts, strict=True)
        ]
        logits_TV = np.concatenate(waveforms.logits(aligner.module, clips, rounded=rounding.pays()))
        scores_TV = (logits_TV - logits_TV.max(1, keepdims=True)).astype(np.float16)
        power_T = np.concatenate([_power(clip, config.hop)[:count] for clip, count in zip(clips, counts, strict=True)])
        save_tensors(kept, Heard(scores_TV, 10 * np.log10(power_T + 1e-10))._asdict())
    return Heard(**{name: np.array(value, np.float32) for name, value in Tensors(files.local(kept)).items()})


def _windows(stream: Iterator[np.ndarray], hop: int) -> Iterator[np.ndarray]:
    held = np.zeros(0, np.float32)
    for samples in stream:
        held = np.concatenate([held, samples])
        while len(held) > _WINDOW_STEPS.stop * hop:
            window, held = np.split(held, [quietest(held, hop, _WINDOW_STEPS, _QUIET_STEPS)])
            yield window
    if len(held):
        yield held


def _power(samples: np.ndarray, hop: int) -> np.ndarray:
    return samples[: len(samples) // hop * hop].reshape(-1, hop).var(1)
