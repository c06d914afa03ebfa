"""LibriSpeech and LibriTTS: a transcript file in each chapter's folder, beside the audio."""

import re
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import lines, table
from sonax.corpus.readers.fields import Item, columns, make_row, reject
from sonax.corpus.readers.paths import audio_by_stem

_LIBRITTS = ("id", "text", "normalized_text")


def find(files: list[Path]) -> list[Path]:
    return [path for path in files if path.name.lower().endswith((".trans.txt", ".trans.tsv"))]


def read(path: Path) -> Iterator[Item]:
    audio = audio_by_stem(path.parent)

    def row(origin: str, fields: dict[str, str]) -> Item:
        if (name := fields["id"].strip()) not in audio:
            return reject(origin, fields, f"no such file: {path.parent} holds no audio named {name}")
        return make_row(origin, fields | {"speaker": re.split("[-_]", name)[0], "audio": audio[name]}, str)

    if lines.suffix(path) == ".txt":
        return (row(origin, {"id": name, "text": text}) for origin, name, text in lines.keyed(path))
    return table.read(path, table.Layout("\t", columns(_LIBRITTS), _LIBRITTS, lines.head(path).startswith('"')), row)
