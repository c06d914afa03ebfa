"""Files of texts by id, which hold a system's hypotheses or a test set's references."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonax.audio.wave import Audio
from sonax.corpus import Rejected, Row
from sonax.corpus.readers import fields, lines, table
from sonax.corpus.readers.paths import is_audio
from sonax.corpus.readers.splits import split_in
from sonax.errors import InputError

NO_AUDIO = Audio(np.zeros(0, np.float32), 16_000)

# The spellings of the text's column, the preferred first. A file may hold both kinds of text.
HYPOTHESIS = ("hypothesis", "hyp", "pred_text", "prediction", "pred", "predicted_text", *fields.NAMES["text"])
REFERENCE = ("reference", "ref", *fields.NAMES["text"])

_IDS = (*fields.NAMES["id"], "utt", "uttid", "key", *fields.NAMES["audio"])
_LABELS = ("speaker", "language", "split")
_ID = re.compile(r"(?=.*[0-9])([A-Za-z0][\w.-]*\w|[0-9]+([_-]\w+){2,})")
_TRN = re.compile(r"(.*)\(([^()]+)\)\s*")


def read(path: Path, spellings: Sequence[str], *, ids: bool = True) -> list[Row]:
    """Rows without audio, from Kaldi's `text`, sclite's `.trn`, JSON Lines or a table. A text may be empty.

    Without `ids`, the lines of a plain file need none. A line that cannot be read is refused, since leaving it out
    would change the score.
    """
    items: Iterable[Row | Rejected]
    if _is_json(path):
        items = _objects(path, spellings)
    elif layout := _layout(path, spellings):
        items = table.read(path, layout, _row)
    elif ids or begins_with_ids(path):
        items = _lines(path)
    else:
        items = (Row(str(number), line.strip(), f"{path}:{number}", NO_AUDIO) for number, line in lines.lines(path))
    rows: dict[str, Row] = {}
    for item in items:
        if isinstance(item, Rejected):
            raise InputError(str(item))
        if (first := rows.setdefault(item.id, item)) is not item:
            raise InputError(
                f"{item.origin}: the id {item.id!r} was already used at {first.origin}. "
                "Each line needs an id of its own; for lines without ids, add --in-order"
            )
    if not rows:
        raise InputError(f"{path} holds no texts")
    return list(rows.values())


def column_names(path: Path) -> list[str]:
    """The plain names of the columns or keys, if the file has ids and references under names."""
    names: Sequence[str] = ()
    if _is_json(path):
        names = next((list(record) for _, record in lines.objects(path) if isinstance(record, dict)), [])
    elif layout := _layout(path, REFERENCE):
        names = layout.names
    return list(map(fields.plain, names)) if _columns(tuple(names), REFERENCE) else []


def begins_with_ids(path: Path, known: Collection[str] = ()) -> bool:
    """Whether a plain file's first words are ids: some are `known`, or all differ and look like utt1 or 19-198-01."""
    firsts = [line.split()[0] for line in table.first_lines(path, 1000) if line.strip()]
    if any(is_audio(Path(first)) for first in firsts):
        return False
    return any(first in known for first in firsts) or 1 < len(firsts) == len(set(filter(_ID.fullmatch, firsts)))


def _is_json(path: Path) -> bool:
    return lines.suffix(path) in (".json", ".jsonl") or bool(re.match(r'\s*(\[\s*)?\{\s*"', lines.head(path)))


def _columns(names: tuple[str, ...], spellings: Sequence[str]) -> dict[str, int]:
    """Where each field stands; nothing unless both the id and the text are there."""
    given = list(map(fields.plain, names))
    wanted = {"id": _IDS, "text": spellings} | {label: fields.NAMES[label] for label in _LABELS}
    places = {field: [given.index(name) for name in each if name in given] for field, each in wanted.items()}
    return {field: found[0] for field, found in places.items() if found} if places["id"] and places["text"] else {}


def _layout(path: Path, spellings: Sequence[str]) -> table.Layout | None:
    for (number, line), mark in itertools.product(enumerate(table.first_lines(path), 1), table.DELIMITERS):
        names = tuple(map(str.strip, next(csv.reader([line.rstrip(f" {mark}")], delimiter=mark), [])))
        if columns := _columns(names, spellings):
            return table.Layout(mark, columns, names, mark in ",;" or line.startswith('"'), number)
    return None


def _objects(path: Path, spellings: Sequence[str]) -> Iterator[Row]:
    """Every object must keep its text under the same key, or a reference might pass for a lost hypothesis."""
    known: dict[tuple[str, ...], dict[str, int]] = {}
    text_key = None
    for origin, record in lines.objects(path):
        if isinstance(record, InputError):
            raise InputError(f"{origin}: {record}")
        if (names := tuple(record)) not in known:
            known[names] = _columns(names, spellings)
        if not (columns := known[names]) or names[columns["text"]] != (text_key := text_key or names[columns["text"]]):
            raise InputError(
                f"{origin}: it needs the keys id and {text_key or 'text'}, and has {', '.join(names):.200}"
            )
        yield _row(origin, {field: record[names[place]] for field, place in columns.items()})


def _lines(path: Path) -> Iterator[Row]:
    if (suffix := lines.suffix(path)) == ".csv":
        raise InputError(f"{path} needs a header that names its id and text columns")
    for number, line in lines.lines(path):
        origin, tabbed, line = f"{path}:{number}", "\t" in line.lstrip(), line.strip()
        if not line:
            continue
        if suffix != ".trn":
            name, *texts = re.split(r"\s*\t\s*", line) if tabbed else line.split(maxsplit=1)
        elif match := _TRN.fullmatch(line):
            name, texts = match[2], [match[1].strip()]
        else:
            raise InputError(f"{origin}: a line of a .trn file must end with its id in brackets")
        if len(texts) > 1:
            raise InputError(f"{origin}: it has {len(texts) + 1} columns; add a header that names the id and the text")
        yield Row(name, "".join(texts), origin, NO_AUDIO)


def _row(origin: str, cells: Mapping[str, Any]) -> Row:
    found = {}
    for field, value in cells.items():
        if value is None or value != value:  # pandas writes NaN for an empty cell
            value = ""
        if type(value) not in (str, int, float):
            raise InputError(f"{origin}: the {field} must be text, not {value!r:.60}")
        found[field] = str(value).strip().encode(errors="replace").decode()
    if not found.get("id"):
        raise InputError(f"{origin}: the id is empty")
    speaker, language, split = (found.get(label, "") for label in _LABELS)
    return Row(
        found["id"], found.get("text", ""), origin, NO_AUDIO, None, speaker, language, split=split and split_in(split)
    )
