"""Output folders: never someone else's, and never two jobs' at once."""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from sonax import files, hosts
from sonax.errors import InputError

_RENEWAL_SECONDS = 10


def check_ours(folder: Path, marker: str, what: str, *, allowed: tuple[str, ...] = ()) -> None:
    """Refuses a folder that holds other things than an earlier output of this kind, known by its `marker` file."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; a {what} needs a folder")
    strangers = (path for path in folder.glob("[!.]*") if path.name not in allowed)
    if not (folder / marker).exists() and any(strangers):
        raise InputError(f"{folder} is not empty and is not a {what}; choose another folder")


@contextlib.contextmanager
def claim(folder: Path, marker: str, what: str, *, allowed: tuple[str, ...] = ()) -> Iterator[None]:
    """Holds `folder` for this job. The lock dies with the process, however that ends."""
    with contextlib.ExitStack() as stack:
        with hosts.together() as leading:
            if leading:
                check_ours(folder, marker, what, allowed=allowed)
                try:
                    stack.enter_context((_lease if files.in_bucket(folder) else _lock)(folder / ".lock"))
                except (filelock.Timeout, FileExistsError):
                    raise InputError(f"another job is writing to {folder}") from None
        yield


def _lock(file: Path) -> filelock.BaseFileLock:
    file.parent.mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(file, timeout=0)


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
            with contextlib.suppress(OSError):
                file.write_bytes(uuid.uuid4().bytes)

    (renewing := threading.Thread(target=renew, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        renewing.join()
        file.unlink(missing_ok=True)
