"""Chooses the clips: runs of trusted words that begin and end in a pause."""

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sonax.decoding.forced import OUTSIDE
from sonax.segmenting.script import Break, Script
from sonax.segmenting.words import Said

# In seconds. An aligner marks each letter at one instant, so a word sounds for a while on either side of its letters.
_TAIL, _LEAD = (0.2, 0.44), (0.14, 0.34)  # a clip ends, and begins, at the quietest moment this far from its letters
_SURE_PAUSE, _LEAST_PAUSE = 0.3, 0.14  # between letters; the shorter must be quiet, as must any without a mark
_SMOOTHING, _AROUND = 0.1, 1.0
_QUIET_DECIBELS = 18  # below the loudest moment around

# A clip's costs.
_CUTS = {Break.NONE: 4.0, Break.CLAUSE: 2.0, Break.SENTENCE: -0.05}  # for each of its two ends
_TROUBLE_SECONDS, _NEAR_TROUBLE = 4.0, 6  # times as much inside a sentence, so near to a word that is left out
_USUAL_SECONDS, _LONG_PAUSE = (3.5, 12.0), 0.8
_A_SECOND_SHORT, _A_SECOND_LONG, _A_SECOND_OF_PAUSE, _A_SECOND_LOST = 1.5, 0.8, 1.5, 8.0


class Cut(NamedTuple):
    """A clip of the items from `first` up to `stop`, and its times in seconds."""

    first: int
    stop: int
    start: float
    end: float


class _Pause(NamedTuple):
    item: int  # the one after it
    end: float  # of a clip that comes before it
    start: float  # of one that comes after it
    seconds: float
    costs: tuple[float, float]  # of ending a clip here, and of beginning one


def cuts(
    items: Sequence[Said], script: Script, decibels_T: np.ndarray, step_seconds: float, seconds: tuple[float, float]
) -> list[Cut]:
    """The cheapest choice of clips whose lengths lie within `seconds`. Speech that none holds has its cost too."""
    pauses = _pauses(items, script, decibels_T, step_seconds)
    flaws = np.cumsum([0, *(bool(item.flaw) for item in items)]).tolist()
    jumps = np.cumsum([0, *(not item.follows for item in items)]).tolist()
    totals, choices = [0.0], [(0, False)]
    for last, pause in enumerate(pauses[1:], start=1):
        lost = _A_SECOND_LOST * step_seconds * (items[pause.item - 1].stop - items[pauses[last - 1].item].start)
        options, silence = [(totals[-1] + lost, last - 1, False)], 0.0
        for first in reversed(range(last)):
            item, length = pauses[first].item, pause.end - pauses[first].start
            if length > seconds[1] or flaws[pause.item] > flaws[item] or jumps[pause.item] > jumps[item + 1]:
                break
            if length >= seconds[0]:
                cost = pauses[first].costs[1] + pause.costs[0]
                cost += _A_SECOND_SHORT * max(_USUAL_SECONDS[0] - length, 0) + _A_SECOND_OF_PAUSE * silence
                options.append(
                    (totals[first] + cost + _A_SECOND_LONG * max(length - _USUAL_SECONDS[1], 0), first, True)
                )
            silence += max(pauses[first].seconds - _LONG_PAUSE, 0)
        total, first, kept = min(options)
        totals.append(total)
        choices.append((first, kept))

    chosen, last = [], len(pauses) - 1
    while last > 0:
        first, kept = choices[last]
        if kept:
            chosen.append(Cut(pauses[first].item, pauses[last].item, pauses[first].start, pauses[last].end))
        last = first
    return chosen[::-1]


def _pauses(items: Sequence[Said], script: Script, decibels_T: np.ndarray, step_seconds: float) -> list[_Pause]:
    """The places where a clip may begin or end. The two ends of the recording are among them."""
    if not items:
        return []
    size, around, total = round(_SMOOTHING / step_seconds) | 1, round(_AROUND / step_seconds), len(decibels_T)
    power_T = np.convolve(np.pad(10 ** (decibels_T / 10), size // 2, "edge"), np.ones(size) / size, "valid")

    def quietest(start: float, stop: float) -> int:
        """A step between these times, or the end of the recording that they lie beyond."""
        first, last = round(start / step_seconds), round(stop / step_seconds)
        return 0 if first <= 0 else total if last >= total else first + int(power_T[first : last + 1].argmin())

    pauses, troubles = [], [item.start * step_seconds for item in items[1:] if item.flaw or not item.follows]
    for number, (before, after) in enumerate(itertools.pairwise([None, *items, None])):
        start, stop = before.stop * step_seconds if before else -np.inf, after.start * step_seconds if after else np.inf
        breaks = [
            script.breaks_W[before.word] if before and before.word != OUTSIDE else Break.NONE,
            script.breaks_W[after.word - 1] if after and after.word != OUTSIDE else Break.NONE,
        ]
        if (gap := stop - start) > _TAIL[1] + _LEAD[1]:
            ending = quietest(start + _TAIL[0], start + _TAIL[1]) if before else 0
            beginning = quietest(stop - _LEAD[1], stop - _LEAD[0]) if after else total
        elif gap >= _LEAST_PAUSE - 1e-6:
            ending = beginning = min(quietest(start + gap / 3, stop - gap / 4), total - 1)
            loudest = power_T[max(ending - around, 0) : ending + around].max()
            if (gap < _SURE_PAUSE or not any(breaks)) and power_T[ending] > loudest * 10 ** (-_QUIET_DECIBELS / 10):
                continue
        else:
            continue
        end = ending * step_seconds
        near = bisect.bisect(troubles, end - _TROUBLE_SECONDS) < bisect.bisect(troubles, end + _TROUBLE_SECONDS)
        inside = (_NEAR_TROUBLE if near else 1) * (1.5 - min(gap, 1))  # a longer pause is a better place
        closing, opening = (_CUTS[kind] * (1 if kind == Break.SENTENCE else inside) for kind in breaks)
        pauses.append(_Pause(number, end, beginning * step_seconds, gap, (closing, opening)))
    return pauses
