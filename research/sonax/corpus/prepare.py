"""Turns rows into shards. Each shard is written whole or not at all, so a killed job picks up where it was."""

import dataclasses
import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from sonax import archives, files, progress
from sonax.corpus import report, sketch, store
from sonax.corpus.load import load
from sonax.corpus.rows import AudioRef, Clip, Rejected, Row
from sonax.corpus.shards import Shard, each_shard, shard_path, write_shard
from sonax.corpus.survey import Survey
from sonax.errors import InputError
from sonax.tuning import lanes

SHARD_ROWS = 256
_CPU_SECONDS, _ACCELERATOR_SECONDS = 120, 1200  # of audio that each device is given at once
_USUAL_SECONDS = 6  # of a clip


class Encoded(NamedTuple):
    """What to store of a clip, once for each augmented copy, and what the report should say of it."""

    copies: list[dict[str, np.ndarray]]
    statistics: dict[str, Any]


# Clips to their encodings, or to the reason why one cannot be used.
Encode = Callable[[list[Clip]], list[Encoded | str]]


def write_shards(
    survey: Survey, folder: Path, encode: Encode, settings: str, part: tuple[int, int], *, sketched: bool
) -> None:
    """Writes the shards of one `part` of so many, but for those already made of the same rows and `settings`."""
    writing: futures.Future[None] | None = None

    def stale() -> Iterator[tuple[list[Path], list[tuple[int, Row | Rejected]], str]]:
        items, (index, parts) = iter(survey), part
        for number in range(shard_count(survey)):
            rows = list(itertools.islice(items, SHARD_ROWS))
            paths = [shard_path(folder, number), shard_path(folder / sketch.FOLDER, number)][: 1 + sketched]
            if number % parts == index and set(map(_written_from, paths)) != {key := digest_rows(rows, settings)}:
                yield paths, rows, key
            else:
                advance(len(rows))

    with progress.bar("Preparing", survey.size) as advance, futures.ThreadPoolExecutor(1, "sonax-write") as writer:
        to_load, to_write = itertools.tee(stale())  # decoding runs on into the next shard while the devices work
        ahead = min(_group_seconds() // _USUAL_SECONDS, SHARD_ROWS)
        loaded = load((row for _, rows, _ in to_load for _, row in rows), survey.max_seconds, ahead)
        for paths, rows, key in to_write:
            sketches = sketch.Sketches() if sketched else None
            examples, notes = _encode(rows, itertools.islice(loaded, len(rows)), encode, advance, sketches)
            if sketches:
                sketches.write(paths[1], made_of=key)
            if writing:
                writing.result()
            else:
                (folder / store.INDEX).unlink(missing_ok=True)
            writing = writer.submit(write_shard, paths[0], examples, notes | {"made_of": key})
    if writing:
        writing.result()


def shard_count(survey: Survey) -> int:
    return -(-survey.size // SHARD_ROWS)


def made_of(survey: Survey, folder: Path, shards: int, settings: str) -> bool:
    """Whether `write_shards` would leave a folder of so many `shards` as it is."""
    items = iter(survey)
    return shards == shard_count(survey) and all(
        _written_from(shard_path(folder, number)) == digest_rows(itertools.islice(items, SHARD_ROWS), settings)
        for number in range(shards)
    )


def shard_notes(folder: Path, shards: int, name: str) -> Iterator[dict[str, Any]]:
    """The statistics of every kept row, which are stored under "facts", or every "rejected" row.

    Statistics come with the number of their "shard".
    """
    for number, notes in enumerate(each_shard(Shard.notes, folder, range(shards))):
        yield from (row | {"shard": number} for row in notes[name]) if name == "facts" else notes[name]


def _written_from(path: Path) -> str | None:
    try:
        return Shard(path).notes()["made_of"]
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
    rows: list[tuple[int, Row | Rejected]],
    loaded: Iterable[Clip | Rejected],
    encode: Encode,
    advance: Callable[[int], None],
    sketches: sketch.Sketches | None,
) -> tuple[list[store.Example], dict[str, Any]]:
    examples, statistics, rejected = [], [], []

    def usable() -> Iterator[tuple[int, Clip]]:
        for (corpus, _), item in zip(rows, loaded, strict=True):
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
            if sketches:
                sketches.add(label, clip)
            statistics.append(report.measure(clip) | result.statistics | {"split": row.split})
        advance(len(group))
    return examples, {"facts": statistics, "rejected": list(map(dataclasses.asdict, rejected))}


def _group_seconds() -> int:
    return lanes.devices() * (_CPU_SECONDS if jax.default_backend() == "cpu" else _ACCELERATOR_SECONDS)


def _groups(clips: Iterable[tuple[int, Clip]]) -> Iterator[list[tuple[int, Clip]]]:
    group, seconds = [], 0.0
    for pair in clips:
        group.append(pair)
        if (seconds := seconds + pair[1].seconds) >= _group_seconds():
            yield group
            group, seconds = [], 0.0
    if group:
        yield group
