"""Length buckets that waste the least on padding and filler rows."""

from typing import Any

import numpy as np

_CANDIDATES = 400
_STEP_COST = 0.02  # of a full batch: keeps a small corpus from being split into tiny batches


def most_rows(length: Any, frames_per_batch: int, row_multiple: int) -> Any:
    """The rows of a full batch."""
    return np.maximum(frames_per_batch // (length * row_multiple), 1) * row_multiple


def divide(count: Any, length: Any, frames_per_batch: int, row_multiple: int) -> tuple[Any, Any]:
    """(batches, rows in each) for `count` rows of `length`: the fewest batches, then the fewest rows.

    >>> [int(n) for n in divide(17, 10, frames_per_batch=160, row_multiple=2)]
    [2, 10]
    """
    batches = -(-count // most_rows(length, frames_per_batch, row_multiple))
    return batches, -(-count // (batches * row_multiple)) * row_multiple


def boundaries(lengths_N: np.ndarray, frames_per_batch: int, most: int, row_multiple: int) -> list[int]:
    """Where to cut ascending lengths into at most `most` buckets, found by dynamic programming."""
    by_count = np.linspace(0, len(lengths_N), _CANDIDATES).astype(int)
    by_length = np.searchsorted(lengths_N, np.linspace(lengths_N[0], lengths_N[-1], _CANDIDATES), "right")
    cuts_P = np.union1d(by_count, by_length)
    counts_PP = cuts_P[None] - cuts_P[:, None]  # in the bucket from one cut (row) to another (column)
    longest_P = np.maximum(lengths_N[cuts_P - 1], 1)
    batches_PP, rows_PP = divide(np.maximum(counts_PP, 1), longest_P, frames_per_batch, row_multiple)
    cost_PP = np.where(counts_PP > 0, batches_PP * (rows_PP * longest_P + _STEP_COST * frames_per_batch), np.inf)
    np.fill_diagonal(cost_PP, 0)  # a bucket may go unused

    best_P, choices = cost_PP[0], []
    for _ in range(min(most, len(cuts_P)) - 1):
        total_PP = best_P[:, None] + cost_PP
        best_P = total_PP.min(0)
        choices.append(total_PP.argmin(0))
    path = [len(cuts_P) - 1]
    for previous_P in reversed(choices):
        path.append(previous_P[path[-1]])
    return sorted(set(cuts_P[path].tolist()) - {0, len(lengths_N)})
