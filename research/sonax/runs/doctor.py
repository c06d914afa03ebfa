"""Checks an installation, and names the fix for whatever is wrong with it."""

import importlib.metadata
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sonax import resources, runtime

_PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "tensorflow-datasets", "soundfile", "tokenizers")
_MODELS = {"kyutai/mimi": "the codec", "openai/whisper-base": "the default recogniser"}
# Each runs in a process of its own, since a broken native library may take that down.
_PROBES = {
    "devices": ("import jax; print(jax.device_count(), 'x', jax.devices()[0].device_kind)", "pip install -U jax flax"),
    "flax": (
        "import flax.nnx, optax, orbax.checkpoint; print('imports')",
        "pip install -U jax flax optax orbax-checkpoint",
    ),
    "tensorflow": ("import tensorflow; print(tensorflow.__version__)", "pip install -U tensorflow"),
    "libsndfile": ("import soundfile; print(soundfile.__libsndfile_version__)", "pip install -U soundfile"),
}


class Finding(NamedTuple):
    what: str
    state: str
    fix: str = ""  # empty if all is well


def examine() -> Iterator[Finding]:
    yield Finding("python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    for package in _PACKAGES:
        try:
            yield Finding(package, importlib.metadata.version(package))
        except importlib.metadata.PackageNotFoundError:
            yield Finding(package, "missing", f"pip install {package}")
    for what, (code, fix) in _PROBES.items():
        yield _probe(what, code, fix)
    yield _cache(runtime.cache_folder())
    whole = (resources.DATA / "starter" / "model.safetensors").exists()
    yield Finding("starter voice", str(resources.DATA / "starter"), "" if whole else "reinstall sonax")
    yield from _hub_models()


def _probe(what: str, code: str, fix: str) -> Finding:
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    if done.returncode:
        cause = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        return Finding(what, cause, "unset JAX_PLATFORMS, or install that backend" if "JAX_PLATFORMS" in cause else fix)
    found = done.stdout.splitlines()[-1]
    if found == "1 x cpu" and shutil.which("nvidia-smi") and "JAX_PLATFORMS" not in os.environ:
        return Finding(what, "only the CPU, though NVIDIA's driver is installed", 'pip install -U "jax[cuda12]"')
    return Finding(what, found)


def _cache(folder: Path) -> Finding:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    megabytes = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
    free = shutil.disk_usage(existing).free / 1e9
    usable = existing.is_dir() and os.access(existing, os.W_OK) and free > 1
    fix = "" if usable else "make room there, or set XDG_CACHE_HOME to a folder that can be written"
    return Finding("compile cache", f"{folder}: {megabytes:.0f} MB used, {free:.0f} GB free", fix)


def _hub_models() -> Iterator[Finding]:
    from huggingface_hub import constants, try_to_load_from_cache

    yield Finding("model cache", constants.HF_HUB_CACHE)
    for name, role in _MODELS.items():
        cached = isinstance(try_to_load_from_cache(name, "model.safetensors"), str)
        yield Finding(name, f"{role}; {'cached' if cached else 'downloaded on first use'}")
