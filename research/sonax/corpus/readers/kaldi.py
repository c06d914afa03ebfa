"""Kaldi data folders: `wav.scp` and `text`, with any `segments`, `utt2spk`, `utt2lang` and `utt2dur`."""

import collections
import re
from collections.abc import Generator, Iterator
from pathlib import Path

from sonax import archives
from sonax.corpus.readers import lines
from sonax.corpus.readers.fields import Item, make_row, reject
from sonax.corpus.readers.paths import COMMAND_REFUSAL, Locator
from sonax.corpus.rows import DUPLICATE, Rejected
from sonax.errors import InputError

_Table = dict[str, tuple[str, str]]  # key: (origin, value)
_FILES = {"text": "text", "speaker": "utt2spk", "language": "utt2lang", "duration": "utt2dur"}


def find(files: list[Path]) -> list[Path]:
    named = [path for path in files if path.name in ("wav.scp", "text", "segments")]
    return [path for path in named if archives.is_file(path.with_name("wav.scp"))][:1]


def describe(path: Path) -> str:
    names = ("wav.scp", "segments", *_FILES.values())
    return f"with {', '.join(name for name in names if archives.is_file(path.with_name(name)))}"


def read(path: Path) -> Iterator[Item]:
    """Text and speaker may be keyed by recording, if that recording has only one segment. Channels count from 0."""
    folder = path.parent
    if not archives.is_file(folder / "text"):
        raise InputError(f"{folder} has wav.scp but no file named text, which holds the transcripts")
    recordings = yield from _table(folder / "wav.scp")
    tables = {}
    for field, name in _FILES.items():
        tables[field] = yield from _table(folder / name)
    segmented = archives.is_file(folder / "segments")
    utterances = (yield from _table(folder / "segments")) if segmented else recordings
    shares = collections.Counter(value.split()[0] for _, value in utterances.values() if value)
    unused = dict(tables["text"])
    locate = Locator(path)

    def audio_path(entry: str) -> str:
        if entry.endswith("|") or entry.startswith("|"):
            raise InputError(f"{COMMAND_REFUSAL}: {entry}")
        if re.search(r"\.ark:\d+$", entry):
            raise InputError(f"Kaldi archives are not read; list audio files in wav.scp: {entry}")
        return locate(entry.strip("\"'"))

    for name, (origin, value) in utterances.items():
        recording, *times = value.split() or [""] if segmented else [name]
        keys = [name, recording] if shares[recording] == 1 else [name]
        fields = {field: table[key][1] for key in keys[::-1] for field, table in tables.items() if key in table}
        fields["id"] = name
        for key in keys:
            unused.pop(key, None)
        channel = int(times.pop()) if len(times) == 3 and re.fullmatch("[0-9]{1,4}", times[2]) else None
        if segmented and len(times) != 2:
            yield reject(origin, fields, "a segment needs: id, recording, start, end, and at most a channel's number")
        elif recording not in recordings:
            yield reject(origin, fields, f"recording {recording} is not in wav.scp")
        elif "text" not in fields:
            yield reject(origin, fields, "no transcript: this id is not in the text file")
        else:
            if segmented:
                fields |= {"start": times[0], "end": "" if re.fullmatch(r"-1(\.0*)?", times[1]) else times[1]}
            yield make_row(origin, fields | {"audio": recordings[recording][1]}, audio_path, channel=channel)
    for name, (origin, _) in unused.items():
        yield Rejected(name, origin, f"no audio: this id is not in {'segments' if segmented else 'wav.scp'}")


def _table(path: Path) -> Generator[Rejected, None, _Table]:
    """Returns a file's entries, if it exists, and yields its repeated keys."""
    table: _Table = {}
    for origin, key, value in lines.keyed(path) if archives.exists(path) else ():
        if key in table:
            yield Rejected(key, origin, f"{DUPLICATE}, first used at {table[key][0]}")
        else:
            table[key] = origin, value
    return table
