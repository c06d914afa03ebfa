"""Finds recordings to transcribe, shares them between hosts, and names their subtitle files."""

import collections
import dataclasses
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from sonax import archives, hosts
from sonax.corpus.readers import hub
from sonax.corpus.readers.paths import is_audio, recordings_in, walk
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.runs.load import load
from sonax.tasks.speech_to_text.transcriber import Transcriber
from sonax.tasks.speech_to_text.transcript import Transcript

STDIN = Path("-")
_HOST_FILES = 256  # that each host hears between exchanges of results


def load_recogniser(model: PathLike, precision: str = "float32", trust: Collection[str] = ()) -> Transcriber:
    if not isinstance(loaded := load(model, precision=precision, trust=trust), Transcriber):
        raise InputError(f"{model} is not a recogniser; for a voice, use `sonax generate`")
    return loaded


def streams(model: Transcriber, paths: Sequence[Path], **options: Any) -> Iterator[Iterator[Transcript]]:
    """`model.streams`, where `-` is stdin. Several hosts share the files, and each gets every transcript whole."""
    if hosts.count() == 1:
        # Python cannot exit while a thread waits on the buffered stdin.
        yield from model.streams((sys.stdin.buffer.raw if path == STDIN else path for path in paths), **options)  # type: ignore[union-attr]
        return

    def hear(share: Sequence[Path]) -> list[dict[str, Any]]:
        return list(map(dataclasses.asdict, model.transcripts(share, **options)))

    for start in range(0, len(paths), size := _HOST_FILES * hosts.count()):
        yield from (iter([Transcript.from_json(found)]) for found in hosts.map(hear, paths[start : start + size]))


def recordings(paths: Sequence[Path]) -> list[Path]:
    """Files as given; for a folder, an archive or a hub dataset, the audio and video files anywhere in it."""
    if paths.count(STDIN) > (hosts.count() == 1):
        raise InputError("stdin can be read only once, and only on a single host")
    found = []
    for path in paths:
        if not (inside := [path] if path == STDIN else _inside(path)):
            raise InputError(f"{path} holds no audio files")
        found += inside
    return found


def _inside(path: Path) -> list[Path]:
    """Of a folder, the recordings by name or, if it has none, those in its archives."""
    path, config = hub.fetch(str(path)) if hub.is_id(str(path)) else (path, None)
    if archives.is_archive(path):
        return list(recordings_in(path))
    if not archives.is_dir(path):
        return [path]
    below = sorted(file for file in _below(path) if not config or config.split_of(file) is not None)
    loose = list(filter(is_audio, below))
    return loose or [found for file in below if archives.is_archive(file) for found in recordings_in(file)]


def _below(root: Path) -> Iterator[Path]:
    for paths, subfolders in walk(root):
        subfolders[:] = [folder for folder in subfolders if not root.resolve().is_relative_to(folder.resolve())]
        yield from paths


def subtitle_paths(paths: Sequence[Path], out: Path, suffix: str, *, force: bool) -> dict[Path, Path]:
    """Mirrors the paths, as given, below `out`. Those that differ only in their suffix keep it: `talk.mp4.srt`."""
    given = {path: Path(os.path.normpath(Path("stdin" if path == STDIN else path).absolute())) for path in paths}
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
