"""Work that is done ahead of its turn, on a few threads."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import Any


def ahead[T, R](function: Callable[[T], R], items: Iterable[T], threads: int, depth: int = 0) -> Iterator[R]:
    """`map`, at most `depth` items ahead of its reader, or one for each thread. An error comes at its item's turn.

    >>> list(ahead(abs, [-1, 2, -3], threads=2))
    [1, 2, 3]
    """
    pending: collections.deque[futures.Future[R]] = collections.deque()
    pool = futures.ThreadPoolExecutor(threads, "sonax-ahead")
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > (depth or threads):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for unwanted in pending:
            unwanted.cancel()
        pool.shutdown(wait=False)


def begun[R](function: Callable[..., R], *arguments: Any) -> futures.Future[R]:
    """Runs a function in a thread of its own."""
    future = (pool := futures.ThreadPoolExecutor(1)).submit(function, *arguments)
    pool.shutdown(wait=False)
    return future
