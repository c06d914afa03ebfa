"""The LJSpeech layout: `metadata.csv` of `id|text|normalized text`, and `wavs/ID.wav`."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import table
from sonax.corpus.readers.fields import Item, make_row
from sonax.corpus.readers.paths import Locator, audio_by_stem, is_audio
from sonax.corpus.rows import Rejected
from sonax.errors import InputError

_NAMES = ("metadata.csv", "metadata.txt", "metadata.tsv")


def find(files: list[Path]) -> list[Path]:
    return [path for path in files if path.name.lower() in _NAMES][:1]


def is_piped(path: Path) -> bool:
    """Whether a file of any name has this layout."""
    rows = [line for line in table.first_lines(path) if line.strip()]
    return 2 * sum("|" in row for row in rows) >= len(rows) > 0


def read(path: Path) -> Iterator[Item]:
    """The normalized text is used where a row has one. The first cell may also be an audio path."""
    folder = path.parent
    audio = audio_by_stem(folder / "wavs", folder / "wav", folder)
    locate = Locator(path, folder / "wavs")
    layout = table.find_header(path, "id", "text") or table.find_header(path, "audio", "text")
    for record in table.records(path, layout or _headerless(path, audio)):
        if isinstance(record, Rejected):
            yield record
            continue
        origin, fields = record
        name = fields.get("id", "").strip()
        if is_audio(Path(name)):
            fields["audio"] = fields.pop("id")
        elif name:
            fields.setdefault("audio", audio.get(name, f"{name}.wav"))
        fields["text"] = fields.get("normalized", "").strip() or fields.get("text", "")
        yield make_row(origin, fields, locate)


def _headerless(path: Path, audio: dict[str, str]) -> table.Layout:
    """The delimiter is the one that follows the name of a recording, or else a bar."""

    def is_recording(cell: str) -> bool:
        return cell.strip('" ') in audio or is_audio(Path(cell.strip('" ')))

    lines = table.first_lines(path)
    splits = [(mark, *line.split(mark, 1)) for mark in table.DELIMITERS for line in lines if mark in line]
    fitting = [s for s in splits if is_recording(s[1])] or [s for s in splits if s[0] == "|"]
    if not fitting:
        raise InputError(
            f"{path}: expected rows of id|text, or a header with an audio column (file_name, audio, ...) "
            f"and a text column (text, transcription, ...); this file begins {lines[0][:80]!r}"
        )
    delimiter, first_cell, _ = fitting[0]
    quoted = delimiter in ",;" or first_cell.startswith('"')
    bare = [line.rstrip(delimiter) for line in lines]  # a spreadsheet pads a title with empty cells
    titles = next((n for n, line in enumerate(bare) if delimiter in line or is_recording(line)), 0)
    usual = statistics.mode(line.count(delimiter) + 1 for line in lines if delimiter in line)
    columns = {"id": 0, "text": 1, "normalized": 2}
    return table.Layout(delimiter, columns, 3 if quoted else max(3, usual), quoted, titles)
