"""Mono audio in memory."""

import base64
import dataclasses
import io
import itertools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import numpy.typing as npt

from sonax import files
from sonax.errors import InputError, unknown

RATES = range(1_000, 768_001)
MAX_CHANNELS = 32

_FORMATS = {  # suffix: libsndfile's (format, subtype)
    ".wav": ("WAV", "PCM_16"),
    ".flac": ("FLAC", "PCM_16"),
    ".ogg": ("OGG", "VORBIS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}
_MARK = "Written by sonax"
_WRITE_FRAMES = 1 << 16  # libsndfile's Vorbis encoder overflows the stack on one long write


@dataclasses.dataclass(frozen=True, eq=False)
class Audio:
    """One channel of float32 samples, nominally in [-1, 1], at `rate` Hz. `mono` makes one from any array.

    Only a stereo model gives (samples, 2).
    """

    samples: np.ndarray
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def resample(self, rate: int) -> "Audio":
        if rate == self.rate:
            return self
        import soxr

        return Audio(soxr.resample(self.samples, self.rate, rate), rate)

    def save(self, path: files.PathLike) -> None:
        """Writes 16-bit WAV or FLAC, or Ogg Vorbis or MP3, as the suffix says. Peaks beyond 1 are clipped."""
        save_all([self], path)

    def wav_bytes(self) -> bytes:
        return self.encode(".wav")

    def encode(self, suffix: str) -> bytes:
        """The bytes that `save` writes to a file with this suffix."""
        buffer = io.BytesIO()
        _write([self], buffer, suffix)
        return buffer.getvalue()

    def pcm(self) -> np.ndarray:
        return np.clip(np.rint(self.samples * 32768), -32768, 32767).astype("<i2")

    def _repr_html_(self) -> str:
        encoded = base64.b64encode(self.wav_bytes()).decode()
        return f'<audio controls src="data:audio/wav;base64,{encoded}"></audio>'


def save_all(parts: Iterable[Audio], path: files.PathLike) -> None:
    """Writes `parts` end to end as they arrive. The file appears only once it is whole."""
    path = files.path(path)
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: {unknown('audio suffix', path.suffix, _FORMATS)}")
    with files.atomic(path) as scratch, scratch.open("w+b") as file:
        _write(parts, file, path.suffix.lower())


def written_by_sonax(path: Path) -> bool:
    import soundfile

    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as sound:
            return sound.comment == _MARK
    except (OSError, soundfile.LibsndfileError):
        return False


def _write(parts: Iterable[Audio], file: BinaryIO, suffix: str) -> None:
    import soundfile

    first = next(parts := iter(parts))
    (kind, subtype), channels = _FORMATS[suffix], math.prod(first.samples.shape[1:])
    try:
        with soundfile.SoundFile(file, "w", first.rate, channels, subtype, format=kind) as sound:
            sound.comment = _MARK
            for pcm in map(Audio.pcm, itertools.chain([first], parts)):
                for start in range(0, len(pcm), _WRITE_FRAMES):
                    sound.write(pcm[start : start + _WRITE_FRAMES])
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot write {first.rate} Hz as {suffix}: {error.error_string}") from error


def mono(samples: npt.ArrayLike, rate: int) -> Audio:
    """Checks an array of samples and mixes it down to one float32 channel.

    Channels may lie along either axis: the shorter one is taken. Integers of 8, 16 or 32 bits are PCM
    and are scaled to [-1, 1). Empty and non-finite audio is refused.

    >>> mono(np.array([[16384, 0], [-32768, -32768], [0, 0]], np.int16), 8000).samples.tolist()
    [0.25, -1.0, 0.0]
    """
    array = np.asarray(samples)
    if rate not in RATES:
        raise InputError(f"the sample rate must be whole, from {RATES[0]} to {RATES[-1]} Hz; got {rate!r}")
    if array.size == 0:
        raise InputError("the audio is empty")
    if array.ndim not in (1, 2) or (array.ndim == 2 and min(array.shape) > MAX_CHANNELS):
        raise InputError(f"audio must have shape (samples,) or (samples, channels); got {array.shape}")
    floats = _floats(array)
    if not np.isfinite(floats).all():
        raise InputError("the audio holds non-finite samples (NaN or infinity)")
    if floats.ndim == 2:
        floats = floats.mean(axis=0 if floats.shape[0] < floats.shape[1] else 1)
    return Audio(np.ascontiguousarray(floats), int(rate))


def _floats(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "iu" and array.dtype.itemsize <= 4:
        half = 2 ** (8 * array.dtype.itemsize - 1)
        return array.astype(np.float32) / half - (1 if array.dtype.kind == "u" else 0)
    if array.dtype.kind == "f" or array.dtype.name == "bfloat16":
        return array.astype(np.float32, copy=False)
    raise InputError(f"samples must be floats in [-1, 1], or PCM of 8, 16 or 32 bits; got {array.dtype}")
