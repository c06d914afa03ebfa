"""Cuts work into blocks, and runs compiled programs on them side by side.

One XLA program keeps a CPU's cores busy only inside its large products. Several at once fill the gaps.
"""

import functools
import heapq
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax

T = TypeVar("T")
R = TypeVar("R")

# For a program with an FFT. From JAX 0.11 on an FFT waits for helper threads, and deadlocks if the lanes hold them all.
UNTHREADED_FFT = {"xla_cpu_multi_thread_eigen": False}

_MOST = 4
_LEAST_IN_A_LANE = 8
_NAME = "sonax-lane"


@functools.cache
def count() -> int:
    return min(os.cpu_count() or 1, _MOST) if jax.default_backend() == "cpu" else 1


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count(), _NAME)


os.register_at_fork(after_in_child=_pool.cache_clear)


def side_by_side(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`map`, for a function that waits for its own results. Within a lane, it stays in that lane."""
    alone = min(count(), len(items)) < 2 or threading.current_thread().name.startswith(_NAME)
    return list((map if alone else _pool().map)(function, items))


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


def in_shares(function: Callable[[Sequence[T], int], list[R]], items: Sequence[T], batch: int) -> list[R]:
    """`function(items, batch)`, in any order. A CPU splits a large batch between its lanes."""
    shares = max(1, min(count(), min(len(items), batch) // _LEAST_IN_A_LANE))
    found = side_by_side(lambda share: function(share, batch // shares), [items[n::shares] for n in range(shares)])
    return [result for results in found for result in results]
