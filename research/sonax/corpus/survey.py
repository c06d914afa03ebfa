"""The rows of one or more corpora, each assigned to a split."""

import array
import collections
import dataclasses
import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from sonax import files
from sonax.corpus.readers import Corpus, count_splits
from sonax.corpus.rows import Rejected, Row
from sonax.files import PathLike
from sonax.progress import log

_LEAST_FOR_DEV = 10


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataConfig:
    """Which rows are used. Rows are held out only if no source has a dev split of its own."""

    reader: str = ""  # a built-in format or package.module:Name; empty recognises the format
    dev_share: float = 0.02
    dev_most: int = 500
    dev_ids: str = ""  # a regular expression; it replaces the share
    max_seconds: float = 30.0
    mismatched: Literal["drop", "keep", "unchecked"] = "drop"  # training rows whose text is not what is said

    def __post_init__(self) -> None:
        if not 0 <= self.dev_share < 1:
            raise ValueError(f"dev_share must be in [0, 1), got {self.dev_share}")
        try:
            re.compile(self.dev_ids)
        except re.error as error:
            raise ValueError(f"dev_ids is not a regular expression: {error}") from error


class Survey:
    """Reads the manifests once to settle the splits, and again whenever it is iterated. It holds no rows."""

    def __init__(self, sources: Sequence[PathLike], dev: Sequence[PathLike], config: DataConfig):
        self._corpora = [(Corpus(source, config.reader), "") for source in sources]
        self._corpora += [(Corpus(source, config.reader), "dev") for source in dev]
        self._dev_ids = re.compile(config.dev_ids) if config.dev_ids else None
        self._held_out: set[int] = set()
        self.names = [str(path.resolve() if path.exists() else path) for path in map(files.path, [*sources, *dev])]
        texts, numbers = array.array("Q"), array.array("Q")
        splits: collections.Counter[str] = collections.Counter()
        self.size, self.max_seconds = 0, config.max_seconds
        for number, (_, item) in enumerate(self):
            self.size += 1
            if isinstance(item, Row):
                splits[item.split] += 1
                if item.split == "train":
                    texts.append(_hash(" ".join(re.findall(r"\w+", item.text.casefold()))))
                    numbers.append(number)
        if "dev" not in splits and not config.dev_ids and config.dev_share and len(texts) >= _LEAST_FOR_DEV:
            wanted = min(max(1, round(config.dev_share * len(texts))), config.dev_most)
            self._held_out = set(np.array(numbers)[_hold_out(np.array(texts), wanted)].tolist())
            splits.update(train=-len(self._held_out), dev=len(self._held_out))
        held_out = " (held out from the training rows)" if self._held_out else ""
        log.info(f"Rows: {count_splits(splits) or 'none'}{held_out}; {self.size - splits.total()} cannot be read.")

    def __iter__(self) -> Iterator[tuple[int, Row | Rejected]]:
        """Each row, with the number of its source."""
        items = ((source, split, item) for source, (corpus, split) in enumerate(self._corpora) for item in corpus)
        for number, (source, split, item) in enumerate(items):
            if isinstance(item, Row):
                held_out = number in self._held_out or (self._dev_ids and self._dev_ids.search(item.id))
                item.split = "dev" if held_out else split or item.split or "train"
            yield source, item

    def rows(self, split: str | None = "train", most: int | None = None) -> Iterator[Row]:
        """The good rows of a split, or of all; at `most` about so many, spread evenly."""
        rows = (item for _, item in self if isinstance(item, Row) and split in (None, item.split))
        return itertools.islice(rows, 0, None, -(-max(self.size, 1) // most) if most else 1)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


def _hold_out(texts_N: np.ndarray, wanted: int) -> np.ndarray:
    """Takes whole texts, so that none is in both splits, unless a text is too common to spare."""
    _, kind_N, counts = np.unique(texts_N, return_inverse=True, return_counts=True)
    common_N = counts[kind_N] > max(4, len(texts_N) // 100)
    keys_N = np.where(common_N, np.random.default_rng(0).integers(2**64, size=len(texts_N), dtype=np.uint64), texts_N)
    return keys_N <= np.partition(keys_N, wanted - 1)[wanted - 1]
