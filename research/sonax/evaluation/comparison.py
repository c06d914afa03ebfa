"""Evaluations of the same rows, side by side, with a paired test of each difference."""

import dataclasses
import itertools
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from sonax import parts
from sonax.errors import InputError
from sonax.evaluation import bootstrap, cards, scoreboard
from sonax.evaluation.cache import SUMMARY
from sonax.evaluation.metrics import ERROR_RATES, Score, score_of, scores
from sonax.evaluation.report import FORMAT, UTTERANCES
from sonax.evaluation.systems import RECORDING

_DEVICE_SETTINGS = {"batch", "rounded"}  # of a judge; like the device itself, they only flip near ties


class _Row(NamedTuple):
    """What must be the same for a row in every result."""

    reference: str
    normalised: str
    recording: str | None  # these two are None where they were not read
    prompt: str | None


class Result:
    """A folder that `evaluate` wrote."""

    def __init__(self, name: str, folder: Path):
        self.name, self.folder = name, folder
        self.lines: dict[str, bytes] = {}
        self.rows: dict[str, _Row] = {}
        self.statistics = scoreboard.Statistics()
        if not (folder / SUMMARY).is_file():
            raise InputError(f"{folder} holds no finished evaluation: it has no {SUMMARY}")
        try:
            self._read()
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{folder} is damaged, or is not an evaluation ({error!r})") from error

    def _read(self) -> None:
        self.summary = json.loads((self.folder / SUMMARY).read_bytes())
        self.metrics, (self.system, *self.ceilings) = self.summary["metrics"], self.summary["systems"]
        if (version := self.summary.get("format", 0)) != FORMAT:
            remedy = "upgrade sonax to compare it" if version > FORMAT else "evaluate again to compare it"
            raise InputError(f"{self.folder} was written by another release of sonax; {remedy}")
        with (self.folder / UTTERANCES).open("rb") as file:
            for text in file:
                line = from_json(text)
                sounds = line.get("fingerprints", {})
                self.lines[line["id"]] = text
                self.rows[line["id"]] = _Row(
                    line["reference"], line["normalised"]["reference"], sounds.get(RECORDING), sounds.get("prompt")
                )
                self.statistics.add(line)
        if len(self.rows) != self.summary["utterances"]:
            raise ValueError(f"{UTTERANCES} has {len(self.rows)} rows of {self.summary['utterances']}")


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    """A row of the table: a result's own system, or one of its ceilings."""

    name: str
    result: Result
    system: str

    def rows(self, metric: str) -> Mapping[str, Sequence[float]]:
        return self.result.statistics.rows.get((self.system, metric), {})


class Comparison:
    def __init__(self, results: Sequence[Result], trust: Collection[str] = ()):
        for result in results:
            parts.check_trust(result.folder, result.metrics, trust)
        for first, second in itertools.combinations(results, 2):
            if found := list(_differences(first, second)):
                raise InputError(f"{first.folder} and {second.folder} cannot be compared: {'; '.join(found)}")
        self._results, self._entries = results, _entries(results)
        self._metrics = {name: about for result in results for name, about in result.metrics.items()}
        self._scores: dict[str, Score] = {name: score_of(name) for name in self._metrics}

    def summary(self) -> dict[str, Any]:
        """A difference is `system` minus `baseline`, on the rows where both have that metric."""
        scored = {(entry, name): sorted(entry.rows(name)) for entry in self._entries for name in self._metrics}
        scored = {key: ids for key, ids in scored.items() if ids}
        tables = {(*key, None): scoreboard.table(key[0].rows(key[1]), ids) for key, ids in scored.items()}
        pairs: dict[tuple[Entry, Entry, str], list[Any]] = {}  # the keys of their two tables
        for (one, other), name in itertools.product(itertools.combinations(self._entries, 2), self._metrics):
            if (one, name) in scored and scored[one, name] == scored.get((other, name)):
                pairs[one, other, name] = [(one, name, None), (other, name, None)]
            elif shared := sorted(one.rows(name).keys() & other.rows(name).keys()):
                pairs[one, other, name] = keys = [(one, name, other), (other, name, one)]
                tables |= {key: scoreboard.table(key[0].rows(name), shared) for key in keys}  # type: ignore[misc]
        totals = bootstrap.resampled(tables)

        systems: dict[str, dict[str, Any]] = {entry.name: {} for entry in self._entries}
        for entry, name in scored:
            key = entry, name, None
            systems[entry.name][name] = scoreboard.result(name, self._scores[name], tables[key], totals[key])
        differences = []
        for (one, other, name), (base, key) in pairs.items():
            found = paired_test(self._scores[name], (tables[base], tables[key]), (totals[base], totals[key]))
            differences.append({"system": other.name, "baseline": one.name, "metric": name} | found)
        first, count = self._results[0].summary, len(self._results[0].rows)
        return {
            "utterances": count,
            "systems": systems,
            "ceilings": [entry.name for entry in self._entries[len(self._results) :]],
            "differences": differences,
            "metrics": self._metrics,
            "judge": next(filter(None, (result.summary["judge"] for result in self._results)), None),
            "failed": {result.name: len(result.summary["failed"]) for result in self._results},
            "folders": {result.name: str(result.folder) for result in self._results},
            "fingerprints": {"rows": first["fingerprints"]["rows"]},
            "bootstrap": {"resamples": bootstrap.resamples(count), "seed": bootstrap.SEED},
        }

    def cards(self, page_folder: Path) -> list[dict[str, Any]]:
        """The rows on which the systems differ most, by the first metric, come first."""
        name, spread = next(iter(self._metrics)), {}
        own = [entry.rows(name) for entry in self._entries[: len(self._results)]]
        for id in (numbers := {id: number for number, id in enumerate(self._results[0].rows)}):
            values = [self._scores[name](rows[id]) for rows in own if id in rows] or [0]
            spread[id] = max(values) - min(values)
        entries = list(self._entries)
        if all(entry.system != RECORDING for entry in entries):
            entries.append(Entry(RECORDING, self._results[0], RECORDING))

        shown = []
        for id, embed in cards.chosen(spread, list(numbers)).items():
            lines, columns = {result: json.loads(result.lines[id]) for result in self._results}, []
            for entry in entries:
                place = lines[entry.result].get("audio", {}).get(entry.system)
                sound = cards.player(place, entry.result.folder, page_folder, embed=embed)
                columns.append(cards.column(lines[entry.result], entry.system, entry.name, sound))
            shown.append(cards.card(lines[self._results[0]], numbers[id], columns))
        return shown


def paired_test(score: Score, statistics: Sequence[Any], totals: Sequence[Any]) -> dict[str, Any]:
    """The second system's score minus the first's, from their statistics and their totals on the same resamples."""
    count, differences_R = len(statistics[0]), scores(score, totals[1]) - scores(score, totals[0])
    p, is_bound = bootstrap.p_value(differences_R, count)
    return {
        "value": round(score(statistics[1].sum(axis=0)) - score(statistics[0].sum(axis=0)), 4),
        "interval": bootstrap.interval(differences_R, count),
        "p_value": round(p, 6),
        "p_is_upper_bound": is_bound,
        "utterances": count,
    }


def _entries(results: Sequence[Result]) -> list[Entry]:
    """The results, and then their ceilings: the recordings once, and each round trip that is another codec's."""
    ceilings: dict[tuple[str, Any], Entry] = {}
    for result in sorted(results, key=lambda result: -len(result.metrics)):
        for system in result.ceilings:
            codec = None if system == RECORDING else result.summary["fingerprints"].get("codec")
            ceilings.setdefault((system, codec), Entry(system, result, system))
    names = [result.name for result in results] + [system for system, _ in ceilings]
    return [Entry(result.name, result, result.system) for result in results] + [
        dataclasses.replace(entry, name=f"{entry.name} ({entry.result.name})") if names.count(entry.name) > 1 else entry
        for entry in ceilings.values()
    ]


def _differences(first: Result, second: Result) -> Iterator[str]:
    """What makes the scores of two results mean different things."""
    shared = [name for name in first.metrics if name in second.metrics]
    if not shared:
        yield f"they share no metric ({', '.join(first.metrics)}, and {', '.join(second.metrics)})"
    normalisers = first.summary["normaliser"], second.summary["normaliser"]
    normalised = any(name in ERROR_RATES for name in shared)
    if other_normaliser := normalised and normalisers[0] != normalisers[1]:
        yield "their normalisers differ ({} and {})".format(*normalisers)
    if any(not first.metrics[name]["on_audio"] for name in shared):
        yield from _judge_differences(first.summary["judge"], second.summary["judge"])
    for name in shared:
        signatures = first.metrics[name]["signature"], second.metrics[name]["signature"]
        if signatures[0] != signatures[1] and not (other_normaliser and name in ERROR_RATES):
            yield f"their {name} is measured differently ({signatures[0]}, and {signatures[1]})"

    for one, other in (first, second), (second, first):
        if alone := [id for id in one.rows if id not in other.rows]:
            yield f"their rows differ: only {one.folder} has {listed(alone)}"
    unequal = [(id, row, twin) for id, row in first.rows.items() if (twin := second.rows.get(id, row)) != row]
    tests = {
        "reference texts": lambda a, b: a.reference != b.reference,
        "normalised references": lambda a, b: normalised and not other_normaliser and a.normalised != b.normalised,
        "recordings": lambda a, b: a.recording and b.recording and a.recording != b.recording,
        "prompts": lambda a, b: (
            any(first.metrics[name]["needs"] == "voice" for name in shared) and a.prompt != b.prompt
        ),
    }
    for what, differ in tests.items():
        if ids := [id for id, row, twin in unequal if differ(row, twin)]:
            yield f"their rows differ: the {what} are not the same for {listed(ids)}"
            break


def _judge_differences(first: Mapping[str, Any] | None, second: Mapping[str, Any] | None) -> Iterator[str]:
    if not (first and second) or first["fingerprint"] != second["fingerprint"]:
        if first or second:
            names = (
                f"{judge['name']}, weights {judge['fingerprint']}" if judge else "none" for judge in (first, second)
            )
            yield "their judges differ ({}, and {})".format(*names)
        return
    for key in sorted((first["decoding"].keys() & second["decoding"].keys()) - _DEVICE_SETTINGS):
        if first["decoding"][key] != second["decoding"][key]:
            yield f"their judges differ in judge.{key} ({first['decoding'][key]} and {second['decoding'][key]})"


def listed(ids: Sequence[str], most: int = 5) -> str:
    """
    >>> listed(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    return ", ".join(f"{id!r:.80}" for id in ids[:most]) + (f" and {len(ids) - most:,} more" if len(ids) > most else "")
