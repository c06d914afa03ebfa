"""Scores utterances as they arrive, keeping texts on disk and the audio of only a few."""

import array
import collections
import dataclasses
import heapq
import json
import math
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sonax.audio.wave import Audio
from sonax.errors import InputError
from sonax.evaluation import metrics as scoring

TRANSCRIPTION = ("wer", "cer")
TRANSLATION = ("chrf", "bleu")
RECONSTRUCTION = ("stoi", "mel_distance")
RECORDING = "recording"
"""The name of the audio with which audio metrics compare the rest."""

KEPT_WORST, KEPT_FIRST, KEPT_SECONDS = 20, 5, 20


@dataclasses.dataclass(frozen=True)
class Utterance:
    row: dict[str, Any]
    """Its line in `utterances.jsonl`: id, reference, hypotheses, scores and stop_reason."""
    badness: float
    audio: Mapping[str, Audio] = dataclasses.field(default_factory=dict)


class Scoreboard:
    """Scores any number of named systems against the same references.

    The first metric of the first system named decides which utterances are the worst.

    >>> board = Scoreboard(TRANSCRIPTION)
    >>> board.record(board.measure("a", "One two, three four.", {"model": "one two three"}))
    >>> board.summary()["systems"]["model"]["wer"]["value"]
    25.0
    """

    def __init__(
        self,
        metrics: Sequence[str] = TRANSCRIPTION,
        *,
        normaliser: str = "basic",
        language: str = "",
        seed: int = 0,
    ):
        self._metrics = {name: scoring.metric(name, normaliser, language) for name in metrics}
        self._normaliser, self._seed = normaliser, seed
        self._statistics: dict[str, dict[str, array.array]] = collections.defaultdict(dict)
        self._scored: collections.Counter[tuple[str, str]] = collections.Counter()
        self._stop_reasons: collections.Counter[str] = collections.Counter()
        self._ids: set[str] = set()
        self._rejected: list[dict[str, str]] = []
        self._audio: dict[int, dict[str, Audio]] = {}
        self._worst: list[tuple[float, int]] = []  # a heap of (badness, -number)
        self._rows = tempfile.TemporaryFile()  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, self._rows.close)

    def measure(
        self,
        id: str,
        reference: str = "",
        hypotheses: Mapping[str, str] | None = None,
        *,
        audio: Mapping[str, Audio] | None = None,
        stop_reason: str | None = None,
    ) -> dict[str, Any]:
        """Scores one utterance, as plain JSON that any host can `record`. Mappings are keyed by system."""
        found = self._measure(reference, hypotheses or {}, audio or {})
        row = {"id": id, "reference": reference, "hypotheses": dict(hypotheses or {})}
        row |= {"stop_reason": stop_reason} if stop_reason else {}
        return row | {"statistics": [(system, name, list(map(float, values))) for system, name, values in found]}

    def record(self, measured: Mapping[str, Any], audio: Mapping[str, Audio] | None = None) -> None:
        """Counts a measured utterance, or a rejected one: an id, an origin and a reason. An id may come only once."""
        if "reason" in measured:
            self._rejected.append(dict(measured))
            return
        row = dict(measured)
        if row["id"] in self._ids:
            raise InputError(f"utterance {row['id']!r} would be scored twice")
        scores: dict[str, dict[str, float]] = collections.defaultdict(dict)
        badness = -math.inf
        for system, name, statistics in row.pop("statistics"):
            self._statistics[system].setdefault(name, array.array("d")).extend(statistics)
            self._scored[system, name] += 1
            scores[system][name] = value = round(float(self._metrics[name].score(np.array(statistics))), 4)
            if (system, name) == (next(iter(self._statistics)), next(iter(self._metrics))):
                badness = -value if self._metrics[name].higher_is_better else value
        if "stop_reason" in row:
            self._stop_reasons[row["stop_reason"]] += 1
        self._rows.seek(0, 2)
        self._rows.write(json.dumps([row | {"scores": scores}, badness]).encode() + b"\n")
        self._keep(len(self._ids), badness, audio or {})
        self._ids.add(row["id"])

    def summary(self) -> dict[str, Any]:
        """`systems[system][metric]` holds the corpus `value`, its 95% `interval` and its `utterances`."""
        if not self._statistics:
            causes = [f"; {row['origin']}: {row['reason']}" for row in self._rejected[:1]]
            raise InputError("no utterance could be scored" + "".join(causes))
        return {
            "utterances": len(self._ids),
            "systems": {
                system: {name: self._result(system, name) for name in self._metrics if name in names}
                for system, names in self._statistics.items()
            },
            "metrics": {name: {"label": m.label, "signature": m.signature} for name, m in self._metrics.items()},
            "normaliser": self._normaliser,
            "bootstrap": {"resamples": scoring.RESAMPLES, "seed": self._seed},
            "stop_reasons": dict(self._stop_reasons.most_common()),
            "rejected": list(self._rejected),
        }

    def utterances(self) -> Iterator[Utterance]:
        """All of them, in order. The worst and the first few have their audio, cut to `KEPT_SECONDS`."""
        self._rows.seek(0)
        for number, line in enumerate(self._rows):
            row, badness = json.loads(line)
            yield Utterance(row, badness, self._audio.get(number, {}))

    def _measure(
        self, reference: str, hypotheses: Mapping[str, str], audio: Mapping[str, Audio]
    ) -> Iterator[tuple[str, str, Sequence[float]]]:
        degraded = {system: sound for system, sound in audio.items() if system != RECORDING}
        for name, metric in self._metrics.items():
            truth, outputs = (audio.get(RECORDING), degraded) if metric.on_audio else (reference, hypotheses)
            if not outputs:
                raise InputError(f"{name} scores {'audio' if metric.on_audio else 'text'}, and this model makes none")
            for system, output in outputs.items():
                if (statistics := metric.statistics(truth, output)) is not None:
                    yield system, name, statistics

    def _keep(self, number: int, badness: float, audio: Mapping[str, Audio]) -> None:
        self._audio[number] = {
            system: Audio(sound.samples[: KEPT_SECONDS * sound.rate].copy(), sound.rate)
            for system, sound in audio.items()
        }
        heapq.heappush(self._worst, (badness, -number))
        if len(self._worst) > KEPT_WORST and (mildest := -heapq.heappop(self._worst)[1]) >= KEPT_FIRST:
            del self._audio[mildest]

    def _result(self, system: str, name: str) -> dict[str, Any]:
        metric, count = self._metrics[name], self._scored[system, name]
        statistics_NS = np.array(self._statistics[system][name]).reshape(count, -1)
        return {
            "value": round(float(metric.score(statistics_NS.sum(axis=0))), 4),
            "interval": [round(end, 4) for end in scoring.interval(metric, statistics_NS, self._seed)],
            "utterances": count,
        }
