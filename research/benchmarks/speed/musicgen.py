"""MusicGen's decoder with random weights, through `generate` and a training step. The codec is negligible.

On a GPU this runs in bfloat16 for 500 steps, and REFERENCE_DATA/tools/torch_baselines.py gives the CUDA-graph peer.
"""

import re
import subprocess
import sys
import tempfile

import jax
import numpy as np
import torch
import transformers as hf

import sonax
from sonax import config as recipes
from sonax import sharding
from sonax.tasks import task_for
from sonax.training.job import Job
from sonax.training.step import STOP, Stepper
from speed.timing import Row, timed

GPU = jax.default_backend() == "gpu"
SHAPES = {"tiny": (6, 256, 4, 1024), "small": (24, 1024, 16, 4096)}
CODES, TEXT = 2048, 64


def build(layers, width, heads, hidden):
    ids = dict.fromkeys(("pad_token_id", "bos_token_id", "decoder_start_token_id"), CODES)
    decoder = hf.MusicgenDecoderConfig(
        num_hidden_layers=layers, hidden_size=width, num_attention_heads=heads, ffn_dim=hidden, dropout=0.0, **ids
    )
    codec = hf.EncodecConfig(
        sampling_rate=1000,
        upsampling_ratios=[5, 4],
        num_filters=2,
        hidden_size=8,
        codebook_size=CODES,
        target_bandwidths=[2.2],
    )
    text = hf.T5Config(d_model=width, num_layers=1, num_heads=1, d_ff=64, dropout_rate=0.0)
    model = hf.MusicgenForConditionalGeneration(
        hf.MusicgenConfig(text_encoder=text, audio_encoder=codec, decoder=decoder)
    )
    model.generation_config.update(**ids)
    return model.eval()


def decoding(shape, folder, peer, graph):
    peer = peer.to("cuda", torch.bfloat16) if GPU else peer
    models = {
        p: sonax.load(folder, precision=p)
        for p in (["bfloat16"] if GPU else ["float32", "int8"][: 1 + (shape == "small")])
    }
    if GPU:
        bundle = models["bfloat16"].bundle
        recipe = recipes.merge(bundle.recipe, {"model": {"decoder": {"kernel": "pallas"}}})
        models["bfloat16, Pallas"] = task_for(recipe).predictor(bundle)
    prompt = " ".join(["the"] * (TEXT - 1))
    for batch in (1, 32):
        steps = 500 if GPU else 200 if shape == "tiny" else 40
        ids = torch.tensor([next(iter(models.values())).tokenizer.encode(prompt)] * batch, device=peer.device)

        def theirs(steps, ids=ids, **options):
            return peer.generate(
                input_ids=ids, attention_mask=torch.ones_like(ids), guidance_scale=3.0, max_new_tokens=steps, **options
            )

        seconds, _ = timed(
            lambda n=steps, run=theirs: run(n, do_sample=True, top_k=250), warm=lambda run=theirs: run(5)
        )
        peers = {"transformers": 1e3 * seconds / steps} | graph.get(batch, {})
        for precision, model in models.items():

            def ours(steps, model=model, batch=batch):
                return model.generate([prompt] * batch, seconds=(steps - 3.5) / 50)

            seconds, _ = timed(lambda n=steps, run=ours: run(n), warm=lambda n=steps, run=ours: run(n if n > 64 else 5))
            job = f"Decode {shape}, batch {batch}, {precision}"
            yield Row(
                job,
                "ms a step",
                1e3 * seconds / steps,
                {} if precision == "int8" else peers,
                f"{steps} steps, guidance 3, top-k 250",
            )


def training(shape, folder, peer):
    """Full rows on both sides, so that packing gains nothing."""
    rows, steps = (16, 1024) if GPU else (8, 256)
    bundle = sonax.load(folder).bundle
    task = task_for(recipes.merge(bundle.recipe, {"train": {"dtype": "bfloat16" if GPU else "float32"}}))
    job = Job(
        skeleton=task.skeleton(bundle), given=bundle.weights, frozen=task.frozen(), loss=task.loss, train=None, dev=None
    )
    stepper = Stepper(job, task.config.train, sharding.make_mesh(task.config.train.mesh))
    codes = np.random.default_rng(0).integers(CODES, size=(rows, steps, 4), dtype=np.int32)
    ones = np.ones((rows, TEXT), np.int32)
    batch = {"codes": codes, "segments": np.ones((rows, steps), np.int32), STOP: np.zeros(rows, bool)}
    batch = batch | dict.fromkeys(("text", "text_segments", "text_shown"), ones)
    state = stepper.initial_state()

    def ours():
        nonlocal state
        state, _ = jax.block_until_ready(stepper.update(state, batch, np.int32(1)))

    decoder = peer.decoder.float().train()
    optimizer = torch.optim.AdamW(decoder.parameters(), 1e-4, fused=True)
    ids = torch.tensor(codes).long().mT.flatten(0, 1).to(peer.device)
    text = torch.randn(rows, TEXT, decoder.config.hidden_size, device=peer.device)

    def theirs():
        with torch.autocast(peer.device.type, torch.bfloat16, enabled=GPU):
            logits = decoder(input_ids=ids, encoder_hidden_states=text, use_cache=False).logits
        torch.nn.functional.cross_entropy(logits.float().view(-1, CODES), ids.reshape(-1)).backward()
        norm = torch.nn.utils.clip_grad_norm_(decoder.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return float(norm)

    seconds = timed(ours, 4)[0]
    note = f"{stepper.model_flops(batch) / seconds / 1e9:,.0f} GFLOP/s"
    yield Row(
        f"Train {shape}, {rows} x {steps} frames",
        "ms a step",
        1e3 * seconds,
        {"transformers": 1e3 * timed(theirs, 4)[0]},
        note,
    )


def cuda_graph(data):
    printed = subprocess.check_output([sys.executable, data / "tools" / "torch_baselines.py", "graph"], text=True)
    found = re.findall(r"compiled \+ CUDA graph batch (\d+): ([\d.]+)", printed)
    return {int(batch): {"compiled CUDA graph": float(time)} for batch, time in found}


def rows(data):
    graph = cuda_graph(data) if GPU else {}
    for shape in ["small"] if GPU else SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            (peer := build(*SHAPES[shape])).save_pretrained(folder)
            yield from decoding(shape, folder, peer, graph)
            if GPU or shape == "tiny":
                yield from training(shape, folder, peer)
