"""Joins a corpus's clips into one recording, writes its text as a book with faults, and scores `sonax segment`.

    python research/benchmarks/quality/audiobook.py make MANIFEST FOLDER [--clips N] [--slips N]
    sonax segment FOLDER/book.flac --text FOLDER/book.txt --out CORPUS       # or FOLDER/book.srt, or no text
    python research/benchmarks/quality/audiobook.py score FOLDER CORPUS

The first two clips are an introduction that the text lacks. It also lacks a sentence that is read, and has one that
is not. With --slips, so many sentences have one word changed, added or removed. The subtitles are up to 3 s late.
"""

import argparse
import csv
import itertools
import json
from pathlib import Path

import numpy as np
import regex

from sonax import corpus
from sonax.audio.wave import Audio, save_all
from sonax.text.subtitles import Segment, srt

UNREAD = "Nobody ever read this sentence aloud, though it stands in the book."


def words(text):
    return regex.findall(r"[\p{L}\p{N}]+", text.lower().replace("'", ""))


def make(manifest, folder, clips, slips):
    rng, truth = np.random.default_rng(0), []

    def parts():
        now = 0.0
        for clip in itertools.islice(corpus.load(corpus.read(manifest)), clips):
            samples, rate = clip.audio.samples, clip.audio.rate
            size = rate // 100
            power = samples[: len(samples) // size * size].reshape(-1, size).var(1)
            loud = np.flatnonzero(np.convolve(power > power.max() / 1000, np.ones(5), "same") > 4)
            truth.append({"text": clip.row.text, "start": now + loud[0] / 100, "end": now + (loud[-1] + 1) / 100})
            pause = rng.normal(
                0, 1e-4, round(rate * rng.choice([0.05, 0.2, 0.4, 0.8, 1.5], p=[0.2, 0.3, 0.3, 0.15, 0.05]))
            )
            yield Audio(np.concatenate([samples, pause], dtype=np.float32), rate)
            now += (len(samples) + len(pause)) / rate

    save_all(parts(), folder / "book.flac")
    written = [row["text"] for row in truth]
    pool = [word for text in written for word in words(text)]
    for number in rng.choice(len(written), slips, replace=False):
        said, kind = written[number].split(), int(rng.integers(3))
        at = rng.integers(1, max(2, len(said) - 1))
        written[number] = " ".join(said[:at] + [str(rng.choice(pool))] * (kind < 2) + said[at + (kind != 1) :])
        truth[number]["slip"] = written[number]
    for number in (0, 1, len(written) // 3):
        written[number], truth[number]["unwritten"] = "", True
    written[2 * len(written) // 3] += f" {UNREAD}"
    paragraphs = (" ".join(filter(None, written[n : n + 7])) for n in range(0, len(written), 7))
    (folder / "book.txt").write_text("\n\n".join(paragraphs) + "\n")
    late = 2 + rng.uniform(-1, 1, len(truth))
    cues = [Segment(row["start"] + s, row["end"] + s, text) for row, s, text in zip(truth, late, written, strict=True)]
    (folder / "book.srt").write_text(srt(cues))
    (folder / "truth.json").write_text(json.dumps(truth))


def score(folder, out):
    """A clip is exact if it has just the words of the sentences that it overlaps, and cuts none of them short.

    Where a clip ends within a sentence, its words cannot be told from the times, so it counts as wrong.
    """
    truth = json.loads((folder / "truth.json").read_text())
    starts, ends = (np.array([row[key] for row in truth]) for key in ("start", "end"))
    with (out / "metadata.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    kept, exact, missed, lengths = np.zeros(len(truth)), 0, 0, []
    for row in rows:
        start, end = float(row["source_from"]), float(row["source_to"])
        overlaps = np.maximum(np.minimum(ends, end) - np.maximum(starts, start), 0)
        inside = np.flatnonzero(overlaps > 0.25)
        said = [word for number in inside for word in words(truth[number]["text"])]
        if words(row["text"]) == said and (ends - starts - overlaps)[inside].max() < 0.25:
            exact += 1
        else:
            print(f"{start:.1f}-{end:.1f}: {row['text']}\n    {[truth[number] for number in inside]}")
        missed += sum(truth[n].get("slip", "\n") in row["text"] for n in inside if words(row["text"]) != said)
        kept += overlaps
        lengths.append(end - start)
    print(f"{kept.sum() / (ends - starts).sum():.1%} of the speech is kept; {exact} of {len(rows)} clips are exact")
    print("Seconds: {:.1f} to {:.1f}, with a median of {:.1f}".format(*np.percentile(lengths, [0, 100, 50])))
    if slips := sum("slip" in row for row in truth):
        print(f"{missed} of {slips} slips are in a clip")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=("make", "score"))
    parser.add_argument("paths", type=Path, nargs=2)
    parser.add_argument("--clips", type=int)
    parser.add_argument("--slips", type=int, default=0)
    given = parser.parse_args()
    make(*given.paths, given.clips, given.slips) if given.step == "make" else score(*given.paths)
