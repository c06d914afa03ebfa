"""What a host must know of a whole prepared folder to plan batches without opening its shards."""

import array
import collections
import dataclasses
import functools
import io
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sonax import files, threads
from sonax.corpus.shards import LENGTHS, Shard, each_shard

SUMMARY, TABLE = "catalogue.json", "catalogue.bin"
LEFT_OUT = "left out"  # the split of training rows that must not be trained on

_WINDOW_BYTES, _WINDOW_SHARDS = 4 * 10**9, (32, 256)
_SAMPLED_SHARDS, _RUNS, _RUN = 64, 4, 16  # examples that lie together take one request
_SAMPLED_SPEAKERS, _FROM_EACH_SPEAKER = 1000, 16
_READERS = 32


@dataclasses.dataclass
class Summary:
    step_bytes: dict[str, int] = dataclasses.field(default_factory=dict)  # of one step of each array
    counts: dict[str, list[int]] = dataclasses.field(default_factory=dict)  # each split's examples in each shard
    nbytes: int = 0
    longest: list[int] = dataclasses.field(default_factory=list)  # the longest training example of each array
    sample: list[int] = dataclasses.field(default_factory=list)  # training examples that can stand for them all


class Catalogue:
    """A summary, and a table that is read a shard at a time.

    The table has a row of int32 for each example: the number of its split, and then the length of each array.
    """

    def __init__(self, summary: Summary, shards: int, read: Callable[[int, int], Any]):
        self.summary, self.shards, self._read = summary, shards, read
        sizes = np.sum([[0] * shards, *summary.counts.values()], axis=0, dtype=np.int64)
        self.firsts = np.append(0, sizes.cumsum())  # the number of each shard's first example, and then the count
        self.window_shards = int(np.clip(_WINDOW_BYTES * shards // max(summary.nbytes, 1), *_WINDOW_SHARDS))
        self.is_large = shards > self.window_shards

    def shard_of(self, examples: Any) -> Any:
        return np.searchsorted(self.firsts, examples, "right") - 1

    def shards_with(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.summary.counts.get(split, ()))

    def tables(self, shards: Iterable[int]) -> Iterator[np.ndarray]:
        columns = 1 + len(self.summary.step_bytes)

        def table(shard: int) -> np.ndarray:
            start, stop = (4 * columns * self.firsts[shard : shard + 2]).tolist()
            return np.frombuffer(self._read(start, stop), "<i4").reshape(-1, columns)

        return threads.ahead(table, shards, _READERS) if self.is_large else map(table, shards)


def open_catalogue(folder: Path, index: dict[str, Any]) -> Catalogue:
    """The stored one. Without it, all the shards' headers are read, and the table is kept in memory."""
    if stored := _stored(folder, index):
        return stored
    summary = _scan(folder, index, table := io.BytesIO())
    content = table.getvalue()
    return Catalogue(summary, index["shards"], lambda start, stop: content[start:stop])


def write_catalogue(folder: Path, index: dict[str, Any]) -> None:
    """A small folder needs none. One that is up to date stays, since a run may be reading it."""
    if _stored(folder, index):
        return
    for stale in (SUMMARY, TABLE):
        (folder / stale).unlink(missing_ok=True)
    if index["shards"] > min(_WINDOW_SHARDS):
        with files.atomic(folder / TABLE) as scratch, scratch.open("wb") as table:
            summary = _scan(folder, index, table)
        files.write_text(folder / SUMMARY, json.dumps({"of": _key(index), **vars(summary)}))


def _key(index: dict[str, Any]) -> list[Any]:
    return [index["fingerprint"], index["shards"]]


def _stored(folder: Path, index: dict[str, Any]) -> Catalogue | None:
    try:
        fields, table = json.loads((folder / SUMMARY).read_bytes()), files.Ranges(folder / TABLE)
        if fields.pop("of") != _key(index):
            return None
        found = Catalogue(Summary(**fields), index["shards"], table.read)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    return found if table.size == 4 * (1 + len(found.summary.step_bytes)) * found.firsts[-1] else None


def _header(shard: Shard) -> tuple[Shard, dict[str, np.ndarray]]:
    return shard, {name.removesuffix(LENGTHS): shard.whole(name) for name in shard.names if name.endswith(LENGTHS)}


def _scan(folder: Path, index: dict[str, Any], table: BinaryIO) -> Summary:
    summary, shards, first = Summary(), index["shards"], 0
    left_out, sampler = set(map(tuple, index.get("left_out", ()))), _Sampler(shards)
    for number, (shard, lengths) in enumerate(each_shard(_header, folder, range(shards))):
        if not (labels := shard.fields()):
            continue
        for name in () if first else lengths:
            summary.step_bytes[name] = shard.step_bytes(name)
        splits = [
            LEFT_OUT if label["split"] == "train" and (number, label["id"]) in left_out else label["split"]
            for label in labels
        ]
        for split, count in collections.Counter(splits).items():
            if split not in summary.counts:
                summary.counts[split] = [0] * shards
            summary.counts[split][number] = count
        codes_N = np.array(list(map(list(summary.counts).index, splits)))
        columns = [codes_N, *(lengths[name] for name in summary.step_bytes)]
        table.write((table_NC := np.stack(columns, axis=1).astype("<i4")).tobytes())
        if train := [place for place, split in enumerate(splits) if split == "train"]:
            sampler.add(number, first + np.array(train), [labels[place] for place in train], table_NC[train, 1:])
        summary.nbytes += shard.nbytes
        first += len(labels)
    summary.longest, summary.sample = sampler.longest(), sampler.sample()
    return summary


class _Sampler:
    """Takes examples from evenly spread shards, from each language, and from each of the most heard speakers."""

    def __init__(self, shards: int):
        self._stride, self._due = shards / _SAMPLED_SHARDS, 0.0
        self._spread: list[int] = []
        self._languages: dict[tuple[str, str], int] = {}
        self._heard: collections.Counter[str] = collections.Counter()
        self._voices: dict[str, Any] = collections.defaultdict(functools.partial(array.array, "q"))
        self._longest: dict[int, tuple[int, int]] = {}

    def add(self, shard: int, examples: np.ndarray, labels: list[dict[str, Any]], lengths_NC: np.ndarray) -> None:
        if shard >= self._due:
            self._spread += [int(n) for run in np.array_split(examples, _RUNS) for n in run[:_RUN]]
            self._due = shard + self._stride
        for example, label in zip(examples.tolist(), labels, strict=True):
            self._languages.setdefault((label["source_language"], label["language"]), example)
            self._heard[speaker := label["speaker"]] += 1
            if self._heard[speaker] <= _FROM_EACH_SPEAKER:
                self._voices[speaker].append(example)
        for column, place in enumerate(lengths_NC.argmax(0)):
            found = int(lengths_NC[place, column]), int(examples[place])
            self._longest[column] = max(self._longest.get(column, found), found)

    def longest(self) -> list[int]:
        return [example for _, example in self._longest.values()]

    def sample(self) -> list[int]:
        voices = (example for name, _ in self._heard.most_common(_SAMPLED_SPEAKERS) for example in self._voices[name])
        return sorted({*self._spread, *self._languages.values(), *voices, *self.longest()})
