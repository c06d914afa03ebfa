"""The command line, from a cold process: with an empty compile cache, then with a warm one."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sonax import resources
from speed.timing import Row


def run(*arguments, cache):
    """Seconds and peak gigabytes. Models are already downloaded."""
    command, start = [sys.executable, "-m", "sonax", *map(str, arguments)], time.perf_counter()
    env = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def rows(data):
    with tempfile.TemporaryDirectory() as scratch:
        out, sample = Path(scratch), resources.DATA / "sample"
        clips = sorted((data / "speech" / "librispeech" / "dev").rglob("*.flac"))
        jobs = {
            "`--help`": ["--help"],
            '`generate "Hello there."`': ["generate", "Hello there.", "-o", out / "a.wav"],
            "`generate --file`, 48 lines": ["generate", "--file", sample / "sentences.txt", "-o", out],
            "`transcribe`, 1 clip": ["transcribe", clips[0]],
            "`transcribe`, 10 clips": ["transcribe", *clips[:10]],
        }
        for number, (job, arguments) in enumerate(jobs.items()):
            (cold, _), (warm, memory) = (run(*arguments, cache=out / f"cache{number}") for _ in range(2))
            yield Row(job, "s", warm, note=f"{cold:.1f} s with an empty compile cache; peak {memory:.1f} GB")
