"""Hard lines and a long text.

usage: robustness.py SENTENCES.txt WORK [MODEL]    (writes WORK/whole and WORK/single, with their texts beside them)
"""

import collections
import itertools
import random
import sys
from pathlib import Path

import sonax
from sonax import resources


def hard_lines():
    """Forty each: one word, repeated words, questions, numbers, and sentences of sixty words."""
    sentences = (resources.DATA / "sample" / "sentences.txt").read_text().splitlines()
    rng = random.Random(0)
    words = " ".join(sentences).lower().replace(".", "").replace("?", "").replace(",", "").split()
    for _ in range(40):
        word, other = rng.sample(words, 2)
        yield f"{word.capitalize()}."
        yield " ".join([other] * rng.randint(3, 9)).capitalize() + "."
        yield f"{rng.choice(['Why', 'When', 'How', 'Where'])} did you say that {rng.choice(sentences)[:-1].lower()}?"
        yield f"In {rng.randint(1800, 2030)} we paid ${rng.uniform(1, 1e5):,.2f} for {rng.randint(2, 999)} of them."
        yield " ".join(words[(start := rng.randrange(len(words) - 60)) : start + 60]).capitalize() + "."


def main(sentences, work, name="starter"):
    model, work, lines = sonax.load(name), Path(work), list(hard_lines())
    spoken = model.generate(lines, attempts=1)
    reasons = collections.Counter(speech.stop_reason for speech in spoken)
    early = sum(speech.seconds < speech.words[-1].end for speech in spoken)
    print(f"{len(lines)} hard lines, first attempts: {reasons}; {early} end before their text")

    pool = Path(sentences).read_text().splitlines()
    chosen = [
        line
        for line, total in zip(pool, itertools.accumulate(len(line.split()) for line in pool), strict=True)
        if total <= 1007
    ]
    for folder, texts in (("whole", [" ".join(chosen)]), ("single", chosen)):
        for number, speech in enumerate(model.generate(texts), start=1):
            speech.save(work / folder / f"{number:04}.wav")
        (work / f"{folder}.txt").write_text("\n".join(texts) + "\n")


if __name__ == "__main__":
    sonax.setup()
    main(*sys.argv[1:])
