"""Process-wide set-up: quiet native logs, the allocator, and the persistent compile cache."""

import ctypes
import functools
import os
import sys
from pathlib import Path


def quiet() -> None:
    """Silences TensorFlow's and XLA's native logs. It must run before either is imported."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")


def keep_freed_memory() -> None:
    """Has glibc reuse large blocks rather than return them to the kernel, unless MALLOC_ARENA_MAX is set.

    XLA frees its scratch space after every call; faulting it in again takes up to a third of a CPU step.
    This affects the whole process, so only the command line does it.
    """
    if sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ:
        mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for option, value in ((trim_threshold, 2**30), (mmap_max, 0), (arena_max, 1)):
            mallopt(option, value)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sonax"


@functools.cache
def use_compile_cache() -> None:
    """Keeps compiled programs on disk, unless the user has set up JAX's cache already."""
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
        compilation_cache.reset_cache()
