"""What every kind of archive has: members by name, the folders that those names imply, and archives inside."""

import functools
import io
import posixpath
import re
from collections.abc import Callable

from sonax.archives.streams import Bytes

TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
SUFFIXES = (*TARS, ".zip", ".parquet")
THROUGH = re.compile(f"(?i)({'|'.join(map(re.escape, SUFFIXES))})(?=/)")
"""Finds where a path may enter an archive."""

_MEMBER_BYTES = 250
_WHOLE_BYTES = 1 << 20


def member_name(name: str) -> str:
    """
    >>> member_name("./a//b.wav"), member_name("/a.wav"), member_name("")
    ('a/b.wav', 'a.wav', '.')
    """
    return posixpath.normpath(name.lstrip("/"))


class Archive:
    """`members` has each file's offset and size, in the order in which they are stored."""

    members: dict[str, tuple[int, int]]

    def __init__(self, source: Bytes, nest: Callable[[str, Bytes], "Archive"]):
        self.source, self._nest = source, nest
        self._inner: dict[str, Archive] = {}

    def content(self, name: str) -> Bytes:
        return self.source.part(*self.members[name])

    def open(self, name: str) -> io.BufferedIOBase:
        content = self.content(name)
        return io.BytesIO(content.read(0, content.size)) if content.size <= _WHOLE_BYTES else content.open()

    def inner(self, name: str) -> "Archive":
        if name not in self._inner:
            self._inner[name] = self._nest(name, self.content(name))
        return self._inner[name]

    @property
    def memory(self) -> int:
        """Roughly, in bytes."""
        return len(vars(self).get("members", ())) * _MEMBER_BYTES + sum(each.memory for each in self._inner.values())

    @functools.cached_property
    def folders(self) -> dict[str, list[str]]:
        """The names in each folder. The top one is "."."""
        folders: dict[str, list[str]] = {".": []}
        for path in self.members:
            known = False
            while not known:
                path, _, name = path.rpartition("/")
                known = (path or ".") in folders
                folders.setdefault(path or ".", []).append(name)
        return folders
