"""The checks that need a whole corpus: wrong texts, band-limited audio, and the same audio in two splits.

They read only the sketches that were written beside each shard, a shard at a time.
"""

import collections
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sonax import progress
from sonax.corpus import agreement
from sonax.corpus.shards import LENGTHS, Label, Shard, each_shard
from sonax.corpus.sketch import FOLDER
from sonax.progress import log
from sonax.text import languages

_SAMPLE_SECONDS = 1500  # of each language, that a judge learns from
_LONGEST_SECONDS = 120  # of a row whose text is checked, since that takes memory in its square
_SAME_SECONDS, _SAME_BITS = 0.1, 22  # how far two copies of a recording may differ, in length and in signature


class _Row(NamedTuple):
    shard: int
    label: Label
    notes: dict[str, Any]
    cepstra_TC: np.ndarray

    def listed(self, **more: Any) -> dict[str, Any]:
        return {"id": self.label.id, "origin": self.notes["origin"], **more}

    @property
    def said(self) -> tuple[str, tuple[str, str]] | None:
        """The text that is spoken, with its language and script. A translation without its source has none."""
        label = self.label
        spoken, written = languages.code(label.source_language), languages.code(label.language)
        if (
            not len(self.cepstra_TC)
            or label.seconds > _LONGEST_SECONDS
            or (not label.source_text and spoken not in ("", written))
        ):
            return None
        text = label.source_text or label.text
        scripts = [unicodedata.name(letter, "?").split()[0] for letter in text[:40] if letter.isalpha()]
        script = max(scripts, key=scripts.count, default="")
        return text, (spoken if label.source_text else written, "CJK" if script in ("HIRAGANA", "KATAKANA") else script)


def check(folder: Path, shards: int) -> dict[str, Any]:
    """The report's entries. Each of `mismatched` also has its `shard`."""
    seconds, held_out, band_limited = collections.defaultdict[Any, float](float), [], []
    for rows in _shards(folder, shards, cepstra=False):
        for row in rows:
            seconds[row.said and row.said[1]] += row.label.seconds
            if row.label.split != "train" and "signature" in row.notes:
                held_out.append(row)
            if "bandwidth" in row.notes:
                band_limited.append(row.listed(bandwidth=row.notes["bandwidth"]))
    judges, copies = _judges(folder, shards, seconds), _Copies(held_out)
    mismatched, shared, checked, count = [], [], 0, 0
    with progress.bar("Checking texts", shards) as advance:
        for rows in _shards(folder, shards, cepstra=bool(judges)):
            shared += [found for row in rows for found in copies.of(row)]
            groups = collections.defaultdict(list)
            for row in rows:
                if (said := row.said) and said[1] in judges:
                    groups[said[1]].append((row, said[0]))
            for language, group in groups.items():
                verdicts = judges[language].verdicts([agreement.utterance(row.cepstra_TC, text) for row, text in group])
                for number, (reason, likeness) in verdicts.items():
                    row, text = group[number]
                    found = {"text": text, "split": row.label.split, "reason": reason, "misfit": likeness}
                    mismatched.append(row.listed(**found, shard=row.shard))
                checked += len(group)
            count += len(rows)
            advance()
    if checked < count:
        log.info(f"The texts of {count - checked} rows were not checked: too few rows show how their letters sound.")
    return {
        "mismatched": sorted(mismatched, key=lambda row: -row["misfit"]),
        "texts_checked": checked,
        "band_limited": sorted(band_limited, key=lambda row: row["bandwidth"]),
        "shared_audio": shared,
    }


def left_out(checked: dict[str, Any], *, drop: bool) -> list[tuple[int, str]]:
    """The shard and id of each row that must not be trained on. Held-out rows stay, so that scores stay comparable."""
    rows = [(row["shard"], row["id"]) for row in checked.get("mismatched", ()) if drop and row["split"] == "train"]
    if count := len(checked.get("mismatched", ())):
        fate = f" {len(rows)} of them are left out of training, unless you set data.mismatched=keep." * bool(rows)
        log.warning(f"The text of {count} rows does not seem to be what is said; the report lists them.{fate}")
    return rows


def _shards(folder: Path, shards: int, *, cepstra: bool) -> Iterator[list[_Row]]:
    """Without `cepstra`, a row's has its true length but no columns."""

    def read(shard: Shard) -> list[tuple[Label, dict[str, Any], np.ndarray]]:
        if not (labels := shard.labels()):
            return []
        ends = shard.whole(f"cepstra{LENGTHS}").cumsum()
        arrays = np.split(shard.whole("cepstra") if cepstra else np.empty((ends[-1], 0)), ends[:-1])
        return list(zip(labels, shard.notes()["rows"], arrays, strict=True))

    for number, rows in enumerate(each_shard(read, folder / FOLDER, range(shards))):
        yield [_Row(number, *row) for row in rows]


def _judges(folder: Path, shards: int, seconds: dict[Any, float]) -> dict[Any, agreement.Judge]:
    """One for each language that has enough rows, from a sample that is spread evenly over them."""
    samples, seen = collections.defaultdict[Any, list[Any]](list), collections.Counter[Any]()
    for rows in _shards(folder, shards, cepstra=True):
        for row in rows:
            if said := row.said:
                share, seen[said[1]] = _SAMPLE_SECONDS / seconds[said[1]], seen[said[1]] + 1
                if len(samples[said[1]]) < share * seen[said[1]]:
                    samples[said[1]].append((row.cepstra_TC.copy(), said[0]))
    judges = {key: agreement.Judge.of([agreement.utterance(*pair) for pair in pairs]) for key, pairs in samples.items()}
    return {key: judge for key, judge in judges.items() if judge}


class _Copies:
    """Finds the rows of the dev and test splits that sound the same as a row of an earlier split."""

    def __init__(self, held_out: list[_Row]):
        self._rows = sorted(held_out, key=lambda row: row.label.seconds)
        self._seconds_N = np.array([row.label.seconds for row in self._rows])
        self._bits_NW = np.array(list(map(self._bits, self._rows)))

    @staticmethod
    def _bits(row: _Row) -> np.ndarray:
        return np.frombuffer(bytes.fromhex(row.notes["signature"]), np.uint64)

    def of(self, row: _Row) -> Iterator[dict[str, Any]]:
        first, stop = np.searchsorted(self._seconds_N, row.label.seconds + np.array([-_SAME_SECONDS, _SAME_SECONDS]))
        if first == stop or row.label.split == "test" or "signature" not in row.notes:
            return
        near = np.flatnonzero(np.bitwise_count(self._bits_NW[first:stop] ^ self._bits(row)).sum(1) <= _SAME_BITS)
        for other in (self._rows[first + number] for number in near):
            if other.label.split != row.label.split:
                yield other.listed(split=other.label.split, same_as=row.label.id, other_split=row.label.split)
