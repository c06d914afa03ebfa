"""From a path through a script to what was said: each word's time, and whether it can be trusted."""

import dataclasses
import itertools

import numpy as np

from sonax.decoding.forced import OUTSIDE
from sonax.segmenting.following import Path
from sonax.segmenting.script import Script

UNWRITTEN, RETAKE, MISREAD = "not in the text", "retake", "differs from the text"

_LEAST_LETTERS = 10  # fewer, amid speech that is not in the script, match it by chance
_RETAKE_SECONDS = 120
_DOUBT = 24.0  # nats for one word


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
            first, last = steps[[0, -1]].tolist() if len(steps) else (start, start)
            items.append(Said(word, first, last + 1, "" if whole else MISREAD, before == word - 1 != OUTSIDE))
        elif len(steps):
            items.append(Said(OUTSIDE, int(steps[0]), int(steps[-1]) + 1, UNWRITTEN))
        before = word
    _mark_misread(items, path.costs_T)
    _mark_chance_matches(items, script)
    _mark_retakes(items, round(_RETAKE_SECONDS / step_seconds))
    return items


def _mark_misread(items: list[Said], costs_T: np.ndarray) -> None:
    """A cost between two words goes to the nearer."""
    middles = [0, *((a.stop + b.start) // 2 for a, b in itertools.pairwise(items))]
    for item, cost in zip(items, np.add.reduceat(costs_T, middles), strict=False):
        if cost > _DOUBT and not item.flaw:
            item.flaw = MISREAD


def _mark_chance_matches(items: list[Said], script: Script) -> None:
    starts = [number for number, item in enumerate(items) if not item.follows]
    for first, stop in itertools.pairwise([*starts, len(items)]):
        letters = script.starts_W[items[stop - 1].word + 1] - script.starts_W[items[first].word]
        if items[first].word != OUTSIDE and letters < _LEAST_LETTERS and len(starts) > 1:
            items[first:stop] = [Said(OUTSIDE, item.start, item.stop, UNWRITTEN) for item in items[first:stop]]


def _mark_retakes(items: list[Said], steps: int) -> None:
    """Where the same word of the script is said again soon after, only the last take counts."""
    latest: dict[int, Said] = {}
    for item in items:
        if item.word != OUTSIDE:
            if (earlier := latest.get(item.word)) and item.start - earlier.start < steps:
                earlier.flaw = RETAKE
            latest[item.word] = item
