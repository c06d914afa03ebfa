"""Output folders: held by one job, filled all at once, and never at the cost of a file that sonax did not write."""

import contextlib
import json
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

from sonax import files, hosts, remote
from sonax.errors import InputError

_JOURNAL = ".sonax-unfinished"  # lists sonax's files while `staged` moves them, so that a kill disowns none
_RENEWAL_SECONDS = 10


class BusyError(InputError):
    """Another job holds the folder."""


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Holds `folder` for this job. The lock dies with the process, however that ends."""
    with contextlib.ExitStack() as stack:
        with hosts.together() as leading:
            if leading:
                if folder.is_file():
                    raise InputError(f"{folder} is a file; the output needs a folder")
                try:
                    stack.enter_context((_lease if files.in_bucket(folder) else _lock)(folder / ".lock"))
                except (filelock.Timeout, FileExistsError):
                    raise BusyError(f"another job is writing to {folder}") from None
                for left_by_a_kill in folder.glob(f"{files.PARTIAL}*"):
                    remove_scratch(left_by_a_kill)
        yield


def check_empty(folder: Path, remedy: str, *, but: Iterable[str] = ()) -> None:
    """Refuses a folder that holds more than hidden files, the names in `but`, and what a killed job left."""
    allowed = {*but, *(name.partition("/")[0] for name in _unfinished(folder))}
    if any(path.name not in allowed for path in folder.glob("[!.]*")):
        raise InputError(f"{folder} is not empty; {remedy}")


def check_ours(folder: Path, names: Iterable[str], ours: Iterable[str]) -> None:
    """Refuses to go on if one of `names` is taken by a file that is not among `ours`."""
    for name in sorted({*names} - {*ours} - _unfinished(folder)):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists and sonax did not write it; choose another folder")


def marked(folder: Path, marks: Mapping[str, Sequence[bytes]]) -> list[str]:
    """Which of the files named in `marks` are in `folder`. It refuses one that lacks a mark, as someone else's."""
    found = ((name, (folder / name).read_bytes()) for name in marks if (folder / name).is_file())
    ours = [name for name, content in found if all(mark in content for mark in marks[name])]
    check_ours(folder, marks, ours)
    return ours


@contextlib.contextmanager
def staged(folder: Path, last: str, ours: Iterable[str] = ()) -> Iterator[Path]:
    """Yields a local scratch folder. Once the block succeeds, its files take the place of `ours` in `folder`.

    `ours` names the files of an earlier output, relative to `folder`. The file `last` marks an output as whole,
    so it goes first and comes last.
    """
    if not (in_bucket := files.in_bucket(folder)):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=files.PARTIAL, dir=None if in_bucket else folder) as name:
        yield (scratch := Path(name))
        new, old = _names(scratch), {*ours} | _unfinished(folder)
        check_ours(folder, (name for name in new - old if not _same(scratch / name, folder / name)), old)
        files.write_json(folder / _JOURNAL, sorted(old | new))
        for stale in (last, *(old - new)):
            if not Path(stale).is_absolute() and ".." not in Path(stale).parts:  # the names may come from a file
                (folder / stale).unlink(missing_ok=True)
        move_files(scratch, folder, last)
        (folder / _JOURNAL).unlink()


def move_files(source: Path, folder: Path, last: str) -> None:
    for name in sorted(_names(source), key=last.__eq__):
        with files.atomic(folder / name) as scratch:
            shutil.move(files.local(source / name), scratch)


def remove_scratch(folder: Any) -> None:
    if not files.in_bucket(folder):
        shutil.rmtree(folder, ignore_errors=True)
    elif folder.exists():
        folder.fs.rm(folder.path, recursive=True)


def _names(folder: Path) -> set[str]:
    return {Path(str(file.relative_to(folder))).as_posix() for file in folder.rglob("*") if file.is_file()}


def _same(new: Path, old: Path) -> bool:
    return old.is_file() and old.stat().st_size == new.stat().st_size and files.digest(old) == files.digest(new)


def _unfinished(folder: Path) -> set[str]:
    return set(json.loads((folder / _JOURNAL).read_bytes())) if (folder / _JOURNAL).exists() else set()


@contextlib.contextmanager
def _lock(file: Path) -> Iterator[None]:
    """Leaves nothing behind: neither its file, nor a folder that it made and that stayed empty."""
    made = [folder for folder in file.parents if not folder.exists()]
    file.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(file, timeout=0):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                file.unlink()
                for folder in made:
                    folder.rmdir()


@contextlib.contextmanager
def _lease(file: Any) -> Iterator[None]:
    """A bucket has no locks, so the holder keeps rewriting this file. One that stops changing has no holder."""
    if file.exists():
        seen = file.read_bytes()
        for _ in range(3):
            time.sleep(_RENEWAL_SECONDS)
            if file.exists() and file.read_bytes() != seen:
                raise FileExistsError(file)
        file.unlink(missing_ok=True)
    file.fs.pipe_file(file.path, uuid.uuid4().bytes, mode="create")
    done = threading.Event()

    def renew() -> None:
        while not done.wait(_RENEWAL_SECONDS):
            with contextlib.suppress(*remote.errors()):
                file.fs.pipe_file(file.path, uuid.uuid4().bytes)

    (renewing := threading.Thread(target=renew, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        renewing.join()
        with contextlib.suppress(*remote.errors()):  # a file that stays behind lapses by itself
            file.unlink(missing_ok=True)
