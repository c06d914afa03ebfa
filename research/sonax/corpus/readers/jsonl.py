"""JSON Lines, as DeepSpeech2, NeMo and Hugging Face audio folders write them."""

import re
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import lines
from sonax.corpus.readers.fields import Item, columns, make_row, reject
from sonax.corpus.readers.paths import Locator
from sonax.errors import InputError


def find(files: list[Path]) -> list[Path]:
    named = [p for p in files if lines.suffix(p) in (".jsonl", ".json") or p.name.startswith("manifest")]
    return [path for path in named if {"audio", "text"} <= columns(keys(path)).keys()]


def keys(path: Path) -> tuple[str, ...]:
    """The keys that appear early in a JSON file."""
    return tuple(dict.fromkeys(re.findall(r'"([\w -]{1,40})"\s*:', lines.head(path, errors="replace"))))


def is_json(path: Path) -> bool:
    return lines.head(path).lstrip().startswith(("{", "["))


def read(path: Path) -> Iterator[Item]:
    locate = Locator(path)
    for origin, record in lines.objects(path):
        if isinstance(record, InputError):
            yield reject(origin, {}, record)
            continue
        values = list(record.values())
        fields = {field: values[index] for field, index in columns(tuple(record)).items()}
        if isinstance(fields.get("audio"), dict):
            fields["audio"] = fields["audio"].get("path")
        if isinstance(fields.get("tags"), list):
            fields["tags"] = ", ".join(map(str, fields["tags"]))
        if missing := [field for field in ("audio", "text") if field not in fields]:
            wanted = "audio_filepath" if "audio" in missing else "text"
            yield reject(origin, fields, f"no {wanted!r} key; the row has {', '.join(record):.200}")
        else:
            yield make_row(origin, fields, locate)
