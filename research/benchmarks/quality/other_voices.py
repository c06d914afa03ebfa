"""Speaks a corpus's texts with Piper or Kokoro, into a folder of WAVs that `sonax evaluate` matches by id.

Needs the `bench` extra. Both models come from the hub.
"""

import argparse
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from kokoro_onnx.tokenizer import Tokenizer
from piper import PiperVoice

from sonax import Audio, corpus
from sonax.evaluation.cache import file_name

KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"


def piper(voice):
    stem = f"en/en_US/{voice or 'john'}/medium/en_US-{voice or 'john'}-medium.onnx"
    hf_hub_download("rhasspy/piper-voices", f"{stem}.json")
    model = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", stem))

    def speak(text):
        chunks = list(model.synthesize(text))
        return Audio(np.concatenate([chunk.audio_float_array for chunk in chunks]), chunks[0].sample_rate)

    return speak


def kokoro(voice):
    """A voice's file holds a style vector for each length of text."""
    file = voice if voice and Path(voice).is_file() else hf_hub_download(KOKORO, f"voices/{voice or 'af_heart'}.bin")
    styles, tokenizer = np.fromfile(file, np.float32).reshape(-1, 1, 256), Tokenizer()
    model = onnxruntime.InferenceSession(hf_hub_download(KOKORO, "onnx/model.onnx"))

    def speak(text):
        ids = tokenizer.tokenize(tokenizer.phonemize(text))
        inputs = {"input_ids": [[0, *ids, 0]], "style": styles[len(ids) - 1], "speed": np.ones(1, np.float32)}
        return Audio(model.run(None, inputs)[0].ravel(), 24_000)

    return speak


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=("piper", "kokoro"))
    parser.add_argument("source")
    parser.add_argument("out", type=Path)
    parser.add_argument("--voice", help="john and af_heart by default. For Kokoro it may be a file.")
    arguments = parser.parse_args()
    speak = {"piper": piper, "kokoro": kokoro}[arguments.system](arguments.voice)
    for row in corpus.read(arguments.source):
        if isinstance(row, corpus.Row):
            speak(row.text).save(arguments.out / f"{file_name(row.id)}.wav")
