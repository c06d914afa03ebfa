"""What each sampling choice is worth to a voice, over two seeds.

usage: ablations.py MODEL SENTENCES.txt

Whisper-base hears the first 96 sentences, six at a time, which is quicker than singly and gives other figures.
"""

import sys
from pathlib import Path

import jiwer
import numpy as np

import sonax
from sonax.evaluation.metrics import basic

CHANGES = [{"speed": 1.0} | change for change in ({}, {"speed": 0.85}, {"guidance": 1.0}, {"temperature": 0.6})]


def word_error(model, judge, lines, **options):
    spoken = [np.pad(speech.samples, (0, 6000)) for speech in model.generate(lines, **options)]
    groups = [slice(start, start + 6) for start in range(0, len(lines), 6)]
    heard = judge.transcribe(
        [sonax.Audio(np.concatenate(spoken[group]), model.codec.rate) for group in groups], language="en"
    )
    return round(
        100 * jiwer.wer([basic(" ".join(lines[group])) for group in groups], [basic(h.text) for h in heard]), 1
    )


if __name__ == "__main__":
    voice, whisper = sonax.load(sys.argv[1]), sonax.load("openai/whisper-base")
    sentences = Path(sys.argv[2]).read_text().splitlines()[:96]
    for changes in CHANGES:
        print(changes, [word_error(voice, whisper, sentences, seed=seed, **changes) for seed in (0, 1)], flush=True)
