"""How near the edges of each clip's first and last words come to its speech, when clips are joined at known times.

    python research/benchmarks/quality/word_times.py CORPUS [--model MODEL] [--clips N] [--peer CTRANSLATE2_FOLDER]

A clip's speech runs from its first to its last 10 ms within 30 dB of its loudest. Pauses of up to 1.5 s and a faint
noise are added. Words are matched to the clips by their text, never by their times.
"""

import argparse
import itertools

import jiwer
import numpy as np

import sonax
from sonax import corpus
from sonax.evaluation.metrics import basic

RATE, TICK = 16_000, 160


def joined(source, count):
    """The recording, and each clip's words and the start and end of its speech."""
    random, parts, clips = np.random.default_rng(0), [], []
    rows = [row for row in corpus.read(source) if isinstance(row, corpus.Row)]
    rows = rows[:: max(len(rows) // count, 1)][:count]
    for row, clip in zip(rows, corpus.load(rows), strict=True):
        samples = clip.audio.resample(RATE).samples
        parts.append(np.zeros(int(random.uniform(0, 1.5) * RATE), np.float32))
        power = np.square(samples[: len(samples) // TICK * TICK]).reshape(-1, TICK).mean(1)
        first, last = np.flatnonzero(power > power.max() / 1000)[[0, -1]] * TICK + sum(map(len, parts))
        clips.append((basic(row.text).split(), first / RATE, (last + TICK) / RATE))
        parts.append(samples)
    whole = np.concatenate(parts)
    return whole + random.normal(0, 2e-4, len(whole)).astype(np.float32), clips


def errors(clips, words):
    """Seconds by which each start and end is late. A first or last word that was not heard is left out."""
    heard = [(part, start, end) for text, start, end in words for part in basic(text).split()]
    said = " ".join(word for text, _, _ in clips for word in text)
    (chunks,) = jiwer.process_words(said, " ".join(word for word, _, _ in heard)).alignments
    matched = {
        c.ref_start_idx + n: heard[c.hyp_start_idx + n]
        for c in chunks
        if c.type == "equal"
        for n in range(c.ref_end_idx - c.ref_start_idx)
    }
    bounds = list(itertools.pairwise([0, *itertools.accumulate(len(text) for text, _, _ in clips)]))
    starts = [matched[a][1] - start for (a, _), (_, start, _) in zip(bounds, clips, strict=True) if a in matched]
    ends = [matched[b - 1][2] - end for (_, b), (_, _, end) in zip(bounds, clips, strict=True) if b - 1 in matched]
    return np.array(starts), np.array(ends)


def report(name, starts, ends):
    both = abs(np.concatenate([starts, ends]))
    print(f"{name}: {np.mean(both <= 0.15):.1%} of {len(both)} edges within 150 ms, median {np.median(both):.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--clips", type=int, default=44)
    parser.add_argument("--peer")
    arguments = parser.parse_args()
    sonax.setup()
    samples, clips = joined(arguments.corpus, arguments.clips)
    found = sonax.load(arguments.model).transcribe(sonax.Audio(samples, RATE), language="en", words=True).words
    report("sonax", *errors(clips, [(word.text, word.start, word.end) for word in found]))
    if arguments.peer:
        import faster_whisper

        peer = faster_whisper.BatchedInferencePipeline(faster_whisper.WhisperModel(arguments.peer, compute_type="int8"))
        segments, _ = peer.transcribe(samples, language="en", beam_size=1, word_timestamps=True)
        report("faster-whisper", *errors(clips, [(w.word, w.start, w.end) for s in segments for w in s.words]))
