"""Tables with a header: Hugging Face audio folders, Common Voice, CoVoST and fairseq."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import fields, lines, table
from sonax.corpus.readers.fairseq_config import audio_root
from sonax.corpus.readers.paths import Locator, is_audio
from sonax.corpus.rows import FRAMES_PER_SECOND, Row
from sonax.errors import InputError

_COMMON_VOICE_POOLS = ("validated.tsv", "invalidated.tsv", "other.tsv")
_COMMON_VOICE_SPLITS = ("train.tsv", "dev.tsv", "test.tsv")
_COVOST = re.compile(r"covost(?:_v2)?\.([a-zA-Z-]+)_([a-zA-Z-]+)\.(train\.|dev\.|test\.)?tsv")
_SLICE = re.compile(r"(.+):([0-9]{1,18}):([0-9]{1,18})")


def find(files: list[Path]) -> list[Path]:
    """Of Common Voice's overlapping tables, only CoVoST's splits, or else its own, or else the validated clips."""
    tables = [
        path for path in files if lines.suffix(path) in (".csv", ".tsv") and table.find_header(path, "audio", "text")
    ]
    if covost := [path for path in tables if (named := _COVOST.fullmatch(path.name)) and named[3]]:
        return covost
    if any(path.name in _COMMON_VOICE_POOLS for path in tables):
        splits = [path for path in tables if path.name in _COMMON_VOICE_SPLITS]
        return splits or [path for path in tables if path.name == "validated.tsv"] or tables
    return tables


def describe(path: Path) -> str:
    layout = _layout(path)
    return fields.describe(layout.names, layout.columns)


def read(path: Path) -> Iterator[fields.Item]:
    layout, covost = _layout(path), _COVOST.fullmatch(path.name)
    escaped = dataclasses.replace(layout, escaped=not layout.quoted)
    if {"audio_id", "prompt_id"} <= set(map(fields.plain, layout.names)):
        return _spontaneous_speech(path, layout)
    if "frames" in layout.columns:
        locate = Locator(path, audio_root(path.parent))
        return table.read(path, escaped, lambda origin, cells: _fairseq_row(origin, cells, locate))
    stated = {"source_language": covost[1], "language": covost[2]} if covost else {}
    locate = Locator(path, path.parent / "clips", path.parent / "wavs")
    return table.read(
        path, escaped if covost else layout, lambda origin, cells: fields.make_row(origin, stated | cells, locate)
    )


def _spontaneous_speech(path: Path, layout: table.Layout) -> Iterator[fields.Item]:
    """Common Voice gives no split to many such rows. They are for training, unless their speaker is held out."""
    locate = Locator(path, path.parent / "audios")

    def row(origin: str, cells: dict[str, str]) -> fields.Item:
        unassigned = cells.get("split", "").strip().lower() == "unassigned"
        return fields.make_row(origin, cells | {"split": ""} if unassigned else cells, locate)

    rows = (item for item in table.read(path, layout, row) if isinstance(item, Row))
    held_out = {item.speaker: item.split for item in rows if item.speaker and item.split in ("dev", "test")}
    for item in table.read(path, layout, row):
        if isinstance(item, Row) and not item.split and item.speaker in held_out:
            reason = f"it is in no split, and its speaker is held out for the {held_out[item.speaker]} split"
            item = fields.reject(item.origin, {"audio": getattr(item.audio, "path", ""), "split": "train"}, reason)
        yield item


def _fairseq_row(origin: str, cells: dict[str, str], locate: Locator) -> fields.Item:
    """The audio is a file, an `.npy` or a slice of a zip. Text is kept exactly, outer spaces included."""
    byte_range = None
    if sliced := _SLICE.fullmatch(cells.get("audio", "").strip()):
        cells["audio"], byte_range = sliced[1], (int(sliced[2]), int(sliced[3]))
        if is_audio(Path(sliced[1])):
            return fields.reject(origin, cells, "only a zip can be sliced; give segments of audio in JSONL")
    row = fields.make_row(origin, cells, locate, byte_range=byte_range)
    if isinstance(row, Row):
        row.text = row.text if "normalized" in cells else cells["text"]
        row.source_text = cells.get("source_text", "")
        frames = cells.get("frames", "")
        if cells["audio"].endswith(".npy") and re.fullmatch("[0-9]{1,9}", frames):  # else maybe samples
            row.seconds = int(frames) / FRAMES_PER_SECOND
    return row


def _layout(path: Path) -> table.Layout:
    if layout := table.find_header(path, "audio", "text"):
        return layout
    raise InputError(
        f"{path}: not a manifest. A table needs a header, within its first {table.HEADER_LINES} lines, "
        "with an audio column (audio, file_name, path, ...) and a text column (text, transcription, "
        f"sentence, tgt_text, ...); this file begins {lines.head(path).strip()[:80]!r}"
    )
