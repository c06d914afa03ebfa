"""Any range of the bytes of a file, a member or a compressed stream, from any thread and in bounded memory."""

import bz2
import collections
import copy
import io
import lzma
import os
import threading
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from sonax import files
from sonax.errors import InputError

GZIP, DEFLATE = 31, -15  # as zlib names them
UNKNOWN_SIZE = 1 << 62

_BLOCK_BYTES = 1 << 20
_CACHED_BLOCKS = 64  # for all streams together
_CHUNK_BYTES = 1 << 16
_CHECKPOINT_BLOCKS = 16
_CHECKPOINTS = 1024
_CHECKPOINT_BYTES = 100_000
_UNSEEKABLE: dict[bytes, Callable[[Any], Any]] = {b"BZh": bz2.BZ2File, b"\xfd7z": lzma.LZMAFile}

_blocks: collections.OrderedDict[tuple[object, int], bytes] = collections.OrderedDict()
_blocks_lock = threading.Lock()


class Bytes(NamedTuple):
    """`size` bytes, of which `read(offset, size)` gives any."""

    read: Callable[[int, int], bytes]
    size: int
    compressed: bool = False
    """Whether reading them in order is much faster than jumping about."""

    def part(self, start: int, size: int) -> "Bytes":
        return Bytes(lambda at, count: self.read(start + at, max(0, min(count, size - at))), size, self.compressed)

    def open(self, buffer_size: int = 1 << 18) -> io.BufferedReader:
        return io.BufferedReader(_File(self), buffer_size)


def of_file(file: Any) -> Bytes:
    """A local file, or one in a bucket. It is not held open, since a corpus may have thousands."""
    ranges = files.Ranges(file)

    def read(offset: int, count: int) -> bytes:
        return bytes(ranges.read(min(offset, ranges.size), min(offset + count, ranges.size)))

    return Bytes(_Download(read).read if ranges.remote else read, ranges.size).part(0, ranges.size)


def damaged(detail: object) -> InputError:
    return InputError(f"the archive is truncated or damaged ({detail}); download or copy it again")


class _File(io.RawIOBase):
    def __init__(self, source: Bytes):
        self._source, self._at = source, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._source.size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        content = self._source.read(self._at, len(buffer)) if self._at < self._source.size else b""
        buffer[: len(content)] = content
        self._at += len(content)
        return len(content)


class _Blocks:
    """Bytes that are costly to get. They are fetched in blocks, and the latest blocks are kept."""

    def __init__(self) -> None:
        self._lock, self._key = threading.Lock(), object()

    def read(self, offset: int, size: int) -> bytes:
        pieces, end = [], offset + size
        while offset < end:
            number, at = divmod(offset, _BLOCK_BYTES)
            with self._lock:
                block = _blocks.get((self._key, number))
                block = self._keep(number, self._fetch(number) if block is None else block)
            if not (piece := block[at : at + end - offset]):
                break
            pieces.append(piece)
            offset += len(piece)
        return b"".join(pieces)

    def _keep(self, number: int, block: bytes) -> bytes:
        with _blocks_lock:
            _blocks[self._key, number] = block
            _blocks.move_to_end((self._key, number))
            if len(_blocks) > _CACHED_BLOCKS:
                _blocks.popitem(last=False)
        return block

    def _fetch(self, number: int) -> bytes:
        raise NotImplementedError


class _Download(_Blocks):
    def __init__(self, read: Callable[[int, int], bytes]):
        super().__init__()
        self._read = read

    def _fetch(self, number: int) -> bytes:
        return self._read(number * _BLOCK_BYTES, _BLOCK_BYTES)


class Stream(_Blocks):
    """What compressed bytes hold. To go back, gzip and deflate resume at a checkpoint; bzip2 and xz start again."""

    def __init__(self, start: Callable[[], Any]):
        super().__init__()
        self._start, self._spacing = start, _CHECKPOINT_BLOCKS
        self._checkpoints: dict[int, Inflater] = {}
        self._decoder: Any = None
        self._next, self._last = 0, UNKNOWN_SIZE

    @classmethod
    def of(cls, source: Bytes) -> "Stream | None":
        """None unless the bytes begin as gzip, bzip2 or xz do."""
        magic = source.read(0, 3)
        if magic == b"\x1f\x8b\x08":
            return cls(lambda: Inflater(source, GZIP))
        return cls(lambda: _UNSEEKABLE[magic](source.open())) if magic in _UNSEEKABLE else None

    @property
    def memory(self) -> int:
        return len(self._checkpoints) * _CHECKPOINT_BYTES

    def _fetch(self, number: int) -> bytes:
        if number > self._last:
            return b""
        nearest = max((each for each in self._checkpoints if each <= number), default=0)
        # A short way ahead is walked and not jumped, since other threads are about to ask for the blocks between.
        if self._decoder is None or number < self._next or nearest > self._next + _CHECKPOINT_BLOCKS:
            self._next, self._decoder = nearest, self._checkpoints[nearest].copy() if nearest else self._start()
        decoder, self._decoder = self._decoder, None  # one that fails is not used again
        while self._next <= number:
            if isinstance(decoder, Inflater) and self._next and not self._next % self._spacing:
                self._checkpoint(decoder)
            try:
                block = self._keep(self._next, decoder.read(_BLOCK_BYTES))
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                raise damaged(error) from error
            self._next += 1
            if len(block) < _BLOCK_BYTES:
                self._last = self._next - 1
                return block if self._next > number else b""
        self._decoder = decoder
        return block

    def _checkpoint(self, decoder: "Inflater") -> None:
        self._checkpoints[self._next] = decoder.copy()
        if len(self._checkpoints) > _CHECKPOINTS:
            self._spacing *= 2
            self._checkpoints = {at: each for at, each in self._checkpoints.items() if not at % self._spacing}


class Inflater:
    """Reads gzip or deflate forwards. Unlike a `gzip.GzipFile`, it can be copied part of the way."""

    def __init__(self, source: Bytes, kind: int):
        self._source, self._kind, self._at = source, kind, 0
        self._state = zlib.decompressobj(kind)

    def copy(self) -> "Inflater":
        other = copy.copy(self)
        other._state = self._state.copy()
        return other

    def read(self, size: int) -> bytes:
        content = bytearray()
        while len(content) < size:
            chunk = self._source.read(self._at, _CHUNK_BYTES)
            if self._state.eof:
                if not chunk.startswith(b"\x1f\x8b"):
                    break
                self._state = zlib.decompressobj(self._kind)  # gzip files may be joined end to end
            piece = self._state.decompress(chunk, size - len(content))
            if not (chunk or piece or self._state.eof):
                raise EOFError("it ends too early")
            self._at += len(chunk) - len(self._state.unused_data if self._state.eof else self._state.unconsumed_tail)
            content += piece
        return bytes(content)
