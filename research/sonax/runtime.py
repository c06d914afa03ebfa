"""Process-wide set-up: quiet native logs and the persistent compile cache."""

import functools
import os
from pathlib import Path


def quiet() -> None:
    """Silences TensorFlow's and XLA's native logs. It must run before either is imported."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sonax"


@functools.cache
def use_compile_cache() -> None:
    """Keeps compiled programs on disk, unless the user has set up JAX's cache already."""
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
        compilation_cache.reset_cache()
