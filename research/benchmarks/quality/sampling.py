"""Speaks the same sentences with several sampling settings and seeds, for a judge of WER and MOS to compare.

usage: sampling.py MODEL SENTENCES.txt WORK [COUNT]    (writes WORK/SETTINGS-SEED/0001.wav, ...)
"""

import itertools
import sys
from pathlib import Path

import sonax

SEEDS = (0, 1)
SETTINGS = {"unguided": {"guidance": 1.0}, "guided": {"guidance": 1.5}}


def main(name, sentences, work, count="200"):
    model, lines = sonax.load(name), Path(sentences).read_text().splitlines()[: int(count)]
    for (label, settings), seed in itertools.product(SETTINGS.items(), SEEDS):
        for number, speech in enumerate(model.generate(lines, seed=seed, **settings), start=1):
            speech.save(Path(work, f"{label}-{seed}", f"{number:04}.wav"))


if __name__ == "__main__":
    sonax.setup()
    main(*sys.argv[1:])
