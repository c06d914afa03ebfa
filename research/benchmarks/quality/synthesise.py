"""Makes synthetic corpora, on one core. It goes on from where it was stopped.

synthesise.py sample DIR                      data/sample: speaks DIR/sentences.txt
synthesise.py SPEAKER DIR COUNT [VOICE_FILE]  heart, john or ljspeech, reading WordNet (Debian's wordnet-base)
"""

import functools
import json
import random
import re
import sys
from pathlib import Path

import soundfile
import teachers

from sonax import Audio
from sonax.audio.trim import trim

RATE = 24_000
# Slower and steadier than Piper's defaults, which Whisper mishears about twice as often.
CALM = {"noise_scale": 0.25, "noise_w_scale": 0.1, "length_scale": 1.3}
TEACHERS = {
    "heart": teachers.kokoro,
    "john": functools.partial(teachers.piper, "john", **CALM),
    "ljspeech": functools.partial(teachers.piper, "ljspeech", **CALM),
}


def record(speak, name, lines, folder, suffix):
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    options = {"format": "OGG", "subtype": "OPUS", "compression_level": 0.85} if suffix == ".opus" else {}
    with (folder / "manifest.jsonl").open("a+", buffering=1) as manifest:
        manifest.seek(0)
        done = len(manifest.readlines())
        for number, line in list(enumerate(lines, start=1))[done:]:
            samples, path = speak(line).resample(RATE).samples, f"audio/{name}-{number:04d}{suffix}"
            soundfile.write(folder / path, 0.8 * samples, RATE, **options)
            row = {"audio_filepath": path, "duration": round(len(samples) / RATE, 3), "text": line}
            print(json.dumps(row | {"speaker": f"synthetic-{name}"}), file=manifest)


def wordnet_lines(count, seed):
    """WordNet's examples: some whole, some joined into long sentences, some cut to a word."""
    text = "".join(path.read_text("latin-1") for path in sorted(Path("/usr/share/wordnet").glob("data.*")))
    examples = sorted(set(re.findall(r'"([A-Za-z][A-Za-z ,\']{24,90}[a-z?])"', text)))
    rng = random.Random(seed)
    rng.shuffle(examples)
    for _ in range(count):
        line, chance = examples.pop(), rng.random()
        if chance < 0.05:
            line = rng.choice(line.replace(",", "").split())
        elif chance < 0.4:
            line = f"{line.rstrip('?')}{rng.choice([', and', ', but', ', so', ' while', ' and', ','])} {examples.pop()}"
        yield line[0].upper() + line[1:] + ("" if line.endswith("?") else ".")


def main(kind, folder, count="0", *voice):
    if kind == "sample":
        lines = Path(folder, "sentences.txt").read_text().splitlines()
        record(teachers.piper("ljspeech"), "ljspeech", lines, Path(folder), ".opus")
        return
    speak = TEACHERS[kind](*voice, threads=1)

    def trimmed(line):
        audio = speak(line)
        return Audio(trim(audio.samples, audio.rate, 60), audio.rate)

    record(trimmed, kind, wordnet_lines(int(count), kind), Path(folder), ".flac")


if __name__ == "__main__":
    main(*sys.argv[1:])
