"""Clocks, and a row of the table."""

import dataclasses
import itertools
import time

from sonax import corpus

REAL_TIME = "x real time"


@dataclasses.dataclass(frozen=True)
class Row:
    job: str
    unit: str  # a time if it is "s" or "ms", else a rate
    ours: float
    peers: dict = dataclasses.field(default_factory=dict)
    note: str = ""

    def cells(self):
        peer = ratio = ""
        if self.peers:
            times = self.unit.split()[0] in ("s", "ms")
            name = (min if times else max)(self.peers, key=self.peers.get)
            peer = f"{name} {figure(self.peers[name])}"
            ratio = f"{(self.ours / self.peers[name]) ** (-1 if times else 1):.1f}x"
        return self.job, self.unit, figure(self.ours), peer, ratio, self.note


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def timed(run, repeats=1, warm=None):
    """The best wall time, after a warm-up by `warm` or else by `run` itself, and the last result."""
    (warm or run)()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def in_turn(runs, repeats):
    """`timed` for each of several, in two turns, so that a machine whose speed drifts favours none."""
    first, second = ([timed(run, repeats) for run in runs] for _ in range(2))
    return [(min(early, late), result) for (early, _), (late, result) in zip(first, second, strict=True)]


def speed(run, repeats=2):
    """Times real time, of a function that returns the seconds of audio that it handled."""
    seconds, audio = timed(run, repeats)
    return audio / seconds


def recordings(folder, count, rate):
    clips = itertools.islice(corpus.load(corpus.read(folder)), count)
    return [clip.audio.resample(rate).samples for clip in clips]
