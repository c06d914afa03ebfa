"""The LJSpeech layout: `metadata.csv` of `id|text|normalized text`, and `wavs/ID.wav`."""

import collections
import csv
import re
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
    """The delimiter is the one that sets the name of a recording apart, or else a bar."""

    def is_recording(cell: str) -> bool:
        return cell.strip('" ') in audio or is_audio(Path(cell.strip('" ')))

    lines = table.first_lines(path)
    found = collections.Counter(
        (mark, place)
        for mark in table.DELIMITERS
        for line in lines
        for place, cell in enumerate(_cells(line, mark))
        if 0 < line.count(mark) < table.MAX_COLUMNS and is_recording(cell)
    )
    delimiter, place = max(found, key=found.__getitem__, default=("|", 0))
    bare = [line.rstrip(delimiter) for line in lines]  # a spreadsheet pads a title with empty cells
    titles = next((n for n, line in enumerate(bare) if delimiter in line or is_recording(line)), 0)
    rows = [cells for line in lines[titles:] if 1 < len(cells := _cells(line, delimiter)) <= table.MAX_COLUMNS]
    if not rows:
        raise InputError(
            f"{path}: expected rows of id|text, or a header with an audio column (file_name, audio, ...) "
            f"and a text column (text, transcription, ...); this file begins {lines[0][:80]!r}"
        )
    width = statistics.mode(map(len, rows))
    quoted = delimiter in ",;" or any(cell.startswith('"') for cell in rows[0][place : place + 1])
    usual = [row for row in rows if len(row) == width]
    columns = {"id": place} | _other_columns(usual, place)
    if columns == {"id": 0, "text": 1} and not any("".join(row[2:]).strip() for row in usual):
        columns["normalized"], width = 2, max(width, 3)  # later rows may have one
    return table.Layout(delimiter, columns, width, quoted, titles)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter)) if delimiter in ",;" else line.split(delimiter)


def _other_columns(rows: list[list[str]], id_place: int) -> dict[str, int]:
    """Texts are the longest cells. Of two, the later is normalized, unless the earlier spells out its numbers."""
    cells = {place: [row[place].strip() for row in rows] for place in range(len(rows[0])) if place != id_place}
    sizes = {place: statistics.fmean([len(cell) for cell in column if cell] or [0]) for place, column in cells.items()}
    longest = max(sizes.values())
    texts = [place for place, size in sizes.items() if 3 * size >= longest][:2]
    digits = [sum(map(str.isdigit, "".join(cells[place]))) for place in texts]
    if digits[0] < digits[-1] and sizes[texts[0]] > sizes[texts[-1]]:
        texts.reverse()
    if len(texts) == 2:
        return {"text": texts[0], "normalized": texts[1]}
    names = [place for place in cells if place not in texts and all(re.fullmatch(r"[\w-]+", c) for c in cells[place])]
    return {"text": texts[0]} | ({"speaker": names[0]} if names else {})
