"""Clones LibriSpeech readers that the starter voice never heard, each from 30 s, and speaks some sentences.

usage: cloning.py SPEECH SENTENCES WORK [READER...]

It writes WORK/cloned/READER and, with only the mean code vector, WORK/approached/READER. The prompt is the start of
a reader's first recordings, so score similarity against those from the fifth on.
"""

import sys
from pathlib import Path

import numpy as np

import sonax
from sonax.audio.io import read_audio


def prompt(speech, reader):
    clips = [read_audio(path) for path in sorted(Path(speech, "librispeech", "train", reader).rglob("*.flac"))[:4]]
    return sonax.Audio(np.concatenate([clip.samples for clip in clips])[: 30 * clips[0].rate], clips[0].rate)


def main(speech, sentences, work, *readers):
    model, lines = sonax.load(), Path(sentences).read_text().splitlines()
    for reader in readers or ("6272", "6848", "7312", "7367"):
        for name, clone in ("cloned", True), ("approached", False):
            for number, audio in enumerate(model.generate(lines, voice=prompt(speech, reader), clone=clone), start=1):
                audio.save(Path(work, name, reader, f"{number:04}.wav"))


if __name__ == "__main__":
    sonax.setup()
    main(*sys.argv[1:])
