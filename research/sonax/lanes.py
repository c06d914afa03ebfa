"""Runs compiled programs side by side.

One XLA program keeps a CPU's cores busy only inside its large products. Several at once fill the gaps.
"""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax

T = TypeVar("T")
R = TypeVar("R")

_MOST = 4


@functools.cache
def count() -> int:
    return min(os.cpu_count() or 1, _MOST) if jax.default_backend() == "cpu" else 1


def side_by_side(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`map`, for a function that waits for its own results."""
    if min(count(), len(items)) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(count(), "sonax-lane") as pool:
        return list(pool.map(function, items))


def dealt(sizes: Sequence[int]) -> list[list[int]]:
    """The numbers of the items in each lane that gets any. The next largest goes to the emptiest."""
    hands: list[list[int]] = [[] for _ in range(count())]
    loads = [0] * count()
    for number in sorted(range(len(sizes)), key=lambda number: -sizes[number]):
        hands[lane := loads.index(min(loads))].append(number)
        loads[lane] += sizes[number]
    return [hand for hand in hands if hand]
