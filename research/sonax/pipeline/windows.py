"""Batches of a corpus of any size, in bounded memory and with its data fetched ahead.

A large corpus is cut into *windows* of evenly spread shards. An epoch takes them in turn, and a task plans and
gathers each as if it were the whole corpus. So a batch still depends on nothing but the seed and the step.
"""

import bisect
import collections
import contextlib
import dataclasses
import functools
import gc
import hashlib
import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from sonax import files, hosts
from sonax.corpus.store import Prepared
from sonax.errors import InputError
from sonax.pipeline.dataset import Arrays, Batches
from sonax.pipeline.plan import Batch, Plan

FILE = "windows.json"

_SHARDS_A_STREAM = 8
_STEPS_AHEAD = 8
_CACHE_SHARE = 0.25  # the most that is fetched ahead of the step being read


class MakeBatches(Protocol):
    def __call__(self, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int) -> Batches: ...


def window_shards(data: Prepared, asked: int | None, row_multiple: int) -> int | None:
    """How many shards are shuffled together, or None if the corpus is small enough to be planned whole."""
    if asked:
        return asked if data.catalogue.shards > asked else None
    return max(data.catalogue.window_shards, _SHARDS_A_STREAM * row_multiple) if data.catalogue.is_large else None


def split_batches(
    make: MakeBatches,
    data: Prepared,
    split: str,
    *,
    shards: int | None,
    row_multiple: int,
    seed: int,
    run: Path | None = None,
) -> Batches:
    """With `shards`, the train split comes in windows of that size, whose numbers of steps are noted in `run`."""
    if shards and split == "train":
        windows = Windows(functools.partial(make, train=True, row_multiple=row_multiple), data, shards, seed, run)
        batches = Batches(windows, windows.gather, endless=True, transform=(first := windows.first.batches).transform)
        batches.read_ahead, batches.numpy_transform = windows.read_ahead, first.numpy_transform
    else:
        data = data.only(split) if shards else data
        batches = make(data, data.split(split), train=split == "train", row_multiple=row_multiple)
        if files.in_bucket(data.folder) and isinstance(batches.plan, Plan):
            batches.read_ahead = _StepsAhead(data, batches.plan, batches.endless)
    batches.lean = bool(shards)
    return batches


class _StepsAhead:
    """Has a host's examples of the next few steps fetched, each step once."""

    def __init__(self, data: Prepared, plan: Plan, endless: bool):
        self._data, self._plan, self._endless = data, plan, endless
        self._asked: dict[tuple[int, int], range] = {}

    def __call__(self, step: int, host: int, hosts: int) -> None:
        def examples(steps: range) -> np.ndarray:
            return self._plan.examples_of(steps, host, hosts) % len(self._data)

        each_step = max(self._data.cache_share(examples(range(step, step + 1))), 1e-9)
        stop = step + 1 + min(int(_CACHE_SHARE / each_step), _STEPS_AHEAD)
        if not self._endless:
            stop = min(stop, (step // self._plan.steps_per_epoch + 1) * self._plan.steps_per_epoch)
        asked = self._asked.get((host, hosts), range(0))
        start = asked.stop if asked.start <= step <= asked.stop else step
        self._asked[host, hosts] = range(step - _STEPS_AHEAD, max(start, stop))  # threads come in no fixed order
        self._data.prefetch(examples(range(start, stop)))


class _Window:
    """Planned by whichever thread first needs it."""

    def __init__(self, make: Callable[..., Batches], data: Prepared, first: "_Window | None"):
        self.data, self._make, self._first = data, make, first
        self._lock, self._expected = threading.Lock(), dict[tuple[int, int], int]()

    def planned(self) -> "_Window":
        with self._lock:
            if not hasattr(self, "steps"):
                self.batches = self._make(self.data, np.arange(len(self.data)))
                if not isinstance(plan := self.batches.plan, Plan):
                    raise InputError("a corpus this large needs a plan from `sonax.pipeline.plan`")
                self.plan: Plan = plan
                plan.make_window(self.data.homes, self._first.plan if self._first else None)
                self.steps_ahead = _StepsAhead(self.data, plan, endless=False)
                self.steps: int = plan.steps_per_epoch
        return self

    def expect(self, epoch: int, host: int, hosts: int) -> None:
        with self._lock:
            if self._expected.get((host, hosts), -1) != epoch:
                self._expected[host, hosts] = epoch
                steps = range(epoch * self.steps, (epoch + 1) * self.steps)
                self.data.expect(self.plan.examples_of(steps, host, hosts) % len(self.data))


class Windows:
    """The plan of a whole corpus, of which only the first, the current and the next window are in memory.

    A window's number of steps is known once it has been planned. So the first visit to a step plans the windows
    before it, though never more than an epoch's, unless the run has a note of them. Until then `steps_per_epoch` is
    an estimate. `shapes` and `padding_share` are those of the first window.
    """

    def __init__(self, make: Callable[..., Batches], data: Prepared, shards: int, seed: int, run: Path | None):
        self._make, self._data, self._shards = make, data, _cut(data, shards, seed)
        self.first = _Window(make, data.window(self._shards[0]), None).planned()
        self.shapes, self.padding_share = self.first.plan.shapes, self.first.plan.padding_share
        self._recent, self._lock = functools.lru_cache(3)(self._unplanned), threading.RLock()
        self._visited: dict[tuple[int, int], Any] = collections.defaultdict(lambda: collections.deque(maxlen=2))
        examples = self.first.plan.examples_of(range(self.first.steps), 0, 1)
        planned = [data.index["fingerprint"], shards, seed, self.shapes, self.first.steps, examples.tolist()]
        self._note, self._key = run and run / FILE, hashlib.sha256(json.dumps(planned).encode()).hexdigest()[:16]
        self._ends = self._noted() or [self.first.steps]  # the step of an epoch at which each window has ended

    @property
    def steps_per_epoch(self) -> int:
        sizes = np.cumsum(list(map(len, self._shards)))
        return round(self._ends[-1] * sizes[-1] / sizes[len(self._ends) - 1])

    def batch(self, step: int) -> Batch:
        """Its numbers are those of the whole folder."""
        window, epoch, _, own_step = self._find(step)
        batch, numbers = window.plan.batch(own_step), window.data.numbers
        rows = [row // len(numbers) * len(self._data) + numbers[row % len(numbers)] for row in batch.rows]
        return dataclasses.replace(batch, rows=rows, epoch=epoch)

    def gather(self, rows: list[np.ndarray], shape: tuple[int, ...], step: int) -> Arrays:
        window, size = self._find(step)[0], len(self._data)
        own = [row // size * len(window.data) + np.searchsorted(window.data.numbers, row % size) for row in rows]
        return window.batches.gather(own, shape, step)

    def read_ahead(self, step: int, host: int, hosts: int) -> None:
        """Fetches this host's share of the step's window, and has the next window planned and fetched meanwhile."""
        window, epoch, number, own_step = self._find(step)
        window.expect(epoch, host, hosts)
        if files.in_bucket(self._data.folder):
            window.steps_ahead(own_step, host, hosts)
        later_epoch, following = divmod(epoch * len(self._shards) + number + 1, len(self._shards))

        def prepare(window: _Window) -> None:
            with contextlib.suppress(Exception):  # it comes again at the step that needs this window
                window.planned().expect(later_epoch, host, hosts)
            if self._data.catalogue.is_large:
                gc.collect()  # a task's batches may refer to themselves, which would keep old windows for long

        with self._lock:
            if (epoch, number) not in (visited := self._visited[host, hosts]):
                visited.append((epoch, number))
                threading.Thread(target=prepare, args=[self._window(following)], name="sonax-window").start()

    def _unplanned(self, number: int) -> _Window:
        return _Window(self._make, self._data.window(self._shards[number]), self.first)

    def _window(self, number: int) -> _Window:
        with self._lock:
            return self._recent(number) if number else self.first

    def _find(self, step: int) -> tuple[_Window, int, int, int]:
        """A step's window, its epoch, that window's number, and the step in that window's own plan."""
        with self._lock:
            known = len(self._ends)
            while len(self._ends) < len(self._shards) and self._ends[-1] <= step:
                self._ends.append(self._ends[-1] + self._window(len(self._ends)).planned().steps)
            if len(self._ends) > known and self._note and not hosts.index():
                files.write_text(self._note, json.dumps({"of": self._key, "ends": self._ends}))
            epoch, step = divmod(int(step), self._ends[-1])
            number = bisect.bisect(self._ends, step)
            start, end = [0, *self._ends][number : number + 2]
        if (window := self._window(number).planned()).steps != end - start:
            raise InputError(f"{self._note} does not describe this run's batches; delete it")
        return window, epoch, number, epoch * window.steps + step - start

    def _noted(self) -> list[int]:
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            note: Any = self._note and json.loads(self._note.read_bytes())
            return note["ends"] if note["of"] == self._key else []
        return []


def _cut(data: Prepared, size: int, seed: int) -> list[np.ndarray]:
    """Each window's shards, in a random order. The first window settles the shapes, so it has the longest examples."""
    catalogue, rng = data.catalogue, np.random.default_rng(seed)
    if not len(shards := catalogue.shards_with("train")):
        raise InputError(f"{data.folder} has no training rows")
    count = -(-len(shards) // size)
    window_S = rng.permutation(count)[np.arange(len(shards)) % count]
    window_S[np.isin(shards, catalogue.shard_of(catalogue.summary.longest))] = 0
    return [rng.permutation(shards[window_S == window]) for window in np.unique(window_S)]
