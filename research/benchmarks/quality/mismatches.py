"""Spoils 24 transcripts among a corpus's first 1,000, and counts how many of them `sonax prepare` finds.

    python research/benchmarks/quality/mismatches.py SOURCE FOLDER [--seeds N]

Eight texts in a row are shifted by one, four pairs are swapped, and eight are cut to their first or second half. A
text that a shift leaves as it was is not counted as spoiled.
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy as np

import sonax
from sonax import corpus


def spoiled(texts, rng):
    changed, places = list(texts), rng.permutation(len(texts) - 50).tolist()
    run = [n for n in range(places[0], len(texts) - 1) if texts[n] != texts[n + 1]][:8]
    others = [n for n in places if n not in run]
    for n in run:
        changed[n] = texts[n + 1]
    for a, b in zip(others[:4], others[4:8], strict=True):
        changed[a], changed[b] = texts[b], texts[a]
    for n in others[8:16]:
        half = len(words := texts[n].split()) // 2
        changed[n] = " ".join(words[half:] if n % 2 else words[: max(half, 1)])
    return changed


def main(source, folder, seeds):
    rows = list(itertools.islice((row for row in corpus.read(source) if isinstance(row, corpus.Row)), 1000))
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(seeds):
        texts = spoiled([row.text for row in rows], np.random.default_rng(seed))
        lines = [{"id": row.id, "audio": row.audio.path, "text": text} for row, text in zip(rows, texts, strict=True)]
        (manifest := folder / f"{seed}.jsonl").write_text("\n".join(map(json.dumps, lines)))
        report = json.loads((sonax.prepare("asr-small", manifest, folder / str(seed)) / "report.json").read_text())
        wrong = {row.id for row, text in zip(rows, texts, strict=True) if text != row.text}
        listed = {row["id"] for row in report["mismatched"]}
        print(f"{len(listed & wrong)} of {len(wrong)} are listed, with {len(listed - wrong)} others", *listed - wrong)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    main(**vars(parser.parse_args()))
