"""Hears windows in batches on all of a host's devices, and hears again, in halves, those in which speech was lost."""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Sequence

import numpy as np

from sonax import runtime
from sonax.audio.features import extract
from sonax.audio.trim import sounding
from sonax.decoding.whisper import stamped
from sonax.layers.attention import Memory
from sonax.tasks.base import Model
from sonax.tasks.speech_to_text import programs, spoken, timing, waveforms
from sonax.tasks.speech_to_text.prompts import Prompts, normaliser_of
from sonax.tasks.speech_to_text.recipe import DecodingConfig
from sonax.tasks.speech_to_text.searcher import LEAST_SPEECH_SECONDS, Found, Request, Searcher
from sonax.tasks.speech_to_text.spoken import Language
from sonax.tasks.speech_to_text.transcript import Transcript, Word
from sonax.tasks.speech_to_text.windows import Window
from sonax.text import subtitles
from sonax.text.subtitles import Segment
from sonax.tuning import lanes, rounding
from sonax.tuning.layouts import each_row
from sonax.tuning.shapes import length_bucket, padded

_LOST_SECONDS = 1.5  # of speech between one token and the next; a translation follows the speech less closely
_MOST_HALVINGS = 4
_GROWTH_BYTES = 600 << 20  # up to which freed memory is kept, since faulting it in again is slow
_CLEARLY_WORSE = 0.15  # in mean log-probability


@dataclasses.dataclass(frozen=True, eq=False)
class Heard:
    """Times count from the start of the window."""

    window: Window
    language: Language
    found: Found
    segments: list[Segment]  # whose texts keep the space before them
    words: list[Word]
    missed: list[tuple[float, float]]

    @property
    def lost_seconds(self) -> float:
        return self.window.seconds if self.found.loops else sum(end - start for start, end in self.missed)

    def transcript(self) -> Transcript:
        def placed(items: Sequence[Segment]) -> tuple:
            times = (self.window.in_recording(item.start, item.end) for item in items)
            return tuple(
                dataclasses.replace(item, start=start, end=end, text=item.text.strip())
                for item, (start, end) in zip(items, times, strict=True)
            )

        text, code = "".join(segment.text for segment in self.segments), self.language.code
        missed = tuple(self.window.in_recording(*span) for span in self.missed)
        _, reached = self.window.in_recording(0, self.window.seconds)
        languages = (code,) if code and text else ()
        return Transcript(text, placed(self.segments), code, reached, None, placed(self.words), languages, missed)


class Listener:
    def __init__(self, model: Model, prompts: Prompts, decoding: DecodingConfig, *, checked: bool):
        """Only if `checked`, which takes a voice-activity model, is any window heard again in halves."""
        self._model, self._config, self._prompts, self._decoding = model, model.config, prompts, decoding
        self._controls, self._normalise, self._encoder = (
            prompts.controls,
            normaliser_of(model.task),
            model.config.model.encoder,
        )
        self._checked, self._stamps = checked and bool(self._controls), decoding.timestamps and bool(self._controls)
        frames = self._encoder.waveform.hop if self._encoder.waveform else math.prod(self._encoder.strides)
        self._step_seconds = frames * self._config.features.stride / self._config.features.rate
        self._most_bytes = runtime.resident_bytes() + _GROWTH_BYTES
        self._searcher = Searcher(model, prompts, decoding, self._checked)
        self._timer = timing.Timer(model, self._controls, self._step_seconds)

    def hear(
        self, windows: Sequence[Window], languages: Sequence[str | None], halvings: int = _MOST_HALVINGS
    ) -> list[list[Heard]]:
        """Each window, whole or in parts. Whisper detects any language that is not given."""
        if not windows:
            return []
        jobs = sorted(zip(itertools.count(), windows, languages), key=lambda job: job[1].seconds)
        heard: dict[int, Heard] = {}
        for rounded in (False, True):
            if alike := [job for job in jobs if self._is_rounded(job[1]) == rounded]:
                # Rounded steps mostly read weights, so on one device a whole batch is quicker than a part in each lane.
                run = operator.call if rounded and lanes.devices() == 1 else lanes.in_shares
                heard |= run(functools.partial(self._hear_share, rounded), alike, self._decoding.batch)
        cuts = {
            n: halves for n, each in sorted(heard.items()) if halvings and self._checked and (halves := _halves(each))
        }
        again = [half for halves in cuts.values() for half in halves]
        retried = iter(self.hear(again, [languages[n] for n, halves in cuts.items() for _ in halves], halvings - 1))
        parts = {number: [part for _ in halves for part in next(retried)] for number, halves in cuts.items()}
        return [parts[n] if n in parts and _is_better(parts[n], heard[n]) else [heard[n]] for n in range(len(windows))]

    def settle(self, doubts: dict[Heard, str]) -> dict[Heard, list[Heard]]:
        """Hears each again in that rival language, which wins unless it gives a clearly worse text."""
        again = self.hear([heard.window for heard in doubts], list(doubts.values()))
        return {
            heard: parts
            for heard, parts in zip(doubts, again, strict=True)
            if sum(part.lost_seconds for part in parts) <= heard.lost_seconds + LEAST_SPEECH_SECONDS
            and min(part.found.score for part in parts) > heard.found.score - _CLEARLY_WORSE
        }

    def _is_rounded(self, window: Window) -> bool:
        wanted = window.long if self._decoding.rounded is None else self._decoding.rounded
        return wanted and self._encoder.hears_padding and rounding.pays()

    def _hear_share(
        self, rounded: bool, jobs: Sequence[tuple[int, Window, str | None]], batch: int
    ) -> list[tuple[int, Heard]]:
        numbers, windows, given = zip(*jobs, strict=True)
        runtime.release_memory(self._most_bytes)
        features, leads = zip(*lanes.side_by_side(self._features, windows), strict=True)
        memories, each = self._encoded(features, batch, rounded), range(len(jobs))
        languages = lanes.side_by_side(lambda n: self._language(windows[n], memories[n], given[n]), each)
        requests = []
        for window, memory, frames, language in zip(windows, memories, map(len, features), languages, strict=True):
            prefix = self._prompts.prefix(language.code, self._decoding.task, self._stamps)
            steps = min(self._encoder.steps(frames), math.ceil(window.seconds / self._step_seconds))
            requests.append(Request(memory, prefix, steps, window.speech_until(window.seconds), rounded))
        del features
        runtime.release_memory(self._most_bytes)
        found = self._searcher.texts(requests, batch)
        runtime.release_memory(self._most_bytes)
        heard = lanes.side_by_side(
            lambda n: self._timed(windows[n], languages[n], requests[n], found[n], leads[n]), each
        )
        return list(zip(numbers, heard, strict=True))

    def _features(self, window: Window) -> tuple[np.ndarray, float]:
        """What the encoder reads, and when in the window that starts.

        Whisper needs silence up to its full length. For the others, silent ends would only skew normalisation.
        """
        features_TF, start, whole = window.features, 0, round(self._config.padded_seconds * window.rate)
        if features_TF is None:
            start, stop = (0, whole) if whole else sounding(window.samples, window.rate, self._config.trim_db)
            samples = np.pad(window.samples, (0, max(stop - len(window.samples), 0)))[start:stop]
            (features_TF,) = extract(self._config.features, [samples])
        return self._normalise(features_TF), start / window.rate

    def _encoded(self, features: Sequence[np.ndarray], batch: int, rounded: bool) -> list[Memory]:
        if self._encoder.waveform:
            quick = bool(self._decoding.rounded) and rounding.pays()
            return waveforms.memories(self._model.module, features, batch, rounded=quick)
        sizes = [len(x) if self._encoder.hears_padding else length_bucket(len(x), least=256) for x in features]
        rows = [(padded([x], size, np.float32)[0], np.int32(len(x))) for x, size in zip(features, sizes, strict=True)]
        return each_row(functools.partial(programs.encode, self._model.module, rounded=rounded), rows, batch)

    def _language(self, window: Window, memory: Memory, given: str | None) -> Language:
        if given or not (self._controls and self._controls.languages):
            return Language(given)
        return spoken.detect(self._model.module, self._controls, window, memory, self._step_seconds)

    def _timed(self, window: Window, language: Language, request: Request, found: Found, lead: float) -> Heard:
        def text(tokens: Sequence[int]) -> str:
            return ("" if self._controls else " ") + self._model.tokenizer.decode(
                tokens
            ).rstrip()  # Whisper writes its own

        tokens = [token for token in found.tokens if not self._controls or token < self._model.module.end_id]
        whole = window.speech_within(0, window.seconds) if self._checked else (0.0, window.seconds)
        if not text(tokens).strip():
            missed = self._checked and request.speech_seconds >= LEAST_SPEECH_SECONDS
            return Heard(window, language, found, [], [], [whole] * bool(missed))
        segments, words, missed_spans = [Segment(*whole, text(tokens))], [], []
        lost_seconds = _LOST_SECONDS * (1 if self._decoding.task == "transcribe" else 3)
        if self._decoding.words or (self._controls and request.speech_seconds > 2 * lost_seconds):
            plain = request._replace(prefix=self._prompts.prefix(language.code, self._decoding.task))
            times = self._timer.tokens(plain, tokens, lead=lead, odds=self._decoding.words)
            words = timing.words([text(tokens[: n + 1]) for n in range(len(tokens))], times, window)
            segments = [Segment(s[0].start, s[-1].end, "".join(w.text for w in s)) for s in subtitles.sentences(words)]
            marks_U = [0.0, *times.peaks_U.tolist(), window.seconds]
            gaps = np.flatnonzero(np.diff(window.speech_until(marks_U)) > lost_seconds) if self._checked else ()
            missed_spans = [window.speech_within(marks_U[gap], marks_U[gap + 1]) for gap in gaps]
        if self._controls and self._stamps:
            spans = stamped(found.tokens, self._controls, window.seconds)
            segments = [Segment(start, end, text(ids)) for start, end, ids in spans if text(ids).strip()]
        return Heard(window, language, found, segments, words if self._decoding.words else [], missed_spans)


def _halves(heard: Heard) -> list[Window]:
    """Where to listen again, if anywhere: on either side of a change of language, of lost words, or of the middle.

    Whisper miscounts repeats, even true ones, but less so the fewer there are.
    """
    seconds, near = heard.window.seconds, heard.language.changes_at
    if near is None and (heard.missed or heard.found.repeats):
        longest = max(heard.missed, key=lambda span: span[1] - span[0], default=())
        near = next((edge for edge in longest if seconds / 5 < edge < seconds * 4 / 5), seconds / 2)
    if near is None or seconds < 2:
        return []
    return [half for half in heard.window.cut(0.5, seconds - 0.5, near, pull=0.3) if half.has_speech]


def _is_better(parts: list[Heard], whole: Heard) -> bool:
    gained = whole.lost_seconds - sum(part.lost_seconds for part in parts)
    languages = {part.language.code for part in parts}
    return gained > LEAST_SPEECH_SECONDS or (gained >= 0 and whole.found.repeats) or len(languages) > 1
