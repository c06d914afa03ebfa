"""Which kind of device a program is being traced for, since a CPU wants other blocks than an accelerator."""

import contextlib
import contextvars
from collections.abc import Iterator

import jax

_PLANNING = contextvars.ContextVar("planning", default=False)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu" and not _PLANNING.get()


@contextlib.contextmanager
def accelerator() -> Iterator[None]:
    """Functions that are first traced within this take an accelerator's paths, whatever devices are at hand."""
    token = _PLANNING.set(True)
    try:
        yield
    finally:
        _PLANNING.reset(token)
