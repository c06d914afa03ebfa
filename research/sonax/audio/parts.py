"""What decoders pass over in silence: that a file is several joined end to end, or stops part of the way."""

import itertools
import os
import re
from collections.abc import Iterator
from typing import BinaryIO

from sonax.errors import InputError

_OPENINGS = {b"OggS": b"OggS\0\2" + bytes(8), b"fLaC": b"fLaC\0\0\0\x22"}
_OPENING_BYTES = 256  # openings closer than this are of streams that play together
_SEARCH_BYTES = 1 << 20
_OGG_PAGE_BYTES = 1 << 16


class Part:
    """A range of a file, as a file. It has no name to guess a format from, and survives a decoder's wild seeks."""

    def __init__(self, file: BinaryIO, start: int, end: int):
        self.size, self._file, self._start, self._at = end - start, file, start, 0

    def read(self, size: int) -> bytes:
        content = b""
        if self._at < self.size:
            self._file.seek(self._start + self._at)
            content = self._file.read(min(size, self.size - self._at))
        self._at += len(content)
        return content

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = min(max(0, offset + (0, self._at, self.size)[whence]), 1 << 62)
        return self._at

    def tell(self) -> int:
        return self._at

    def copy(self) -> "Part":
        """The same range, to be read from its start by another decoder."""
        return Part(self._file, self._start, self._start + self.size)

    def peek(self, offset: int, size: int) -> bytes:
        (other := self.copy()).seek(offset)
        return other.read(size)


class Pipe:
    """A stream that cannot seek, for one decoder. It gives what has arrived without waiting for more."""

    def __init__(self, file: BinaryIO):
        self._read, self.head = getattr(file, "read1", file.read), b""
        while len(self.head) < 8 and (more := self._read(8 - len(self.head))):
            self.head += more
        self._unread = self.head

    def read(self, size: int = -1) -> bytes:
        content, self._unread = self._unread, b""
        return content or self._read(size)

    def copy(self) -> "Pipe":
        return self


def split(file: BinaryIO) -> list[Part]:
    """The whole file or, of Ogg and FLAC, each of the files that were joined to make it."""
    whole = Part(file, 0, file.seek(0, os.SEEK_END))
    magic = whole.peek(0, 24)
    if not magic:
        raise InputError("the file is empty (0 bytes)")
    if magic.startswith(b"version https://git-lfs"):
        raise InputError("this is a Git LFS pointer, not audio; run `git lfs pull`")
    if magic[:4] not in _OPENINGS:
        return [whole]
    openings = itertools.pairwise([0, *_find(whole, _OPENINGS[magic[:4]])])
    edges = [0, *(start for before, start in openings if start - before > _OPENING_BYTES), whole.size]
    return [Part(file, start, end) for start, end in itertools.pairwise(edges)]


def check_end(part: Part) -> None:
    """Raises if Ogg stops within a page, or Matroska before the size that it states."""
    head, missing = part.peek(0, 64), 0
    if head.startswith(b"OggS"):
        page = b"".join(part.peek(part.size - _OGG_PAGE_BYTES, _OGG_PAGE_BYTES).rpartition(b"OggS\0")[1:])
        body = 27 + sum(page[26:27])  # the header ends with a count of segments, and their sizes follow
        missing = body + sum(page[27:body]) - len(page) if page else 0
    elif segment := re.match(rb"\x1aE\xdf\xa3.*?\x18S\x80g\x01((?!\xff{7}).{7})", head, re.DOTALL):
        missing = segment.end() + int.from_bytes(segment[1]) - part.size
    if missing > 0:
        raise damaged(f"at least {missing} bytes are missing at its end")


def damaged(detail: str) -> InputError:
    return InputError(f"the audio is truncated or damaged ({detail.removeprefix('Error : ').rstrip('.')})")


def _find(part: Part, marker: bytes) -> Iterator[int]:
    for start in range(0, part.size, _SEARCH_BYTES):
        content, at = part.peek(start, _SEARCH_BYTES + len(marker) - 1), -1
        while (at := content.find(marker, at + 1)) >= 0:
            yield start + at
