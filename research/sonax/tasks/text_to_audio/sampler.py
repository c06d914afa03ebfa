"""Samples codes from the codec language model."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from sonax.audio.wave import Audio
from sonax.decoding import drivers, loop
from sonax.decoding.shapes import full_batch, length_bucket, padded
from sonax.errors import InputError
from sonax.layers.weights import compiled
from sonax.models.codec_lm import CodecLm
from sonax.tasks.audio.recipe import AudioRecipe
from sonax.tasks.audio.speech import Request, Speech, Style, Ticket, Word
from sonax.tasks.audio.synthesiser import Synthesiser
from sonax.tasks.bundle import Bundle
from sonax.tasks.text_to_audio import programs
from sonax.text.spelling import SpellingTokenizer
from sonax.text.t5 import T5Tokenizer
from sonax.tokens.delay import extra_steps, undelay
from sonax.tokens.timeline import timeline

_GRACE_SECONDS = 0.4  # how long after its text an aligned model has to end
_LEAST_SOUND_SECONDS = 0.04
_MOST_TOKEN_SECONDS = 2.0


class Schedule(NamedTuple):
    """How many frames each token of an aligned text will last, and so when each word is spoken."""

    durations_S: np.ndarray
    words: tuple[Word, ...]

    @property
    def frames(self) -> int:
        return round(float(self.durations_S.sum()))


class CodecLmSynthesiser(Synthesiser):
    def __init__(self, config: AudioRecipe, bundle: Bundle, skeleton: CodecLm):
        super().__init__(config, bundle)
        self._model, self._delays, self.ends = skeleton.config, skeleton.delays, skeleton.config.ends
        weights = jax.device_put(dict(bundle.weights))
        self._read = compiled(programs.read, skeleton, weights)
        self._begin = compiled(programs.begin, skeleton, weights, static=("capacity", "blank"))
        self._advance = compiled(programs.advance, skeleton, weights, static=("top_k", "drawn"), donate=(0,))

    def style(self, **options: Any) -> Style:  # type: ignore[override]
        style, model = super().style(**options), self._model
        if style.tags and not model.tags:
            raise InputError("this model takes no tags")
        if style.sampling.speed != self.config.sampling.speed and not model.aligned:
            raise InputError("only an aligned model can change its speed")
        if style.sampling.drawn_codebooks not in (0, self.config.sampling.drawn_codebooks) and model.head != "depth":
            raise InputError("drawn_codebooks needs a model with a depth head")
        attended = bool(model.tags) or not model.aligned
        if style.negative and not (attended and self._negated in self._guidance(style)):
            raise InputError("a negative prompt needs tags, or unaligned text, and guidance above 1")
        return style

    def stream(self, text: str, **options: Any) -> Iterator[Speech]:
        if self._model.channels != 1:
            raise InputError("a stereo model cannot stream; write to a file instead")
        return super().stream(text, **options)

    @property
    def _negated(self) -> str:
        return "tags" if self._model.tags else "text"

    def _guidance(self, style: Style) -> dict[str, float]:
        scales = {"text": style.sampling.guidance, "tags": style.sampling.tags_guidance}
        return {name: scales[name] for name in self._model.encoders if scales[name] != 1}

    def _prompt(self, name: str, texts: Sequence[str], style: Style) -> programs.Prompt:
        """One stream's rows. In the copy that hides it, it is empty or else the negative prompt."""
        tokenizer = self.bundle.tokenizers[name]

        def encode(text: str) -> tuple[list[int], list[float]]:
            if isinstance(tokenizer, T5Tokenizer):
                return tokenizer.encode_weighted(text)
            return tokenizer.encode(text), []

        hidden = encode(style.negative) if style.negative and name == self._negated else ([], [])
        copies = [None, *self._guidance(style)]
        rows = [hidden if copy == name else row for row in map(encode, texts) for copy in copies]
        lengths_B = np.array([len(ids) for ids, _ in rows], np.int32)
        length = length_bucket(int(lengths_B.max()), least=64 if self._model.aligned and name == "text" else 16)
        ids_BS = padded([ids for ids, _ in rows], length)
        weights_BS = padded([weights for _, weights in rows], length, np.float32, fill=1)
        return programs.Prompt(ids_BS, lengths_B, weights_BS if (weights_BS != 1).any() else None)

    def _start(self, requests: Sequence[Request], style: Style) -> drivers.Batch:
        rows, guided = full_batch(requests, style.sampling.batch), self._guidance(style)
        texts = {"text": [row.text for row in rows], "tags": [style.tags] * len(rows)}
        prompts = {name: self._prompt(name, texts[name], style) for name in self._model.encoders}
        words, manner_B1D, predicted_BS = self._read(prompts, style.voice)

        originals = slice(None, None, len(guided) + 1)
        schedules: list[Schedule] = []
        if predicted_BS is None:
            bounds = [self._bounds(int(tokens), style) for tokens in prompts["text"].lengths_B[originals]]
        else:
            pairs = zip(texts["text"], np.asarray(predicted_BS)[originals], strict=True)
            schedules = [self._schedule(text, predicted_S, style.sampling.speed) for text, predicted_S in pairs]
            grace = math.ceil(_GRACE_SECONDS * self.frame_rate)
            bounds = [(schedule.frames, schedule.frames + grace) for schedule in schedules]
        least_B, limits_B = np.array(bounds, np.int32).T
        if style.seconds:
            limits_B = np.minimum(limits_B, math.ceil(style.seconds * self.frame_rate))

        capacity = length_bucket(int(limits_B.max()) + extra_steps(self._delays))
        timelines = [timeline(schedule.durations_S, capacity) for schedule in schedules]
        moments = tuple(map(np.stack, zip(*timelines, strict=True))) if timelines else None
        attended = [name for name in prompts if name != "text" or not self._model.aligned]
        blank = attended == list(guided)[-1:] and not style.negative
        state, context = self._begin(words, manner_B1D, moments, limits_B, capacity=capacity, blank=blank)
        draws = style.draws(rows, least_B, capacity, len(self._delays))
        timings = [schedule.words for schedule in schedules] or [()] * len(rows)
        return drivers.Batch(state, (context, draws), len(rows), dict(enumerate(map(Ticket, requests, timings))))

    def _runner(self, style: Style) -> drivers.Run:
        rules = style.rules(len(self._delays), list(self._guidance(style).values()))
        return functools.partial(
            self._advance, rules=rules, top_k=style.sampling.top_k, drawn=style.sampling.drawn_codebooks
        )

    def _steps(self, frames: int) -> int:
        return frames + max(self._delays)

    def _codes(self, row: loop.State) -> np.ndarray:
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

    def _decode(self, codes: list[np.ndarray]) -> list[Audio]:
        if self._model.channels == 1:
            return self.codec.decode(codes)
        left, right = (self.codec.decode([codes_TK[:, side::2] for codes_TK in codes]) for side in (0, 1))
        return [Audio(np.stack([a.samples, b.samples], axis=1), a.rate) for a, b in zip(left, right, strict=True)]
