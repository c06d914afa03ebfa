"""Rounds sizes up to a few, so that few programs are compiled."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def length_bucket(length: int, least: int = 64) -> int:
    """The next power of two, or from 512 on the next multiple of 256.

    >>> [length_bucket(n) for n in (3, 65, 512, 513)]
    [64, 128, 512, 768]
    """
    return max(least, 1 << (length - 1).bit_length()) if length <= 512 else -(-length // 256) * 256


def full_batch[T](rows: Sequence[T], most: int) -> list[T]:
    """Repeats the first row up to the next power of four, or up to `most`.

    >>> full_batch("ab", 16), len(full_batch("abcde", 8))
    (['a', 'b', 'a', 'a'], 8)
    """
    size = min(4 ** (((len(rows) - 1).bit_length() + 1) // 2), most)
    return [*rows, *[rows[0]] * (size - len(rows))]


def padded(rows: Sequence[Any], length: int, dtype: type = np.int32, fill: float = 0) -> np.ndarray:
    """Stacks arrays, each filled up to `length` along its first axis."""
    stacked: np.ndarray = np.full((len(rows), length, *np.shape(rows[0])[1:]), fill, dtype)
    for number, row in enumerate(rows):
        stacked[number, : len(row)] = row
    return stacked
