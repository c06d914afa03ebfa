"""Cuts work into blocks, and runs compiled programs on them side by side.

Each of a host's devices is a lane. A lone CPU has several, since one XLA program keeps its cores busy only inside large
products, and others fill the gaps.
"""

import functools
import heapq
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

# For a program with an FFT. From JAX 0.11 on an FFT waits for helper threads, and deadlocks if the lanes hold them all.
UNTHREADED_FFT = {"xla_cpu_multi_thread_eigen": False}

_MOST = 4
_LEAST_IN_A_LANE = 8
_lane = threading.local()


@functools.cache
def devices() -> int:
    return jax.local_device_count()


@functools.cache
def count() -> int:
    return min(os.cpu_count() or 1, _MOST) if devices() == 1 and jax.default_backend() == "cpu" else devices()


def dividing(rows: int) -> int:
    """The most lanes of a lone CPU that share so many rows equally. Devices share them through a mesh instead."""
    return max(n for n in range(1, count() + 1) if rows % n == 0) if jax.device_count() == 1 else 1


def own_device() -> Any:
    """That of the lane which asks, or None for the first, where models are loaded."""
    return getattr(_lane, "device", None)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count(), "sonax-lane")


os.register_at_fork(after_in_child=_pool.cache_clear)


def side_by_side[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`map`, for a function that waits for its own results. Within a lane, it stays in that lane."""
    if (lanes := min(count(), len(items))) < 2 or hasattr(_lane, "device"):
        return list(map(function, items))
    waiting, results, over = itertools.count(lanes), dict[int, R](), threading.Event()

    def work(lane: int) -> None:
        _lane.device, number = jax.local_devices()[lane] if 0 < lane < devices() else None, lane
        try:
            with jax.default_device(_lane.device):
                while number < len(items) and not over.is_set():
                    results[number], number = function(items[number]), next(waiting)
        except BaseException:
            over.set()
            raise

    try:
        list(_pool().map(work, range(lanes)))
    finally:
        over.set()  # as after Ctrl-C
    return [results[number] for number in range(len(items))]


def partition(sizes: Sequence[int], each: int = 1) -> list[list[int]]:
    """The numbers of the items, in up to `each` groups for each lane. The next largest goes to the emptiest."""
    groups: list[list[int]] = [[] for _ in range(each * count())]
    loads = [(0, group) for group in range(len(groups))]
    for number in sorted(range(len(sizes)), key=lambda number: -sizes[number]):
        load, group = loads[0]
        groups[group].append(number)
        heapq.heapreplace(loads, (load + sizes[number], group))
    return [group for group in groups if group]


def blocks(length: int, sizes: Sequence[int]) -> Iterator[tuple[int, int]]:
    """(start, size) of blocks that cover a length: each the largest of the rising `sizes` that is three quarters full.

    >>> list(blocks(29, (4, 16)))
    [(0, 16), (16, 16)]
    """
    start = 0
    while start < length:
        size = max((size for size in sizes if length - start >= 0.75 * size), default=sizes[0])
        yield start, size
        start += size


def in_shares[T, R](function: Callable[[Sequence[T], int], list[R]], items: Sequence[T], batch: int) -> list[R]:
    """`function(items, batch)`, in any order. Each device takes whole batches; a CPU's lanes split a large one."""
    if devices() > 1:
        shares = max(1, min(devices(), len(items)))
    else:
        shares = max(1, min(count(), min(len(items), batch) // _LEAST_IN_A_LANE))
        batch //= shares
    found = side_by_side(lambda share: function(share, batch), [items[n::shares] for n in range(shares)])
    return [result for results in found for result in results]
