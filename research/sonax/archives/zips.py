"""Zip files."""

import io
import struct
import threading
import zipfile
import zlib
from collections.abc import Callable

from sonax.archives.base import Archive, member_name
from sonax.archives.streams import DEFLATE, Bytes, Inflater, Stream, damaged
from sonax.errors import InputError

LOCAL_HEADER = struct.Struct("<26xHH")
"""What precedes a member. It ends with the byte lengths of the name and the extra field, which come next."""

_WHOLE_BYTES = 4 << 20
_UTF8, _ENCRYPTED = 0x800, 0x1
_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, OverflowError, struct.error)


class Zip(Archive):
    """A small member is read whole, and its checksum is tested. A large one is read a part at a time."""

    def __init__(self, source: Bytes, nest: Callable[[str, Bytes], Archive]):
        super().__init__(source, nest)
        try:
            self._zip, self._lock = zipfile.ZipFile(source.open(1 << 13)), threading.Lock()
        except (*_FAULTS, NotImplementedError) as error:
            raise damaged(error) from error
        entries = sorted(self._zip.infolist(), key=lambda entry: entry.header_offset)
        self._entries = {member_name(name): entry for entry in entries if not (name := _name(entry)).endswith("/")}
        self.members = {name: (entry.header_offset, entry.file_size) for name, entry in self._entries.items()}

    def content(self, name: str) -> Bytes:
        entry = self._entry(name)
        if len(header := self.source.read(max(0, entry.header_offset), LOCAL_HEADER.size)) < LOCAL_HEADER.size:
            raise damaged("its index points past its end")
        start = entry.header_offset + LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack(header))
        stored = self.source.part(start, entry.compress_size)
        if entry.compress_type == zipfile.ZIP_STORED:
            return stored
        return Bytes(Stream(lambda: Inflater(stored, DEFLATE)).read, entry.file_size, True).part(0, entry.file_size)

    def open(self, name: str) -> io.BufferedIOBase:
        if (entry := self._entry(name)).file_size > _WHOLE_BYTES:
            return super().open(name)
        try:
            with self._lock, self._zip.open(entry) as member:
                return io.BytesIO(member.read(_WHOLE_BYTES + 1))
        except (*_FAULTS, NotImplementedError) as error:
            raise damaged(error) from error

    def _entry(self, name: str) -> zipfile.ZipInfo:
        entry = self._entries[name]
        if entry.flag_bits & _ENCRYPTED:
            raise InputError("the zip has a password; unpack it and give the folder")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("the zip uses a compression other than deflate; unpack it and give the folder")
        return entry

    @property
    def memory(self) -> int:
        return 3 * super().memory


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so, and Windows may write backslashes."""
    name = entry.filename.replace("\\", "/")
    try:
        return name if entry.flag_bits & _UTF8 else name.encode("cp437").decode()
    except UnicodeError:
        return name
