"""Tables with a header: Hugging Face audio folders, Common Voice, CoVoST, and fairseq, which has its own module."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import fairseq, fields, lines, segments, table
from sonax.corpus.readers.paths import Locator
from sonax.errors import InputError

_COMMON_VOICE_POOLS = ("validated.tsv", "invalidated.tsv", "other.tsv")
_COMMON_VOICE_SPLITS = ("train.tsv", "dev.tsv", "test.tsv")
_COVOST = re.compile(r"covost(?:_v2)?\.([a-zA-Z-]+)_([a-zA-Z-]+)\.(train\.|dev\.|test\.)?tsv")


def find(files: list[Path]) -> list[Path]:
    """Of Common Voice's overlapping tables, only CoVoST's splits, or else its own, or else the validated clips."""
    tables = [path for path in files if lines.suffix(path) in (".csv", ".tsv") and header(path)]
    if covost := [path for path in tables if (named := _COVOST.fullmatch(path.name)) and named[3]]:
        return covost
    if any(path.name in _COMMON_VOICE_POOLS for path in tables):
        splits = [path for path in tables if path.name in _COMMON_VOICE_SPLITS]
        return splits or [path for path in tables if path.name == "validated.tsv"] or tables
    return tables


def header(path: Path) -> table.Layout | None:
    return table.find_header(path, "audio", "text")


def describe(path: Path) -> str:
    layout = _layout(path)
    return fields.describe(layout.names, layout.columns)


def read(path: Path) -> Iterator[fields.Item]:
    layout = _layout(path)
    if "frames" in layout.columns:
        return fairseq.read(path, layout)
    stated = {}
    if covost := _COVOST.fullmatch(path.name):
        stated = {"source_language": covost[1], "language": covost[2]}
        layout = dataclasses.replace(layout, escaped=not layout.quoted)
    segments.check_names(path, table.samples(path, layout))
    locate = Locator(path, path.parent / "clips", path.parent / "wavs")
    return segments.rows(
        lambda: table.records(path, layout), lambda origin, row: fields.make_row(origin, stated | row, locate)
    )


def _layout(path: Path) -> table.Layout:
    if layout := header(path):
        return layout
    raise InputError(
        f"{path}: not a manifest. A table needs a header, within its first {table.HEADER_LINES} lines, "
        "with an audio column (audio, file_name, path, ...) and a text column (text, transcription, "
        f"sentence, tgt_text, ...); this file begins {lines.head(path).strip()[:80]!r}"
    )
