"""Clocks, and a row of the table."""

import dataclasses
import itertools
import statistics
import time
import timeit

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


def in_turn(runs, rounds):
    """Each one's median time and its result, after a warm-up. They take turns, since a machine's speed drifts."""
    results = [run() for run in runs]
    times = [[timeit.timeit(run, "gc.enable()", number=1) for run in runs] for _ in range(rounds)]
    return list(zip(map(statistics.median, zip(*times, strict=True)), results, strict=True))


def speed(run, repeats=2):
    """Times real time, of a function that returns the seconds of audio that it handled."""
    seconds, audio = timed(run, repeats)
    return audio / seconds


def recordings(folder, count, rate):
    clips = itertools.islice(corpus.load(corpus.read(folder)), count)
    return [clip.audio.resample(rate).samples for clip in clips]
