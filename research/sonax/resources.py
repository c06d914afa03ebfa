"""Where files come from: bundled with sonax, in a folder or a bucket, or on the model hub."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sonax import files
from sonax.errors import InputError
from sonax.files import PathLike

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").exists() else _PACKAGE.parents[1]
CONFIGS = _ROOT / "configs"
DATA = _ROOT / "data"

_revisions: dict[str, str] = {}  # the commit at which this process last read each hub model


def revisions(*named: Any) -> dict[str, str]:
    """The commits that were read of the hub models named anywhere in these names and recipes."""
    found = {}
    for value in named:
        if isinstance(value, dict):
            found |= revisions(*value.values())
        elif str(value) in _revisions:
            found[str(value)] = _revisions[str(value)]
    return found


def fetch(name: PathLike, patterns: Sequence[str], *, needs: Sequence[str] = ()) -> Path:
    """Returns `name` if it is a local path, else a local copy of the matching files of a bucket or a hub model.

    A cached copy that holds every file in `needs` is used without asking the hub.
    """
    if files.in_bucket(path := files.path(name)) or path.exists():
        return files.local(path, patterns)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(name)):
        raise InputError(f"{name}: no such file or folder, and not a hub id such as openai/whisper-base")
    import huggingface_hub

    cached = [huggingface_hub.try_to_load_from_cache(str(name), file) for file in needs]
    if cached and all(isinstance(file, str) for file in cached):
        return Path(str(cached[0])).parents[len(Path(needs[0]).parts) - 1]
    try:
        return Path(huggingface_hub.snapshot_download(str(name), allow_patterns=list(patterns)))
    except OSError as error:
        raise InputError(
            f"{name} is not a local folder, is not in the cache, and the model hub did not supply it "
            f"({type(error).__name__}); check the name and the connection, or pass a folder"
        ) from error
