"""A tour: speak, prepare the bundled sample, fine-tune on it, and speak again."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from sonax import files, outputs, resources
from sonax.evaluation import pictures
from sonax.runs.load import STARTER, load
from sonax.runs.prepare import prepare
from sonax.runs.train import train
from sonax.training.metrics import read_metrics

_SENTENCE = "Hello, this voice was made by a small model, on an ordinary computer."
_RECIPE = "voice-finetune"
_BRIEFLY = ("train.steps=100", "train.log_every=5", "train.save_every=50")


def demo(out: Path) -> Iterator[tuple[str, Path]]:
    """Yields what each file is, and its path. If `out` is taken, the first free `out-N` is used."""
    out = out.resolve()
    candidates = itertools.chain([out], (out.with_name(f"{out.name}-{number}") for number in itertools.count(2)))
    out = next(path for path in candidates if not (path.is_file() or any(path.glob("*"))))
    with outputs.claim(out):
        yield from _tour(out)


def _tour(out: Path) -> Iterator[tuple[str, Path]]:
    load().generate(_SENTENCE).save(out / "before.wav")
    yield "The starter voice", out / "before.wav"

    data = prepare(_RECIPE, resources.DATA / "sample" / "manifest.jsonl", out / "data")
    yield "The sample corpus", data / "report.html"
    run = train(_RECIPE, data, out / "run", _BRIEFLY, init=STARTER)
    with files.atomic(out / "loss.png") as scratch:
        pictures.loss_curve(read_metrics(run)).savefig(scratch)
    yield "The loss", out / "loss.png"

    speech = load(run).generate(_SENTENCE)
    speech.save(out / "after.wav")
    yield "The fine-tuned voice", out / "after.wav"
    with files.atomic(out / "alignment.png") as scratch:
        pictures.alignment(speech, speech.words).savefig(scratch)
    yield "Its alignment", out / "alignment.png"
