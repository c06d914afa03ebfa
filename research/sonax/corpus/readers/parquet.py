"""Parquet tables, which hold their audio as on the Hugging Face hub, or name its files as `metadata.parquet` does."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sonax import archives
from sonax.audio.io import naming
from sonax.corpus.readers import fields, segments
from sonax.corpus.readers.fields import Item, Record
from sonax.corpus.readers.paths import Locator
from sonax.errors import InputError


def find(files: list[Path]) -> list[Path]:
    return [path for path in files if path.suffix.lower() == ".parquet"]


def has_audio(path: Path) -> bool:
    table = archives.index(path)
    return bool(table.audio) or "audio" in fields.columns(tuple(table.columns))


def describe(path: Path) -> str:
    return fields.describe(archives.index(path).columns, _columns(path))


def read(path: Path) -> Iterator[Item]:
    table, locate = archives.index(path), Locator(path)
    names = {field: table.columns[place] for field, place in _columns(path).items()}
    if table.audio:
        return _embedded(path, table, names, locate)

    def records() -> Iterator[Record]:
        with naming(path):
            for number, record in enumerate(table.records(list(set(names.values()))), 1):
                yield f"{path}:row {number}", fields.of_record(record)

    return segments.rows(records, lambda origin, found: fields.make_row(origin, found, locate))


def _embedded(path: Path, table: Any, names: dict[str, str], locate: Locator) -> Iterator[Item]:
    """A column of ids that repeat numbers something else, such as sentences, so the files' names are used."""
    inside = f"{path.absolute()}/"
    with naming(path):
        wanted = {name for field, name in names.items() if field != "audio"}
        if "id" in names:
            ids = [str(record[names["id"]]) for record in table.records([names["id"]])]
            wanted -= {names["id"]} if len(set(ids)) < len(ids) else set()
        for number, (record, (member, stated)) in enumerate(zip(table.records(list(wanted)), table.cells), 1):  # noqa: B905
            found = fields.of_record(record)
            found = fields.of_clip(found) | {"audio": inside + member if member else stated}
            yield fields.make_row(f"{path}:row {number}", found, str if member else locate)


def _columns(path: Path) -> dict[str, int]:
    table = archives.index(path)
    found = dict(fields.columns(tuple(table.columns)))
    if table.audio:
        found = fields.of_clip(found) | {"audio": table.columns.index(table.audio)}
    if "raw_transcription" in table.columns and "lang_id" in table.columns:  # FLEURS, whose ids are its sentences'
        found.pop("id", None)
    if lacking := [field for field in ("audio", "text") if field not in found]:
        raise InputError(f"{path} has no {lacking[0]} column; its columns are {', '.join(table.columns):.300}")
    return found
