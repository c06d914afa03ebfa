"""Finds recordings to transcribe, and names their subtitle files."""

import collections
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from sonax.corpus.readers.paths import is_audio, walk
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.runs.load import load
from sonax.tasks.speech_to_text.transcriber import Transcriber


def load_recogniser(model: PathLike, precision: str = "float32", trust: Collection[str] = ()) -> Transcriber:
    if not isinstance(loaded := load(model, precision=precision, trust=trust), Transcriber):
        raise InputError(f"{model} is not a recogniser; for a voice, use `sonax generate`")
    return loaded


def recordings(paths: Sequence[Path]) -> list[Path]:
    """Files as given; for a folder, the audio and video files anywhere below it, by name."""
    found = []
    for path in paths:
        if not (inside := sorted(_below(path)) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no audio files")
        found += inside
    return found


def _below(root: Path) -> Iterator[Path]:
    for paths, subfolders in walk(root):
        subfolders[:] = [folder for folder in subfolders if not root.resolve().is_relative_to(folder.resolve())]
        yield from filter(is_audio, paths)


def subtitle_paths(paths: Sequence[Path], out: Path, suffix: str, *, force: bool) -> dict[Path, Path]:
    """Mirrors the paths, as given, below `out`. Those that differ only in their suffix keep it: `talk.mp4.srt`."""
    given = {path: Path(os.path.normpath(path.absolute())) for path in paths}
    root = os.path.commonpath([path.parent for path in given.values()])
    stems = collections.Counter(path.with_suffix("") for path in given.values())
    targets = {}
    for path, whole in given.items():
        stem = whole.with_suffix("")
        targets[path] = out / f"{(stem if stems[stem] == 1 else whole).relative_to(root)}.{suffix}"
    taken = set()
    for path, target in targets.items():
        if target in taken:
            raise InputError(f"{path} and another recording would both be written to {target}")
        if target.exists() and not force:
            raise InputError(f"{target} exists; choose another --out, or add --force")
        taken.add(target)
    return targets
