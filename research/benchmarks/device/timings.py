"""Decoding and training on one device, each followed by its peer, which has a process of its own."""

import functools
import importlib.util
import re
import statistics
import subprocess
import sys
import time
from typing import Any, NamedTuple

import jax
import numpy as np

from device import musicgen
from device.musicgen import TOY
from sonax import sharding
from sonax.pipeline import packing
from sonax.training import hardware
from sonax.training.config import TrainConfig

BUILD = musicgen.builder(6, 256) if TOY else musicgen.builder(24, 1024)
DTYPE, STEPS, ROWS, FRAMES = ("float32", 20, 8, 256) if TOY else ("bfloat16", 500, 16, 1024)


class Peers(NamedTuple):
    script: Any
    deadline: float

    def printed(self, job):
        if not self.script or not importlib.util.find_spec("torch"):
            return "no peer: that needs --peers and PyTorch"
        command = [sys.executable, self.script, job, *["tiny"] * TOY]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=self.deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            return "no peer: it ran out of time"
        return done.stdout.strip() if done.returncode == 0 else f"no peer: {done.stderr[-300:]}"


def seconds(run, repeats):
    """The median, after a warm-up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        jax.block_until_ready(run())
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


@functools.cache
def weights():
    return musicgen.drawn(BUILD)


def decoding(peers):
    decode, ours = musicgen.decoder(BUILD, weights(), DTYPE), {}
    for batch in (1, 32):
        ours[batch] = 1e3 * seconds(functools.partial(decode, batch, STEPS), 3) / STEPS
        yield f"decoding, batch {batch}: {ours[batch]:.2f} ms a step"
    yield (printed := "no peer: it needs a GPU" if TOY else peers.printed("graph"))
    for batch, theirs in re.findall(r"compiled \+ CUDA graph batch (\d+): ([\d.]+)", printed):
        yield f"decoding, batch {batch}: {float(theirs) / ours[int(batch)]:.2f} times compiled PyTorch in a CUDA graph"


def training(peers):
    """Clips fill from a tenth to four fifths of a row, which at full size is 2 to 16 s."""
    config = TrainConfig(optimizer="adamw", learning_rate=1e-4, dtype=DTYPE)
    mesh = sharding.make_mesh(config.mesh, jax.local_devices()[:1])
    trainer = musicgen.trainer(BUILD, weights(), config, mesh)
    lengths = np.random.default_rng(0).integers(FRAMES // 10, FRAMES * 4 // 5, 100 * ROWS)
    packs = packing.first_fit(lengths, FRAMES)
    chosen = np.linspace(0, packs.max(), ROWS + 2, dtype=int)[1:-1]
    batch = sharding.global_batch([musicgen.batch([lengths[packs == n] for n in chosen], FRAMES)], 1, mesh)
    state = trainer.initial_state()

    def step():
        nonlocal state
        state, metrics = trainer.update(state, batch, np.int32(1))
        return metrics

    each = seconds(step, 2 if TOY else 9)
    rate, peak = int(batch["real"].sum()) / each, hardware.peak_tflops(mesh.devices.flat[0].device_kind)
    used = f", {trainer.model_flops(batch) / each / 1e12 / peak:.0%} of the peak" if peak else ""
    yield f"training, {ROWS} packed rows of {FRAMES}: {1e3 * each:.1f} ms a step, {rate:,.0f} real frames/s{used}"
    yield (printed := peers.printed("train" if TOY else "train-compiled"))
    for theirs in re.findall(r"([\d,]+) frames/s", printed):
        batches = {"padded": lengths.reshape(-1, 2 * ROWS), "length-bucketed": np.sort(lengths).reshape(-1, 2 * ROWS)}
        for name, clips in batches.items():
            real = int(theirs.replace(",", "")) * clips.mean() / clips.max(1).mean()
            yield f"training: {rate / real:.2f} times PyTorch in {name} batches, at its speed on full rows"
