"""Published models that rate speech, run by their makers' PyTorch code. They need the `judges` extra."""

import contextlib
import functools
import importlib
import importlib.metadata
import importlib.util
import io
import math
import sys
import warnings
from typing import Any
from unittest import mock

import numpy as np

from sonax.audio.wave import Audio
from sonax.errors import InputError

_RATE = 16_000
_LEVEL = 0.06  # the RMS at which every clip is rated, since loudness moves both scores
_SILENT_RMS = 1e-6
_MOS_WINDOW, _MOS_HOP = 122_880, 16_000  # in samples, as Distill-MOS cuts a long clip


def signature(metric: str, model: str, package: str) -> str:
    """Each package holds its model's weights, so its version names them."""
    if not (importlib.util.find_spec("torch") and importlib.util.find_spec(package)):
        raise InputError(f"{metric} needs the judges extra; in sonax's folder, run: pip install '.[judges]'")
    return f"{model} ({package} {importlib.metadata.version(package)}), at 16 kHz and an RMS of {_LEVEL}"


def mos(audio: Audio) -> float:
    """The mean opinion score that Distill-MOS predicts, from 1 to 5. Digital silence gets 1."""
    import torch

    if (samples := _levelled(audio)) is None:
        return 1.0
    spare = max(len(samples) - _MOS_WINDOW, 0)
    starts = np.linspace(0, spare, math.ceil(spare / _MOS_HOP) + 1).astype(int)
    with torch.no_grad():  # The model would take all the windows at once, and a gigabyte for every few seconds.
        windows = (torch.from_numpy(samples[None, start : start + _MOS_WINDOW]) for start in starts)
        return float(np.mean([_rater()(window).item() for window in windows]))


def similarity(reference: Audio, audio: Audio) -> float | None:
    """The cosine between Resemblyzer's speaker embeddings. It is 0 if `audio` has no speech, and None if the
    reference has none.
    """
    if (wanted_E := _embedding(reference)) is None:
        return None
    return 0.0 if (found_E := _embedding(audio)) is None else float(wanted_E @ found_E)


@functools.lru_cache(4)
def _embedding(audio: Audio) -> np.ndarray | None:
    if (samples := _levelled(audio)) is None or audio.seconds < 0.1:
        return None
    resemblyzer, encoder = _speaker_encoder()
    speech = resemblyzer.preprocess_wav(samples)
    return encoder.embed_utterance(speech) if len(speech) else None


def _levelled(audio: Audio) -> np.ndarray | None:
    samples = audio.resample(_RATE).samples
    rms = math.sqrt(np.square(samples).mean()) if len(samples) else 0
    return samples * np.float32(_LEVEL / rms) if rms > _SILENT_RMS else None


@functools.cache
def _rater() -> Any:
    distillmos = _import("distillmos", without="torchaudio")
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return distillmos.ConvTransformerSQAModel().eval()


@functools.cache
def _speaker_encoder() -> tuple[Any, Any]:
    resemblyzer = _import("resemblyzer", without="pkg_resources")
    return resemblyzer, resemblyzer.VoiceEncoder("cpu", verbose=False)


def _import(package: str, without: str) -> Any:
    """Each package imports one module that scoring never calls and that often cannot be imported.

    torchaudio loads only beside the build of PyTorch that it was made for, and setuptools has dropped pkg_resources.
    """
    import torch  # noqa: F401 (before the stand-in, which it must not see)

    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        if without not in sys.modules:
            sys.modules[without] = mock.Mock()
            stack.callback(sys.modules.pop, without)
        return importlib.import_module(package)
