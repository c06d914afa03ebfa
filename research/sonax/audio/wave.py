"""Mono audio in memory."""

import dataclasses
import io
import itertools
import math
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from sonax import files, pages
from sonax.errors import InputError, unknown

RATES = range(1_000, 768_001)
MAX_CHANNELS = 32

_FORMATS = {  # suffix: libsndfile's (format, subtype)
    ".wav": ("WAV", "PCM_16"),
    ".flac": ("FLAC", "PCM_16"),
    ".ogg": ("OGG", "VORBIS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}
_CANCELLED = 0.25  # of the power that the sum of unrelated channels has
_MARK = "Written by sonax"
_SYNTHETIC = ". This audio is synthetic: a model generated it"
_WRITE_FRAMES = 1 << 16  # libsndfile's Vorbis encoder overflows the stack on one long write


@dataclasses.dataclass(frozen=True, eq=False)
class Audio:
    """One channel of float32 samples, nominally in [-1, 1], at `rate` Hz. `mono` makes one from any array.

    Only a stereo model gives (samples, 2).
    """

    samples: np.ndarray
    rate: int
    synthetic: bool = dataclasses.field(default=False, kw_only=True)  # files that it is saved in then say so

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def resample(self, rate: int) -> "Audio":
        if rate == self.rate:
            return self
        import soxr

        return Audio(soxr.resample(self.samples, self.rate, rate), rate, synthetic=self.synthetic)

    def save(self, path: files.PathLike) -> None:
        """Writes 16-bit WAV or FLAC, or Ogg Vorbis or MP3, as the suffix says. Peaks beyond 1 are clipped."""
        save_all([self], path)

    def encode(self, suffix: str) -> bytes:
        """The bytes that `save` writes to a file with this suffix."""
        buffer = io.BytesIO()
        _write([self], buffer, suffix)
        return buffer.getvalue()

    def pcm(self) -> np.ndarray:
        return np.clip(np.rint(self.samples * 32768), -32768, 32767).astype("<i2")

    def preview_uri(self) -> str:
        """The first `pages.PLAYED_SECONDS` as an MP3 in a data URI, for a page's player."""
        start = Audio(self.samples[: pages.PLAYED_SECONDS * self.rate], self.rate, synthetic=self.synthetic)
        return pages.data_uri("audio/mpeg", start.resample(24_000).encode(".mp3"))

    def _repr_html_(self) -> str:
        source = pages.data_uri("audio/wav", self.encode(".wav"))
        return f'<audio controls src="{source}"></audio>'


def save_all(parts: Iterable[Audio], path: files.PathLike, note: str = "") -> None:
    """Writes `parts` end to end as they arrive. The file appears only once it is whole. `note` ends its comment."""
    path = files.path(path)
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: {unknown('audio suffix', path.suffix, _FORMATS)}")
    try:
        with files.atomic(path) as scratch, _Sink(scratch, "w+") as sink:
            _write(itertools.takewhile(lambda _: not sink.error, parts), sink, path.suffix.lower(), note)
            if sink.error:
                raise sink.error
    except OSError as error:
        raise InputError(f"{path}: cannot write it ({error.strerror or error})") from error


def stream_wav(parts: Iterable[Audio]) -> Iterator[bytes]:
    """A WAV header of unknown length, which players take to mean "until the pipe closes", and then each part."""
    first = next(parts := iter(parts))
    endless, form = 0xFFFFFFFF, (16, 1, 1, first.rate, 2 * first.rate, 2, 16)
    comment = (text := _comment(first).encode()) + bytes(2 - len(text) % 2)
    yield struct.pack("<4sI8sIHHIIHH", b"RIFF", endless, b"WAVEfmt ", *form)
    yield struct.pack("<4sI8sI", b"LIST", 12 + len(comment), b"INFOICMT", len(comment)) + comment
    yield struct.pack("<4sI", b"data", endless)
    yield from (part.pcm().tobytes() for part in itertools.chain([first], parts))


def written_by_sonax(path: Path, note: str = "") -> bool:
    """Whether sonax wrote this audio file, and did so with `note`."""
    import soundfile

    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as sound:
            return sound.comment.startswith(_MARK) and note in sound.comment
    except (OSError, soundfile.LibsndfileError):
        return False


def _comment(audio: Audio) -> str:
    return _MARK + _SYNTHETIC * audio.synthetic


def _write(parts: Iterable[Audio], file: io.IOBase, suffix: str, note: str = "") -> None:
    import soundfile

    first = next(parts := iter(parts))
    (kind, subtype), channels = _FORMATS[suffix], math.prod(first.samples.shape[1:])
    try:
        with soundfile.SoundFile(file, "w", first.rate, channels, subtype, format=kind) as sound:
            sound.comment = _comment(first) + note
            for pcm in map(Audio.pcm, itertools.chain([first], parts)):
                for start in range(0, len(pcm), _WRITE_FRAMES):
                    sound.write(pcm[start : start + _WRITE_FRAMES])
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot write {first.rate} Hz as {suffix}: {error.error_string}") from error


class _Sink(io.FileIO):
    """A file that keeps its first error, since one raised inside libsndfile would be lost."""

    error: OSError | None = None

    def write(self, content: Any) -> int:
        try:
            done = 0
            while done < len(content):  # a disk that fills up takes a part without complaint
                done += super().write(content[done:])
        except OSError as error:
            self.error = self.error or error
        return len(content)


def mono(samples: npt.ArrayLike, rate: int) -> Audio:
    """Checks an array of samples and mixes it down to one float32 channel.

    Channels may lie along either axis: the shorter one is taken. Integers of 8, 16 or 32 bits are PCM
    and are scaled to [-1, 1). Empty and non-finite audio is refused.

    >>> mono(np.array([[16384, 0], [-32768, -32768], [0, 0]], np.int16), 8000).samples.tolist()
    [0.25, -1.0, 0.0]
    """
    array = np.asarray(samples)
    rate = checked_rate(rate)
    if array.size == 0:
        raise InputError("the audio is empty")
    if array.ndim not in (1, 2) or (array.ndim == 2 and min(array.shape) > MAX_CHANNELS):
        raise InputError(f"audio must have shape (samples,) or (samples, channels); got {array.shape}")
    floats = _floats(array)
    if not np.isfinite(floats).all():
        raise InputError("the audio holds non-finite samples (NaN or infinity)")
    if floats.ndim == 2:
        floats = downmix(floats.T if floats.shape[0] < floats.shape[1] else floats, rate)
    return Audio(np.ascontiguousarray(floats), rate)


def checked_rate(rate: int) -> int:
    if rate not in RATES:
        raise InputError(f"the sample rate must be whole, from {RATES[0]} to {RATES[-1]} Hz; got {rate!r}")
    return int(rate)


def downmix(samples_TC: np.ndarray, rate: int) -> np.ndarray:
    """Averages the channels. In any second where they would cancel, those of opposite sign are turned over first.

    >>> downmix(np.array([[0.5, -0.5], [-1, 1]], np.float32), 8000).tolist()
    [0.5, -1.0]
    """
    channels = samples_TC.shape[1]
    if channels == 1:
        return samples_TC[:, 0]
    weights_C = np.full(channels, 1 / channels, np.float32)
    with np.errstate(all="ignore"):  # non-finite samples are refused elsewhere
        mixed_T = samples_TC @ weights_C
        for start in range(0, len(mixed_T), rate):
            second_TC, second_T = samples_TC[start : start + rate], mixed_T[start : start + rate]
            kept = channels**2 * (second_T @ second_T - second_T.sum() ** 2 / len(second_T))
            if kept < _CANCELLED * np.vdot(second_TC, second_TC):  # a quick test, which an offset can pass too
                centred_TC = second_TC - second_TC.mean(axis=0, dtype=np.float64)
                products_CC = centred_TC.T @ centred_TC
                if products_CC.sum() < _CANCELLED * products_CC.trace():
                    opposed_C = products_CC[products_CC.diagonal().argmax()] < 0
                    second_T[:] = second_TC @ np.where(opposed_C == opposed_C[0], weights_C, -weights_C)
    return mixed_T


def _floats(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "iu" and array.dtype.itemsize <= 4:
        half = 2 ** (8 * array.dtype.itemsize - 1)
        return array.astype(np.float32) / half - (1 if array.dtype.kind == "u" else 0)
    if array.dtype.kind == "f" or array.dtype.name == "bfloat16":
        return array.astype(np.float32, copy=False)
    raise InputError(f"samples must be floats in [-1, 1], or PCM of 8, 16 or 32 bits; got {array.dtype}")
