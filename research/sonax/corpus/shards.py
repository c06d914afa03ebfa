"""A shard: a few hundred examples as ragged arrays in one safetensors file, which is read in ranges of bytes."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from sonax import files, threads
from sonax.corpus import cache
from sonax.corpus.rows import Clip
from sonax.errors import InputError

LENGTHS = ".lengths"
_BLOCK_BYTES = 4 << 20
_READERS = 16
_DTYPES: dict[str, Any] = {"BOOL": bool, "BF16": ml_dtypes.bfloat16} | {
    f"{name[0].upper()}{8 * np.dtype(name).itemsize}": name
    for name in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8")
}
_DTYPE_NAMES = {np.dtype(dtype): name for name, dtype in _DTYPES.items()}


@dataclasses.dataclass(frozen=True, kw_only=True, slots=True)
class Label:
    """What is known of an example besides its arrays. Augmented copies of a clip share one."""

    id: str
    text: str
    seconds: float
    speaker: str = ""
    language: str = ""
    source_text: str = ""
    source_language: str = ""
    tags: str = ""
    corpus: str = ""
    split: str = "train"

    @classmethod
    def of(cls, clip: Clip, corpus: int) -> "Label":
        shared = {name: getattr(clip.row, name) for name in cls.__slots__ if name not in ("seconds", "corpus")}
        return cls(seconds=clip.seconds, corpus=str(corpus), **shared)


@dataclasses.dataclass(frozen=True)
class Example:
    """A label, and arrays whose first axis may differ between examples."""

    label: Label
    arrays: dict[str, np.ndarray]


def shard_path(folder: Path, number: int) -> Path:
    return folder / "shards" / f"{number:06d}.safetensors"


def shard_paths(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"shards/{'[0-9]' * 6}.safetensors"))


def remove_leftovers(folder: Path, shards: int) -> None:
    """Keeps so many shards, and removes those of a longer corpus and what a killed job had begun."""
    for stale in [*shard_paths(folder)[shards:], *folder.glob(f"shards/{files.PARTIAL}*")]:
        stale.unlink()


def write_shard(path: Path, examples: Sequence[Example], notes: Any = None) -> None:
    """Stores examples in one file, with any JSON `notes` on how they were made."""
    tensors: dict[str, list[np.ndarray]] = {}
    for name in examples[0].arrays if examples else ():
        pieces = [example.arrays[name] for example in examples]
        if len(shapes := {piece.shape[1:] for piece in pieces}) > 1:
            raise ValueError(f"the examples' {name} may differ only in their first axis, but the others are {shapes}")
        dtype = np.result_type(*{piece.dtype for piece in pieces})
        tensors[name] = [np.ascontiguousarray(piece, dtype) for piece in pieces]
        tensors[name + LENGTHS] = [np.array(list(map(len, pieces)), np.int64)]
    labels = json.dumps([{name: getattr(example.label, name) for name in Label.__slots__} for example in examples])

    # The pieces go straight to the file. The library's writer needs them joined, and copies them again.
    header: dict[str, Any] = {}
    body, digest, end = [], hashlib.sha256(labels.encode()), 0
    for name, pieces in sorted(tensors.items(), key=lambda item: (-item[1][0].itemsize, item[0])):
        start, end = end, end + sum(piece.nbytes for piece in pieces)
        shape = [sum(map(len, pieces)), *pieces[0].shape[1:]]
        header[name] = {"dtype": _DTYPE_NAMES[pieces[0].dtype], "shape": shape, "data_offsets": [start, end]}
        body += [piece.reshape(-1).view(np.uint8).data for piece in pieces]
    for content in body:
        digest.update(content)
    header["__metadata__"] = {"labels": labels, "notes": json.dumps(notes), "digest": digest.hexdigest()}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with files.atomic(path) as scratch, scratch.open("wb") as file:
        file.writelines([len(text).to_bytes(8, "little"), text, *body])


class Shard:
    """Opening one reads only its header. Arrays in a bucket come through the host's cache."""

    def __init__(self, path: Path):
        self._path = path
        with self._reading():
            self._file = files.Ranges(path)
            self._body = 8 + int.from_bytes(self._file.read(0, 8), "little")
            self._tensors = json.loads(self._file.read(8, self._body))
            self.metadata: dict[str, str] = self._tensors.pop("__metadata__")
            self.nbytes = max((tensor["data_offsets"][1] for tensor in self._tensors.values()), default=0)
            if (whole := self._body + self.nbytes) != self._file.size:
                raise ValueError(f"it has {self._file.size} bytes, not {whole}")
        self.names = sorted(self._tensors)

    def labels(self) -> list[Label]:
        return [Label(**label) for label in self.fields()]

    def fields(self) -> list[dict[str, Any]]:
        """The labels as dicts, which is quicker."""
        return json.loads(self.metadata["labels"])

    def notes(self) -> Any:
        return json.loads(self.metadata["notes"])

    def _empty(self, name: str) -> np.ndarray:
        """An array with no steps, but with the type and the other axes of this one."""
        return np.empty((0, *self._tensors[name]["shape"][1:]), _DTYPES[self._tensors[name]["dtype"]])

    def whole(self, name: str) -> np.ndarray:
        """All the steps of an array, past the cache."""
        return self._array(name, 0, self._tensors[name]["shape"][0], self._file.read)

    def steps(self, name: str, start: int, count: int, among: range | None) -> np.ndarray:
        """From a bucket, they are fetched in blocks of the steps `among` which they lie. None stands for all."""

        def cached(first: int, last: int) -> bytearray:
            content = bytearray()
            for low, high in self._blocks(name, among):
                if max(low, first) < min(high, last):
                    content += self._piece(low, high, max(low, first), min(high, last))
            return content

        return self._array(name, start, count, cached if self._file.remote else self._file.read)

    def block_reads(self, name: str) -> list[Callable[[], object]]:
        """Calls that together bring all of an array into the cache."""
        return [functools.partial(self._piece, low, high, low, low) for low, high in self._blocks(name, None)]

    def step_bytes(self, name: str) -> int:
        return (like := self._empty(name)).itemsize * math.prod(like.shape[1:])

    def _offset(self, name: str, step: int) -> int:
        return self._body + self._tensors[name]["data_offsets"][0] + step * self.step_bytes(name)

    def _blocks(self, name: str, steps: range | None) -> list[tuple[int, int]]:
        steps = range(self._tensors[name]["shape"][0]) if steps is None else steps
        first, last = self._offset(name, steps.start), self._offset(name, steps.stop)
        return [(low, min(low + _BLOCK_BYTES, last)) for low in range(first, last, _BLOCK_BYTES)]

    def _piece(self, low: int, high: int, first: int, last: int) -> bytearray:
        key, fetch = (str(self._path), self._file.version, low, high), functools.partial(self._file.read, low, high)
        return cache.shared().read(key, fetch, first - low, last - low)

    def _array(self, name: str, start: int, count: int, read: Callable[[int, int], bytearray]) -> np.ndarray:
        like, first = self._empty(name), self._offset(name, start)
        with self._reading():
            content = read(first, first + count * self.step_bytes(name))
        return np.frombuffer(content, like.dtype).reshape(count, *like.shape[1:])

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            if files.in_bucket(self._path) and isinstance(error, OSError) and type(error) is not FileNotFoundError:
                raise  # the bucket's failure says nothing about the shard
            raise InputError(f"{self._path} is damaged or missing ({error}); delete it and prepare again") from error


def each_shard[T](read: Callable[[Shard], T], folder: Path, numbers: Iterable[int]) -> Iterator[T]:
    """`read` of each shard in turn. A bucket is slow to answer, so several of its shards are read at once."""

    def opened(number: int) -> T:
        return read(Shard(shard_path(folder, number)))

    return threads.ahead(opened, numbers, _READERS) if files.in_bucket(folder) else map(opened, numbers)
