"""Settings of the whole process. Only `sonax.setup()`, which the command line calls, makes lasting changes."""

import contextlib
import ctypes
import gc
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path

own_code_only = False  # true in a command, until it imports a part from outside sonax


def setup() -> None:
    """Sets the process up as the `sonax` command does: quiet libraries, notes on stderr, and less repeated work.

    It may be called more than once, and before or after JAX is imported. What you have set yourself is kept.
    """
    if "jax" in sys.modules and os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "1":  # importing JAX put that there
        del os.environ["TF_CPP_MIN_LOG_LEVEL"]
    for name, value in {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", "EPATH_USE_TF": "false"}.items():
        os.environ.setdefault(name, value)
    for noisy in map(logging.getLogger, ("absl", "fsspec", "gcsfs")):
        noisy.setLevel(noisy.level or logging.CRITICAL)
    notes = logging.getLogger("sonax")
    notes.setLevel(notes.level or logging.INFO)
    if not notes.handlers:
        notes.addHandler(logging.StreamHandler())
        notes.propagate = False
    gc.set_threshold(max(gc.get_threshold()[0], 20_000))  # importing and tracing make many objects that all stay
    _keep_freed_memory()
    _use_compile_cache()


def _keep_freed_memory() -> None:
    """XLA frees its scratch space after every call; faulting it in again takes up to a third of a CPU step."""
    if sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ:
        mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for option, value in ((trim_threshold, 2**30), (mmap_max, 0), (arena_max, 1)):
            mallopt(option, value)


def resident_bytes() -> int:
    """The memory that this process holds, or 0 where that is not known."""
    statm = Path("/proc/self/statm")
    return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") if statm.exists() else 0


def release_memory(above: int) -> None:
    """Gives back what has been freed, if the process holds more than so many bytes. Holes in the heap add up."""
    if resident_bytes() > above:
        getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)(0)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sonax"


def _use_compile_cache() -> None:
    folder, least_seconds = str(cache_folder() / "compiled"), 0.05
    if (jax := sys.modules.get("jax")) and jax.config.jax_compilation_cache_dir is None:
        from jax.experimental.compilation_cache import compilation_cache

        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", least_seconds)
        compilation_cache.reset_cache()
    elif not jax and os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", folder) == folder:
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", str(least_seconds))


@contextlib.contextmanager
def variable(name: str, default: str) -> Iterator[None]:
    """Gives an environment variable a default for the length of the block."""
    with contextlib.ExitStack() as stack:
        if name not in os.environ:
            os.environ[name] = default
            stack.callback(os.environ.pop, name, None)
        yield
