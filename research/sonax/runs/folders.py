"""Output folders: never someone else's, and never two jobs' at once."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import filelock

from sonax import hosts
from sonax.errors import InputError
from sonax.files import PathLike


def local(path: PathLike) -> Path:
    if re.match(r"\w+://", str(path)):
        raise InputError(f"{path}: mount the bucket on every host, with gcsfuse for instance, and give that path")
    return Path(path).expanduser()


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
                folder.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(filelock.FileLock(folder / ".lock", timeout=0))
                except filelock.Timeout:
                    raise InputError(f"another job is writing to {folder}") from None
        yield
