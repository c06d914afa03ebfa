"""Samples codes from the codec language model."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from sonax.audio.wave import Audio
from sonax.codecs import Codec
from sonax.decoding import drivers, loop
from sonax.errors import InputError
from sonax.layers.weights import assemble, fingerprint
from sonax.models.codec_lm import CodecLm, Prompt
from sonax.tasks import stored
from sonax.tasks.audio.speech import Options, Request, Speech, Word
from sonax.tasks.audio.synthesiser import Clips, Synthesiser, read_clips
from sonax.tasks.base import StoredModel, Task
from sonax.tasks.text_to_audio import programs
from sonax.tasks.text_to_audio.voices import SUFFIX, Voice
from sonax.text.spelling import SpellingTokenizer
from sonax.text.t5 import T5Tokenizer
from sonax.tokens.delay import extra_steps, undelay
from sonax.tokens.timeline import timeline
from sonax.tuning.precision import with_precision
from sonax.tuning.shapes import full_batch, length_bucket, padded

_GRACE_SECONDS = 0.4  # how long after its text an aligned model has to end
_LEAST_SOUND_SECONDS = 0.04
_MOST_TOKEN_SECONDS = 2.0
_CLONED_SAMPLING = {"drawn_codebooks": 4, "fine_temperature": 0.7}


class Schedule(NamedTuple):
    """How many frames each token of an aligned text will last, and so when each word is spoken."""

    durations_S: np.ndarray
    words: tuple[Word, ...]

    @property
    def frames(self) -> int:
        return round(float(self.durations_S.sum()))


class CodecLmSynthesiser(Synthesiser):
    def __init__(self, task: Task, module: CodecLm):
        super().__init__(task, module)
        self._model, self.ends = module.config, module.config.ends
        self._last_voice: tuple[Any, CodecLm] | None = None  # kept so that a stream in it starts at once

    def clone(self, clips: Clips) -> Voice:
        """Learns a voice from 10 to 60 s of one person's speech, or takes it from the cache. Ask for their consent."""
        from sonax.tasks.text_to_audio import cloning

        if not self._model.voices:
            raise InputError("this model has no voices; train one with model.voices=true")
        return cloning.clone(self._stored(), lambda: self.codec, read_clips(clips))

    def _stored(self) -> StoredModel:
        return stored.merged(StoredModel(self.task, jax.device_get(self.float32_weights())))

    def _cloned(self, voice: Any, clone: bool) -> Voice | None:
        given = list(voice) if isinstance(voice, list | tuple) else [voice]
        if saved := [each for each in given if isinstance(each, Voice) or str(each).endswith(SUFFIX)]:
            if len(given) > 1:
                raise InputError("a saved voice cannot be mixed with other voices or clips")
            return saved[0] if isinstance(saved[0], Voice) else Voice.load(saved[0])
        return self.clone(voice) if clone and voice is not None else None

    def _speaking_as(self, voice: Voice, settings: dict[str, Any]) -> Options:
        usual: dict[str, Any] = _CLONED_SAMPLING if voice.weights and self.module.head.follows_means else {}
        options = super().options(**usual | {name: value for name, value in settings.items() if value is not None})
        task, weights = self._stored()
        key = (fingerprint(weights), voice.model, fingerprint(voice.weights))
        if (last := self._last_voice) is None or last[0] != key:
            skeleton = (task if "lora" in self.task.metadata else self.task).skeleton
            module = with_precision(assemble(skeleton, jax.device_put(voice.applied(weights))), self.precision)
            self._last_voice = last = key, module
        if options.voice is None or options.voice.shape != voice.mean_E.shape:
            raise InputError("this voice is damaged: its mean does not fit the model")
        return dataclasses.replace(options, voice=voice.mean_E, module=last[1])

    def options(self, *, voice: Any = None, clone: bool | None = None, **settings: Any) -> Options:  # type: ignore[override]
        """`voice` may also be a `Voice` or its file. With `clone` false, clips only set the mean code vector."""
        if voice is not None and settings.get("speaker") is not None:
            raise InputError("give a speaker or a voice, not both")
        options, model = super().options(**settings), self._model  # so that a mistake is named before any cloning
        if cloned := self._cloned(voice, clone is not False):
            options = self._speaking_as(cloned, settings)
        elif voice is not None:
            options = super().options(voice=voice, **settings)
        if options.tags and not model.tags:
            raise InputError("this model takes no tags")
        if options.sampling.speed != self.config.sampling.speed and not model.aligned:
            raise InputError("only an aligned model can change its speed")
        drawn = options.sampling.drawn_codebooks
        if drawn not in (0, self.config.sampling.drawn_codebooks) and not self.module.head.follows_means:
            raise InputError("this model's head takes no drawn_codebooks")
        attended = bool(model.tags) or not model.aligned
        if options.negative and not (attended and self._negated in self._guidance(options)):
            raise InputError("a negative prompt needs tags, or unaligned text, and guidance above 1")
        return options

    def stream(self, text: str, **settings: Any) -> Iterator[Speech]:
        if self._model.channels != 1:
            raise InputError("a stereo model cannot stream; write to a file instead")
        return super().stream(text, **settings)

    @property
    def _negated(self) -> str:
        return "tags" if self._model.tags else "text"

    def _guidance(self, options: Options) -> dict[str, float]:
        scales = {"text": options.sampling.guidance, "tags": options.sampling.tags_guidance}
        return {name: scales[name] for name in self._model.encoders if scales[name] != 1}

    def _prompt(self, name: str, texts: Sequence[str], options: Options) -> Prompt:
        """One stream's rows. In the copy that hides it, it is empty or else the negative prompt."""
        tokenizer = self.task.tokenizers[name]

        def encode(text: str) -> tuple[list[int], list[float]]:
            if isinstance(tokenizer, T5Tokenizer):
                return tokenizer.encode_weighted(text)
            return tokenizer.encode(text), []

        hidden = encode(options.negative) if options.negative and name == self._negated else ([], [])
        copies = [None, *self._guidance(options)]
        rows = [hidden if copy == name else row for row in map(encode, texts) for copy in copies]
        lengths_B = np.array([len(ids) for ids, _ in rows], np.int32)
        length = length_bucket(int(lengths_B.max()), least=64 if self._model.aligned and name == "text" else 16)
        ids_BS = padded([ids for ids, _ in rows], length)
        weights_BS = padded([weights for _, weights in rows], length, np.float32, fill=1)
        segments_BS = (np.arange(length) < lengths_B[:, None]).astype(np.int32)
        return Prompt(ids_BS, segments_BS, segments_BS, weights_BS if (weights_BS != 1).any() else None)

    def _start(self, requests: Sequence[Request], options: Options) -> drivers.Batch:
        rows, guided, delays = full_batch(requests, options.sampling.batch), self._guidance(options), self._delays
        texts = {"text": [row.text for row in rows], "tags": [options.tags] * len(rows)}
        prompts = {name: self._prompt(name, texts[name], options) for name in self._model.encoders}
        voices_B1E = None if options.voice is None else np.tile(options.voice, (len(prompts["text"].ids_BS), 1, 1))
        encoded = programs.encode(module := options.module or self.module, prompts, voices_B1E)

        originals = slice(None, None, len(guided) + 1)
        schedules: list[Schedule] = []
        if encoded.log_durations_BS is None:
            bounds = [self._bounds(int(tokens), options) for tokens in prompts["text"].segments_BS[originals].sum(1)]
        else:
            pairs = zip(texts["text"], np.exp(np.asarray(encoded.log_durations_BS)[originals]), strict=True)
            schedules = [self._schedule(text, predicted_S, options.sampling.speed) for text, predicted_S in pairs]
            grace = math.ceil(_GRACE_SECONDS * self.frame_rate)
            bounds = [(schedule.frames, schedule.frames + grace) for schedule in schedules]
        least_B, limits_B = np.array(bounds, np.int32).T
        if options.seconds:
            limits_B = np.minimum(limits_B, math.ceil(options.seconds * self.frame_rate))

        capacity = length_bucket(int(limits_B.max()) + extra_steps(delays))
        timelines = [timeline(schedule.durations_S, capacity) for schedule in schedules]
        moments = tuple(map(np.stack, zip(*timelines, strict=True))) if timelines else None
        attended = [name for name in prompts if name != "text" or not self._model.aligned]
        last_empty = attended == list(guided)[-1:] and not options.negative
        state, context = programs.begin(module, encoded, moments, limits_B, capacity=capacity, last_empty=last_empty)
        noise = options.noise(rows, least_B, capacity, len(delays))
        labels = zip(requests, [schedule.words for schedule in schedules] or [()] * len(rows), strict=False)
        return drivers.Batch(state, (context, noise), len(rows), dict(enumerate(labels)))

    def _runner(self, options: Options) -> drivers.Run:
        params = options.params(len(self._delays), list(self._guidance(options).values()))
        return functools.partial(programs.advance, options.module or self.module, params=params)

    @property
    def _delays(self) -> tuple[int, ...]:
        return self.module.head.delays

    def _steps(self, frames: int) -> int:
        return frames + max(self._delays)

    def _codes(self, row: loop.DecodeState) -> np.ndarray:
        frames = np.clip(row.steps_B - max(self._delays), 0, row.lengths_B)
        return undelay(np.asarray(row.tokens_BTK[0]), self._delays, frames[0])

    def _schedule(self, text: str, predicted_S: np.ndarray, speed: float) -> Schedule:
        """No sound is skipped, and the last silence is stretched to the end of its frame."""
        assert isinstance(self.tokenizer, SpellingTokenizer)
        ids, words, _ = self.tokenizer.spell(text)
        least_S = _LEAST_SOUND_SECONDS * self.frame_rate * ~np.array(self.tokenizer.silent)[ids]
        durations_S = np.clip(predicted_S[: len(ids)], least_S, _MOST_TOKEN_SECONDS * self.frame_rate) / speed
        durations_S[-1] += -durations_S.sum() % 1
        starts = (np.cumsum(np.append(0, durations_S)) / self.frame_rate).tolist()
        return Schedule(durations_S, tuple(Word(word.text, starts[word.start], starts[word.stop]) for word in words))

    def _decode(self, codes: list[np.ndarray], codec: Codec) -> list[Audio]:
        if self._model.channels == 1:
            return codec.decode(codes)
        left, right = (codec.decode([codes_TK[:, side::2] for codes_TK in codes]) for side in (0, 1))
        return [Audio(np.stack([a.samples, b.samples], axis=1), a.rate) for a, b in zip(left, right, strict=True)]
