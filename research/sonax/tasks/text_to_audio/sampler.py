"""Samples codes from the codec language model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from sonax.audio.wave import Audio
from sonax.decoding import loop
from sonax.decoding.shapes import full_batch, length_bucket, padded
from sonax.errors import InputError
from sonax.layers.weights import compiled
from sonax.models.codec_lm import CodecLm
from sonax.tasks.audio.recipe import AudioRecipe
from sonax.tasks.audio.speech import Request, Style, Take, Word
from sonax.tasks.audio.synthesiser import Synthesiser
from sonax.tasks.bundle import Bundle
from sonax.tasks.text_to_audio import programs
from sonax.text.spelling import SpellingTokenizer
from sonax.text.t5 import T5Tokenizer
from sonax.tokens.delay import extra_steps, undelay
from sonax.tokens.timeline import timeline

_GRACE_SECONDS = 0.4  # how long after its text an aligned model has to end
_LEAST_SOUND_SECONDS = 0.04


class CodecLmSynthesiser(Synthesiser):
    def __init__(self, config: AudioRecipe, bundle: Bundle, skeleton: CodecLm):
        super().__init__(config, bundle)
        self._model, self._delays, self.ends = skeleton.config, skeleton.delays, skeleton.config.ends
        weights = jax.device_put(dict(bundle.weights))
        self._read = compiled(programs.read, skeleton, weights)
        self._begin = compiled(programs.begin, skeleton, weights, static=("capacity",))
        self._advance = compiled(programs.advance, skeleton, weights, static=("top_k",), donate=(0,))

    def style(self, **options: Any) -> Style:  # type: ignore[override]
        style, model = super().style(**options), self._model
        if style.tags and not model.tags:
            raise InputError("this model takes no tags")
        if style.sampling.speed != 1 and not model.aligned:
            raise InputError("only an aligned model can change its speed")
        if style.negative and (
            (model.aligned and not model.tags) or self._negated not in self._guidance(style)
        ):
            raise InputError(
                "a negative prompt needs tags, or text that is not aligned, with guidance above 1"
            )
        return style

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
        ids, weights = zip(
            *(hidden if copy == name else row for row in map(encode, texts) for copy in copies), strict=True
        )
        length = length_bucket(max(map(len, ids)), least=64 if self._model.aligned and name == "text" else 16)
        weights_BS = padded(weights, length, np.float32, fill=1)
        lengths_B = np.array(list(map(len, ids)), np.int32)
        return programs.Prompt(
            padded(ids, length), lengths_B, weights_BS if (weights_BS != 1).any() else None
        )  # type: ignore[arg-type]

    def _sample(
        self, requests: Sequence[Request], style: Style, marks: Iterable[int]
    ) -> Iterator[list[Take]]:
        rows, scales = full_batch(requests, style.sampling.batch), self._guidance(style)
        texts = {"text": [row.text for row in rows], "tags": [style.tags] * len(rows)}
        prompts = {name: self._prompt(name, texts[name], style) for name in self._model.encoders}
        words, predicted_BS = self._read(prompts, style.voice)

        own = slice(None, None, len(scales) + 1)
        durations, timings = [], [()] * len(rows)
        if predicted_BS is None:
            bounds = [self._bounds(int(tokens), style) for tokens in prompts["text"].lengths_B[own]]
        else:
            planned = map(
                self._schedule,
                texts["text"],
                np.asarray(predicted_BS)[own],
                [style.sampling.speed] * len(rows),
            )
            durations, timings = map(list, zip(*planned, strict=True))
            frames = [round(float(durations_S.sum())) for durations_S in durations]
            bounds = [(count, count + math.ceil(_GRACE_SECONDS * self.frame_rate)) for count in frames]
        least_B, limits_B = np.array(bounds, np.int32).T
        if style.seconds:
            limits_B = np.minimum(limits_B, math.ceil(style.seconds * self.frame_rate))
        capacity = length_bucket(int(limits_B.max()) + extra_steps(self._delays))
        moments = tuple(map(np.stack, zip(*(timeline(d, capacity) for d in durations), strict=True))) or None
        state, context = self._begin(words, style.voice, moments, limits_B, capacity=capacity)

        rules = style.rules(rows, least_B, capacity, len(self._delays), list(scales.values()))

        def run(state: loop.State, until: int) -> loop.State:
            return self._advance(state, context, rules, np.int32(until), top_k=style.sampling.top_k)

        for tokens_BTK, frames_B, ended_B in loop.stages(run, state, marks, max(self._delays)):
            codes = (undelay(tokens_BTK[row], self._delays, frames_B[row]) for row in range(len(requests)))
            yield list(map(Take, codes, ended_B.tolist(), timings))

    def _schedule(
        self, text: str, predicted_S: np.ndarray, speed: float
    ) -> tuple[np.ndarray, tuple[Word, ...]]:
        """Each token's duration, adding up to whole frames, and when each word is spoken. No sound is skipped."""
        assert isinstance(self.tokenizer, SpellingTokenizer)
        spelling = self.tokenizer.spell(text)
        least_S = np.where(
            np.array(self.tokenizer.silent)[spelling.ids], 0, _LEAST_SOUND_SECONDS * self.frame_rate
        )
        durations_S = np.clip(
            np.nan_to_num(predicted_S[: len(spelling.ids)]) / speed, least_S / speed, 2 * self.frame_rate
        )
        durations_S[-1] += -durations_S.sum() % 1
        seconds_S = np.cumsum(np.append(0, durations_S)) / self.frame_rate
        words = (
            Word(word.text, float(seconds_S[word.start]), float(seconds_S[word.stop]))
            for word in spelling.words
        )
        return durations_S, tuple(words)

    def _decode(self, codes: list[np.ndarray]) -> list[Audio]:
        if (channels := self._model.channels) == 1:
            return self.codec.decode(codes)
        sides = [
            self.codec.decode([codes_TK[:, side::channels] for codes_TK in codes]) for side in range(channels)
        ]
        return [
            Audio(np.stack([side.samples for side in clip], axis=1), self.codec.rate)
            for clip in zip(*sides, strict=True)
        ]
