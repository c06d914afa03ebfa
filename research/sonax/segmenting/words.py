"""From a path through a script to what was said: each word's time, and whether it can be trusted."""

import dataclasses
import itertools

import numpy as np

from sonax.decoding.forced import OUTSIDE
from sonax.segmenting.following import Path
from sonax.segmenting.script import Script

UNWRITTEN, RETAKE, MISREAD = "not in the text", "retake", "differs from the text"

_LEAST_LETTERS, _NEIGHBOURS, _RETAKE_SECONDS = 10, 40, 120
_LONGEST_GAP = 0.6  # seconds between two letters of a word; a longer one hides other speech
_WORD_COST, _LETTER_COST = 9.0, 1.5  # nats: what a word that is read as written may cost, in clear speech
_UNCLEAREST, _FORGIVEN = 3.0, 4.0


@dataclasses.dataclass
class Said:
    """A word of the script, or a stretch of speech outside it, from its first letter's step to after its last's."""

    word: int
    start: int
    stop: int
    flaw: str = ""
    follows: bool = False  # whether it goes straight on from the word before


def said(path: Path, script: Script, step_seconds: float) -> list[Said]:
    words_T = np.searchsorted(script.starts_W, path.letters_T, "right") - 1
    edges = [0, *(np.flatnonzero(np.diff(words_T)) + 1).tolist(), len(words_T)]
    items, before = [], OUTSIDE
    for start, stop in itertools.pairwise(edges):
        word, steps = int(words_T[start]), start + np.flatnonzero(path.sounding_T[start:stop])
        if word != OUTSIDE:
            whole = path.letters_T[stop - 1] + 1 == script.starts_W[word + 1]  # or the recording ends within it
            whole &= np.diff(steps).max(initial=0) * step_seconds < _LONGEST_GAP or script.is_several(word)
            first, last = steps[[0, -1]].tolist() if len(steps) else (start, start)
            items.append(Said(word, first, last + 1, "" if whole else MISREAD, before == word - 1 != OUTSIDE))
        elif len(steps):
            items.append(Said(OUTSIDE, int(steps[0]), int(steps[-1]) + 1, UNWRITTEN))
        before = word
    if items:
        letters_N = np.array(
            [0 if item.word == OUTSIDE else np.ptp(script.starts_W[item.word :][:2]) for item in items]
        )
        middles = [0, *((a.stop + b.start) // 2 for a, b in itertools.pairwise(items))]
        costs_N = np.add.reduceat(path.costs_T, middles)  # one between two words goes to the nearer
        unclear_N = _around(np.minimum(costs_N, _UNCLEAREST * letters_N)) / (_around(letters_N) + 1)
        _mark_misread(items, costs_N, letters_N, unclear_N)
        _mark_chance_matches(items, letters_N, unclear_N)
        _mark_retakes(items, round(_RETAKE_SECONDS / step_seconds))
    return items


def _around(values_N: np.ndarray) -> np.ndarray:
    return np.convolve(np.pad(values_N, _NEIGHBOURS), np.ones(2 * _NEIGHBOURS + 1), "valid")


def _mark_misread(items: list[Said], costs_N: np.ndarray, letters_N: np.ndarray, unclear_N: np.ndarray) -> None:
    """`unclear_N` is what a letter costs around each word. Where that is much, as in noise, more is forgiven."""
    allowed_N = _WORD_COST + _LETTER_COST * letters_N + _FORGIVEN * unclear_N * (letters_N + 4)
    for number in np.flatnonzero(costs_N > allowed_N):
        items[number].flaw = items[number].flaw or MISREAD


def _mark_chance_matches(items: list[Said], letters_N: np.ndarray, unclear_N: np.ndarray) -> None:
    """A few words amid other speech fit some part of a long script by chance, and more do where speech is unclear."""
    starts = [number for number, item in enumerate(items) if not item.follows]
    for first, stop in itertools.pairwise([*starts, len(items)]) if len(starts) > 1 else ():
        if letters_N[first:stop].sum() < _LEAST_LETTERS * (1 + 2 * unclear_N[first]):
            items[first:stop] = [Said(OUTSIDE, item.start, item.stop, UNWRITTEN) for item in items[first:stop]]


def _mark_retakes(items: list[Said], steps: int) -> None:
    """Where the same word of the script is said again soon after, only the last take counts."""
    latest: dict[int, Said] = {}
    for item in items:
        if item.word != OUTSIDE:
            if (earlier := latest.get(item.word)) and item.start - earlier.start < steps:
                earlier.flaw = RETAKE
            latest[item.word] = item
