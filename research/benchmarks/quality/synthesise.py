"""Makes synthetic corpora with the public-domain Piper voices. Needs the `bench` extra.

synthesise.py sample DIR            data/sample: speaks DIR/sentences.txt
synthesise.py wordnet DIR [COUNT]   the starter voice's extra speakers (Debian's wordnet-base)
"""

import json
import random
import re
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

RATE = 24_000
# Slower and steadier than Piper's defaults, which Whisper mishears about twice as often.
CALM = SynthesisConfig(noise_scale=0.25, noise_w_scale=0.1, length_scale=1.3)


def speak(voice_name, lines, folder, suffix, manner=None):
    stem = f"en/en_US/{voice_name}/medium/en_US-{voice_name}-medium.onnx"
    hf_hub_download("rhasspy/piper-voices", f"{stem}.json")
    voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", stem))
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    for number, line in enumerate(lines, start=1):
        chunks = list(voice.synthesize(line, manner))
        samples = soxr.resample(np.concatenate([c.audio_float_array for c in chunks]), chunks[0].sample_rate, RATE)
        path = f"audio/{voice_name}-{number:04d}{suffix}"
        options = {"format": "OGG", "subtype": "OPUS", "compression_level": 0.85} if suffix == ".opus" else {}
        soundfile.write(folder / path, 0.8 * samples, RATE, **options)
        seconds = round(len(samples) / RATE, 3)
        yield {"audio_filepath": path, "duration": seconds, "text": line, "speaker": f"synthetic-{voice_name}"}


def wordnet_lines(count):
    """WordNet's examples: mostly whole, some joined into long sentences, some cut to a word."""
    text = "".join(path.read_text("latin-1") for path in sorted(Path("/usr/share/wordnet").glob("data.*")))
    examples = sorted(set(re.findall(r'"([A-Za-z][A-Za-z ,\']{24,90}[a-z?])"', text)))
    rng = random.Random(0)
    rng.shuffle(examples)
    for _ in range(count):
        line, chance = examples.pop(), rng.random()
        if chance < 0.06:
            line = rng.choice(line.replace(",", "").split())
        elif chance < 0.2:
            line = f"{line.rstrip('?')}, {rng.choice(['and', 'but', 'so', 'while'])} {examples.pop()}"
        yield line[0].upper() + line[1:] + ("" if line.endswith("?") else ".")


def main(kind, folder, count="5400"):
    folder = Path(folder)
    if kind == "sample":
        rows = [*speak("ljspeech", (folder / "sentences.txt").read_text().splitlines(), folder, ".opus")]
    else:
        lines = list(wordnet_lines(int(count)))
        shares = {"john": lines[len(lines) // 6 :], "ljspeech": lines[: len(lines) // 6]}
        rows = [row for name, share in shares.items() for row in speak(name, share, folder, ".flac", CALM)]
    (folder / "manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
