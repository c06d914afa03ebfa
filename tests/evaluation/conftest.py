import itertools

import pytest

import sonax

LAB = """
import numpy as np

class Shortfall:
    def statistics(self, reference, hypothesis):
        return len(reference.split()) - len(hypothesis.split()), 1

    def score(self, totals):
        return np.float32(totals[0] / totals[1])

class Seconds(Shortfall):
    label, on_audio = "Length", True

    def statistics(self, reference, hypothesis):
        return hypothesis.seconds, 1

class Undefined(Shortfall):
    def statistics(self, reference, hypothesis):
        return np.nan, 1
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    (tmp_path / "metric_lab.py").write_text(LAB)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture
def scored(tmp_path):
    """Evaluates hypotheses against references, each a list or a dict by id, into `tmp_path / name`."""
    numbers = itertools.count()

    def written(texts):
        pairs = texts.items() if isinstance(texts, dict) else ((f"u{n}", text) for n, text in enumerate(texts))
        (path := tmp_path / f"{next(numbers)}.txt").write_text("".join(f"{id} {text}\n" for id, text in pairs))
        return path

    def run(said, heard, name="out", **options):
        return sonax.evaluate(written(heard), written(said), tmp_path / name, **options)

    return run
