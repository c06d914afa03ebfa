"""From recordings to text: a window at a time, in batches by length."""

import collections
import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any, overload

import numpy as np

from sonax import config as recipes
from sonax.audio.features import extract
from sonax.audio.trim import trim
from sonax.audio.wave import Audio
from sonax.files import PathLike
from sonax.models.recogniser import Recogniser
from sonax.progress import log
from sonax.tasks.base import Model, Task
from sonax.tasks.speech_to_text.prompts import Prompts
from sonax.tasks.speech_to_text.recipe import DecodingConfig
from sonax.tasks.speech_to_text.searcher import Searcher
from sonax.tasks.speech_to_text.windows import SILENT_PEAK, Recording, Transcript, stamped
from sonax.text import languages
from sonax.text.subtitles import Segment

Source = PathLike | Audio | np.ndarray  # an array holds stored features, (frames, bins)

_OPEN_BATCHES = 4  # recordings that are sorted by length and held at a time
_SHORTEST_SECONDS = 0.05


class Transcriber(Model):
    """A model that writes down speech. Options are the keys of the recipe's `decoding` section."""

    def __init__(self, task: Task, module: Recogniser):
        super().__init__(task, module)
        self._prompts, self._rate = Prompts(task), task.config.features.rate
        self._whole = round(task.config.padded_seconds * self._rate)

    @property
    def languages(self) -> list[str]:
        return list(self._prompts.languages)

    @property
    def translates(self) -> bool:
        """Whether `language` names the language to write, not the one spoken."""
        return bool(self.languages) and not self._prompts.controls

    @overload
    def transcribe(self, sources: Source, **options: Any) -> Transcript: ...
    @overload
    def transcribe(self, sources: list[Source], **options: Any) -> list[Transcript]: ...
    def transcribe(self, sources: Any, **options: Any) -> Any:
        """Transcribes a file or an `Audio`, or a list of them. A file that cannot be read gets an `error`."""
        if isinstance(sources, str | os.PathLike | Audio | np.ndarray):
            return self.transcribe([sources], **options)[0]
        return list(self.transcripts(sources, **options))

    def transcripts(self, sources: Iterable[Source], **options: Any) -> Iterator[Transcript]:
        """`transcribe`, in order, as results are ready, in bounded memory."""
        decoding = recipes.parse(DecodingConfig, dataclasses.asdict(self.config.decoding) | options)
        self._prompts.prefix(decoding.language, decoding.task)
        if code := decoding.language and languages.match(decoding.language, self.languages):
            decoding = dataclasses.replace(decoding, language=code)
        sources = iter(sources)
        while group := list(itertools.islice(sources, _OPEN_BATCHES * decoding.batch)):
            heard = iter(self._listen([s for s in group if not isinstance(s, np.ndarray)], decoding))
            for source in group:
                stored = isinstance(source, np.ndarray)
                transcript = self._from_features(np.asarray(source), decoding) if stored else next(heard)
                if transcript.error:
                    log.warning(transcript.error)
                yield transcript

    def _listen(self, sources: list[PathLike | Audio], decoding: DecodingConfig) -> list[Transcript]:
        window = self._whole or round(decoding.window_seconds * self._rate)
        recordings = [Recording(source, self._rate, window, decoding.language) for source in sources]
        while active := [r for r in recordings if len(r.samples) >= _SHORTEST_SECONDS * self._rate]:
            for batch in _alike(active):
                self._hear(batch, decoding)
        return [recording.transcript() for recording in recordings]

    def _hear(self, batch: list[Recording], decoding: DecodingConfig) -> None:
        """Moves each recording on by a window, or as far into it as its text is sure."""
        controls = self._prompts.controls
        stamps = bool(controls) and (decoding.timestamps or batch[0].long)
        prefix = self._prompts.prefix(batch[0].language, decoding.task, stamps)
        clips = [recording.samples if stamps else recording.up_to_a_pause() for recording in batch]
        fitted = list(map(self._fitted, clips))
        found = Searcher(self, self._prompts.controls).texts(
            extract(self.config.features, fitted), prefix, decoding, stamps
        )

        for recording, clip, tokens in zip(batch, clips, found, strict=True):
            seconds, text = len(clip) / self._rate, tokens[len(prefix) :]
            if controls and self.languages and tokens and not recording.language:
                recording.language = next(name for name, token in controls.languages if token == tokens[0])
            spans, reached = [(0.0, seconds, text)], seconds
            if controls and stamps:
                spans, reached = stamped(text, controls.no_timestamps + 1, seconds)
            space = "" if controls else " "  # Whisper writes its own
            segments = [Segment(start, end, space + self.tokenizer.decode(ids)) for start, end, ids in spans]
            recording.advance(round(reached * self._rate), segments)

    def _fitted(self, samples: np.ndarray) -> np.ndarray:
        """Whisper needs silence up to its window. For the others, silent ends would only skew normalisation."""
        if self._whole:
            return np.pad(samples, (0, self._whole - len(samples)))
        return trim(samples, self._rate, self.config.trim_db)

    def _from_features(self, features_TF: np.ndarray, decoding: DecodingConfig) -> Transcript:
        if self._whole or features_TF.shape[1:] != (self.config.features.width,):
            error = f"this model's features are not of shape {features_TF.shape}; wrap samples in sonax.Audio"
            return Transcript("", (), None, 0.0, error)
        prefix = self._prompts.prefix(decoding.language)
        (tokens,) = Searcher(self, self._prompts.controls).texts([features_TF], prefix, decoding, stamps=False)
        text = self.tokenizer.decode(tokens[len(prefix) :]).strip()
        seconds = len(features_TF) * self.config.features.stride_ms / 1000
        return Transcript(text, (Segment(0.0, seconds, text),), decoding.language, seconds)


def _alike(recordings: list[Recording]) -> Iterable[list[Recording]]:
    """Groups windows that share a prompt, by length. Digital silence is passed over."""
    alike = collections.defaultdict(list)
    for recording in sorted(recordings, key=lambda recording: len(recording.samples)):
        if abs(recording.samples).max() < SILENT_PEAK:
            recording.advance(len(recording.samples), [])
        else:
            alike[recording.language, recording.long].append(recording)
    return alike.values()
