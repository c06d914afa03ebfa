"""From a group of rows to their lines of `utterances.jsonl`: the system's outputs, their transcripts and scores."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sonax import corpus, parts
from sonax.audio.wave import Audio
from sonax.corpus import Clip, Rejected, Row
from sonax.errors import InputError
from sonax.evaluation.cache import Cache, Take, fingerprint, place_of
from sonax.evaluation.metrics import Metric
from sonax.evaluation.normalisers import Normaliser
from sonax.evaluation.systems import RECORDING, ROUND_TRIP, System, Takes

Judge = Callable[[list[tuple[Row, Audio]], Cache], list[str]]  # writes down what each clip says


@dataclasses.dataclass(frozen=True, kw_only=True)
class Measurer:
    system: System
    metrics: Mapping[str, Metric]
    normaliser: Normaliser
    judge: Judge | None
    prompt: Callable[[Row], Audio | None]
    ceilings: bool
    cache: Cache

    def __call__(self, rows: Sequence[Row | Rejected]) -> list[dict[str, Any]]:
        """A line for each row; a rejected one has only its id, origin and reason. Every host must call it."""
        with self.cache.step():
            items = self._loaded(rows)
            clips = [item for item in items if isinstance(item, Clip)]
            prompts = [self.prompt(clip.row) for clip in clips]
            takes = self._takes(clips, prompts)
        with self.cache.step():
            if self.judge:
                spoken = [
                    (clip.row, t) for clip, row in zip(clips, takes, strict=True) for t in row.values() if t.audio
                ]
                heard = self.judge([(row, take.audio) for row, take in spoken if take.audio], self.cache)
                for (_, take), text in zip(spoken, heard, strict=True):
                    take.text = text
        with self.cache.step():
            lines = map(self._line, clips, prompts, takes)
            return [
                next(lines) if isinstance(item, Clip) else {"id": item.id, "origin": item.origin, "reason": item.reason}
                for item in items
            ]

    def _loaded(self, rows: Sequence[Row | Rejected]) -> list[Clip | Rejected]:
        """Recordings are read only if something will use them."""
        compared = self.ceilings or any(metric.on_audio for metric in self.metrics.values())
        if not (self.system.listens or (self.system.speaks and compared)):
            return [Clip(row) if isinstance(row, Row) else row for row in rows]

        def checked(item: Clip | Rejected) -> Clip | Rejected:
            if isinstance(item, Rejected) or (item.audio and len(item.audio.samples)):
                return item
            if not self.system.listens:
                return Clip(item.row)
            usable = item.features is not None and not self.system.speaks
            return item if usable else Rejected(item.row.id, item.row.origin, "the row has no audio")

        return list(map(checked, corpus.load(rows)))

    def _takes(self, clips: list[Clip], prompts: list[Audio | None]) -> list[Takes]:
        takes = [{self.system.name: take} for take in self.system.takes(clips, prompts, self.cache)]
        if self.ceilings and self.system.speaks:
            recorded = {clip: row for clip, row in zip(clips, takes, strict=True) if clip.audio}
            for clip, row in recorded.items():
                row[RECORDING] = Take(audio=clip.audio)
            for row, take in zip(
                recorded.values(), self.system.round_trips(list(recorded), self.cache) or (), strict=False
            ):
                row[ROUND_TRIP] = take
        return takes

    def _line(self, clip: Clip, prompt: Audio | None, takes: Takes) -> dict[str, Any]:
        """A system that failed on the row is scored as if it had written nothing, or had been silent."""
        row, own, reference = clip.row, takes[self.system.name], self.system.reference(clip.row)
        hypotheses, statistics, scores = {}, {}, {}
        for system, take in takes.items():
            if self.judge or not self.system.speaks:
                hypotheses[system] = take.text or ""
            found = {}
            for name, metric in self.metrics.items():
                try:
                    if metric.on_audio:
                        values = self._rated(name, clip, prompt, take.audio or _silence(clip.audio))
                    else:
                        values = metric.statistics(reference, hypotheses[system])
                except InputError as error:
                    raise InputError(f"{row.origin}: {error}") from error
                if values is not None:
                    found[name] = values
            statistics[system] = found
            scores[system] = {name: round(self.metrics[name].score(values), 4) for name, values in found.items()}

        normalised = self.normaliser.apply
        line: dict[str, Any] = {"id": row.id, "reference": reference, "hypotheses": hypotheses, "scores": scores}
        line["statistics"] = statistics
        line["normalised"] = {"reference": normalised(reference)} | {s: normalised(t) for s, t in hypotheses.items()}
        places = {system: take.place for system, take in takes.items()} | {RECORDING: place_of(row)}
        sounds = {RECORDING: clip.audio or clip.features, "prompt": prompt, self.system.name: own.audio}
        optional = {
            "speaker": row.speaker,
            "stop_reason": own.stop_reason,
            "failed": own.failure,
            "audio": {system: place for system, place in places.items() if place},
            "fingerprints": {name: fingerprint(sound) for name, sound in sounds.items() if sound is not None},
        }
        return line | {key: value for key, value in optional.items() if value}

    def _rated(self, name: str, clip: Clip, prompt: Audio | None, audio: Audio) -> Sequence[float] | None:
        metric = self.metrics[name]
        reference = (metric.needs == "voice" and prompt) or clip.audio
        if metric.needs and not reference:
            return None
        if parts.packages([name]):  # Its code may have changed since it was last run.
            return metric.statistics(reference, audio)
        key = fingerprint(metric.signature, metric.needs and reference, audio)
        return self.cache.map(lambda _: [metric.statistics(reference, audio)], [None], [key])[0]


def _silence(recording: Audio | None) -> Audio:
    return (
        Audio(np.zeros_like(recording.samples), recording.rate) if recording else Audio(np.zeros(16_000, "f"), 16_000)
    )
