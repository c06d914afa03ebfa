"""Other systems' voices, as functions from a text to its audio. Needs the `bench` extra; the models are on the hub."""

from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from kokoro_onnx.tokenizer import Tokenizer
from piper import PiperVoice, SynthesisConfig

from sonax import Audio

KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"


def _session(path, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(path, options)


def piper(voice="john", threads=0, **settings):
    stem = f"en/en_US/{voice}/medium/en_US-{voice}-medium.onnx"
    hf_hub_download("rhasspy/piper-voices", f"{stem}.json")
    model = PiperVoice.load(path := hf_hub_download("rhasspy/piper-voices", stem))
    model.session = _session(path, threads)

    def speak(text):
        chunks = list(model.synthesize(text, SynthesisConfig(**settings)))
        return Audio(np.concatenate([chunk.audio_float_array for chunk in chunks]), chunks[0].sample_rate)

    return speak


def kokoro(voice="af_heart", threads=0):
    """`voice` is a name or a file, which holds a style vector for each length of text."""
    file = voice if Path(voice).is_file() else hf_hub_download(KOKORO, f"voices/{voice}.bin")
    styles, tokenizer = np.fromfile(file, np.float32).reshape(-1, 1, 256), Tokenizer()
    model = _session(hf_hub_download(KOKORO, "onnx/model.onnx"), threads)

    def speak(text):
        ids = tokenizer.tokenize(tokenizer.phonemize(text))
        inputs = {"input_ids": [[0, *ids, 0]], "style": styles[len(ids) - 1], "speed": np.ones(1, np.float32)}
        return Audio(model.run(None, inputs)[0].ravel(), 24_000)

    return speak
