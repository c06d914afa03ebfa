"""Joins prepared folders, each with its own aligner and number of copies, into the starter voice's training data.

usage: mix.py OUT FOLDER...
"""

import dataclasses
import functools
import sys
from pathlib import Path

import numpy as np

from sonax.corpus import store
from sonax.corpus.prepare import SHARD_ROWS
from sonax.text.spelling import BOUNDARY

PAUSE_FRAMES, MOST_FRAMES, MOST_TOKENS = 2.0, 127, 150


def punctuated(symbols, durations):
    """LibriSpeech has no punctuation. A comma at each pause keeps the model from spreading them over all its spaces."""
    for at, (symbol, frames) in enumerate(zip(symbols, durations, strict=True)):
        after_word = at and symbols[at - 1][0].isalpha()
        if after_word and at == len(symbols) - 1:
            yield ".", 0.0
        if after_word and symbol == " " and frames >= PAUSE_FRAMES:
            yield from ((",", frames), (" ", 0.0))
        else:
            yield symbol, frames


def pieces(symbols, durations, codes):
    """Short rows train faster, so a long clip is cut at its middle pause. A long part without one is left out."""
    if len(codes) <= MOST_FRAMES and len(symbols) <= MOST_TOKENS:
        return [(symbols, durations, codes)]
    ends = np.cumsum(durations)
    pauses = [at for at, symbol in enumerate(symbols[:-2]) if symbol in ",.;?" and durations[at] >= PAUSE_FRAMES]
    if not pauses:
        return []
    at = min(pauses, key=lambda at: abs(ends[at] - len(codes) / 2))
    cut, rest = round(ends[at] - durations[at] / 2), at + 1 + (symbols[at + 1] == " ")
    first = (*symbols[: at + 1], BOUNDARY), (*durations[:at], 0, cut - ends[at - 1]), codes[:cut]
    second = (BOUNDARY, *symbols[rest:]), (ends[rest - 1] - cut, *durations[rest:]), codes[cut:]
    return pieces(*first) + pieces(*second)


def examples(data, tokenizer, corpus):
    own = data.tokenizers["text"].symbols
    for number in range(len(data)):
        tokens, durations, codes, voice = (data.get(name, number) for name in ("tokens", "durations", "codes", "voice"))
        label = dataclasses.replace(data.labels[number], corpus=str(corpus))
        for piece in pieces(*zip(*punctuated([own[n] for n in tokens], durations), strict=True), codes):
            arrays = {"tokens": np.int32(list(map(tokenizer.find, piece[0]))), "durations": np.float32(piece[1])}
            yield store.Example(label, arrays | {"codes": piece[2], "voice": voice})


def main(out, *folders):
    parts = [store.Prepared(folder) for folder in folders]
    tokenizer = functools.reduce(lambda a, b: a.extended(b), (data.tokenizers["text"] for data in parts))
    every = [example for corpus, data in enumerate(parts) for example in examples(data, tokenizer, corpus)]
    for number, start in enumerate(starts := range(0, len(every), 4 * SHARD_ROWS)):
        store.write_shard(store.shard_path(Path(out), number), every[start : start + starts.step])
    tokenizer.save(Path(out, "text"))
    described = {name: parts[0].index[name] for name in ("recipe", "facts")}
    store.write_index(Path(out), len(starts), tokenizers={"text": tokenizer.fingerprint}, **described)


if __name__ == "__main__":
    main(*sys.argv[1:])
