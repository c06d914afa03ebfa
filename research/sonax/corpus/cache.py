"""A host's cache of what it has fetched from a bucket, and the threads that fetch ahead."""

import collections
import contextlib
import functools
import itertools
import math
import os
import queue
import shutil
import tempfile
import threading
from collections.abc import Callable, Hashable

from sonax.errors import InputError

VARIABLE = "SONAX_CACHE_GB"
_DEFAULT_BYTES = 20 * 10**9
_MOST_PIECES = 200_000
_FETCHERS = 16


class Cache:
    """Pieces of files, in one file of at most `size` bytes that is written round and round, over the oldest.

    That file has no name, so it goes with the process, however that ends.
    """

    def __init__(self, size: int):
        self.size, self._written = size, 0  # a position counts every byte that was ever written
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the cache)
        self._positions: collections.OrderedDict[Hashable, int] = collections.OrderedDict()
        self._coming: set[Hashable] = set()
        self._changed = threading.Condition()

    def read(self, key: Hashable, fetch: Callable[[], bytearray], start: int, stop: int) -> bytearray:
        """Part of a piece. One thread fetches a piece that is missing, and any others wait for it."""
        with self._changed:
            self._changed.wait_for(lambda: key not in self._coming)
            if key in self._positions:
                self._file.seek(self._positions[key] % self.size + start)
                self._file.readinto(part := bytearray(stop - start))
                return part
            self._coming.add(key)
        piece = None
        try:
            piece = fetch()
            return piece[start:stop]
        finally:
            with self._changed:
                self._coming.remove(key)
                self._changed.notify_all()
                if piece is not None and len(piece) <= self.size:
                    self._keep(key, piece)

    def _keep(self, key: Hashable, piece: bytearray) -> None:
        if len(piece) > (to_the_end := self.size - self._written % self.size):
            self._written += to_the_end
        position, self._written = self._written, self._written + len(piece)
        while self._positions and (
            next(iter(self._positions.values())) < self._written - self.size or len(self._positions) >= _MOST_PIECES
        ):
            self._positions.popitem(last=False)
        try:
            self._file.seek(position % self.size)
            self._file.write(piece)
            self._file.flush()
        except OSError as error:
            raise InputError(f"cannot write to {tempfile.gettempdir()} ({error}); lower {VARIABLE}") from error
        self._positions[key] = position


_starting = threading.Lock()


def shared() -> Cache:
    """The one cache of this process."""
    with _starting:
        return _cache(os.environ.get(VARIABLE, ""))


@functools.lru_cache(1)
def _cache(gigabytes: str) -> Cache:
    if not gigabytes:
        return Cache(min(_DEFAULT_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2))
    with contextlib.suppress(ValueError):
        if 0 < float(gigabytes) < math.inf:
            return Cache(math.ceil(float(gigabytes) * 1e9))
    raise InputError(f"{VARIABLE} must be a positive number of gigabytes, not {gigabytes!r}")


_turns = itertools.count()


def in_background(read: Callable[[], object], *, urgent: bool) -> None:
    """Runs a read only so that it fills the cache. If it fails, whoever needs those bytes will meet the error."""
    with _starting:
        _waiting().put((not urgent, next(_turns), read))


@functools.cache
def _waiting() -> queue.PriorityQueue:
    def work() -> None:
        while True:
            with contextlib.suppress(Exception):
                waiting.get()[-1]()

    waiting: queue.PriorityQueue = queue.PriorityQueue()
    for _ in range(_FETCHERS):
        threading.Thread(target=work, name="sonax-fetch", daemon=True).start()
    return waiting


os.register_at_fork(after_in_child=_cache.cache_clear)
os.register_at_fork(after_in_child=_waiting.cache_clear)
