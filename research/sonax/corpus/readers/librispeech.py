"""LibriSpeech and LibriTTS: a transcript file in each chapter's folder, beside the audio."""

import re
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import lines, table
from sonax.corpus.readers.fields import Item, columns, make_row, reject
from sonax.corpus.readers.paths import audio_by_stem
from sonax.corpus.rows import Rejected

_LIBRITTS = ("id", "text", "normalized_text")


def find(files: list[Path]) -> list[Path]:
    return [path for path in files if path.name.lower().endswith((".trans.txt", ".trans.tsv"))]


def read(path: Path) -> Iterator[Item]:
    audio = audio_by_stem(path.parent)
    for record in _records(path):
        if isinstance(record, Rejected):
            yield record
            continue
        origin, fields = record
        name = fields["id"].strip()
        if name in audio:
            yield make_row(origin, fields | {"speaker": re.split("[-_]", name)[0], "audio": audio[name]}, str)
        else:
            yield reject(origin, fields, f"no such file: {path.parent} holds no audio named {name}")


def _records(path: Path) -> Iterator[tuple[str, dict[str, str]] | Rejected]:
    if lines.suffix(path) == ".txt":
        return ((origin, {"id": name, "text": text}) for origin, name, text in lines.keyed(path))
    quoted = lines.head(path).startswith('"')
    return table.records(path, table.Layout("\t", columns(_LIBRITTS), _LIBRITTS, quoted))
