"""Runs compiled programs side by side.

One XLA program keeps a CPU's cores busy only inside its large products. Several at once fill the gaps.
"""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax

T = TypeVar("T")
R = TypeVar("R")

_MOST = 4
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


def dealt(sizes: Sequence[int]) -> list[list[int]]:
    """The numbers of the items in each lane that gets any. The next largest goes to the emptiest."""
    hands: list[list[int]] = [[] for _ in range(count())]
    loads = [0] * count()
    for number in sorted(range(len(sizes)), key=lambda number: -sizes[number]):
        hands[lane := loads.index(min(loads))].append(number)
        loads[lane] += sizes[number]
    return [hand for hand in hands if hand]
