"""The LJSpeech layout: `metadata.csv` of `id|text|normalized text`, and `wavs/ID.wav`."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import fields, headerless, table
from sonax.corpus.readers.paths import Locator, audio_by_stem, is_audio

_NAMES = ("metadata.csv", "metadata.txt", "metadata.tsv")


def find(files: list[Path]) -> list[Path]:
    named = [path for path in files if path.name.lower() in _NAMES]
    return [path for path in named if _header(path) or is_piped(path) or headerless.fits(path, _audio(path))]


def is_piped(path: Path) -> bool:
    """Whether a file of any name has this layout. One whose header names no text is some other table."""
    rows = [line for line in table.first_lines(path) if line.strip()]
    textless = not _header(path) and any(table.find_header(path, field) for field in ("id", "audio"))
    return 2 * sum("|" in row for row in rows) >= len(rows) > 0 and not textless


def describe(path: Path) -> str:
    layout = _header(path) or headerless.layout(path, _audio(path))
    return fields.describe(layout.names, layout.columns)


def read(path: Path) -> Iterator[fields.Item]:
    """The id may also be an audio path.

    Among bare `id|text` rows, the odd one may add a normalized text, but not the rest of a text that held a `|`.
    """
    audio, locate, header = _audio(path), Locator(path, path.parent / "wavs"), _header(path)
    layout = header or headerless.layout(path, audio)
    if bare := not header and layout.columns == {"id": 0, "text": 1} and len(layout.names) == 2:
        layout = dataclasses.replace(layout, columns=layout.columns | {"normalized": 2}, names=(*layout.names, ""))

    def row(origin: str, cells: dict[str, str]) -> fields.Item:
        if bare and (third := cells.get("normalized", "").strip()) and not headerless.alike(cells["text"], third):
            return fields.reject(origin, cells, table.too_many(3, 2, layout.delimiter))
        name = cells.get("id", "").strip()
        if is_audio(Path(name)):
            cells["audio"] = cells.pop("id")
        elif name:
            cells.setdefault("audio", audio.get(name, f"{name}.wav"))
        return fields.make_row(origin, cells, locate)

    return table.read(path, layout, row)


def _header(path: Path) -> table.Layout | None:
    return table.find_header(path, "id", "text") or table.find_header(path, "audio", "text")


def _audio(path: Path) -> dict[str, str]:
    return audio_by_stem(path.parent / "wavs", path.parent / "wav", path.parent)
