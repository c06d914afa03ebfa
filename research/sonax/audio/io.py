"""Audio files to mono samples: whole, as a stream, or a span at a time.

libsndfile reads plain WAV, FLAC and Ogg, and FFmpeg (PyAV) the rest. The content decides, never the suffix.
"""

import contextlib
import io
import itertools
import math
import operator
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import soundfile
import soxr

from sonax import archives, files
from sonax.audio import parts
from sonax.audio.parts import Part, damaged
from sonax.audio.wave import Audio, checked_rate, downmix, mono
from sonax.errors import InputError
from sonax.files import PathLike

OVERRUN_SECONDS = 0.1
"""How far a span may run past the end of its recording, since manifests round their times."""

_BLOCK_FRAMES = 1 << 19
_SNDFILE_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"riff", b"fLaC", b"OggS", b"FORM", b"NIST", b".snd", b"caff")
_UNKNOWN_FRAMES = 2**63 - 1
_UNKNOWN_BYTES = range(0x7F000000, 2**32)  # a file written to a pipe declares about 2 or 4 GB


class TooLongError(Exception):
    """The audio is over the `max_seconds` asked for. `seconds` is its length, if that is known without decoding."""

    def __init__(self, seconds: float | None):
        self.seconds = seconds


def read_audio(path: PathLike, channel: int | None = None, max_seconds: float = math.inf) -> Audio:
    """Reads a whole file at the rate that it starts with. Channels are mixed unless one is chosen, counting from 0.

    Missing, truncated, empty and non-finite audio raises `InputError`, naming the file and the cause.
    Decoding stops with `TooLongError` once it has passed `max_seconds`.
    """
    with naming(path), open_file(path) as file:
        return _whole(file, channel, max_seconds)


def decode_audio(content: bytes, max_seconds: float = math.inf) -> Audio:
    """`read_audio` for the bytes of a file."""
    return _whole(io.BytesIO(content), None, max_seconds)


def read_blocks(path: PathLike, rate: int) -> Iterator[np.ndarray]:
    """Streams `read_audio(path).resample(rate).samples` in blocks of uneven length, in bounded memory."""
    with naming(path), open_file(path) as file:
        yield from (block.samples for block in _blocks(file, None, rate))


def read_stream(file: BinaryIO, rate: int) -> Iterator[np.ndarray]:
    """`read_blocks` for an open file. A pipe is decoded as it comes, unless it holds MP4, whose index may be last."""
    from sonax.audio import ffmpeg

    with naming(getattr(file, "name", "the stream")), tempfile.NamedTemporaryFile() as spool:
        pipe = parts.Pipe(file)
        if file.seekable() or pipe.head[4:8] in (b"ftyp", b""):
            shutil.copyfileobj(pipe, spool)
            spool.flush()
            with open_file(spool.name) as copy:
                yield from (block.samples for block in _blocks(copy, None, rate))
        else:
            yield from (block.samples for block in _resampled(ffmpeg.blocks(pipe), None, rate))


def read_seconds(path: PathLike, channel: int | None = None) -> float:
    """`read_audio(path, channel).seconds`, in bounded memory."""
    with naming(path), open_file(path) as file:
        return sum(block.seconds for block in _blocks(file, channel))


class Recording:
    """Cuts spans from one file, in any order and from any thread, decoding no part of it twice.

    WAV and FLAC are read in place. Other formats cannot seek to a sample, so the first cut decodes them
    to a nameless temporary file of `spooled_bytes`, which goes when this object does.
    """

    def __init__(self, path: PathLike, channel: int | None = None):
        self.spooled_bytes = 0
        self._path, self._channel = path, channel
        self._lock = threading.Lock()
        self._opened: soundfile.SoundFile | str | None = None

    def cut(self, start: float, duration: float | None, max_seconds: float = math.inf) -> Audio:
        """The span that begins at `start` seconds; a `duration` of None runs to the end."""
        with self._lock, naming(self._path):
            sound = self._sound()
            rate, seconds = sound.samplerate, sound.frames / sound.samplerate
            end = seconds if duration is None else start + duration
            if start >= seconds or end > seconds + OVERRUN_SECONDS:
                raise InputError(
                    f"the segment runs from {start:g} to {max(start, end):g} s but the audio lasts "
                    f"{seconds:g} s; correct its times or drop the row"
                )
            first, count = round(start * rate), round((min(end, seconds) - start) * rate)
            if count / rate > max_seconds:
                raise TooLongError(count / rate)
            # `downmix` goes by whole seconds, so they are read for a span to equal that slice of the whole.
            before, after = (first % rate, -(first + count) % rate) if sound.channels > 1 else (0, 0)
            try:
                sound.seek(first - before)
                samples_TC = sound.read(before + count + after, "float32", always_2d=True)
            except soundfile.LibsndfileError as error:
                self._opened = None  # a failed FLAC decoder stays failed
                raise damaged(error.error_string) from error
            samples = _mix(samples_TC, rate, None if self.spooled_bytes else self._channel)
            return mono(samples[before : before + count], rate)

    def _sound(self) -> soundfile.SoundFile:
        if self._opened is None:
            try:
                self._opened = self._open()
            except InputError as error:
                self._opened = str(error)  # remembered, or each segment would decode up to the damage
        if isinstance(self._opened, str):
            raise InputError(self._opened)
        return self._opened

    def _open(self) -> soundfile.SoundFile:
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(open_file(self._path))
            if not files.in_bucket(self._path) and (sound := _in_place(file)) is not None:
                if not _is_on_disk(file):
                    stack.pop_all()  # a member of an archive, which libsndfile goes on reading through `file`
                return sound
            with tempfile.TemporaryFile() as spool:
                for block in _blocks(file, self._channel):
                    spool.write(block.samples.data)
                self.spooled_bytes = spool.tell()
                spool.seek(0)
                return soundfile.SoundFile(os.dup(spool.fileno()), "r", block.rate, 1, "FLOAT", format="RAW")


@contextlib.contextmanager
def naming(name: PathLike) -> Iterator[None]:
    """Puts `name` before the message of any `InputError` or `OSError` that the block raises."""
    try:
        yield
    except InputError as error:
        if f"{name}/".startswith(f"{str(error).partition(': ')[0]}/"):
            raise  # it names this file already, or the archive that holds it
        raise InputError(f"{name}: {error}") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from error


def open_file(path: PathLike) -> BinaryIO:
    """Opens a regular file, or a member of an archive. A pipe or a device, which could block for ever, is refused."""
    if member := archives.open_member(path):
        return member
    if not (file := files.path(path)).is_file():
        raise InputError("not a regular file" if file.exists() else "no such file")
    return file.open("rb")


def _whole(file: BinaryIO, channel: int | None, max_seconds: float) -> Audio:
    held, count = [], 0
    for block in _blocks(file, channel):
        held.append(block.samples)
        if (count := count + len(block.samples)) / block.rate > max_seconds:
            sound = _in_place(file)
            raise TooLongError(None if sound is None else sound.frames / sound.samplerate)
    return Audio(held[0] if len(held) == 1 else np.concatenate(held), block.rate)


def _blocks(file: BinaryIO, channel: int | None, rate: int | None = None) -> Iterator[Audio]:
    """Yields at least one block, or raises. Their `rate` is by default the first in the file."""
    return _resampled(_decoded(file), channel, rate)


def _resampled(decoded: Iterator[tuple[np.ndarray, int]], channel: int | None, rate: int | None) -> Iterator[Audio]:
    empty = True
    for own_rate, run in itertools.groupby(decoded, operator.itemgetter(1)):
        empty, rate = False, rate or own_rate
        clips = (mono(_mix(samples_TC, own_rate, channel), own_rate) for samples_TC, _ in run)
        if own_rate == rate:
            yield from clips
        else:
            resampler = soxr.ResampleStream(own_rate, rate, 1)
            yield from (Audio(resampler.resample_chunk(clip.samples), rate) for clip in clips)
            yield Audio(resampler.resample_chunk(np.zeros(0, np.float32), last=True), rate)
    if empty:
        raise InputError("the audio is empty: the file has a header but no samples")


def _mix(samples_TC: np.ndarray, rate: int, channel: int | None) -> np.ndarray:
    if channel is None:
        return downmix(samples_TC, rate)
    if not 0 <= channel < samples_TC.shape[1]:
        raise InputError(f"there is no channel {channel}: the file has {samples_TC.shape[1]}, counted from 0")
    return samples_TC[:, channel]


def _decoded(file: BinaryIO) -> Iterator[tuple[np.ndarray, int]]:
    """(samples, channels) and their rate. Of a file that is cut short, what is there comes before the error."""
    found = parts.split(file)
    for part in found:
        sound = _sndfile(file if len(found) == 1 else None, part)
        if sound is None or sound.format == "OGG":
            yield from _ffmpeg_blocks(part, sound)
        else:
            yield from _sndfile_blocks(sound, part.size)
    parts.check_end(found[-1])


def _ffmpeg_blocks(part: Part, ogg: soundfile.SoundFile | None) -> Iterator[tuple[np.ndarray, int]]:
    """Leaves plain Ogg to libsndfile, which keeps the rate that Opus was made from, for as far as that gets."""
    from sonax.audio import ffmpeg

    done = 0.0
    if ogg is not None and ffmpeg.is_unbroken(part, ogg.frames / ogg.samplerate):
        with contextlib.suppress(InputError):
            for samples_TC, rate in _sndfile_blocks(ogg, part.size):
                done += len(samples_TC) / rate
                yield samples_TC, rate
            return
    for samples_TC, rate in ffmpeg.blocks(part):
        if len(rest_TC := samples_TC[max(0, round(done * rate)) :]):
            yield rest_TC, rate
        done -= len(samples_TC) / rate


def _in_place(file: BinaryIO) -> soundfile.SoundFile | None:
    """The file, if it can seek to any sample."""
    part, *others = parts.split(file)
    sound = None if others else _sndfile(file, part)
    if sound is None or sound.format == "OGG" or not sound.seekable():
        return None
    _check_size(sound, part.size)
    return sound


def _sndfile(whole: BinaryIO | None, part: Part) -> soundfile.SoundFile | None:
    """Opens the part, which may be a `whole` file, with libsndfile. Gives None if it is one for FFmpeg."""
    if not part.peek(0, 4).startswith(_SNDFILE_MAGIC):
        return None
    try:
        sound = soundfile.SoundFile(os.open(whole.name, os.O_RDONLY) if whole and _is_on_disk(whole) else part.copy())
    except soundfile.LibsndfileError:
        return None
    checked_rate(sound.samplerate)
    return sound if 0 < sound.frames < _UNKNOWN_FRAMES and not sound.subtype.startswith("MPEG") else None


def _is_on_disk(file: BinaryIO) -> bool:
    """libsndfile can then open it for itself, and read it without Python's lock."""
    return isinstance(getattr(file, "raw", None), io.FileIO)


def _sndfile_blocks(sound: soundfile.SoundFile, size: int) -> Iterator[tuple[np.ndarray, int]]:
    frames, rate = 0, sound.samplerate
    try:
        with sound:
            while len(samples_TC := sound.read(math.ceil(_BLOCK_FRAMES / rate) * rate, "float32", always_2d=True)):
                frames += len(samples_TC)
                yield samples_TC, rate
            _check_size(sound, size)
    except soundfile.LibsndfileError as error:
        raise damaged(error.error_string) from error
    if frames < sound.frames:
        raise damaged(f"the header promises {sound.frames} samples but {frames} follow")


def _check_size(sound: soundfile.SoundFile, size: int) -> None:
    """libsndfile tells of a cut only in its log. Some writers give the size of the file for that of its samples."""
    for promised in map(int, re.findall(r"(?im)^ *(?:data|SSND|data size) *: (\d+)\b", sound.extra_info)):
        if size < promised < 2**62 and promised not in _UNKNOWN_BYTES:
            raise damaged(f"the header promises {promised} bytes of samples but the file has {size}")
