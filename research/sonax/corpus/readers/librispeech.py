"""LibriSpeech and LibriTTS: a transcript file in each chapter's folder, beside the audio."""

import re
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import lines
from sonax.corpus.readers.fields import Item, make_row, reject
from sonax.corpus.readers.paths import audio_by_stem


def find(files: list[Path]) -> list[Path]:
    return [path for path in files if path.name.endswith((".trans.txt", ".trans.tsv"))]


def read(path: Path) -> Iterator[Item]:
    """LibriTTS rows are `id, original, normalized`; the last is used."""
    audio = audio_by_stem(path.parent)
    for origin, name, text in lines.keyed(path):
        if path.suffix == ".tsv":
            text = text.rpartition("\t")[2]
        fields = {"id": name, "text": text, "speaker": re.split("[-_]", name)[0], "audio": audio.get(name)}
        if name in audio:
            yield make_row(origin, fields, str)
        else:
            yield reject(origin, fields, f"no such file: {path.parent} holds no audio named {name}")
