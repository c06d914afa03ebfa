"""Paths that go on inside a tar, a zip or a parquet file, such as `shard-0.tar/a.mp3`. Nothing is unpacked.

These functions also take ordinary paths, local or in a bucket. An archive is indexed when it is first entered, and
the latest indexes are kept.
"""

import collections
import functools
import os
import re
import threading
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from sonax import files
from sonax.archives import streams
from sonax.archives.base import SUFFIXES, TARS, THROUGH, Archive, member_name
from sonax.errors import InputError
from sonax.files import PathLike

__all__ = ["SUFFIXES", "TARS"]

MAX_DEPTH = 3

_INDEXES = 1024
_INDEX_BYTES = 256 << 20
_LEAST_INDEXES = 4  # however large they are
_MAY_BE_COMPRESSED = re.compile(r"(?i)(gz|bz2|xz|zip)/")

_indexes: collections.OrderedDict[tuple[str, str], Archive | str] = collections.OrderedDict()  # or why there is none
_lock = threading.RLock()


class _Found(NamedTuple):
    file: Path
    """The outermost archive."""
    archive: Archive
    """The innermost one."""
    name: str
    offsets: tuple[int, ...]
    """Where each inner archive lies in the one around it."""


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and is_file(path)


def is_inside(path: PathLike) -> bool:
    return _outermost(path) is not None


def is_file(path: PathLike) -> bool:
    return found.name in found.archive.members if (found := _find(path)) else files.path(path).is_file()


def is_dir(path: PathLike) -> bool:
    return found.name in found.archive.folders if (found := _find(path)) else files.path(path).is_dir()


def exists(path: PathLike) -> bool:
    return is_file(path) or is_dir(path) if is_inside(path) else files.path(path).exists()


def entries(folder: Path) -> list[Path]:
    """What a folder or an archive holds, in no set order."""
    if found := _find(f"{folder}/"):
        return [folder / name for name in found.archive.folders.get(found.name, ()) if name not in (".", "..")]
    return list(folder.iterdir())


def index(path: Path) -> Any:
    """The `Archive` at a path."""
    if not (found := _find(f"{path}/")) or found.name != ".":
        raise InputError(f"{path} is not an archive; the name of one ends in {', '.join(SUFFIXES)}")
    return found.archive


def open_member(path: PathLike) -> BinaryIO | None:
    """None if the path goes through no archive."""
    if not (found := _find(path)):
        return None
    if found.name not in found.archive.members:
        raise InputError("no such file in the archive")
    opened: Any = found.archive.open(found.name)
    return opened


def version(path: PathLike) -> str:
    """Changes when the file does, or the archive that holds it."""
    if not (outermost := _outermost(path)):
        return files.version(files.path(path))
    return f"{outermost[1]} {outermost[2]}"


def place(path: str) -> tuple[Path, tuple[int, ...]] | None:
    """For a file in a compressed stream, which is best read in order: its archive, and a key to sort by."""
    if _MAY_BE_COMPRESSED.search(path) and (found := _find(path)) and found.archive.source.compressed:
        return found.file, (*found.offsets, found.archive.members.get(found.name, (0,))[0])
    return None


def _outermost(path: PathLike) -> tuple[Path, str, str] | None:
    """The first archive on a path, its version, and the rest of the path."""
    text = str(path)
    for match in THROUGH.finditer(text):
        file = files.path(text[: match.end()]).absolute()
        if stamp := _bucket_version(file) if files.in_bucket(text) else _version(file):
            return file, stamp, text[match.end() :]
    return None


def _version(file: Path) -> str | None:
    return files.version(file) if (file.is_file() if files.in_bucket(file) else os.path.isfile(file)) else None  # noqa: PTH113


_bucket_version = functools.lru_cache(_INDEXES)(_version)  # or each member would cost two requests


def _find(path: PathLike) -> _Found | None:
    if not (outermost := _outermost(path)):
        return None
    file, stamp, rest = outermost
    offsets, start = [], 0
    with _lock:
        archive = _indexed(file, stamp)
        for match in THROUGH.finditer(rest):
            if (name := member_name(rest[start : match.end()])) in archive.members:
                offsets.append(archive.members[name][0])
                try:
                    archive, start = archive.inner(name), match.end()
                except InputError as error:
                    raise InputError(f"{file}{rest[: match.end()]}: {error}") from error
    return _Found(file, archive, member_name(rest[start:]), tuple(offsets))


def _indexed(file: Path, stamp: str) -> Archive:
    if (key := (str(file), stamp)) not in _indexes:
        memory = sum(each.memory for each in _indexes.values() if not isinstance(each, str))
        while len(_indexes) >= _INDEXES or (memory > _INDEX_BYTES and len(_indexes) >= _LEAST_INDEXES):
            memory -= getattr(_indexes.popitem(last=False)[1], "memory", 0)
        try:
            _indexes[key] = _read(file.name, streams.of_file(file))
        except InputError as error:
            _indexes[key] = f"{file}: {error}"  # remembered, or each row would read up to the damage
        except OSError as error:
            raise InputError(f"{file}: {error.strerror or error}") from error
    _indexes.move_to_end(key)
    if isinstance(archive := _indexes[key], str):
        raise InputError(archive)
    return archive


def _read(name: str, source: streams.Bytes, depth: int = 1) -> Archive:
    if depth > MAX_DEPTH:
        raise InputError(f"archives may lie at most {MAX_DEPTH} deep")
    if source.read(0, 24).startswith(b"version https://git-lfs"):
        raise InputError("this is a Git LFS pointer, not an archive; run `git lfs pull`")
    nest = functools.partial(_read, depth=depth + 1)
    if name.lower().endswith(".parquet"):
        from sonax.archives.parquet import Parquet

        return Parquet(source, nest, Path(name).stem)
    from sonax.archives import tars, zips

    return (tars.Tar if name.lower().endswith(TARS) else zips.Zip)(source, nest)
