"""Decoding MusicGen with random weights, through `generate`. The codec and the text encoder are negligible.

On a GPU this runs in bfloat16 for 500 steps, and REFERENCE_DATA/tools/torch_baselines.py gives the CUDA-graph peer.
"""

import contextlib
import functools
import re
import subprocess
import sys
import tempfile

import jax
import numpy as np
import torch
import transformers as hf

import sonax
from speed.timing import Row, timed

GPU = jax.default_backend() == "gpu"
SHAPES = {"tiny": (6, 256, 4, 1024), "small": (24, 1024, 16, 4096)}
CODES, CODEBOOKS, FRAME_RATE, TEXT = 2048, 4, 50, 64
PROMPT = " ".join(["the"] * (TEXT - 1))


@contextlib.contextmanager
def saved(shape):
    """transformers' model, and the folder that it is saved in."""
    torch.manual_seed(0)
    layers, width, heads, hidden = SHAPES[shape]
    ids = dict.fromkeys(("pad_token_id", "bos_token_id", "decoder_start_token_id"), CODES)
    decoder = hf.MusicgenDecoderConfig(
        num_hidden_layers=layers, hidden_size=width, num_attention_heads=heads, ffn_dim=hidden, dropout=0.0, **ids
    )
    sizes = {"num_filters": 2, "hidden_size": 8, "codebook_size": CODES}
    codec = hf.EncodecConfig(sampling_rate=1000, upsampling_ratios=[5, 4], target_bandwidths=[2.2], **sizes)
    text = hf.T5Config(d_model=width, num_layers=1, num_heads=1, d_ff=64, dropout_rate=0.0)
    config = hf.MusicgenConfig(text_encoder=text, audio_encoder=codec, decoder=decoder)
    model = hf.MusicgenForConditionalGeneration(config).eval()
    model.generation_config.update(**ids)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        yield model, folder


def ours(model, batch, steps, **options):
    seconds = (steps - CODEBOOKS + 0.5) / FRAME_RATE
    return model.generate([PROMPT] * batch, seconds=seconds, batch=32, **options)[0].samples


def theirs(peer, ids, batch, steps, **options):
    ids = torch.tensor([ids] * batch, device=peer.device)
    options = {"do_sample": True, "top_k": 250} | options
    audio = peer.generate(ids, attention_mask=torch.ones_like(ids), guidance_scale=3.0, max_new_tokens=steps, **options)
    return audio[0, 0].float().cpu().numpy()


def variants(shape, folder):
    precisions = ["bfloat16"] if GPU else ["float32", "int8"][: 1 + (shape == "small")]
    return {precision: sonax.load(folder, precision=precision) for precision in precisions}


def decoding(shape, peer, folder, graph):
    models, peer = variants(shape, folder), peer.to("cuda", torch.bfloat16) if GPU else peer
    first = next(iter(models.values()))
    generate = functools.partial(theirs, peer, first.tokenizer.encode(PROMPT))
    wanted = generate(1, 12, do_sample=False, top_k=None)
    error = abs(ours(first, 1, 12, temperature=0) - wanted).max() / np.ptp(wanted)
    steps = 500 if GPU else 200 if shape == "tiny" else 40
    for batch in (1, 32):
        seconds, _ = timed(functools.partial(generate, batch, steps), warm=functools.partial(generate, batch, 5))
        peers = {"transformers": 1e3 * seconds / steps} | graph.get(batch, {})
        for name, model in models.items():
            seconds, _ = timed(functools.partial(ours, model, batch, steps))
            note = f"{steps} steps, guidance 3, top-k 250" + f"; greedy audio within {error:.0e}" * (model is first)
            job = f"Decode {shape}, batch {batch}, {name}"
            yield Row(job, "ms a step", 1e3 * seconds / steps, {} if name == "int8" else peers, note)


def cuda_graph(data):
    printed = subprocess.check_output([sys.executable, data / "tools" / "torch_baselines.py", "graph"], text=True)
    found = re.findall(r"compiled \+ CUDA graph batch (\d+): ([\d.]+)", printed)
    return {int(batch): {"compiled CUDA graph": float(time)} for batch, time in found}


def rows(data):
    graph = cuda_graph(data) if GPU else {}
    for shape in ["small"] if GPU else SHAPES:
        with saved(shape) as (peer, folder):
            yield from decoding(shape, peer, folder, graph)
