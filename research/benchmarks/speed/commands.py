"""Every feature from a cold command line and from a warm Python process, on a small input and on ten times as much."""

import contextlib
import functools
import itertools
import json
import logging
import multiprocessing
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent import futures
from pathlib import Path
from typing import NamedTuple

import numpy as np

import sonax
from sonax import corpus, runtime
from speed.timing import figure, timed

HEADER = (
    "| Command | Small input | Command, s | Ten times, s | Python, s | Ten times, s | Peak GB, small and large |\n"
    "|---|---|---|---|---|---|---|\n"
)
SCALES = (1, 10)
WHISPER = "openai/whisper-base"
_loaded = functools.cache(lambda *name: sonax.load(*name))
_fresh = (f"out{number}-{os.getpid()}" for number in itertools.count())


class Feature(NamedTuple):
    """Runs in the folder of one scale's inputs. OUT is a path that does not exist yet."""

    small: str
    command: str
    python: Callable[[str], object]


def _lines(name):
    return Path(name).read_text().splitlines()


def _fairseq(out):
    from sonax.runs.fairseq import to_fairseq

    to_fairseq(["clips.jsonl"], out)


def _tokenize(_):
    from sonax.text import TextConfig, build_tokenizer

    tokenizer = build_tokenizer(TextConfig(kind="t5", vocab="google-t5/t5-small"), ())
    return [tokenizer.encode(line) for line in _lines("many.txt")]


@contextlib.contextmanager
def _forgetting_voices():
    """So that each clone is the first, and the user's cache is left as it was."""
    folder = runtime.cache_folder() / "voices"
    before = set(folder.glob("*"))
    yield
    for path in set(folder.glob("*")) - before:
        path.unlink()


FEATURES = {
    "generate": Feature(
        "3 sentences", "generate --file lines.txt -o OUT", lambda _: _loaded().generate(_lines("lines.txt"))
    ),
    "generate -o -": Feature(
        "3 sentences", "generate - -o - < lines.txt", lambda _: list(_loaded().stream(Path("lines.txt").read_text()))
    ),
    "clone": Feature(
        "10 s; of the larger, it uses 60", "clone voice.wav -o OUT.safetensors", lambda _: _loaded().clone("voice.wav")
    ),
    "transcribe": Feature(
        "1 clip",
        "transcribe clips",
        lambda _: _loaded(WHISPER).transcribe(sorted(Path("clips").iterdir())),
    ),
    "transcribe --words": Feature(
        "20 s", "transcribe long.wav --words --json", lambda _: _loaded(WHISPER).transcribe("long.wav", words=True)
    ),
    "segment": Feature(
        "20 s with its text",
        "segment long.wav --text long.txt --out OUT",
        lambda out: sonax.segment("long.wav", out, text="long.txt"),
    ),
    "inspect": Feature("3 clips", "inspect clips.jsonl", lambda _: list(corpus.inspect("clips.jsonl"))),
    "prepare": Feature(
        "3 clips, for `voice-small`",
        "prepare voice-small clips.jsonl --out OUT",
        lambda out: sonax.prepare("voice-small", "clips.jsonl", out),
    ),
    "fairseq": Feature("3 clips", "fairseq clips.jsonl --out OUT", _fairseq),
    "train": Feature(
        "4 steps of `voice-small`",
        "train steps.yaml --data ../data --out OUT",
        lambda out: sonax.train("steps.yaml", "../data", out),
    ),
    "evaluate": Feature(
        "3 sentences, for WER",
        "evaluate starter lines.txt --out OUT",
        lambda out: sonax.evaluate("starter", "lines.txt", out),
    ),
    "evaluate FILE": Feature(
        "1,000 hypotheses",
        "evaluate heard.txt said.txt --out OUT",
        lambda out: sonax.evaluate("heard.txt", "said.txt", out),
    ),
    "compare": Feature("1,000 hypotheses", "compare same other", lambda _: sonax.compare(["same", "other"])),
    "export": Feature("The starter, both times", "export starter --out OUT", lambda out: sonax.export("starter", out)),
    "tokenize": Feature("1,000 lines", "tokenize t5 --vocab google-t5/t5-small < many.txt", _tokenize),
}


def write_inputs(speech, work):
    clips = list(itertools.islice(corpus.load(corpus.read(speech / "librispeech" / "dev")), 3 * SCALES[-1]))
    sentences = _lines(speech / "sentences.txt")

    def joined(seconds):
        chosen = clips[: np.searchsorted(np.cumsum([clip.seconds for clip in clips]), seconds) + 1]
        return np.concatenate([clip.audio.samples for clip in chosen]), " ".join(clip.row.text for clip in chosen)

    for scale in SCALES:
        (folder := work / str(scale)).mkdir()
        os.chdir(folder)
        many = list(itertools.islice(itertools.cycle(sentences), 1000 * scale))
        rows = [{"audio_filepath": str(clip.row.audio.path), "text": clip.row.text} for clip in clips[: 3 * scale]]
        samples, text = joined(20 * scale)
        texts = {
            "lines.txt": sentences[: 3 * scale],
            "many.txt": many,
            "said.txt": [f"u{number} {line}" for number, line in enumerate(many)],
            "heard.txt": [f"u{number} {line.replace(' the ', ' a ')}" for number, line in enumerate(many)],
            "clips.jsonl": map(json.dumps, rows),
            "long.txt": [text],
            "steps.yaml": ["extends: voice-small", f"train: {{steps: {4 * scale}}}"],
        }
        for name, lines in texts.items():
            Path(name).write_text("\n".join(lines) + "\n")
        sonax.Audio(samples, 16_000).save("long.wav")
        sonax.Audio(joined(10 * scale)[0], 16_000).save("voice.wav")
        for clip in clips[:scale]:
            clip.audio.save(f"clips/{clip.row.id}.wav")
        sonax.evaluate("said.txt", "said.txt", "same")
        sonax.evaluate("heard.txt", "said.txt", "other")
    sonax.prepare("voice-small", "clips.jsonl", work / "data")


def in_python(name, work):
    logging.getLogger("sonax").setLevel(logging.ERROR)
    sonax.setup()
    seconds = []
    for scale in SCALES:
        os.chdir(work / str(scale))
        seconds.append(timed(_forgetting_voices()(lambda: FEATURES[name].python(next(_fresh))))[0])
    return seconds


def run(arguments, folder=".", stdin=os.devnull, **env):
    """The seconds and peak gigabytes of a new Python process."""
    start = time.perf_counter()
    with Path(folder, stdin).open() as given, tempfile.TemporaryFile("w+") as errors:
        streams = {"stdin": given, "stdout": subprocess.DEVNULL, "stderr": errors}
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=os.environ | env, **streams)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            raise SystemExit(f"{shlex.join(arguments)} failed:\n{errors.read()}")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


@_forgetting_voices()
def by_command(name, folder):
    """With the programs that Python's run has compiled."""
    command, _, stdin = FEATURES[name].command.replace("OUT", next(_fresh)).partition(" < ")
    return run(["-m", "sonax", *command.split()], folder, stdin or os.devnull)


def apart(function, *arguments):
    """In a process of its own, since a command's peak memory would count all that this one holds."""
    with futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(function, *arguments).result()


def table(data):
    with tempfile.TemporaryDirectory() as scratch:
        apart(write_inputs, data / "speech", work := Path(scratch))
        for name, feature in FEATURES.items():
            python = apart(in_python, name, work)
            seconds, memory = zip(*(by_command(name, work / str(scale)) for scale in SCALES), strict=True)
            yield f"`{name}`", feature.small, *map(figure, (*seconds, *python)), "{:.1f} and {:.1f}".format(*memory)
