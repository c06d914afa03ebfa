"""Paths, local or in a Cloud Storage bucket, and writes that a kill cannot leave half done."""

import contextlib
import functools
import hashlib
import io
import json
import os
import re
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from sonax import remote, runtime
from sonax.errors import InputError

PathLike = str | os.PathLike[str]
PARTIAL = ".partial-"  # how the names of scratch files and folders begin


def path(name: PathLike) -> Path:
    """`name` as a path. One in a bucket has the same methods, but `os` and native code need its `local` copy."""
    if not re.match(r"\w+://", str(name)):
        return Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib refuses a name such as ~draft.wav)
    if not in_bucket(name):
        raise InputError(f"{name}: of URLs, only gs:// is supported; mount or download it, and give that path")
    import upath
    from etils.epath import gpath

    with runtime.variable("EPATH_USE_TF", "false"):  # Orbax's paths choose a client once; let it be the same as ours
        gpath._is_tf_installed()
    found: Any = upath.UPath(str(name), use_listings_cache=False)  # other hosts write there too
    return found


def in_bucket(name: PathLike) -> bool:
    return str(name).startswith("gs://")


def version(file: Any) -> str:
    """Changes when the file does."""
    if in_bucket(file):
        return file.fs.ukey(file.path)
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def digest(file: Any) -> str:
    """Changes when the file's content does, and only then."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:16]


def several(names: PathLike | Sequence[PathLike]) -> list[PathLike]:
    """For an argument that takes one path or a list of them."""
    return [names] if isinstance(names, str | os.PathLike) else list(names)


def listing(folder: Path) -> set[str]:
    return {file.name for file in folder.glob("*") if file.is_file()}


class Ranges:
    """Reads parts of a file, from any thread and without keeping it open. It fails if the file is replaced."""

    def __init__(self, file: Any):
        self._file, self.remote = file, in_bucket(file)
        if self.remote:
            info = remote.patiently(file.fs.info, file.path)
            self.size, self.version = int(info["size"]), info.get("generation")
        else:
            status = file.stat()
            self.size, self.version = status.st_size, status.st_mtime_ns

    def read(self, start: int, stop: int) -> bytearray:
        if not 0 <= start <= stop <= self.size:
            raise ValueError(f"it ends at byte {self.size}, before byte {stop}")
        if start == stop:
            return bytearray()
        if self.remote:
            fetch = self._file.fs.cat_file
            return bytearray(remote.patiently(fetch, self._file.path, start, stop, generation=self.version))
        with self._file.open("rb") as opened:
            status = os.fstat(opened.fileno())
            if (status.st_size, status.st_mtime_ns) != (self.size, self.version):
                raise OSError("it was replaced while in use")
            opened.seek(start)
            opened.readinto(content := bytearray(stop - start))
        return content


def local(name: PathLike, patterns: Sequence[str] = ("*",)) -> Path:
    """A local path as it is. For one in a bucket, a copy of the file, or of the folder's matching files."""
    source = path(name)
    if not in_bucket(source):
        return source
    if source.is_file():
        return _download(source.parent, ((source, version(source)),)) / source.name
    found = sorted({file for pattern in patterns for file in source.glob(pattern) if file.is_file()})
    if not found:
        raise FileNotFoundError(f"{name}: no such file or folder")
    return _download(source, tuple((file, version(file)) for file in found))


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="sonax-")


@functools.cache
def _download(root: Any, versions: tuple[tuple[Any, str], ...]) -> Path:
    copy = Path(tempfile.mkdtemp(dir=_scratch().name))
    for file, _ in versions:
        remote.patiently(file.fs.get_file, file.path, str(copy / str(file.relative_to(root))))
    return copy


@contextlib.contextmanager
def atomic(target: Any) -> Iterator[Path]:
    """Yields a local scratch path, which replaces `target` once the block succeeds."""
    if in_bucket(target):
        with tempfile.TemporaryDirectory() as folder:
            yield (scratch := Path(folder, target.name))
            remote.upload(scratch, target)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f"{PARTIAL}{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def text_stream(binary: BinaryIO, **options: Any) -> TextIO:
    """A file as text: UTF-8, unless a byte-order mark says UTF-16 or UTF-32."""
    encoding = json.detect_encoding(binary.read(4))
    binary.seek(0)
    return io.TextIOWrapper(binary, encoding, **options)


def read_lines(file: Path) -> list[str]:
    """The lines of a text file. Only line endings, and empty lines at the end, are dropped."""
    try:
        return text_stream(io.BytesIO(file.read_bytes())).read().rstrip("\n").split("\n")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{file} is not UTF-8 text ({error.reason} at byte {error.start}); save it as UTF-8"
        ) from error
    except OSError as error:
        raise InputError(f"{file}: cannot read it ({error.strerror or type(error).__name__})") from error


def write_text(target: Path, text: str) -> None:
    with atomic(target) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(target: Path, value: Any) -> None:
    write_text(target, json.dumps(value, ensure_ascii=False, indent=1) + "\n")
