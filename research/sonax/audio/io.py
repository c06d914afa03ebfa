"""Audio files to mono samples: whole, as a stream, or a span at a time.

libsndfile reads WAV, FLAC and Ogg. FFmpeg (PyAV) reads MP3, whose length libsndfile takes on trust from
the header, and m4a. The content decides, never the suffix.
"""

import contextlib
import io
import itertools
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import soundfile
import soxr

from sonax import files
from sonax.audio.wave import Audio, mono
from sonax.errors import InputError
from sonax.files import PathLike

OVERRUN_SECONDS = 0.1
"""How far a span may run past the end of its recording, since manifests round their times."""

_BLOCK_FRAMES = 1 << 19
_SNDFILE_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"riff", b"fLaC", b"OggS", b"FORM", b"NIST", b".snd", b"caff")
_FFMPEG_FORMATS = "mp3,mov,aac,matroska,flac,asf"  # no playlists, which would open other files and URLs
_UNKNOWN_FRAMES = 2**63 - 1
_UNKNOWN_BYTES = 0x7FFF0000  # a WAV written to a pipe declares about 2 or 4 GB
_MPEG1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)


def read_audio(path: PathLike, channel: int | None = None) -> Audio:
    """Reads a whole file at its own rate. Channels are averaged unless one is chosen, counting from 0.

    Missing, truncated, empty and non-finite audio raises `InputError`, naming the file and the cause.
    """
    with naming(path), open_file(path) as file:
        return _join(_blocks(file, channel))


def decode_audio(content: bytes) -> Audio:
    """`read_audio` for the bytes of a file."""
    return _join(_blocks(io.BytesIO(content), None))


def read_blocks(path: PathLike, rate: int) -> Iterator[np.ndarray]:
    """Streams `read_audio(path).resample(rate).samples` in blocks of uneven length, in bounded memory."""
    with naming(path), open_file(path) as file:
        resampler = None
        for block in _blocks(file, None):
            if resampler is None and block.rate != rate:
                resampler = soxr.ResampleStream(block.rate, rate, 1)
            yield resampler.resample_chunk(block.samples) if resampler else block.samples
        if resampler:
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


class Recording:
    """Cuts spans from one file, in any order and from any thread, decoding no part of it twice.

    WAV and FLAC are read in place. Lossy formats cannot seek to a sample, so the first cut decodes them
    to a nameless temporary file of `spooled_bytes`, which goes when this object does.
    """

    def __init__(self, path: PathLike, channel: int | None = None):
        self.spooled_bytes = 0
        self._path, self._channel = path, channel
        self._lock = threading.Lock()
        self._opened: soundfile.SoundFile | str | None = None

    def cut(self, start: float, duration: float | None) -> Audio:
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
            try:
                sound.seek(round(start * rate))
                samples_TC = sound.read(round((end - start) * rate), "float32", always_2d=True)
            except soundfile.LibsndfileError as error:
                self._opened = None  # a failed FLAC decoder stays failed
                raise _damaged(error.error_string) from error
            return _mix(samples_TC, rate, None if self.spooled_bytes else self._channel)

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
        with open_file(self._path) as file:
            sound = _sndfile(file)
            if sound is not None and sound.format != "OGG" and sound.seekable() and not files.in_bucket(self._path):
                return soundfile.SoundFile(os.fsencode(files.path(self._path)))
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
        raise InputError(f"{name}: {error}") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from error


def open_file(path: PathLike) -> BinaryIO:
    """Opens a regular file. A pipe or a device, which could block for ever, is refused."""
    if not (file := files.path(path)).is_file():
        raise InputError("not a regular file" if file.exists() else "no such file")
    return file.open("rb")


def _join(blocks: Iterator[Audio]) -> Audio:
    parts = list(blocks)
    return parts[0] if len(parts) == 1 else Audio(np.concatenate([part.samples for part in parts]), parts[0].rate)


def _blocks(file: BinaryIO, channel: int | None) -> Iterator[Audio]:
    """Yields at least one block, or raises."""
    sound = _sndfile(file)
    empty = True
    for samples_TC, rate in _ffmpeg_blocks(file) if sound is None else _sndfile_blocks(sound):
        empty = False
        yield _mix(samples_TC, rate, channel)
    if empty:
        raise InputError("the audio is empty: the file has a header but no samples")


def _mix(samples_TC: np.ndarray, rate: int, channel: int | None) -> Audio:
    channels = samples_TC.shape[1]
    if channel is not None and not 0 <= channel < channels:
        raise InputError(f"there is no channel {channel}: the file has {channels}, counted from 0")
    if channel is None and channels > 1:
        return mono(samples_TC @ np.full(channels, 1 / channels, np.float32), rate)
    return mono(samples_TC[:, channel or 0], rate)


def _damaged(detail: str) -> InputError:
    return InputError(f"the audio is truncated or damaged ({detail.removeprefix('Error : ').rstrip('.')})")


def _sndfile(file: BinaryIO) -> soundfile.SoundFile | None:
    """Opens the file with libsndfile, or gives None if it is one for FFmpeg."""
    file.seek(0)
    magic = file.read(24)
    file.seek(0)
    if not magic:
        raise InputError("the file is empty (0 bytes)")
    if magic.startswith(b"version https://git-lfs"):
        raise InputError("this is a Git LFS pointer, not audio; run `git lfs pull`")
    if not magic.startswith(_SNDFILE_MAGIC):
        return None
    on_disk = isinstance(file, io.BufferedReader)  # then libsndfile reads it without Python's lock
    try:
        sound = soundfile.SoundFile(os.open(file.name, os.O_RDONLY) if on_disk else _Unnamed(file))
    except soundfile.LibsndfileError as error:
        raise _damaged(error.error_string) from error
    # libsndfile reads what is left of a cut file, and says so only in its log.
    sizes = re.search(r"(?:data|SSND) *: (\d+) \(should be (\d+)\)", sound.extra_info)
    if sizes and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_BYTES:
        raise _damaged(f"the header promises {sizes[1]} bytes of samples but {sizes[2]} follow")
    if sound.format == "OGG" and not _ogg_is_whole(file):
        raise _damaged("the last Ogg page is missing")
    return None if sound.frames == _UNKNOWN_FRAMES else sound


class _Unnamed:
    """Hides a file's name, from which soundfile would guess its format, and survives wild seeks."""

    def __init__(self, file: BinaryIO):
        self.read, self.tell, self._seek = file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int = 0) -> int:
        with contextlib.suppress(OSError, ValueError, OverflowError):
            self._seek(offset, whence)
        return self.tell()


def _ogg_is_whole(file: BinaryIO) -> bool:
    """Whether the file ends with a complete page that carries the end-of-stream flag (RFC 3533)."""
    position, size = file.tell(), file.seek(0, os.SEEK_END)
    file.seek(max(0, size - 65_536))
    tail = file.read()
    file.seek(position)
    for page in re.finditer(rb"OggS\0[\4-\7].{20}(.)", tail, re.DOTALL):
        body = page.end() + page[1][0]
        if body + sum(tail[page.end() : body]) <= len(tail):
            return True
    return False


def _sndfile_blocks(sound: soundfile.SoundFile) -> Iterator[tuple[np.ndarray, int]]:
    frames = 0
    try:
        with sound:
            while len(samples_TC := sound.read(_BLOCK_FRAMES, "float32", always_2d=True)):
                frames += len(samples_TC)
                yield samples_TC, sound.samplerate
    except soundfile.LibsndfileError as error:
        raise _damaged(error.error_string) from error
    if frames < sound.frames:
        raise _damaged(f"the header promises {sound.frames} samples but {frames} follow")


def _ffmpeg_blocks(file: BinaryIO) -> Iterator[tuple[np.ndarray, int]]:
    import av

    file.seek(0)
    try:
        container = av.open(_Unnamed(file), "r", options={"format_whitelist": _FFMPEG_FORMATS})
    except av.FFmpegError as error:
        raise InputError("not a known audio format, or its header is truncated or damaged") from error
    with container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise InputError("the file holds no audio track that can be decoded")
        stream = container.streams.audio[0]
        resampler = av.AudioResampler("fltp", rate=stream.rate, frame_size=_BLOCK_FRAMES // 8)
        try:
            for frame in itertools.chain(_frames(container, stream), [None]):
                for block in resampler.resample(frame):
                    yield block.to_ndarray().T, block.rate
        except InputError:
            raise
        except (av.FFmpegError, ValueError) as error:
            raise _damaged(getattr(error, "strerror", None) or str(error)) from error


def _frames(container: Any, stream: Any) -> Iterator[Any]:
    is_mp3, packets = stream.codec_context.name.startswith("mp3"), 0
    for packet in container.demux(stream):
        if is_mp3 and packet.size:
            content = bytes(packet)
            if content.startswith((b"TAG", b"APE", b"LYR", b"ID3")) or not any(content):  # tags or padding
                continue
            if packet.size < _mp3_frame_bytes(content, stream.rate):
                raise _damaged("the last MP3 frame is cut short")
        packets += packet.size > 0
        yield from packet.decode()
    if packets < stream.frames - 1:
        raise _damaged(f"the index promises {stream.frames} packets but {packets} follow")


def _mp3_frame_bytes(header: bytes, rate: int) -> int:
    """The least size of a layer III frame. A cut shows here even when the file's stated length is a lie."""
    if len(header) < 3 or header[0] != 0xFF or not rate:
        return 0
    mpeg1 = header[1] & 0x08
    return (144_000 * _MPEG1_KBPS[header[2] >> 4] if mpeg1 else 72_000 * _MPEG2_KBPS[header[2] >> 4]) // rate
