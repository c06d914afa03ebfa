"""Speaks a corpus's texts with Piper or Kokoro, into a folder of WAVs that `sonax evaluate` matches by id."""

import argparse
from pathlib import Path

import teachers

from sonax import corpus
from sonax.evaluation.cache import file_name

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=("piper", "kokoro"))
    parser.add_argument("source")
    parser.add_argument("out", type=Path)
    parser.add_argument("--voice", nargs=1, default=[], help="john and af_heart by default. Kokoro's may be a file.")
    arguments = parser.parse_args()
    speak = getattr(teachers, arguments.system)(*arguments.voice)
    for row in corpus.read(arguments.source):
        if isinstance(row, corpus.Row):
            speak(row.text).save(arguments.out / f"{file_name(row.id)}.wav")
