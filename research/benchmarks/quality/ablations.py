"""What each part of `voice-small` is worth, over two seeds of a short training.

usage: ablations.py PREPARED SENTENCES.txt WORK [STEPS]

Whisper-base hears the first 96 sentences, six at a time, which is quicker than singly and gives other figures.
"""

import sys
from pathlib import Path

import jiwer
import numpy as np

import sonax
from sonax.evaluation.metrics import basic

SEEDS = (0, 1)
TRAINING = ("train.optimizer=adamw", "model.aligned=false")
SAMPLING = (
    {},
    {"speed": 1.0},
    {"guidance": 1.0},
    {"temperature": 0.6},
    {"drawn_codebooks": 4, "fine_temperature": 0.7},
)


def word_error(model, judge, lines, **options):
    spoken = [np.pad(speech.samples, (0, 6000)) for speech in model.generate(lines, attempts=1, **options)]
    groups = [slice(start, start + 6) for start in range(0, len(lines), 6)]
    joined = [sonax.Audio(np.concatenate(spoken[group]), model.codec.rate) for group in groups]
    heard = [basic(result.text) for result in judge.transcribe(joined, language="en")]
    return round(100 * jiwer.wer([basic(" ".join(lines[group])) for group in groups], heard), 1)


def main(data, sentences, work, steps="300"):
    judge, lines = sonax.load("openai/whisper-base"), Path(sentences).read_text().splitlines()[:96]

    def trained(change, seed):
        changes = [f"train.steps={steps}", f"train.seed={seed}", *filter(None, [change])]
        return sonax.load(sonax.train("voice-small", data, Path(work, f"{change or 'recipe'}-{seed}"), changes))

    models = [trained("", seed) for seed in SEEDS]
    for options in SAMPLING:
        print(options, [word_error(model, judge, lines, **options) for model in models], flush=True)
    for change in TRAINING:
        print(change, [word_error(trained(change, seed), judge, lines) for seed in SEEDS], flush=True)


if __name__ == "__main__":
    sonax.setup()
    main(*sys.argv[1:])
