"""Training MusicGen's decoder with AdamW: on full rows, and on clips as long as the reference recordings.

A CPU runs the tiny shape, in bfloat16 too if it has instructions for that. A GPU runs the small one, against compiled
layers.
"""

import dataclasses
import functools
import tempfile
from pathlib import Path

import jax
import numpy as np
import torch

import sonax
from sonax import sharding
from sonax.corpus.store import Prepared
from sonax.runs.load import read_model
from sonax.training.job import Job
from sonax.training.trainer import STOP, Trainer
from sonax.tuning import rounding
from speed.musicgen import CODEBOOKS, CODES, GPU, TEXT, saved
from speed.timing import Row, in_turn, timed

SHAPE, DTYPE = ("small", "bfloat16") if GPU else ("tiny", "float32")
ROWS, FRAMES = (16, 1024) if GPU else (8, 256)
CLIPS, STEPS = (64, 30) if GPU else (8, 10)  # of each batch of real lengths, and how many are timed


class Peer:
    def __init__(self, model):
        self.decoder = model.decoder.to("cuda" if GPU else "cpu").train()
        self.optimizer = torch.optim.AdamW(self.decoder.parameters(), 1e-4, fused=True)
        for layer in self.decoder.model.decoder.layers if GPU else ():
            layer.compile(dynamic=True)

    def step(self, frames_B, tokens, dtype=DTYPE):
        device, frames = self.decoder.device, int(max(frames_B))
        ids_BKT = torch.randint(CODES, (len(frames_B), CODEBOOKS, frames), device=device)
        text = torch.randn(len(frames_B), tokens, self.decoder.config.hidden_size, device=device)
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == "bfloat16"):
            logits = self.decoder(input_ids=ids_BKT.flatten(0, 1), encoder_hidden_states=text, use_cache=False).logits
        real_B1T = torch.arange(frames, device=device) < torch.tensor(frames_B, device=device)[:, None, None]
        targets = ids_BKT.masked_fill(~real_B1T, -100).flatten()
        torch.nn.functional.cross_entropy(logits.float().view(-1, CODES), targets).backward()
        norm = torch.nn.utils.clip_grad_norm_(self.decoder.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return float(norm)

    def frames_a_second(self, batches, lengths, dtype):
        def run(chosen):
            for examples in chosen:
                self.step(lengths["codes"][examples], int(lengths["tokens"][examples].max()), dtype)

        seconds, _ = timed(functools.partial(run, batches), warm=functools.partial(run, batches[:2]))
        return lengths["codes"][batches].sum() / seconds


def full_rows(peer, folder):
    """Packing gains nothing here."""
    task, weights = read_model(folder)
    job = Job(build=task.build, given=weights, is_frozen=task.is_frozen, loss=task.loss, train=None)
    trainer = Trainer(
        job, dataclasses.replace(task.config.train, dtype=DTYPE), sharding.make_mesh(task.config.train.mesh)
    )
    codes = np.random.default_rng(0).integers(CODES, size=(ROWS, FRAMES, CODEBOOKS), dtype=np.int32)
    batch = {
        "targets": codes,
        "segments": np.ones((ROWS, FRAMES), np.int32),
        "real": np.ones((ROWS, FRAMES), bool),
        STOP: np.zeros(ROWS, bool),
    }
    batch |= dict.fromkeys(("text", "text_segments", "text_shown"), np.ones((ROWS, TEXT), np.int32))
    state = trainer.initial_state()

    def step():
        nonlocal state
        state, _ = jax.block_until_ready(trainer.step(state, batch, np.int32(1)))

    (seconds, _), (theirs, _) = in_turn([step, lambda: peer.step([FRAMES] * ROWS, TEXT)], 7)
    note = f"{trainer.model_flops(batch) / seconds / 1e9:,.0f} GFLOP/s"
    return Row(f"{SHAPE}, {ROWS} x {FRAMES} frames", "ms a step", 1e3 * seconds, {"transformers": 1e3 * theirs}, note)


def real_lengths(peer, folder, speech, work):
    """Through `sonax.train`, so that reading and packing are timed too. Only the frames of clips count."""
    sources = [speech / "librispeech" / "train", speech / "kathleen" / "train.jsonl"]
    data = sonax.prepare(
        "musicgen-finetune",
        sources,
        work / "data",
        {"codec.name": folder, "data.dev_share": 0, "data.mismatched": "unchecked"},
    )
    lengths = Prepared(data).lengths
    alike = np.argsort(lengths["codes"])[: len(lengths["codes"]) // CLIPS * CLIPS].reshape(-1, CLIPS)
    buckets = alike[np.linspace(0, len(alike) - 1, 2 * STEPS + 1, dtype=int)[1::2]]
    dtypes = {DTYPE, "bfloat16"} if rounding.pays() else {DTYPE}
    peers = {f"transformers {dtype}": peer.frames_a_second(buckets, lengths, dtype) for dtype in dtypes}
    changes = {
        "batching": {"row_frames": 1024, "frames_per_batch": max(ROWS * FRAMES, 2048)},
        "train": {"row_multiple": 1, "steps": 2 * STEPS, "log_every": STEPS, "accumulate": 1},
    }
    for dtype in sorted(dtypes):
        logged, changes["train"]["dtype"] = [], dtype
        sonax.train("musicgen-finetune", data, work / dtype, changes, init=folder, watch=logged.append)
        last, same = logged[-1], peers[f"transformers {dtype}"]
        note = f"The peer has length buckets, and gives {same:,.0f} in {dtype}; input wait {last['input_wait']:.1%}"
        note += f"; model FLOPs utilisation {last['flops_utilisation']:.0%}" if "flops_utilisation" in last else ""
        yield Row(f"{SHAPE}, real lengths, {dtype}", "frames a second", last["tokens_per_second"], peers, note)


def rows(data):
    sonax.setup()  # Its allocator setting applies to both sides.
    with saved(SHAPE) as (model, folder), tempfile.TemporaryDirectory() as work:
        peer = Peer(model)
        yield full_rows(peer, folder)
        yield from real_lengths(peer, folder, data / "speech", Path(work))
