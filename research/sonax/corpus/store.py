"""The prepared folder: its index, and the reading of its examples, whether all of them or a part."""

import collections
import copy
import functools
import hashlib
import itertools
import json
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sonax import files, parts
from sonax.config import values_at
from sonax.corpus import cache
from sonax.corpus.catalogue import open_catalogue, write_catalogue
from sonax.corpus.shards import Example, Label, Shard, each_shard, remove_leftovers, shard_path, write_shard
from sonax.errors import InputError
from sonax.text.kinds import load_tokenizers
from sonax.text.tokenizer import Tokenizer

__all__ = ["INDEX", "Example", "Label", "Prepared", "read_index", "shard_path", "write_index", "write_shard"]

FORMAT = 1
INDEX = "prepared.json"
_HASHED_SHARDS = 256  # up to so many are read again for the fingerprint
_CACHE_SHARE = 0.4  # of the cache, for one window: the next arrives while it is still being read
_DENSE_SHARE = 0.25  # a host that needs this much of a shard fetches all of it
_SWEEP_SHARDS = 3
_LABELS = ""  # in place of an array's name


def read_index(folder: Path) -> dict[str, Any]:
    """Empty unless the folder is complete."""
    try:
        index = json.loads((folder / INDEX).read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return {}
    if index["format"] > FORMAT:
        raise InputError(f"{folder} has format {index['format']}; upgrade sonax to read it")
    return index


def write_index(folder: Path, shards: int, *, left_out: Iterable[Sequence[Any]] = (), **described: Any) -> None:
    """Marks the folder complete. `described` holds the recipe and the fingerprints of codec and tokenizer.

    `left_out` gives the shard's number and the id of each training row that must not be trained on.
    """
    digest = _digest(folder, shards)
    if left_out := sorted(map(list, left_out)):
        digest.update(json.dumps(left_out).encode())
        described["left_out"] = left_out
    index = {"format": FORMAT, "shards": shards, "fingerprint": digest.hexdigest()[:16], **described}
    remove_leftovers(folder, shards)
    write_catalogue(folder, index)
    files.write_json(folder / INDEX, index)


def _digest(folder: Path, shards: int) -> Any:
    """Of the labels and the arrays. In a big folder it is made from the shards' own digests, if all have one."""
    if shards > _HASHED_SHARDS:
        digests = list(each_shard(lambda shard: shard.metadata.get("digest", ""), folder, range(shards)))
        if all(digests):
            return hashlib.sha256("".join(digests).encode())
    digest = hashlib.sha256()
    for shard in each_shard(lambda shard: shard, folder, range(shards)):
        digest.update(shard.metadata["labels"].encode())
        for name in shard.names:
            digest.update(shard.whole(name).reshape(-1).view(np.uint8).data)
    return digest


class _Table(NamedTuple):
    """Each example's number in the whole folder, its shard and its split, and where its arrays lie in that shard."""

    numbers: np.ndarray
    shards: np.ndarray
    splits: np.ndarray
    lengths: dict[str, np.ndarray]
    starts: dict[str, np.ndarray]


class Prepared:
    """A prepared folder, or a part of one, opened for reading. Nothing is read until it is asked for.

    Examples are numbered from 0, in a part too. The `lengths` and `labels` of all of a large folder take memory in
    proportion to it, so training uses only its `sample`, its `window`s and `only` its dev split.

    Attributes:
        lengths: For each array's name, how many steps it has in each example.
    """

    def __init__(self, folder: files.PathLike, trust: Collection[str] = ()):
        self.folder, self._trust = files.path(folder), trust
        self.index = read_index(self.folder)
        if not self.index:
            raise InputError(f"{folder} is not a finished prepared folder; run `sonax prepare` (again)")
        parts.check_trust(folder, values_at(self.index.get("recipe"), parts.DATA_KEYS), trust)
        self.metadata: dict[str, Any] = self.index.get("facts", {})
        self.catalogue, self._remote = open_catalogue(self.folder, self.index), files.in_bucket(self.folder)
        self._whole = self
        self._select(np.arange(self.catalogue.shards))
        if self._remote and self.catalogue.summary.nbytes <= 2 * _CACHE_SHARE * cache.shared().size:
            self._dense.update(self._shards.tolist())

    def _select(self, shards: np.ndarray, split: str | None = None, numbers: Sequence[int] | None = None) -> None:
        self._shards, self._split, self._numbers = shards, split, numbers
        self._rank = np.zeros(self.catalogue.shards, np.int32)
        self._dense: set[int] = set()  # the shards that are fetched in blocks, and not an example at a time
        self._opened: dict[int, tuple[Shard, dict[int, Label]]] = {}
        self._opening: dict[int, threading.Lock] = {}
        self._touched: dict[str, set[int]] | None = collections.defaultdict(set) if self._remote else None
        self._runs: np.ndarray | None = None  # the bounds of runs of examples that are fetched together
        vars(self).pop("_table", None)

    def _part(self, shards: np.ndarray, split: str | None = None, numbers: Sequence[int] | None = None) -> "Prepared":
        (part := copy.copy(self._whole))._select(np.unique(shards), split, numbers)
        return part

    def sample(self) -> "Prepared":
        """Training examples to fit statistics on: all of a small folder, and some thousands from a large one.

        They include every language, the thousand most heard speakers, and the longest example.
        """
        if self is not self._whole or not self.catalogue.is_large:
            return self
        numbers = self.catalogue.summary.sample
        return self._part(self.catalogue.shard_of(numbers), numbers=numbers)._in_runs()

    def only(self, split: str) -> "Prepared":
        return self._part(self.catalogue.shards_with(split), split)._in_runs()

    def _in_runs(self) -> "Prepared":
        """Examples that follow each other in a shard are fetched together, if the cache can keep them all."""
        if self._remote and self.cache_share(slice(None)) <= 2 * _CACHE_SHARE:
            apart = (np.diff(self.numbers) > 1) | (np.diff(self._table.shards) > 0)
            self._runs = np.concatenate([[0], np.flatnonzero(apart) + 1, [len(self)]])
        return self

    def window(self, shards: np.ndarray) -> "Prepared":
        """The training examples of these shards, whose order gives the examples' `homes`."""
        part = self._part(shards, "train")
        part._rank[shards], part._dense = np.arange(len(shards)), set(shards.tolist())
        return part

    @functools.cached_property
    def _table(self) -> _Table:
        summary, shards = self.catalogue.summary, self._shards.tolist()
        arrays, wanted = len(summary.step_bytes), None if self._numbers is None else np.array(self._numbers)
        pieces = [np.zeros((0, 3 + 2 * arrays), np.int64)]
        for shard, table_NC in zip(shards, self.catalogue.tables(shards), strict=True):
            numbers_N = self.catalogue.firsts[shard] + np.arange(len(table_NC))
            starts_NA = table_NC[:, 1:].cumsum(0, np.int64) - table_NC[:, 1:]
            piece = np.column_stack([numbers_N, np.full_like(numbers_N, shard), table_NC, starts_NA])
            if self._split is not None:
                piece = piece[table_NC[:, 0] == self._code(self._split)]
            pieces.append(piece if wanted is None else piece[np.isin(numbers_N, wanted)])
        numbers_N, shards_N, splits_N, *columns = np.concatenate(pieces).T
        lengths, starts = (dict(zip(summary.step_bytes, columns[n:], strict=False)) for n in (0, arrays))
        return _Table(numbers_N, shards_N, splits_N, lengths, starts)

    def _code(self, split: str) -> int:
        return [*self.catalogue.summary.counts, split].index(split)

    @property
    def tokenizers(self) -> dict[str, Tokenizer]:
        return self._whole._tokenizers

    @functools.cached_property
    def _tokenizers(self) -> dict[str, Tokenizer]:
        return load_tokenizers(self.folder, self.index["tokenizers"], self._trust)

    def __len__(self) -> int:
        return int(self.catalogue.firsts[-1]) if self is self._whole else len(self.numbers)

    @property
    def numbers(self) -> np.ndarray:
        """Each example's number in the whole folder, in ascending order."""
        return self._table.numbers

    @property
    def homes(self) -> np.ndarray:
        """A number for each example. One host can read those with the same number without fetching more."""
        return self._rank[self._table.shards]

    @property
    def lengths(self) -> Mapping[str, np.ndarray]:
        return _Lengths(self)

    @property
    def labels(self) -> Sequence[Label]:
        return _Labels(self)

    def split(self, name: str) -> np.ndarray:
        """The numbers of the examples in a split."""
        return np.flatnonzero(self._table.splits == self._code(name))

    def get(self, name: str, example: int) -> np.ndarray:
        self._note_use(name, int(self._table.shards[example]))
        return self._get(name, example)

    def _get(self, name: str, example: int) -> np.ndarray:
        table = self._table
        shard, start, count = (int(x[example]) for x in (table.shards, table.starts[name], table.lengths[name]))
        among = None if shard in self._dense else range(start, start + count)
        if self._runs is not None:
            run = np.searchsorted(self._runs, example % len(self), "right")
            first, last = self._runs[run - 1], self._runs[run] - 1
            among = range(table.starts[name][first], table.starts[name][last] + table.lengths[name][last])
        return self._open(shard)[0].steps(name, start, count, among)

    def _label(self, example: int) -> Label:
        self._note_use(_LABELS, shard := int(self._table.shards[example]))
        return self._open(shard)[1][int(self._table.numbers[example])]

    def _open(self, number: int) -> tuple[Shard, dict[int, Label]]:
        """A shard, and the labels of those of its examples that are in this part."""
        if number not in self._opened:
            with self._opening.setdefault(number, threading.Lock()):
                if number not in self._opened:
                    shard, (first, after) = Shard(shard_path(self.folder, number)), self.catalogue.firsts[number:][:2]
                    if len(fields := shard.fields()) != after - first:
                        raise InputError(f"shard {number} of {self.folder} has been replaced; prepare it again")
                    ours = self.numbers[slice(*np.searchsorted(self.numbers, [first, after]))].tolist()
                    shard.metadata.clear()
                    self._opened[number] = shard, {example: Label(**fields[example - first]) for example in ours}
        return self._opened[number]

    def expect(self, examples: np.ndarray) -> None:
        """Says that this host will read these examples of a window, and starts to fetch them. Calls add up."""
        if not self._remote:
            return
        shards, counts = np.unique(self._table.shards[examples], return_counts=True)
        before = self._dense if self._touched is None else set()
        dense = before | set(shards[counts >= _DENSE_SHARE * np.diff(self.catalogue.firsts)[shards]].tolist())
        fits = self.cache_share(np.isin(self._table.shards, list(dense))) <= _CACHE_SHARE
        self._dense, self._touched = dense if fits else before, None
        for shard in shards.tolist():
            self._fetch_shard(shard, list(self.lengths), urgent=False)

    def prefetch(self, examples: np.ndarray, names: Iterable[str] = ()) -> None:
        """Starts to fetch examples that will be read within a few steps."""
        for example, name in itertools.product(examples.tolist(), names or self.lengths) if self._remote else ():
            cache.in_background(functools.partial(self._get, name, example), urgent=True)

    def cache_share(self, examples: Any, names: Iterable[str] = ()) -> float:
        """How much of the cache these examples would take."""
        step_bytes = self.catalogue.summary.step_bytes
        sizes = [step_bytes[name] * int(self.lengths[name][examples].sum()) for name in names or step_bytes]
        return sum(sizes) / cache.shared().size

    def _fetch_shard(self, number: int, names: list[str], *, urgent: bool) -> None:
        def fetch() -> None:
            shard, _ = self._open(number)
            for name in names if number in self._dense else ():
                for read in shard.block_reads(name):
                    cache.in_background(read, urgent=urgent)

        cache.in_background(fetch, urgent=urgent)

    def _note_use(self, name: str, shard: int) -> None:
        """A task that plans or fits goes through one array, or the labels, of every example. Once it has read from
        a few shards, the rest is fetched side by side."""
        if (touched := self._touched) is None or len(touched[name]) >= _SWEEP_SHARDS or shard in touched[name]:
            return
        touched[name].add(shard)
        if len(touched[name]) < _SWEEP_SHARDS or (self is self._whole and self.catalogue.is_large):
            return
        names = [name] if name and self.cache_share(slice(None), [name]) <= 2 * _CACHE_SHARE else []
        for number in self._shards.tolist():
            self._fetch_shard(number, names, urgent=True)
        if names and not self._dense and self is not self._whole:
            self.prefetch(np.arange(len(self)) if self._runs is None else self._runs[:-1], names)


class _Lengths(Mapping[str, np.ndarray]):
    """Its names are known without reading the table."""

    def __init__(self, data: Prepared):
        self._data, self._names = data, data.catalogue.summary.step_bytes

    def __getitem__(self, name: str) -> np.ndarray:
        return self._data._table.lengths[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class _Labels(Sequence[Label]):
    """A shard's labels are read when one is asked for. A pass over those of a whole folder keeps none."""

    def __init__(self, data: Prepared):
        self._data = data

    def __getitem__(self, example: Any) -> Any:
        if isinstance(example, slice):
            return list(map(self._data._label, range(len(self))[example]))
        return self._data._label(example)

    def __iter__(self) -> Iterator[Label]:
        if (data := self._data) is not data._whole:
            return map(data._label, range(len(data)))
        return itertools.chain.from_iterable(each_shard(Shard.labels, data.folder, range(data.catalogue.shards)))

    def __len__(self) -> int:
        return len(self._data)
