"""From recordings to text: windows, batches by length, and Whisper's guards."""

import collections
import dataclasses
import itertools
import math
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

import jax
import jax.numpy as jnp
import numpy as np

from sonax import config as recipes
from sonax.audio.features import extract
from sonax.audio.wave import Audio
from sonax.decoding.ctc import collapse
from sonax.decoding.shapes import full_batch, length_bucket
from sonax.files import PathLike
from sonax.layers.sublayers import Memory
from sonax.layers.weights import compiled
from sonax.models.recogniser import Recogniser
from sonax.progress import log
from sonax.tasks.base import required
from sonax.tasks.bundle import Bundle
from sonax.tasks.speech_to_text import programs
from sonax.tasks.speech_to_text.prompts import Prompts, normaliser_of
from sonax.tasks.speech_to_text.recipe import DecodingConfig, SpeechToTextRecipe
from sonax.tasks.speech_to_text.windows import Listening, Transcript, quiet_cut, stamped
from sonax.text.subtitles import Segment

Source = PathLike | Audio | np.ndarray  # an array holds stored features, (frames, bins)

_OPEN_BATCHES = 4  # recordings that are sorted by length and held at a time
_SHORTEST_SECONDS = 0.05
_SILENT_PEAK = 1e-5
# Whisper's own thresholds: for a window without speech, and for a text that is stuck in a loop.
_SILENCE, _DOUBT, _COMPRESSION = 0.6, -1.0, 2.4
_RETRY_TEMPERATURES = (0.4, 0.8)


class Transcriber:
    """A model that writes down speech. Options are the keys of the recipe's `decoding` section."""

    def __init__(self, config: SpeechToTextRecipe, bundle: Bundle, skeleton: Recogniser):
        self.config, self.bundle, self.tokenizer = config, bundle, bundle.tokenizers["text"]
        self._model, self._end_id = required(config.model), skeleton.end_id
        self._prompts, self._normalise = Prompts(config, bundle), normaliser_of(config, bundle)
        self._rate, encoder = config.features.rate, self._model.encoder
        self._whole = (
            encoder.context * math.prod(encoder.strides) * config.features.stride * encoder.hears_padding
        )
        weights = jax.device_put(dict(bundle.weights))
        self._encode = compiled(programs.encode, skeleton, weights)
        self._best_path = compiled(programs.best_path, skeleton, weights)
        self._find = compiled(programs.find, skeleton, weights, static=("method",))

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
        window, sources = self._whole or round(decoding.window_seconds * self._rate), iter(sources)
        while group := list(itertools.islice(sources, _OPEN_BATCHES * decoding.batch)):
            recordings = [
                Listening(s, self._rate, window, decoding.language)
                for s in group
                if not isinstance(s, np.ndarray)
            ]
            while active := [r for r in recordings if len(r.samples) >= _SHORTEST_SECONDS * self._rate]:
                for batch in self._batches(active, decoding):
                    self._hear(batch, decoding)
            heard = map(Listening.transcript, recordings)
            for source in group:
                transcript = (
                    self._from_features(source, decoding) if isinstance(source, np.ndarray) else next(heard)
                )
                if transcript.error:
                    log.warning(transcript.error)
                yield transcript

    def _from_features(self, features_TF: np.ndarray, decoding: DecodingConfig) -> Transcript:
        if self._whole or features_TF.shape[1:] != (self.config.features.width,):
            error = (
                f"shape {features_TF.shape} is not that of this model's features; wrap samples in sonax.Audio"
            )
            return Transcript("", (), None, 0.0, error)
        prefix, seconds = (
            self._prompts.prefix(decoding.language),
            len(features_TF) * self.config.features.stride_ms / 1000,
        )
        (tokens,) = self._search([self._memory(features_TF)], prefix, decoding, stamps=False)
        text = self.tokenizer.decode(tokens[len(prefix) :]).strip()
        return Transcript(text, (Segment(0.0, seconds, text),), decoding.language, seconds)

    def _batches(self, recordings: list[Listening], decoding: DecodingConfig) -> Iterator[list[Listening]]:
        alike = collections.defaultdict(list)
        for recording in sorted(recordings, key=lambda recording: len(recording.samples)):
            if abs(recording.samples).max() < _SILENT_PEAK:
                recording.advance(len(recording.samples), [])
            else:
                alike[recording.language, recording.long].append(recording)
        for group in alike.values():
            yield from (
                group[start : start + decoding.batch] for start in range(0, len(group), decoding.batch)
            )

    def _hear(self, batch: list[Listening], decoding: DecodingConfig) -> None:
        controls = self._prompts.controls
        stamps = bool(controls) and (decoding.timestamps or batch[0].long)
        prefix = self._prompts.prefix(batch[0].language, decoding.task, stamps)
        clips = [
            r.samples[: quiet_cut(r.samples, self._rate)] if r.more and not stamps else r.samples
            for r in batch
        ]
        whole = (np.pad(clip, (0, max(self._whole - len(clip), 0))) for clip in clips)
        memories = list(map(self._memory, extract(self.config.features, list(whole))))
        found = self._search(memories, prefix, decoding, stamps)
        for recording, clip, tokens in zip(batch, clips, found, strict=True):
            seconds = len(clip) / self._rate
            if controls and self.languages and not recording.language and tokens:
                recording.language = next(name for name, token in controls.languages if token == tokens[0])
            spans, reached = [(0.0, seconds, tokens[len(prefix) :])], seconds
            if controls and stamps:
                spans, reached = stamped(tokens[len(prefix) :], controls.no_timestamps + 1, seconds)
            segments = [
                Segment(start, end, " " * (not controls) + self.tokenizer.decode(ids))
                for start, end, ids in spans
            ]
            recording.advance(round(reached * self._rate), segments)

    def _memory(self, features_TF: np.ndarray) -> Memory:
        """Clips are encoded one by one, so none depends on its batch and each stays in the processor's cache."""
        features_TF = self._normalise(features_TF)
        frames = len(features_TF)
        padding = 0 if self._whole else length_bucket(frames, least=256) - frames
        return self._encode(np.pad(features_TF, ((0, padding), (0, 0))), np.int32(frames))

    def _search(
        self, memories: list[Memory], prefix: list[int], decoding: DecodingConfig, stamps: bool
    ) -> list[list[int]]:
        """Each clip's tokens, prefix included; none for a window without speech."""
        model = self._model
        ctc_weight = decoding.ctc_weight if model.ctc and model.decoder else float(model.ctc)
        if ctc_weight == 1 and decoding.beam == 1:
            paths = [self._best_path(memory) for memory in memories]
            return [prefix + collapse(np.asarray(path_T), self._end_id) for path_T in paths]

        def run(memories: Sequence[Memory], beam: int, temperature: float = 0) -> list[list[int]]:
            memory = _stacked(full_batch(memories, decoding.batch))
            steps = memory.states_BSD.shape[1]
            context = model.decoder.context if model.decoder else 2 * steps + 16
            heard_N = (
                np.full(len(memory.states_BSD), steps)
                if memory.segments_BS is None
                else np.sum(memory.segments_BS, 1)
            )
            limits_N = np.minimum(2 * heard_N + 15, context - 1).astype(np.int32)
            capacity = length_bucket(min(2 * steps + 16, context))
            method = programs.Method(
                beam, ctc_weight, decoding.length_penalty, capacity, self._prompts.controls, stamps
            )
            heat = (
                (np.float32(temperature), np.random.default_rng(0).random(capacity, np.float32))
                if temperature
                else None
            )
            found = jax.device_get(
                self._find(memory, np.array(prefix, np.int32), limits_N, heat, method=method)
            )
            speech_N = (found.silence_B <= _SILENCE) | (
                found.scores_B / (found.lengths_B - len(prefix) + 1) >= _DOUBT
            )
            return [
                found.tokens_BT[n, : found.lengths_B[n] * speech_N[n]].tolist() for n in range(len(memories))
            ]

        texts = run(memories, decoding.beam)
        for temperature in _RETRY_TEMPERATURES if self._prompts.controls else ():
            if stuck := [number for number, tokens in enumerate(texts) if self._loops(tokens)]:
                for number, tokens in zip(
                    stuck, run([memories[n] for n in stuck], 1, temperature), strict=True
                ):
                    texts[number] = tokens
        return texts

    def _loops(self, tokens: list[int]) -> bool:
        text = self.tokenizer.decode(tokens).encode()
        return len(text) > _COMPRESSION * len(zlib.compress(text))


@jax.jit
def _joined(memories: Sequence[Memory]) -> Memory:
    return jax.tree.map(lambda *rows: jnp.concatenate(rows), *memories)


def _stacked(memories: Sequence[Memory]) -> Memory:
    steps = max(memory.states_BSD.shape[1] for memory in memories)

    def widened(row: jax.Array) -> jax.Array:
        return (
            row
            if row.shape[1] == steps
            else jnp.pad(row, [(0, 0), (0, steps - row.shape[1]), (0, 0)][: row.ndim])
        )

    return _joined(jax.tree.map(widened, list(memories)))
