"""Which kind of device a program is being traced for, since a CPU wants other blocks than an accelerator."""

import contextlib
import contextvars
import functools
from collections.abc import Iterator
from pathlib import Path

import jax

CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512}  # or XLA leaves half of an AVX-512 register idle
_PLANNED = contextvars.ContextVar("planned", default="")
_LEAST_CAPABILITY = 8  # that of cuDNN's attention, which leaves out the T4 and the V100


def platform() -> str:
    """One of cpu, tpu, cuda (a GPU that runs cuDNN's attention) and other."""
    if planned := _PLANNED.get():
        return planned
    if (backend := jax.default_backend()) in ("cpu", "tpu"):
        return backend
    major = str(getattr(jax.local_devices()[0], "compute_capability", "")).partition(".")[0]
    return "cuda" if major.isdigit() and int(major) >= _LEAST_CAPABILITY else "other"


def on_cpu() -> bool:
    return platform() == "cpu"


def cpu_has(instructions: str) -> bool:
    """By the name that Linux gives them, such as avx2."""
    return on_cpu() and instructions in _cpu_flags()


def cpu_has_bfloat16() -> bool:
    return cpu_has("avx512_bf16")


@functools.cache
def _cpu_flags() -> set[str]:
    return set(info.read_text().split()) if (info := Path("/proc/cpuinfo")).exists() else set()


@contextlib.contextmanager
def tracing_for(name: str) -> Iterator[None]:
    """Functions that are first traced within this take that platform's paths, whatever devices are at hand."""
    token = _PLANNED.set(name)
    try:
        yield
    finally:
        _PLANNED.reset(token)
