"""Writes openai_whisper.json with OpenAI's own decoder, and Silero's own runtime.

    python tests/golden/make_openai_whisper.py SILERO_ONNX_FILE

Needs openai-whisper, onnxruntime and soxr. The tests call `write_random` too, so no weights are committed.
"""

import json
import re
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import safetensors.numpy

CLIPS = sorted((Path(__file__).parents[2] / "data" / "sample" / "audio").iterdir())
PROMPT = "lower case and no stops"
# The layers of the encoder and the decoder, the alignment heads, and the beam. Distil-Whisper's are its teacher's.
SHAPES = {"large-v3": (1, 1, [[0, 1]], 1), "turbo": (2, 1, [[0, 0]], 3), "distil": (2, 1, [[7, 0], [10, 17]], 3)}
WIDTH, CONTEXT, CANTONESE = 16, 24, 50358


def tiny(name):
    return Path(huggingface_hub.hf_hub_download("openai/whisper-tiny", name))


def write_random(folder, shape):
    """A narrow model with large-v3's 128 bins, and with its hundredth language, which moves every later id by one."""
    encoders, decoders, heads, _ = SHAPES[shape]
    config, generation, tokenizer = (
        json.loads(tiny(f"{name}.json").read_bytes()) for name in ("config", "generation_config", "tokenizer")
    )
    config |= {"d_model": WIDTH, "num_mel_bins": 128, "vocab_size": 51866, "max_target_positions": CONTEXT}
    for side, layers in (("encoder", encoders), ("decoder", decoders)):
        config |= {f"{side}_layers": layers, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 4 * WIDTH}
    added = tokenizer["added_tokens"]
    added.insert(at := [token["id"] for token in added].index(CANTONESE), added[at] | {"content": "<|yue|>"})
    added[at + 1 :] = [token | {"id": token["id"] + 1} for token in added[at + 1 :]]
    generation["lang_to_id"]["<|yue|>"] = CANTONESE
    generation |= {"task_to_id": {"translate": 50359, "transcribe": 50360}, "no_timestamps_token_id": 50364}
    generation |= {"alignment_heads": heads, "suppress_tokens": [], "prev_sot_token_id": 50362}
    for name, content in (("config", config), ("generation_config", generation), ("tokenizer", tokenizer)):
        (folder / f"{name}.json").write_text(json.dumps(content))

    sizes = {384: WIDTH, 1536: 4 * WIDTH, 80: 128, 51865: 51866, 448: CONTEXT}
    random, tensors = np.random.default_rng(list(SHAPES).index(shape)), {}
    with safetensors.safe_open(tiny("model.safetensors"), "numpy") as published:
        for name in sorted(published.keys()):
            if not (layer := re.search(r"(\w+)\.layers\.(\d)", name)) or int(layer[2]) < config[f"{layer[1]}_layers"]:
                size = [sizes.get(n, n) for n in published.get_slice(name).get_shape()]
                tensors[name] = 0.5 * random.standard_normal(size, np.float32) + name.endswith("norm.weight")
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return folder


def as_openai(folder):
    import torch
    import whisper

    config = json.loads((folder / "config.json").read_bytes())
    sizes = [config["num_mel_bins"], 1500, config["d_model"], config["encoder_attention_heads"]]
    sizes += [config["encoder_layers"], config["vocab_size"], config["max_target_positions"], config["d_model"]]
    model = whisper.Whisper(
        whisper.ModelDimensions(*sizes, config["decoder_attention_heads"], config["decoder_layers"])
    )
    renames = (
        "model.>|layers>blocks|self_attn_layer_norm>attn_ln|encoder_attn_layer_norm>cross_attn_ln|self_attn>attn|"
        "encoder_attn>cross_attn|final_layer_norm>mlp_ln|q_proj>query|k_proj>key|v_proj>value|out_proj>out|fc1>mlp.0|"
        "fc2>mlp.2|embed_positions.weight>positional_embedding|embed_tokens>token_embedding|"
        "encoder.layer_norm>encoder.ln_post|decoder.layer_norm>decoder.ln"
    )
    state = {}
    for name, value in safetensors.numpy.load_file(folder / "model.safetensors").items():
        for rename in renames.split("|"):
            name = name.replace(*rename.split(">"))
        state[name] = torch.from_numpy(value)
    model.load_state_dict(state)
    return model


def samples_of(path):
    import soundfile
    import soxr

    return soxr.resample(*soundfile.read(path, dtype="float32"), 16_000)


def decoded(model, path, **options):
    import whisper

    features = whisper.log_mel_spectrogram(whisper.pad_or_trim(samples_of(path)), model.dims.n_mels)
    return whisper.decode(model, features, fp16=False, without_timestamps=True, **options)


def silero(file, samples):
    import onnxruntime

    session, state, samples = onnxruntime.InferenceSession(file), np.zeros((2, 1, 128), "f"), np.pad(samples, (64, 0))
    for start in range(0, len(samples) - 576, 512):
        given = {"input": samples[None, start : start + 576], "state": state, "sr": np.array(16_000)}
        odds, state = session.run(None, given)
        yield round(odds.item(), 5)


if __name__ == "__main__":
    import tempfile

    tiny("config.json")
    model = as_openai(tiny("model.safetensors").parent)
    result = decoded(model, CLIPS[1], language="en", prompt=PROMPT)
    found = {"prompt": PROMPT, "prompted": result.text, "score": result.avg_logprob}
    for shape, (*_, beam) in SHAPES.items():
        with tempfile.TemporaryDirectory() as scratch:
            options = {"suppress_tokens": list(range(50258, 51866)), "sample_len": CONTEXT - 4}
            result = decoded(as_openai(write_random(Path(scratch), shape)), CLIPS[0], beam_size=beam, **options)
            found[shape] = {"language": result.language, "text": result.text}
    first, second = map(samples_of, CLIPS[:2])
    speech = np.concatenate([first / abs(first).max(), second / abs(second).max()])
    found["speech_odds"] = list(silero(sys.argv[1], speech))[::4]
    Path(__file__).with_name("openai_whisper.json").write_text(json.dumps(found) + "\n")
