"""Chooses the starter voice's LibriSpeech recordings, and writes their manifest.

usage: readers.py SPEECH LIBRISPEECH OUT

LIBRISPEECH holds dev-clean/, test-other/ and singles/, which has one clip of each reader of train-clean-100.
Whisper-base transcribes those.
"""

import itertools
import json
import sys
from pathlib import Path

import sonax
from sonax import Audio, corpus

TUNING = ("6272", "6848", "7312", "7367")  # cloning was tuned on these
SCORING = ("174", "422", "1272", "1673", "1993", "2412", "2902", "5338", "6241", "8842")  # and is scored on these
UNHEARD = (*TUNING, *SCORING, "163", "1898", "3947", "8629")
SECONDS = {"train": 240, "dev-clean": 210, "test-other": 120}  # of each reader
SPEEDS, SHIFTED_SECONDS = {"low": 0.9, "high": 1.1}, 60
LONGEST = 17


def first(clips, seconds):
    for clip in clips:
        if seconds > 0 and clip.seconds <= LONGEST:
            seconds -= clip.seconds
            yield clip
        elif seconds <= 0:
            return


def entry(path, text, speaker):
    return {"audio_filepath": str(Path(path).resolve()), "text": text, "speaker": speaker}


def transcribed(split, out):
    for folder in sorted(path for path in split.iterdir() if path.is_dir() and path.name not in UNHEARD):
        clips = list(first(corpus.load(corpus.read(folder)), SECONDS[split.name]))
        yield from (entry(clip.row.audio.path, clip.row.text, folder.name) for clip in clips)
        shifted = first(clips, SHIFTED_SECONDS * (split.name == "train"))
        for clip, (name, speed) in itertools.product(shifted, SPEEDS.items()):
            path = out / "audio" / f"{clip.row.id}-{name}.flac"
            Audio(clip.audio.samples, round(speed * clip.audio.rate)).save(path)
            yield entry(path, clip.row.text, f"{folder.name}-{name}")


def model_labelled(folder, known):
    paths = [path for path in sorted(folder.glob("*.flac")) if path.name.split("-")[0] not in known]
    for path, heard in zip(paths, sonax.load("openai/whisper-base").transcribe(paths, language="en"), strict=True):
        yield entry(path, heard.text, path.name.split("-")[0])


def main(speech, librispeech, out):
    splits = (speech / "librispeech" / "train", librispeech / "dev-clean", librispeech / "test-other")
    rows = [row for split in splits for row in transcribed(split, out)]
    rows += model_labelled(librispeech / "singles", {*UNHEARD, *(row["speaker"] for row in rows)})
    (out / "manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    sonax.setup()
    main(*map(Path, sys.argv[1:]))
