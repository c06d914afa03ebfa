"""FLEURS: a TSV without a header for each split, in a folder that is named after the language."""

import re
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import fields, lines, table
from sonax.corpus.readers.paths import Locator
from sonax.errors import InputError

_NAMES = ("sentence_id", "file_name", "raw_transcription", "transcription", "characters", "samples", "gender")
_ROW = re.compile(r'[^\t,;]+([\t,;]) ?"?\d+\.wav"?\1.*\| ?"?\1 ?"?\d')  # the characters end with a bar
_LANGUAGE = re.compile(r"[a-z]{2,3}(_[a-z]{4})?_([a-z]{2}|\d{3})")


def find(entries: list[Path]) -> list[Path]:
    tables = [path for path in entries if path.name.lower() in ("train.tsv", "dev.tsv", "test.tsv")]
    return [path for path in tables if _layout(path) and not table.find_header(path, "audio", "text")]


def read(path: Path) -> Iterator[fields.Item]:
    """Several people read each sentence, so a row is named after its file. The text is the normalized one."""
    if not (layout := _layout(path)):
        raise InputError(f"{path} lacks FLEURS's columns ({', '.join(_NAMES)}); it begins {lines.head(path)[:80]!r}")
    locate, folder = Locator(path), path.absolute().parent.name
    language = folder if _LANGUAGE.fullmatch(folder) else ""

    def row(origin: str, cells: dict[str, str]) -> fields.Item:
        return fields.make_row(
            origin, cells | {"language": language}, lambda name: locate(f"audio/{path.stem.lower()}/{name}")
        )

    return table.read(path, layout, row)


def _layout(path: Path) -> table.Layout | None:
    first = next(filter(None, (_ROW.match(line[:10_000]) for line in table.first_lines(path))), None)
    return first and table.Layout(first[1], fields.columns(_NAMES), _NAMES, first[1] != "\t" or first[0][0] == '"')
