"""Clones readers, each from the first 30 s of their recordings, and has each clone say some sentences.

usage: cloning.py SENTENCES WORK READER_FOLDER...

It writes WORK/READER/0001.wav and so on, and prints how long each clone took. Score similarity against a reader's last
recordings, which the clone has not heard.
"""

import itertools
import sys
import time
from pathlib import Path

import numpy as np

import sonax
from sonax.audio.io import read_audio


def prompt(folder):
    clips = [read_audio(path) for path in itertools.islice(sorted(folder.rglob("*.flac")), 12)]
    return sonax.Audio(np.concatenate([clip.samples for clip in clips])[: 30 * clips[0].rate], clips[0].rate)


def main(sentences, work, *readers):
    model, lines = sonax.load(), sentences.read_text().splitlines()
    for reader in readers:
        start = time.perf_counter()
        voice = model.clone(prompt(reader))
        print(f"{reader.name}: {time.perf_counter() - start:.0f} s", flush=True)
        for number, audio in enumerate(model.generate(lines, voice=voice), start=1):
            audio.save(work / reader.name / f"{number:04}.wav")


if __name__ == "__main__":
    sonax.setup()
    main(*map(Path, sys.argv[1:]))
