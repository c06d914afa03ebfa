"""The one way in to TensorFlow, which is slow to import and would claim the accelerators."""

import atexit
import contextlib
import functools
import gc
import os
from collections.abc import Iterator
from typing import Any


@functools.cache
def tensorflow() -> Any:
    """The `tensorflow` module, confined to the CPU."""
    with _without_stderr():  # TensorFlow 2.19 writes there before it reads its log level
        import tensorflow as tf

    with contextlib.suppress(RuntimeError):  # the caller has already started TensorFlow, and chosen for itself
        for accelerator in ("GPU", "TPU"):
            tf.config.set_visible_devices([], accelerator)
    atexit.register(_stop_iterators, tf.data.Iterator)
    return tf


@contextlib.contextmanager
def _without_stderr() -> Iterator[None]:
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)


def _stop_iterators(iterator_type: type) -> None:
    """Releases every live tf.data iterator, which has no `close`, while its threads can still finish.

    Once Python shuts down, a thread that is prefetching through Python code never returns, and the
    iterator's destructor would wait for it for ever.
    """
    for live in gc.get_objects():
        if iterator_type in type(live).__mro__:
            vars(live).clear()
