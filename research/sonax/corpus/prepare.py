"""Turns rows into shards. Each shard is written whole or not at all, so a killed job picks up where it was."""

import dataclasses
import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sonax import archives, files, hosts, progress
from sonax.corpus import report, store
from sonax.corpus.load import load
from sonax.corpus.rows import AudioRef, Clip, Rejected, Row
from sonax.corpus.survey import Survey
from sonax.errors import InputError

SHARD_ROWS = 256
_GROUP_SECONDS = 120


class Encoded(NamedTuple):
    """What to store of a clip, once for each augmented copy, and what the report should say of it."""

    copies: list[dict[str, np.ndarray]]
    statistics: dict[str, Any]


# Clips to their encodings, or to the reason why one cannot be used.
Encode = Callable[[list[Clip]], list[Encoded | str]]


def write_shards(survey: Survey, folder: Path, encode: Encode, *, settings: str, max_seconds: float) -> int:
    """Writes this host's shards, but for those already made of the same rows and `settings`. Returns the count."""
    items, count = iter(survey), 0
    writing: futures.Future[None] | None = None
    with progress.bar("Preparing", survey.size) as advance, futures.ThreadPoolExecutor(1, "sonax-write") as writer:
        while rows := list(itertools.islice(items, SHARD_ROWS)):
            path = store.shard_path(folder, count)
            if count % hosts.count() == hosts.index() and _written_from(path) != (key := digest_rows(rows, settings)):
                examples, notes = _encode(rows, encode, max_seconds, advance)
                if writing:
                    writing.result()
                writing = writer.submit(store.write_shard, path, examples, notes | {"made_of": key})
            else:
                advance(len(rows))
            count += 1
    if writing:
        writing.result()
    return count


def made_of(survey: Survey, folder: Path, shards: int, settings: str) -> bool:
    """Whether `write_shards` would leave a folder of so many `shards` as it is."""
    items = iter(survey)
    return shards == -(-survey.size // SHARD_ROWS) and all(
        _written_from(store.shard_path(folder, number)) == digest_rows(itertools.islice(items, SHARD_ROWS), settings)
        for number in range(shards)
    )


def shard_notes(folder: Path, shards: int, name: str) -> Iterator[dict[str, Any]]:
    """The statistics of every kept row, which are stored under "facts", or every "rejected" row."""
    for number in range(shards):
        yield from store.read_notes(store.shard_path(folder, number))[name]


def _written_from(path: Path) -> str | None:
    try:
        return store.read_notes(path)["made_of"]
    except InputError:
        return None


def digest_rows(rows: Iterable[tuple[int, Row | Rejected]], settings: str) -> str:
    """Changes with `settings`, with any row, and with any row's audio file."""
    digest = hashlib.sha256(settings.encode())
    for corpus, row in rows:
        described: Any = row
        if isinstance(row, Row):
            described = dataclasses.replace(row, origin="")
            if isinstance(row.audio, AudioRef):
                described.audio = dataclasses.replace(row.audio, path=_stamp(files.path(row.audio.path)))
        digest.update(ascii((corpus, described)).encode())
    return digest.hexdigest()


def _stamp(path: Path) -> str:
    try:
        return f"{path.name} {archives.version(path)}"
    except (OSError, ValueError):
        return "missing"


def _encode(
    rows: list[tuple[int, Row | Rejected]], encode: Encode, max_seconds: float, advance: Callable[[int], None]
) -> tuple[list[store.Example], dict[str, Any]]:
    examples, statistics, rejected = [], [], []

    def usable() -> Iterator[tuple[int, Clip]]:
        for (corpus, _), item in zip(rows, load((row for _, row in rows), max_seconds), strict=True):
            if isinstance(item, Rejected):
                rejected.append(item)
                advance(1)
            else:
                yield corpus, item

    for group in _groups(usable()):
        for (corpus, clip), result in zip(group, encode([clip for _, clip in group]), strict=True):
            row = clip.row
            if isinstance(result, str):
                rejected.append(Rejected(row.id, row.origin, result))
                continue
            label = store.Label.of(clip, corpus)
            examples += [store.Example(label, arrays) for arrays in result.copies]
            statistics.append(report.measure(clip) | result.statistics | {"split": row.split})
        advance(len(group))
    return examples, {"facts": statistics, "rejected": list(map(dataclasses.asdict, rejected))}


def _groups(clips: Iterable[tuple[int, Clip]]) -> Iterator[list[tuple[int, Clip]]]:
    group, seconds = [], 0.0
    for pair in clips:
        group.append(pair)
        if (seconds := seconds + pair[1].seconds) >= _GROUP_SECONDS:
            yield group
            group, seconds = [], 0.0
    if group:
        yield group
