"""Follows a speaker through a script of any length, in memory that does not grow with it.

The aligner's own guess at half a minute of speech is looked up in the script. That half minute is then aligned with
the passages found, and with the one where the speaker was last.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from sonax.decoding.ctc import collapse
from sonax.decoding.forced import OUTSIDE, Letters, best_states
from sonax.segmenting.hearing import Heard
from sonax.segmenting.script import Script
from sonax.text.letters import LetterTokenizer
from sonax.tuning.shapes import padded

_STEPS, _SETTLED = 2048, 1536  # aligned at a time, and how many of them are final
_BEHIND, _AHEAD, _MARGIN = 200, 900, 100  # letters: around the last place, and around a passage that was found
_GRAM, _COMMON, _DRIFT, _PASSAGES, _LEAST_VOTES = 6, 64, 32, 8, 3

# Costs, in nats.
_WORST = 10.0  # of one step, however sure the aligner is of another letter
_OUTSIDE_LETTER, _OUTSIDE_TRANSCRIPT = 3.0, 6.0
_WILDCARD_LETTER = 0.5
_JUMPS = np.array([16.0, 12.0, 7.0], np.float32)  # to leave the script or come back to it, by the `Break` there


class Path(NamedTuple):
    """For each step of a recording."""

    letters_T: np.ndarray  # the script's letter that is said, or else the last that was; or OUTSIDE
    sounding_T: np.ndarray  # whether a letter is said, of the script or outside it
    costs_T: np.ndarray  # how much likelier the aligner finds its own guess, in nats
    guesses_T: np.ndarray
    decibels_T: np.ndarray


class Follower:
    """A script that was `transcribed` from this very speech is left less readily, even if it fits badly."""

    def __init__(self, script: Script, tokenizer: LetterTokenizer, blank: int, *, transcribed: bool = False):
        self._outside = _OUTSIDE_TRANSCRIPT if transcribed else _OUTSIDE_LETTER
        self._script, self._blank = script, blank
        self._silent_V = np.array([not tokenizer.is_letter(symbol) for symbol in tokenizer.symbols])
        grams_L = _grams(script.ids_L)
        self._places_L = np.argsort(grams_L, kind="stable")
        self._grams_L = grams_L[self._places_L]

    def follow(self, blocks: Iterable[Heard], step_seconds: float) -> Path:
        parts, state, place, done = [], OUTSIDE, 0, 0
        for (scores_TV, decibels_T), settled in _overlapping(blocks):
            guesses_T = scores_TV.argmax(1)
            spoken_T = ~self._silent_V[guesses_T]
            scores_TV = np.column_stack([np.maximum(scores_TV, -_WORST), -_WILDCARD_LETTER * spoken_T])
            scores_TV[:, self._blank] = scores_TV[:, :-1][:, self._silent_V].max(1)  # a space is as good as a blank
            guess = collapse(np.where(spoken_T, guesses_T, self._blank), self._blank)
            places_L, letters = self._passages(np.array(guess, np.int32), place, done * step_seconds)
            start = OUTSIDE if state == OUTSIDE else 2 * int(np.searchsorted(places_L, state // 2)) + state % 2
            arrays = (padded([x], _STEPS, np.float32)[0] for x in (scores_TV, -self._outside * spoken_T))
            states_T = np.asarray(best_states(*arrays, letters, start, self._blank))[:settled]

            inside_T, on_letter_T = states_T != OUTSIDE, states_T % 2 == 0
            letters_T = np.where(inside_T, places_L[states_T // 2], OUTSIDE).astype(np.int32)
            ids_T = np.where(on_letter_T, letters.ids_L[states_T // 2], self._blank)
            costs_T = -scores_TV[np.arange(settled), ids_T] * inside_T
            sounding_T = np.where(inside_T, on_letter_T & (ids_T != self._script.wildcard), False)
            sounding_T |= spoken_T[:settled] & (~inside_T | (ids_T == self._script.wildcard))
            parts.append(
                (letters_T, sounding_T, np.float32(costs_T), np.int32(guesses_T[:settled]), decibels_T[:settled])
            )
            state = 2 * int(letters_T[-1]) + int(states_T[-1] % 2) if inside_T[-1] else OUTSIDE
            place, done = int(letters_T[inside_T][-1]) if inside_T.any() else place, done + settled
        return Path(*map(np.concatenate, zip(*parts, strict=True)))

    def _passages(self, guess_L: np.ndarray, place: int, seconds: float) -> tuple[np.ndarray, Letters]:
        """The places of the letters that may be said next, and their costs."""
        script, starts_W = self._script, self._script.starts_W
        spans = [(place - _BEHIND, place + _AHEAD), *self._found(guess_L, place)]
        if not np.isnan(script.hints_W[0]):
            cued = starts_W[np.searchsorted(script.hints_W, seconds)]
            spans.append((cued - _BEHIND, cued + _AHEAD))
        bounds = np.clip(np.searchsorted(starts_W, spans, "right") - [1, 0], 0, len(script.words))
        words_W = np.unique(np.concatenate([np.arange(*pair) for pair in bounds]))
        sizes_W = starts_W[words_W + 1] - starts_W[words_W]
        firsts_W = sizes_W.cumsum() - sizes_W
        places_L = np.repeat(starts_W[words_W] - firsts_W, sizes_W) + np.arange(sizes_W.sum())

        # Of two passages that say the same, the nearer wins: by its cue if it has one, and else in the text.
        away_W = abs(script.hints_W[words_W] - seconds) / 60
        away_W = np.where(np.isnan(away_W), abs(starts_W[words_W] - place) / _AHEAD, away_W)
        size = max(2048, 1 << (len(places_L) - 1).bit_length())
        enter_L, leave_L = np.full((2, size), np.inf, np.float32)
        enter_L[firsts_W] = _JUMPS[script.breaks_W[words_W - 1]] + away_W / (1 + away_W)
        leave_L[firsts_W + sizes_W - 1] = _JUMPS[script.breaks_W[words_W]]
        follows_L = padded([np.diff(places_L, prepend=-2) == 1], size, bool)[0]
        return places_L, Letters(padded([script.ids_L[places_L]], size)[0], follows_L, enter_L, leave_L)

    def _found(self, guess_L: np.ndarray, place: int) -> Iterator[tuple[int, int]]:
        """The passages that share most runs of letters with the guess, at a steady offset from it."""
        firsts_G, stops_G = (np.searchsorted(self._grams_L, _grams(guess_L), side) for side in ("left", "right"))
        hits = [
            (hit, (hit - at) // _DRIFT)
            for at, (first, stop) in enumerate(zip(firsts_G, stops_G, strict=True))
            if stop - first <= _COMMON
            for hit in self._places_L[first:stop].tolist()
        ]
        places_H, offsets_H = np.array(hits, np.int64).reshape(-1, 2).T
        offsets, votes = np.unique(offsets_H, return_counts=True)
        best = np.lexsort((abs(offsets * _DRIFT - place), -votes))[:_PASSAGES]
        for offset in offsets[best[votes[best] >= _LEAST_VOTES]]:
            yield places_H[offsets_H == offset].min() - _MARGIN, places_H[offsets_H == offset].max() + _MARGIN


def _overlapping(blocks: Iterable[Heard]) -> Iterator[tuple[Heard, int]]:
    """Runs of at most `_STEPS`, each with how many of its steps the next does not repeat."""
    held: Heard | None = None
    for block in blocks:
        held = Heard(*map(np.concatenate, zip(held, block, strict=True))) if held else block
        while len(held.decibels_T) > _STEPS:
            yield Heard(*(x[:_STEPS] for x in held)), _SETTLED
            held = Heard(*(x[_SETTLED:] for x in held))
    if held:
        yield held, len(held.decibels_T)


def _grams(ids_L: np.ndarray) -> np.ndarray:
    """A hash of the `_GRAM` letters from each place on."""
    hashes_L = np.zeros(max(len(ids_L) - _GRAM + 1, 0), np.uint64)
    for offset in range(_GRAM):
        hashes_L = hashes_L * np.uint64(1_000_003) + ids_L[offset : offset + len(hashes_L)].astype(np.uint64)
    return hashes_L
