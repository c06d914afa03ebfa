"""Where files come from: bundled with sonax, in a folder or a bucket, or on the model hub."""

import contextlib
import re
from collections.abc import Iterator, Sequence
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
    found: dict[str, str] = {}
    for value in named:
        if isinstance(value, dict):
            found |= revisions(*value.values())
        elif str(value) in _revisions:
            found[str(value)] = _revisions[str(value)]
    return found


def fetch(name: PathLike, patterns: Sequence[str], *, needs: Sequence[str] = ()) -> Path:
    """Returns `name` if it is a local path, else a local copy of the matching files of a bucket or a hub model.

    A hub id may end in `@revision`. A cached copy that holds every file in `needs` is used without asking the hub;
    there, "a|b" means either file.
    """
    if not (hub_id := _hub_id(name)):
        return files.local(name, patterns)
    import huggingface_hub

    repository, revision = hub_id

    def cached(choices: str) -> Path | None:
        for file in choices.split("|"):
            if isinstance(found := huggingface_hub.try_to_load_from_cache(repository, file, revision=revision), str):
                return Path(found).parents[file.count("/")]
        return None

    if not (needs and all(map(cached, needs)) and (folder := cached(needs[0]))):
        with _explained(repository, revision):
            wanted: dict[str, Any] = {"allow_patterns": list(patterns), "ignore_patterns": "checkpoint-*/*"}
            folder = Path(huggingface_hub.snapshot_download(repository, revision=revision, **wanted))
    _revisions[str(name)] = folder.name
    return folder


def fetch_dataset(repository: str, revision: str, patterns: Sequence[str]) -> Path:
    """The cache's folder for a commit of a hub dataset, once it holds the matching files."""
    import huggingface_hub

    with _explained(repository, revision, "datasets/"):
        wanted: dict[str, Any] = {"repo_type": "dataset", "revision": revision, "allow_patterns": list(patterns)}
        return Path(huggingface_hub.snapshot_download(repository, **wanted))


def listing(name: PathLike) -> set[str]:
    """The names of the files in a folder, a bucket's folder or a hub model."""
    if not (hub_id := _hub_id(name)):
        return files.listing(files.path(name))
    import huggingface_hub

    with _explained(*hub_id):
        return set(huggingface_hub.list_repo_files(hub_id[0], revision=hub_id[1]))


def _hub_id(name: PathLike) -> tuple[str, str] | None:
    """The repository and revision that `name` stands for, unless it is a path."""
    if files.in_bucket(path := files.path(name)) or path.exists():
        return None
    if not (match := re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.+-]*(?:/\w[\w.+-]*)*))?", str(name))):
        raise InputError(f"{name}: no such file or folder, and not a hub id such as openai/whisper-base")
    return match[1], match[2] or "main"


@contextlib.contextmanager
def _explained(repository: str, revision: str, section: str = "") -> Iterator[None]:
    from huggingface_hub import constants, errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise InputError(
            f"{repository} is gated: accept its terms at {constants.ENDPOINT}/{section}{repository}, "
            "and then run `hf auth login` or set HF_TOKEN"
        ) from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{repository} has no branch, tag or commit {revision!r}") from error
    except Exception as error:  # the hub's client passes on the errors of whichever HTTP library it uses
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise InputError(
            f"{repository} is not a local folder, is not in the cache, and the model hub did not supply it ({cause}); "
            "check the name and the connection, run `hf auth login` if it is private, or pass a folder"
        ) from error
