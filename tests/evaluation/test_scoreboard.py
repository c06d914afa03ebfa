import json
from pathlib import Path

import jiwer
import numpy as np
import pytest
import sacrebleu
from typer.testing import CliRunner

from sonax import cli
from sonax.audio.wave import Audio
from sonax.errors import InputError
from sonax.evaluation.report import write_evaluation
from sonax.evaluation.scoreboard import RECONSTRUCTION, Scoreboard

SAID = ["the cat sat on the mat", "a dog barked at the moon all night", "yes", "rain fell on the tin roof"]
HEARD = ["the cat sat on a mat", "a dog barked at the moon", "", "the rain fell on the tin roof"]
NOISE = Audio(np.random.default_rng(0).normal(0, 0.1, 8000).astype(np.float32), 8000)


def add(board, *utterance, **more):
    board.record(board.measure(*utterance, **more), more.get("audio"))


def test_corpus_scores_equal_the_libraries():
    board = Scoreboard(["wer", "cer", "bleu", "chrf"])
    for number, (said, heard) in enumerate(zip(SAID, HEARD, strict=True)):
        add(board, str(number), said, {"model": heard}, stop_reason="end" if heard else "length")
    summary, bleu = board.summary(), sacrebleu.BLEU()
    expected = {
        "wer": 100 * 5 / 21,
        "cer": 100 * jiwer.cer(SAID, HEARD),
        "bleu": bleu.corpus_score(HEARD, [SAID]).score,
        "chrf": sacrebleu.corpus_chrf(HEARD, [SAID]).score,
    }
    for name, result in summary["systems"]["model"].items():
        assert result["value"] == pytest.approx(expected.pop(name), abs=1e-3)
        assert result["interval"][0] < result["value"] < result["interval"][1]
    assert not expected
    assert summary["metrics"]["bleu"]["signature"] == str(bleu.get_signature())
    assert summary["stop_reasons"] == {"end": 3, "length": 1}


def test_words_heard_in_a_wordless_reference_are_errors():
    board = Scoreboard()
    add(board, "a", "...", {"model": "oh"})
    add(board, "b", "One two.", {"model": "one two"})
    assert board.summary()["systems"]["model"]["wer"]["value"] == 50


def test_every_utterance_is_scored_once():
    board = Scoreboard()
    board.record({"id": "z", "origin": "m:1", "reason": "no such file"})
    with pytest.raises(InputError, match="m:1: no such file"):
        board.summary()
    add(board, "a", "x", {"model": "x"})
    with pytest.raises(InputError, match="twice"):
        add(board, "a", "x", {"model": "x"})


def test_a_clip_too_short_for_stoi_is_not_counted(tmp_path):
    board, short = Scoreboard(RECONSTRUCTION), Audio(NOISE.samples[:800], 8000)
    for name, audio in ("short", short), ("long", NOISE):
        add(board, name, audio={"recording": audio, "codec": audio})
    results = board.summary()["systems"]["codec"]
    assert [(r["value"], r["utterances"]) for r in results.values()] == [(1, 1), (0, 2)]
    assert write_evaluation(tmp_path, board.summary(), board.utterances()).read_text().count("<audio") == 4


def test_the_page_is_bounded_escaped_and_worst_first(tmp_path):
    board, blip = Scoreboard(), Audio(NOISE.samples[:400], 8000)
    for number in range(150):
        hypotheses = {"model": "<script> " + "no " * number, "recording": "no " * (150 - number)}
        add(board, f"../u{number}", "<script>", hypotheses, audio={"model": blip})
    kept = [number for number, utterance in enumerate(board.utterances()) if utterance.audio]
    assert kept == [*range(5), *range(130, 150)]

    page = write_evaluation(tmp_path / "out", board.summary(), board.utterances()).read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert (page.count('class="card"'), page.count("<audio")) == (105, 25)
    assert page.index("../u149") < page.index("../u148") < page.index("../u50")
    rows = map(json.loads, (tmp_path / "out/utterances.jsonl").read_text().splitlines())
    assert [row["scores"]["model"]["wer"] for row in rows] == [100 * number for number in range(150)]
    assert json.loads((tmp_path / "out/summary.json").read_text())["utterances"] == 150
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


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
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    (tmp_path / "metric_lab.py").write_text(LAB)
    monkeypatch.syspath_prepend(tmp_path)


def test_an_outside_metric_is_summed_over_the_corpus_and_reported(lab, tmp_path):
    board = Scoreboard(["metric_lab:Shortfall", "metric_lab:Seconds", "stoi"])
    for number, (said, heard) in enumerate(zip(SAID, HEARD, strict=True)):
        audio = {"model": Audio(np.zeros(8000 * (number + 1), np.float32), 16_000)}
        board.record(board.measure(str(number), said, {"model": heard}, audio=audio))
    page = write_evaluation(tmp_path / "out", board.summary(), board.utterances()).read_text()
    found = json.loads((tmp_path / "out" / "summary.json").read_text())["systems"]["model"]
    values = {name: result["value"] for name, result in found.items()}
    assert values == {"metric_lab:Shortfall": (0 + 2 + 1 - 1) / 4, "metric_lab:Seconds": (0.5 + 1 + 1.5 + 2) / 4}
    assert "metric_lab:Shortfall" in page and "Length" in page


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("metric_lab:np", "must be a class"),
        ("wre", "unknown metric"),
        ("stoi", "scores audio, and this model makes none"),
    ],
)
def test_a_metric_that_cannot_be_used_says_why(lab, name, cause):
    with pytest.raises(InputError, match=cause):
        Scoreboard([name]).measure("a", "yes", {"model": "yes"})


def test_evaluate_takes_the_metrics_named(lab, tiny_corpus, tmp_path):
    model = Path(__file__).parents[1] / "stored" / "1" / "asr-export"
    words = ["evaluate", model, tiny_corpus, "--ids", "^1$", "--out", tmp_path / "out", "--json"]
    result = CliRunner().invoke(cli.app, [*map(str, words), "--metrics", "cer, metric_lab:Shortfall"])
    assert list(json.loads(result.stdout)["systems"]["model"]) == ["cer", "metric_lab:Shortfall"]
