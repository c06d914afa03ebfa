"""Decoding one turn with CSM, with random weights. The codec and the text's vocabulary are cut down.

At full size it needs 14 GB of memory. Run by itself, it takes a number of backbone layers in place of 16.
"""

import functools
import shutil
import sys
import tempfile

import jax
import torch
import transformers as hf

import sonax
from sonax import resources
from speed.timing import Row, timed

TINY = resources.DATA.parent / "tests" / "golden" / "csm"
DEVICE, FRAMES = ("cuda", 40) if jax.default_backend() == "gpu" else ("cpu", 6)
TEXT, FRAME_RATE = "Hello there.", 12.5


def save(folder, layers):
    torch.manual_seed(0)
    codec = hf.CsmConfig.from_pretrained(TINY).codec_config
    codec.update({"num_quantizers": 32, "codebook_size": 2048})
    ids = {"bos_token_id": 0, "pad_token_id": 1, "audio_token_id": 2, "audio_eos_token_id": 3}
    config = hf.CsmConfig(num_hidden_layers=layers, text_vocab_size=280, codec_config=codec, **ids)
    hf.CsmForConditionalGeneration(config).save_pretrained(folder)
    for file in TINY.glob("tokenizer*"):
        shutil.copy(file, folder)


def theirs(folder, dtype):
    peer = hf.CsmForConditionalGeneration.from_pretrained(folder, dtype=dtype).to(DEVICE).eval()
    peer.depth_decoder.generation_config.do_sample = True
    ids = torch.tensor([[0, *hf.AutoTokenizer.from_pretrained(folder)(f"[0]{TEXT}").input_ids, 1]], device=DEVICE)
    run = functools.partial(peer.generate, ids, attention_mask=torch.ones_like(ids), do_sample=True)
    seconds, _ = timed(functools.partial(run, max_new_tokens=FRAMES), warm=functools.partial(run, max_new_tokens=1))
    return 1e3 * seconds / FRAMES


def ours(folder, precision):
    """sonax takes one more step than it gives frames, to see whether the turn ends there."""
    run = functools.partial(sonax.load(folder, precision=precision).generate, TEXT, seconds=(FRAMES - 1.5) / FRAME_RATE)
    return 1e3 * timed(run)[0] / FRAMES


def rows(_=None, layers=16):
    sonax.setup()  # Its allocator setting applies to both sides.
    with tempfile.TemporaryDirectory() as folder:
        save(folder, layers)
        peers = {f"transformers {name}": theirs(folder, getattr(torch, name)) for name in ("float32", "bfloat16")}
        note = f"{layers} backbone layers; " + ", ".join(f"{name} {time:.0f}" for name, time in peers.items())
        for precision in "float32", "bfloat16", "int8":
            yield Row(f"Decode CSM, {precision}", "ms a frame", ours(folder, precision), peers, note)


if __name__ == "__main__":
    for row in rows(layers=int(sys.argv[1])):
        print(*row.cells(), sep="\t")
