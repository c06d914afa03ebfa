"""Tables with a header: Hugging Face audio folders, Common Voice, and fairseq, which has its own module."""

from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import fairseq, lines, table
from sonax.corpus.readers.fields import Item, make_row
from sonax.corpus.readers.paths import Locator
from sonax.corpus.rows import Rejected
from sonax.errors import InputError

_COMMON_VOICE_POOLS = ("validated.tsv", "invalidated.tsv", "other.tsv")
_COMMON_VOICE_SPLITS = ("train.tsv", "dev.tsv", "test.tsv")


def find(files: list[Path]) -> list[Path]:
    """Of Common Voice's overlapping tables, only the splits, or else the validated clips."""
    tables = [p for p in files if lines.suffix(p) in (".csv", ".tsv") and table.find_header(p, "audio", "text")]
    if any(path.name in _COMMON_VOICE_POOLS for path in tables):
        splits = [path for path in tables if path.name in _COMMON_VOICE_SPLITS]
        return splits or [path for path in tables if path.name == "validated.tsv"] or tables
    return tables


def read(path: Path) -> Iterator[Item]:
    layout = table.find_header(path, "audio", "text")
    if layout is None:
        raise InputError(
            f"{path}: not a manifest. A table needs a header, within its first {table.HEADER_LINES} lines, "
            "with an audio column (audio, file_name, path, ...) and a text column (text, transcription, "
            f"sentence, tgt_text, ...); this file begins {lines.head(path).strip()[:80]!r}"
        )
    if "frames" in layout.columns:
        yield from fairseq.read(path, layout)
        return
    locate = Locator(path, path.parent / "clips", path.parent / "wavs")
    for record in table.records(path, layout):
        yield record if isinstance(record, Rejected) else make_row(*record, locate)
