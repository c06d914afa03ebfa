"""When each word is said: from a CTC head's path, or else from where the decoder looks."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
import regex

from sonax.decoding import ctc, warping
from sonax.decoding.whisper import Controls
from sonax.tasks.base import Model
from sonax.tasks.speech_to_text import programs
from sonax.tasks.speech_to_text.searcher import Request
from sonax.tasks.speech_to_text.transcript import Word
from sonax.tasks.speech_to_text.windows import Window
from sonax.text.subtitles import UNSPACED
from sonax.tuning.shapes import length_bucket, padded

_REACH_SECONDS = 0.8  # how far a token's sound may lie from its peak
_SHORTEST_WORD_SECONDS = 0.02
_MARK_SECONDS = 0.1
_FARTHEST_SECONDS = 0.6  # that a word's edge moves to meet a pause
_WORD_IN_UNSPACED = regex.compile(rf"(?=[\p{{L}}\p{{N}}])(?:(?<={UNSPACED})|(?<=[\p{{L}}\p{{N}}]){UNSPACED})")


class TokenTimes(NamedTuple):
    """In seconds."""

    starts_U: np.ndarray
    ends_U: np.ndarray
    peaks_U: np.ndarray  # the moment that is most surely the token's
    odds_U: np.ndarray


class Timer:
    def __init__(self, model: Model, controls: Controls | None, step_seconds: float):
        self._module, self._model, self._step = model.module, model.config.model, step_seconds
        self._writable = model.module.end_id + 1 if controls else model.task.metadata["vocabulary"]
        self._heads = controls.alignment_heads if controls else ()
        if decoder := self._model.decoder:
            layers, heads = decoder.stack.layers, decoder.stack.heads
            # A distilled model may list its teacher's heads. OpenAI's default is all those of the upper half.
            if not self._heads or any(layer >= layers or head >= heads for layer, head in self._heads):
                self._heads = tuple((layer, head) for layer in range(layers // 2, layers) for head in range(heads))

    def tokens(self, request: Request, tokens: list[int], *, lead: float, odds: bool) -> TokenTimes:
        """Times `tokens`, which follow the request's prefix. `lead` is when the first step starts."""
        *steps, odds_U = self._by_ctc(request, tokens) or self._by_attention(request, tokens, odds)
        starts_U, ends_U, peaks_U = lead + np.array(steps) * self._step
        return TokenTimes(starts_U, ends_U, peaks_U, odds_U)

    def _by_ctc(self, request: Request, tokens: list[int]) -> tuple[np.ndarray, ...] | None:
        if not self._model.ctc or (self._model.decoder and ctc.steps_needed(np.array(tokens)) > request.steps):
            return None
        ids_U = padded([[self._module.end_id, *tokens]], length_bucket(len(tokens) + 1))[0]
        scores_SU = np.asarray(programs.ctc_scores(self._module, request.memory, ids_U))[: request.steps]
        starts_U, ends_U = ctc.token_spans(scores_SU[:, 1 : len(tokens) + 1], scores_SU[:, 0], np.array(tokens))
        odds_U = np.exp([scores_SU[a:b, n].max() for n, (a, b) in enumerate(zip(starts_U, ends_U, strict=True), 1)])
        return starts_U, ends_U, (starts_U + ends_U) / 2, odds_U

    def _by_attention(self, request: Request, tokens: list[int], odds: bool) -> tuple[np.ndarray, ...]:
        targets = [*request.prefix, *tokens, self._module.end_id]
        weights_US, standard_US, odds_U = jax.device_get(
            programs.attention(
                self._module,
                request.memory,
                padded([targets], -(-len(targets) // 64) * 64)[0],
                np.array([len(targets), request.steps], np.int32),
                heads=self._heads,
                writable=self._writable * odds,
                rounded=request.rounded,
            )
        )
        text = np.s_[len(request.prefix) : len(targets), : request.steps]  # with the end, which takes what follows
        edges_U = warping.entries(warping.median_filter(standard_US[text], 7))
        spans = zip(weights_US[text], edges_U, edges_U[1:], strict=False)
        peaks_U = np.array([start + weights_S[start : end + 1].argmax() + 0.5 for weights_S, start, end in spans])
        reach = _REACH_SECONDS / self._step
        starts_U, ends_U = np.maximum(edges_U[:-1], peaks_U - reach), np.minimum(edges_U[1:], peaks_U + reach)
        return starts_U, ends_U, peaks_U, odds_U[text[0]][:-1] if odds else np.ones(len(tokens))


def words(texts: Sequence[str], times: TokenTimes, window: Window) -> list[Word]:
    """The words of a text, each with the space before it, from the text as it stands after each of its tokens.

    In a script without spaces, each token that starts a character starts a word.
    """
    text = texts[-1]
    reached_U = np.maximum.accumulate([len(os.path.commonprefix([so_far, text])) for so_far in texts])
    cuts = {0, len(text), *(match.start() for match in regex.finditer(r"(?<=\S)\s+(?=\S*[\p{L}\p{N}])", text))}
    cuts |= {at for at in reached_U.tolist() if _WORD_IN_UNSPACED.match(text, at)}
    found = []
    for start, end in zip(order := sorted(cuts), order[1:], strict=False):
        if said := regex.search(r"\w(.*\w)?", text[start:end]) or regex.search(r"\S+", text[start:end]):
            first, last = np.searchsorted(reached_U, [start + said.start() + 1, start + said.end()])
            confidence = round(float(times.odds_U[first : last + 1].mean()), 3)
            found.append(Word(times.starts_U[first], times.ends_U[last], text[start:end], confidence))
    return _between_pauses(found, window)


def _between_pauses(words: list[Word], window: Window) -> list[Word]:
    """Gives each pause to the gap between words that fits it best, so that words start and end with their sound."""
    ends_G = np.array([0, *(word.end for word in words)], float)
    starts_G = np.array([*(word.start for word in words), window.seconds], float)
    marked_G = np.array([True, *(not word.text[-1].isalnum() for word in words[:-1]), True][: len(ends_G)])
    taken: dict[int, tuple[float, float]] = {}
    for first, last in window.pauses.tolist():
        overlaps_G = np.minimum(starts_G, last) - np.maximum(ends_G, first)
        gap = int((overlaps_G + 0.15 * marked_G).argmax())
        gap = 0 if first == 0 else len(words) if last >= window.seconds else gap
        if overlaps_G[gap] > -min(last - first + 0.3 * marked_G[gap], _FARTHEST_SECONDS):
            taken[gap] = (taken.get(gap, [first])[0], last)
    starts_G -= np.clip(starts_G - ends_G, 0, _MARK_SECONDS)  # a mark has no sound, so it takes some of the next word's
    for gap, (first, last) in taken.items():  # Speech that no word accounts for may lie between a word and a pause.
        ends_G[gap] = first if first < ends_G[gap] + _FARTHEST_SECONDS else ends_G[gap]
        starts_G[gap] = last if last > starts_G[gap] - _FARTHEST_SECONDS else starts_G[gap]
    # A word that had been put inside a pause is pushed out of it, and pushes its neighbours.
    edges = np.stack([starts_G[:-1], ends_G[1:]], axis=1).ravel()
    least = np.arange(1, len(edges) + 1) // 2 * _SHORTEST_WORD_SECONDS
    edges -= least
    for gap in taken:
        if gap < len(words):
            edges[2 * gap :] = np.maximum(edges[2 * gap :], edges[2 * gap])
    edges = np.minimum.accumulate(edges[::-1])[::-1] + least
    return [
        Word(a, b, word.text, word.confidence)
        for (a, b), word in zip(edges.reshape(-1, 2).tolist(), words, strict=True)
    ]
