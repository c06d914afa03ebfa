"""The rows on which a system is scored: those of a corpus, of a file of references or of a file of sentences."""

import collections
import re
from collections.abc import Collection
from pathlib import Path

from sonax import corpus, files
from sonax.corpus import Rejected, Row
from sonax.corpus.readers import count_splits, fields, lines, table
from sonax.corpus.readers.formats import FORMATS
from sonax.corpus.readers.paths import is_audio
from sonax.corpus.readers.splits import split_in
from sonax.errors import InputError
from sonax.evaluation import texts
from sonax.progress import log

Rows = list[Row | Rejected]


def read(source: files.PathLike, reader: str = "", ids: Collection[str] = (), *, audio: bool = True) -> Rows:
    """`ids` are those that a system's outputs have. They show whether the lines of a plain file begin with an id.

    Where no `audio` is needed, Kaldi's `text` is read by itself, whatever its `wav.scp` holds.
    """
    if reader or not (path := files.path(source)).is_file() or is_audio(path):
        return list(corpus.read(source, reader))
    if _holds_references(path, ids, audio):
        rows, speakers = texts.read(path, texts.REFERENCE), path.with_name("utt2spk")
        named = {name: speaker for _, name, speaker in lines.keyed(speakers)} if speakers.is_file() else {}
        for row in rows if named else ():
            row.speaker = row.speaker or named.get(row.id, "")
        log.info(f"Reading {source} as references by id.")
        return list(rows)
    if path.suffix.lower() == ".txt" and "|" not in lines.head(path):
        return _sentences(path)
    return list(corpus.read(source))


def chosen(rows: Rows, ids: str, split: str) -> tuple[str, Rows]:
    """The split to score, and its rows whose id `ids` finds. A rejected row of no known split may belong to any."""
    try:
        wanted = re.compile(ids)
    except re.error as error:
        raise InputError(f"--ids is not a regular expression: {error}") from error
    rows = [row for row in rows if wanted.search(row.id)]
    counts = collections.Counter(row.split for row in rows if row.split or isinstance(row, Row))
    name = split_in(split) or split or next((name for name in ("test", "dev") if name in counts), "all")
    if name != "all":
        if name not in counts and not (name == "train" and "" in counts):
            raise InputError(f"there is no split {split!r} to score; the rows are {count_splits(counts) or 'none'}")
        rows = [row for row in rows if (row.split or ("train" if isinstance(row, Row) else name)) == name]
    what = "every row" if name == "all" else f"the {name} split"
    other = " Choose another with --split." if len(counts) > 1 else ""
    log.info(f"Scoring {what}. Rows: {count_splits(counts) or 'none'}.{other}")
    return name, rows


def _holds_references(path: Path, ids: Collection[str], audio: bool) -> bool:
    if path.name == "text":
        return not (audio and path.with_name("wav.scp").exists())
    if lines.suffix(path) == ".trn":
        return True
    if any(kind.find([path]) for kind in FORMATS):
        return False
    if names := texts.column_names(path):
        return not {*names} & {*fields.NAMES["audio"]}
    return "|" not in "".join(table.first_lines(path, 1)) and texts.begins_with_ids(path, ids)


def _sentences(path: Path) -> Rows:
    """Each line has the name that `generate --file` gives to its audio."""
    found = [(line.strip(), f"{path}:{n}") for n, line in enumerate(files.read_lines(path), 1) if line.strip()]
    if not found:
        raise InputError(f"{path} has no text")
    digits = max(4, len(str(len(found))))
    return [Row(f"{n:0{digits}}", *line, texts.NO_AUDIO) for n, line in enumerate(found, 1)]
