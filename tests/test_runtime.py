"""The library leaves the process as it finds it, unless `sonax.setup()` is called."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

# Third-party libraries change settings as they are imported, so they come before the baseline.
UNCHANGED = """
import json, logging, os, sys
import flax.nnx, huggingface_hub.utils.logging, jax, optax, orbax.checkpoint, tensorboardX, tensorflow

def settings():
    loggers = {"root": logging.root} | logging.root.manager.loggerDict
    return {
        **os.environ,
        **{name: repr(value) for name, value in jax.config.values.items()},
        **{
            f"logger {name}": repr(state)
            for name, logger in loggers.items()
            if name.partition(".")[0] in ("root", "sonax", "absl", "jax", "tensorflow", "huggingface_hub")
            and isinstance(logger, logging.Logger)
            and any(state := (logger.level, logger.handlers, logger.filters, logger.disabled, not logger.propagate))
        },
    }

before, changed = settings(), {}
for step in sys.argv[1:]:
    exec(step)
    after = settings()
    if names := {name for name, _ in before.items() ^ after.items()}:
        changed[step] = sorted(names)
    before = after
print(json.dumps(changed))
"""

SET_UP = """
import logging, os, sys
import sonax

sonax.setup()
sonax.setup()
print("jax" in sys.modules, os.environ["TF_CPP_MIN_LOG_LEVEL"])

import jax
from absl import logging as absl

jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(lambda x: x + 1)(1)
absl.error("noise")
logging.getLogger("sonax").info("a note")
"""


def python(code, *arguments, cwd, **added):
    """Runs `code` without the variables that this process has from `sonax.setup()`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("TF_", "EPATH_", "JAX_COMP"))}
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, env=kept | added, cwd=cwd, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_the_library_changes_no_variable_logger_or_jax_setting(tiny, tiny_corpus, tmp_path):
    recipe, corpus = tiny.recipe("asr"), str(tiny_corpus)
    steps = [
        "import sonax",
        "sonax.load()",
        "sonax.load('openai/whisper-tiny')",
        f"sonax.prepare({recipe!r}, {corpus!r}, 'data')",
        f"sonax.train({recipe!r}, 'data', 'run', ['train.steps=1'])",
        "sonax.load('run')",
        f"sonax.evaluate('run', {corpus!r}, ids='^1$')",
    ]
    assert json.loads(python(UNCHANGED, *steps, cwd=tmp_path).stdout) == {}


@pytest.mark.parametrize("first", ["", "import jax; jax.jit(abs)(1)"])
def test_setup_works_before_and_after_jax_is_imported(first, tmp_path):
    done = python(first + SET_UP, cwd=tmp_path, XDG_CACHE_HOME=str(tmp_path))
    assert done.stdout.split() == [str(bool(first)), "3"]
    assert done.stderr.count("a note") == 1 and "noise" not in done.stderr
    assert any((tmp_path / "sonax" / "compiled").iterdir())


def test_setup_keeps_the_users_own_cache(tmp_path):
    python(SET_UP, cwd=tmp_path, XDG_CACHE_HOME=str(tmp_path), JAX_COMPILATION_CACHE_DIR=str(tmp_path / "mine"))
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_the_accelerator_check_needs_only_jax_flax_optax_and_numpy():
    code = """
import sys, flax.nnx, optax
before = set(sys.modules)
import accelerator
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - {name.partition(".")[0] for name in before})
"""
    added = python(code, cwd=Path(__file__).parents[1] / "research" / "benchmarks").stdout.split()
    assert set(added) - sys.stdlib_module_names == {"accelerator", "device", "sonax"}
