"""Tar files, plain or compressed. One pass over the headers finds every member."""

import contextlib
import io
import posixpath
import tarfile
from collections.abc import Callable, Iterator
from typing import Any

from sonax.archives.base import SUFFIXES, Archive, member_name
from sonax.archives.streams import UNKNOWN_SIZE, Bytes, Stream, damaged
from sonax.errors import InputError

_TEXTS = (".txt", ".lab", ".json", ".jsonl", ".csv", ".tsv", ".jsonl.gz")
_KEPT_BYTES = 64 << 20
_HEADER_BYTES = 1 << 20


class Tar(Archive):
    """Of a compressed one, that pass also keeps the texts and looks into the archives that it goes by."""

    def __init__(self, source: Bytes, nest: Callable[[str, Bytes], Archive]):
        self._stream = Stream.of(source)
        super().__init__(Bytes(self._stream.read, UNKNOWN_SIZE, True) if self._stream else source, nest)
        self.members, self._kept_bytes = {}, 0
        self._kept: dict[str, bytes] = {}
        links = {}
        for entry in _entries(self.source):
            name = member_name(entry.name)
            if entry.issym() or entry.islnk():
                links[name] = member_name(posixpath.join(posixpath.dirname(name) * entry.issym(), entry.linkname))
            elif entry.isreg() and not entry.issparse():
                self.members[name] = entry.offset_data, entry.size
                if self.source.compressed:
                    self._read_in_passing(name, entry.size)
        self.members |= {name: self.members[target] for name, target in links.items() if target in self.members}

    def _read_in_passing(self, name: str, size: int) -> None:
        self._kept.pop(name, None)  # of two members of one name, the later counts
        if name.lower().endswith(_TEXTS) and self._kept_bytes + size <= _KEPT_BYTES:
            self._kept[name] = self.content(name).read(0, size)
            self._kept_bytes += size
        elif name.lower().endswith(SUFFIXES):
            with contextlib.suppress(InputError):  # it is raised again if that archive is needed
                self.inner(name)

    def open(self, name: str) -> io.BufferedIOBase:
        return io.BytesIO(self._kept[name]) if name in self._kept else super().open(name)

    @property
    def memory(self) -> int:
        return super().memory + self._kept_bytes + (self._stream.memory if self._stream else 0)


class _Headers(io.BufferedReader):
    def read(self, size: int | None = -1) -> bytes:
        if not 0 <= (size or 0) <= _HEADER_BYTES:
            raise tarfile.ReadError(f"a header claims {size:,} bytes")
        return super().read(size)


def _entries(source: Bytes) -> Iterator[tarfile.TarInfo]:
    """`tarfile` stops without a word at a damaged header, at a cut and where a second tar begins, so this checks."""
    file = _Headers(source.open().detach(), 1 << 13)
    try:
        while True:
            tar: Any = tarfile.TarFile(fileobj=file, errors="replace")
            while (entry := tar.next()) is not None:
                tar.members.clear()
                if entry.size < 0:
                    raise tarfile.ReadError(f"{entry.name} has a negative size")
                yield entry
            file.seek(tar.offset)
            if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError(f"neither a member nor the end is at byte {tar.offset:,}")
            while (block := file.read(tarfile.BLOCKSIZE)) and not any(block):
                pass
            if not block:
                return
            file.seek(-len(block), io.SEEK_CUR)
    except InputError:
        raise
    except (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError) as error:
        raise damaged(error) from error
