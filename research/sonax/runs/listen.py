"""Finds recordings to transcribe, and names their subtitle files."""

import os
from collections.abc import Sequence
from pathlib import Path

from sonax.corpus.readers.paths import is_audio
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.runs.load import load
from sonax.tasks.speech_to_text.transcriber import Transcriber


def load_recogniser(model: PathLike, precision: str = "float32") -> Transcriber:
    if not isinstance(loaded := load(model, precision=precision), Transcriber):
        raise InputError(f"{model} makes audio; use `sonax generate`")
    return loaded


def recordings(paths: Sequence[Path]) -> list[Path]:
    """Files as given; for a folder, the audio files anywhere below it, by name."""
    found = []
    for path in paths:
        if not (inside := sorted(filter(is_audio, path.rglob("[!.]*"))) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no audio files")
        found += inside
    return found


def subtitle_paths(paths: Sequence[Path], out: Path, suffix: str, *, force: bool) -> dict[Path, Path]:
    """Mirrors the recordings' folders below `out`."""
    root = Path(os.path.commonpath([path.resolve().parent for path in paths]))
    targets = {path: out / path.resolve().relative_to(root).with_suffix(f".{suffix}") for path in paths}
    taken = set()
    for path, target in targets.items():
        if target in taken:
            raise InputError(f"{path} and another recording would both be written to {target}")
        if target.exists() and not force:
            raise InputError(f"{target} exists; choose another --out, or add --force")
        taken.add(target)
    return targets
