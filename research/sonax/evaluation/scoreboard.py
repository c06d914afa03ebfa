"""The lines of `utterances.jsonl`, and the scores of the corpus that follow from them."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic_core import to_json

from sonax.errors import InputError
from sonax.evaluation import bootstrap, edits
from sonax.evaluation.cache import fingerprint
from sonax.evaluation.metrics import ERROR_RATES, Score, scores

CONFUSIONS = 20
"""How many of the commonest errors of each kind are listed."""

_LENGTHS = {"0-5": 5, "6-10": 10, "11-20": 20, "21-40": 40, "41+": np.inf}  # in words of the reference


class Statistics:
    """Each metric's statistics for any number of systems, by the id of the row."""

    def __init__(self) -> None:
        self.rows: dict[tuple[str, str], dict[str, Sequence[float]]] = collections.defaultdict(dict)

    def add(self, line: Mapping[str, Any]) -> None:
        for system, metrics in line["statistics"].items():
            for name, values in metrics.items():
                self.rows[system, name][line["id"]] = values


def table(rows: Mapping[str, Sequence[float]], ids: Sequence[str]) -> np.ndarray:
    """The statistics (N, S) of these rows. Sorted ids make an interval independent of the corpus's order."""
    try:
        return np.array([rows[id] for id in ids], np.float64)
    except ValueError as error:
        raise InputError("a metric must give the same number of statistics for every row") from error


def result(name: str, score: Score, statistics_NS: np.ndarray, totals_RS: np.ndarray) -> dict[str, Any]:
    """The corpus's `value`, its 95% `interval` and its `utterances`; for an error rate, also the counts."""
    totals_S, count = statistics_NS.sum(axis=0), len(statistics_NS)
    found = {"value": round(score(totals_S), 4), "interval": bootstrap.interval(scores(score, totals_RS), count)}
    counts = edits.Counts(*map(int, totals_S))._asdict() if name in ERROR_RATES else {}
    return found | {"utterances": count} | counts


class Scoreboard:
    """Collects the lines of one evaluation."""

    def __init__(self, scores: Mapping[str, Score]):
        self._scores, self._statistics = scores, Statistics()
        self.lines: dict[str, bytes] = {}  # by id, as JSON
        self._references: dict[str, tuple[str, str | None]] = {}
        self._speakers: dict[str, str] = {}
        self._words: dict[str, int] = {}
        self._errors: dict[str, collections.Counter[tuple[str, str]]] = collections.defaultdict(collections.Counter)
        self._stop_reasons: collections.Counter[str] = collections.Counter()
        self._rejected: list[dict[str, str]] = []
        self._failed: list[dict[str, str]] = []

    def record(self, line: dict[str, Any]) -> None:
        """Counts a measured row, or a rejected one. An id may come only once."""
        if "reason" in line:
            self._rejected.append(line)
            return
        if (id := line["id"]) in self.lines:
            raise InputError(f"utterance {id!r} would be scored twice")
        self.lines[id] = to_json(line)
        self._statistics.add(line)
        self._references[id], self._speakers[id] = line["reference"], line.get("speaker", "")
        normalised = line["normalised"]
        self._words[id] = len(said := edits.words(normalised["reference"]))
        for system, found in line["scores"].items():
            if found.get("wer"):
                self._errors[system].update(edits.errors(said, edits.words(normalised[system])))
        if "stop_reason" in line:
            self._stop_reasons[line["stop_reason"]] += 1
        if "failed" in line:
            self._failed.append({"id": id, "reason": line["failed"]})

    def row_scores(self, system: str, name: str) -> dict[str, float]:
        rows = self._statistics.rows.get((system, name), {})
        return (
            dict(zip(rows, scores(self._scores[name], table(rows, list(rows))).tolist(), strict=True)) if rows else {}
        )

    def summary(self) -> dict[str, Any]:
        if len(self._failed) == len(self.lines) or not self._statistics.rows:
            causes = [f"; {row.get('origin', row['id'])}: {row['reason']}" for row in self._failed + self._rejected]
            raise InputError("no utterance could be scored" + "".join(causes[:1]))
        order = {key: sorted(rows) for key, rows in self._statistics.rows.items()}
        tables = {key: table(self._statistics.rows[key], ids) for key, ids in order.items()}
        totals = bootstrap.resampled(tables)
        systems: dict[str, dict[str, Any]] = {system: {} for system, _ in tables}
        for system, name in ((system, name) for system in systems for name in self._scores if (system, name) in tables):
            systems[system][name] = result(name, self._scores[name], tables[system, name], totals[system, name])

        labels = np.array(list(_LENGTHS))[np.searchsorted(list(_LENGTHS.values()), list(self._words.values()))]
        lengths = self._groups(dict(zip(self._words, labels.tolist(), strict=True)), order, tables)
        speakers = self._groups(self._speakers, order, tables) if any(self._speakers.values()) else {}
        return {
            "utterances": len(self.lines),
            "systems": systems,
            "by_speaker": dict(sorted(speakers.items())),
            "by_length": {label: lengths[label] for label in _LENGTHS if label in lengths},
            "confusions": {system: _confusions(self._errors[system]) for system in systems if "wer" in systems[system]},
            "stop_reasons": dict(self._stop_reasons.most_common()),
            "failed": self._failed,
            "rejected": self._rejected,
            "bootstrap": {"resamples": bootstrap.resamples(len(self.lines)), "seed": bootstrap.SEED},
            "fingerprints": {"rows": fingerprint(self._references)},
        }

    def _groups(
        self, labels: Mapping[str, str], order: Mapping[Any, list[str]], tables: Mapping[Any, np.ndarray]
    ) -> dict[str, Any]:
        """For each label, how many rows have it and each system's scores on them."""
        sizes = collections.Counter(labels.values())
        groups: dict[str, Any] = {label: {"utterances": size, "systems": {}} for label, size in sizes.items()}
        for (system, name), ids in order.items():
            numbers: dict[str, int] = {}
            group_N = [numbers.setdefault(labels[id], len(numbers)) for id in ids]
            totals_GS = np.stack([np.bincount(group_N, column_N) for column_N in tables[system, name].T], axis=1)
            for label, value in zip(numbers, scores(self._scores[name], totals_GS).tolist(), strict=True):
                groups[label]["systems"].setdefault(system, {})[name] = round(value, 4)
        return groups


def _confusions(errors: collections.Counter[tuple[str, str]]) -> dict[str, list[dict[str, Any]]]:
    found: dict[str, list[dict[str, Any]]] = {"substitutions": [], "deletions": [], "insertions": []}
    for (said, heard), count in errors.most_common():
        listed = found["insertions" if not said else "substitutions" if heard else "deletions"]
        if len(listed) < CONFUSIONS:
            listed.append({"reference": said, "hypothesis": heard, "count": count})
    return found
