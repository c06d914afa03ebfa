"""Finding a corpus's files."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from sonax import archives, files
from sonax.audio.io import naming
from sonax.errors import InputError

_VIDEO = re.compile(r"(?i)\.(3g[2p]|asf|avi|flv|m2?ts|m4v|mkv|mov|mp4|mpe?g|mxf|ogv|ts|vob|webm|wmv)")
_SOUND = re.compile(
    r"(?i)\.(3ga|aac|e?ac3|aif[cf]?|amr|ape|au|awb|caf|dts|flac|m4[abr]|mka|mp[23c]|mpga|og[ag]|opus|rf64|sph|spx|tta"
    r"|voc|w64|wave?|weba|wma|wv)"
)
SPREADSHEETS = (".xlsx", ".xls", ".ods")
COMMAND_REFUSAL = "the audio is a shell command, which is never run; save its output and list that file"

_PARENTS = 3
_SEARCHES = 1000


class Locator:
    """Makes the audio paths of one manifest absolute.

    A relative path starts from one of `preferred`, the manifest's folder, one of three folders above it,
    or the working directory. The first file found settles which, so that a missing file is never
    replaced by a namesake elsewhere. Only a manifest in a bucket may name audio in one. A folder on the way may
    still be packed: `clips/a.mp3` is also found in `clips.tar.gz`.
    """

    def __init__(self, manifest: Path, *preferred: Path):
        folder, self._in_bucket = manifest.parent.absolute(), files.in_bucket(manifest)
        roots = [*(path.absolute() for path in preferred if archives.is_dir(path)), folder]
        if self._in_bucket:
            roots += list(folder.parents)[:_PARENTS]
        else:
            roots += [*Path(os.path.normpath(folder)).parents[:_PARENTS], Path.cwd()]
        self._roots = [f"{str(root).rstrip('/')}/" for root in roots]
        self._searches, self._packed = _SEARCHES, False
        self._standing_for = functools.cache(_standing_for)

    def __call__(self, path: str) -> str:
        if "://" in path:
            if self._in_bucket and files.in_bucket(path):
                return path
            raise InputError(f"the audio is a URL, which is never fetched; download it first: {path}")
        path = os.path.expanduser(path.replace("\\", "/"))  # noqa: PTH111 (pathlib is slow on a million rows)
        if os.path.isabs(path):  # noqa: PTH117
            return path
        if self._searches:
            self._searches -= 1
            if found := [root for root in self._roots if _exists(root + path)]:
                self._roots, self._searches = found, 0
            elif found := [root for root in self._roots if self._in_archive(root, path)]:
                self._roots, self._searches, self._packed = found, 0, True
        return (self._packed and self._in_archive(self._roots[0], path)) or self._roots[0] + path

    def _in_archive(self, root: str, path: str) -> str | None:
        """The archive may hold the missing folder itself, or only what was in it."""
        parts = path.split("/")
        for depth in range(1, len(parts)):
            folder = root + "/".join(parts[:depth])
            if (stand_in := self._standing_for(folder)) != folder:
                inside = (f"{stand_in}/{'/'.join(parts[start:])}" for start in (depth - 1, depth, 0))
                return next(filter(archives.is_file, inside), None) if stand_in else None
        return None


def _standing_for(folder: str) -> str | None:
    """The folder, or else an archive of its name."""
    return next(filter(_exists, (folder + suffix for suffix in ("", *archives.TARS, ".zip"))), None)


def _exists(path: str) -> bool:
    try:
        return archives.exists(path)
    except OSError:  # such as a name that is too long
        return False


def stem_of(path: str) -> str:
    """The file's name without folder or suffix."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return name.rpartition(".")[0] or name or path


def is_audio(path: Path) -> bool:
    return bool(_SOUND.fullmatch(path.suffix) or _VIDEO.fullmatch(path.suffix))


def audio_among(paths: list[Path]) -> list[Path]:
    """The audio and video files, less any video whose sound is also there under the same name."""
    sounds = {path.stem for path in paths if _SOUND.fullmatch(path.suffix)}
    return [path for path in paths if is_audio(path) and not (path.stem in sounds and _VIDEO.fullmatch(path.suffix))]


def is_hidden(name: str) -> bool:
    """Whether a file is of the kind that editors and archivers leave."""
    return name.startswith((".", "__MACOSX", "~$"))


def listing(folder: Path) -> list[Path]:
    """The entries of a folder or an archive by name, without the hidden ones."""
    with naming(folder):
        return sorted(path for path in archives.entries(folder) if not is_hidden(path.name))


def audio_by_stem(*folders: Path) -> dict[str, str]:
    """The absolute paths of the audio files in those folders that exist. Earlier folders win."""
    paths = [path for folder in reversed(folders) if archives.is_dir(folder) for path in listing(folder.absolute())]
    return {path.stem: str(path) for path in audio_among(paths)}


def walk(root: Path, *, enter_archives: bool = False) -> Iterator[tuple[list[Path], list[Path]]]:
    """The files and subfolders of each folder, top down, following links once. Clear subfolders to prune."""
    seen, stack = set(), [root]
    while stack:
        folder = stack.pop()
        if (real := folder.resolve()) not in seen:
            seen.add(real)
            entries = listing(folder)
            subfolders = [p for p in entries if archives.is_dir(p) or (enter_archives and archives.is_archive(p))]
            yield sorted(set(entries) - set(subfolders)), subfolders
            stack += reversed(subfolders)


def recordings_in(archive: Path) -> Iterator[Path]:
    """The audio in an archive, and in those inside it, in the order in which it is stored."""
    for name in archives.index(archive).members:
        if not any(map(is_hidden, name.split("/"))):
            if name.lower().endswith(archives.SUFFIXES):
                yield from recordings_in(archive / name)
            elif is_audio(archive / name) or archive.suffix.lower() == ".parquet":
                yield archive / name
