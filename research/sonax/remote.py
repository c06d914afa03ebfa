"""Cloud Storage's ways: its errors, which are mostly no `OSError`, its outages, and its limit on rewriting."""

import random
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from sonax.progress import log

PATIENCE_SECONDS = 600
_REWRITE_SECONDS = 1.1  # one object takes about one write a second

_next_write: dict[str, float] = {}
_lock = threading.Lock()


def errors() -> tuple[type[Exception], ...]:
    """What a file raises, on a disk or in a bucket. Ask in the `except` clause itself: only a used client can fail."""
    if not (retry := sys.modules.get("gcsfs.retry")):
        return (OSError,)
    refused = sys.modules["google.auth.exceptions"].GoogleAuthError
    return (OSError, retry.HttpError, refused, *retry.RETRIABLE_EXCEPTIONS)


def patiently[T](request: Callable[..., T], name: str, *arguments: Any, **options: Any) -> T:
    """Repeats a request about the object `name` through an outage. gcsfs alone gives up after half a minute."""
    from gcsfs.retry import is_retriable

    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 1
    while True:
        try:
            return request(name, *arguments, **options)
        except errors() as error:
            passing = is_retriable(error) or isinstance(error, TimeoutError | ConnectionError)
            if not passing or time.monotonic() > deadline:
                raise
            log.warning(f"Cloud Storage failed on {name} ({str(error) or type(error).__name__}); trying again.")
        time.sleep(random.uniform(0.5, 1) * pause)
        pause = min(2 * pause, 30)


def upload(file: Any, target: Any) -> None:
    """Copies a local file to a bucket, after waiting until that object may be written again."""
    with _lock:
        now = time.monotonic()
        for name in [name for name, due in _next_write.items() if due < now]:
            del _next_write[name]
        due = _next_write.get(target.path, now)
    time.sleep(due - now)
    patiently(lambda name: target.fs.put_file(str(file), name), target.path)
    with _lock:
        _next_write[target.path] = time.monotonic() + _REWRITE_SECONDS
