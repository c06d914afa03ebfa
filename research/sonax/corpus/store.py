"""The prepared folder: examples as ragged arrays in memory-mapped shards."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from sonax import files, parts
from sonax.config import values_at
from sonax.corpus.rows import Clip
from sonax.errors import InputError
from sonax.text.kinds import load_tokenizers
from sonax.text.tokenizer import Tokenizer

FORMAT = 1
INDEX = "prepared.json"
_OPEN_SHARDS = 4096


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


def write_shard(path: Path, examples: Sequence[Example], notes: Any = None) -> None:
    """Stores examples in one file, with any JSON `notes` on how they were made."""
    tensors = {}
    for name in examples[0].arrays if examples else ():
        pieces = [example.arrays[name] for example in examples]
        tensors[name] = np.ascontiguousarray(np.concatenate(pieces))
        tensors[f"{name}.lengths"] = np.array([len(part) for part in pieces], np.int64)
    labels = [dataclasses.asdict(example.label) for example in examples]
    with files.atomic(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(tensors, {"labels": json.dumps(labels), "notes": json.dumps(notes)}))


def read_notes(path: Path) -> Any:
    return json.loads(_open(path).metadata()["notes"])


def read_labels(path: Path) -> list[Label]:
    return _labels(_open(path))


def _labels(shard: Any) -> list[Label]:
    return [Label(**label) for label in json.loads(shard.metadata()["labels"])]


def read_index(folder: Path) -> dict[str, Any]:
    """Empty unless the folder is complete."""
    if not (folder / INDEX).is_file():
        return {}
    index = json.loads((folder / INDEX).read_bytes())
    if index["format"] > FORMAT:
        raise InputError(f"{folder} has format {index['format']}; upgrade sonax to read it")
    return index


def write_index(folder: Path, shards: int, **described: Any) -> None:
    """Marks the folder complete. `described` holds the recipe and the fingerprints of codec and tokenizer."""
    digest = hashlib.sha256()
    for number in range(shards):
        shard = _open(shard_path(folder, number))
        digest.update(shard.metadata()["labels"].encode())
        for name in sorted(shard.keys()):
            digest.update(shard.get_tensor(name).data)
    index = {"format": FORMAT, "shards": shards, "fingerprint": digest.hexdigest()[:16], **described}
    for stale in [*shard_paths(folder)[shards:], *folder.glob(f"shards/{files.PARTIAL}*")]:
        stale.unlink()
    files.write_json(folder / INDEX, index)


def _open(path: Path) -> Any:
    try:
        return safetensors.safe_open(files.local(path), "numpy")
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} is damaged or missing ({error}); delete it and prepare again") from error


class Prepared:
    """A prepared folder, opened for reading. Arrays stay on disk until asked for."""

    def __init__(self, folder: files.PathLike, trust: Collection[str] = ()):
        self.folder, self._trust = files.path(folder), trust
        self.index = read_index(self.folder)
        if not self.index:
            raise InputError(f"{folder} is not a finished prepared folder; run `sonax prepare` (again)")
        parts.check_trust(folder, values_at(self.index.get("recipe"), parts.DATA_KEYS), trust)
        self.metadata: dict[str, Any] = self.index.get("facts", {})
        self._shard = functools.lru_cache(_OPEN_SHARDS)(lambda n: _open(shard_path(self.folder, n)))
        self.labels: list[Label] = []
        lengths: dict[str, list[np.ndarray]] = {}
        counts = []
        for shard in map(self._shard, range(self.index["shards"])):
            labels = _labels(shard)
            self.labels += labels
            counts.append(len(labels))
            for name in shard.keys():  # noqa: SIM118 (not a dict)
                if name.endswith(".lengths"):
                    lengths.setdefault(name.removesuffix(".lengths"), []).append(shard.get_tensor(name))
        self.lengths = {name: np.concatenate(pieces) for name, pieces in lengths.items()}
        self._ends = {name: np.concatenate([p.cumsum() for p in pieces]) for name, pieces in lengths.items()}
        self._shard_of = np.repeat(np.arange(len(counts)), counts)

    @functools.cached_property
    def tokenizers(self) -> dict[str, Tokenizer]:
        return load_tokenizers(self.folder, self.index["tokenizers"], self._trust)

    def __len__(self) -> int:
        return len(self.labels)

    def get(self, name: str, example: int) -> np.ndarray:
        end = int(self._ends[name][example])
        start = end - int(self.lengths[name][example])
        stored = self._shard(int(self._shard_of[example])).get_slice(name)
        return stored[start:end] if end > start else stored[0:0]

    def split(self, name: str) -> np.ndarray:
        """The numbers of the examples in a split."""
        return np.flatnonzero([label.split == name for label in self.labels])
