"""fairseq's speech-to-text TSVs, whose audio is a file, an `.npy` or a slice of a zip."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import table
from sonax.corpus.readers.fairseq_config import find_config, read_config
from sonax.corpus.readers.fields import Item, make_row, reject
from sonax.corpus.readers.paths import Locator, is_audio
from sonax.corpus.rows import FRAMES_PER_SECOND, Rejected, Row

_SLICE = re.compile(r"(.+):([0-9]{1,18}):([0-9]{1,18})")


def read(path: Path, layout: table.Layout) -> Iterator[Item]:
    """Text is kept exactly, outer spaces included."""
    locate = Locator(path, _audio_root(path.parent))
    for record in table.records(path, dataclasses.replace(layout, escaped=not layout.quoted)):
        yield record if isinstance(record, Rejected) else _row(*record, locate)


def _audio_root(folder: Path) -> Path:
    config = find_config(folder)
    return read_config(config).audio_root if config else folder


def _row(origin: str, fields: dict[str, str], locate: Locator) -> Item:
    byte_range = None
    if sliced := _SLICE.fullmatch(fields.get("audio", "").strip()):
        fields["audio"], byte_range = sliced[1], (int(sliced[2]), int(sliced[3]))
        if is_audio(Path(sliced[1])):
            return reject(origin, fields, "only a zip can be sliced; give segments of audio in JSONL")
    row = make_row(origin, fields, locate, byte_range=byte_range)
    if isinstance(row, Row):
        row.text, row.source_text = fields["text"], fields.get("source_text", "")
        frames = fields.get("frames", "")
        if fields["audio"].endswith(".npy") and re.fullmatch("[0-9]{1,9}", frames):  # else maybe samples
            row.seconds = int(frames) / FRAMES_PER_SECOND
    return row
