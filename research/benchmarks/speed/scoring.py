"""`sonax evaluate` and `sonax compare` as whole commands, from a cold start."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sonax import corpus
from speed.timing import Row

MODEL = "openai/whisper-base"
WAVS, HYPOTHESES = 1000, 100_000

PLAIN_SCRIPT = """
import os, re, sys
import faster_whisper, jiwer, soundfile, soxr

folder, references, converted, precision, beam = sys.argv[1:]
model = faster_whisper.WhisperModel(converted, "cpu", compute_type=precision, cpu_threads=os.cpu_count())
said, heard = [], []
for line in open(references):
    name, text = line.split(maxsplit=1)
    samples = soxr.resample(*soundfile.read(f"{folder}/{name}.wav", dtype="float32"), 16_000)
    segments, _ = model.transcribe(samples, language="en", beam_size=int(beam), without_timestamps=True)
    said.append(text)
    heard.append("".join(segment.text for segment in segments))
print(100 * jiwer.wer(*([re.sub("[^a-z0-9']+", " ", text.lower()) for text in texts] for texts in (said, heard))))
"""


def clocked(*words):
    start = time.perf_counter()
    printed = subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, printed


def write_wavs(data, folder, count):
    rows = list(corpus.read(data / "speech" / "kathleen" / "train.jsonl"))[:count]
    for clip in corpus.load(rows):
        clip.audio.save(folder / "wavs" / f"{clip.row.id}.wav")
    (folder / "text").write_text("".join(f"{row.id} {row.text}\n" for row in rows))


def write_hypotheses(data, folder, count):
    """A manifest of two Harvard sentences a row, and two systems that get about 8% and 10% of the words wrong."""
    generator, sentences = random.Random(0), (data / "speech" / "sentences.txt").read_text().splitlines()
    said, words = [" ".join(generator.choices(sentences, k=2)) for _ in range(count)], " ".join(sentences).split()
    with (folder / "rows.jsonl").open("w") as file:
        for n, text in enumerate(said):
            print(json.dumps({"audio_filepath": f"u{n}.wav", "text": text, "speaker": f"s{n % 200}"}), file=file)

    def heard(word, rate):
        other = generator.choice(words)
        return word if generator.random() > rate else generator.choice(["", other, other, f"{word} {other}"])

    for name, rate in ("a", 0.08), ("b", 0.1):
        lines = (f"u{n} {' '.join(heard(word, rate) for word in text.split())}\n" for n, text in enumerate(said))
        (folder / f"{name}.txt").write_text("".join(lines))


def our_wavs(folder, *options):
    with tempfile.TemporaryDirectory() as out:
        words = "evaluate", folder / "wavs", folder / "text", "--metrics", "wer", "--out", out, "--json", *options
        seconds, printed = clocked("-m", "sonax", *words)
    return seconds, json.loads(printed)["systems"]["model"]["wer"]["value"]


def their_wavs(folder, converted, precision, beam):
    seconds, printed = clocked("-c", PLAIN_SCRIPT, folder / "wavs", folder / "text", converted, precision, beam)
    return seconds, float(printed)


def hypotheses(folder, normaliser):
    with tempfile.TemporaryDirectory() as out:
        options = folder / "rows.jsonl", "--normaliser", normaliser, "--out"
        commands = [("evaluate", folder / f"{name}.txt", *options, f"{out}/{name}") for name in "ab"]
        times = [clocked("-m", "sonax", *words)[0] for words in (*commands, ("compare", f"{out}/a", f"{out}/b"))]
    job = f"Score two sets of {HYPOTHESES:,} hypotheses and compare them, {normaliser} normaliser"
    return Row(job, "s", sum(times), note="The three commands take {:.1f}, {:.1f} and {:.1f} s".format(*times))


def rows(data):
    import ctranslate2

    with tempfile.TemporaryDirectory() as scratch:
        write_hypotheses(data, folder := Path(scratch), HYPOTHESES)
        yield from (hypotheses(folder, normaliser) for normaliser in ("basic", "whisper-english"))
        write_wavs(data, folder, WAVS)
        converter = ctranslate2.converters.TransformersConverter(MODEL, copy_files=["tokenizer.json"])
        converted = converter.convert(str(folder / "converted"))
        our_wavs(folder, "--ids", "a00")  # compiles
        ours, our_rate = our_wavs(folder)
        for precision in "float32", "int8":
            theirs, their_rate = their_wavs(folder, converted, precision, 1)
            note = f"Both greedy; WER {our_rate:.1f}, the peer's {their_rate:.1f}"
            yield Row(f"WER of {WAVS:,} WAVs", "s", ours, {f"faster-whisper {precision} and jiwer": theirs}, note)
