import json

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import sonax
from sonax import cli
from sonax.errors import InputError
from sonax.evaluation import bootstrap
from sonax.evaluation.comparison import paired_test
from sonax.evaluation.metrics import Ratio


def with_errors(counts):
    return [" ".join(["no"] * count + ["yes"] * (10 - count)) for count in counts]


def test_equal_systems_differ_in_one_trial_of_twenty():
    generator, trials, rows, called = np.random.default_rng(0), 1000, 30, 0
    for _ in range(trials // 100):
        words = generator.integers(4, 25, (100, 1, rows)).repeat(2, axis=1)
        wrong = generator.binomial(words, generator.beta(1, 7, (100, 1, rows)))
        tables = {key: np.stack([wrong[key], words[key]], axis=1).astype(float) for key in np.ndindex(100, 2)}
        totals = bootstrap.resampled(tables)
        for trial in range(100):
            found = paired_test(Ratio(100), *([each[trial, 0], each[trial, 1]] for each in (tables, totals)))
            called += found["p_value"] < 0.05
    assert 30 <= called <= 70


def test_a_difference_is_paired_by_id_and_agrees_with_students_test(scored, tmp_path):
    generator = np.random.default_rng(1)
    first = generator.integers(1, 9, 60)
    second = first + generator.choice([-1, 0, 1], 60, p=[0.25, 0.3, 0.45])
    said = {f"u{n}": text for n, text in enumerate(with_errors([0] * 60))}
    own = scored(said, with_errors(first), "a")
    scored(dict(reversed(said.items())), with_errors(second), "b")
    found = sonax.compare([tmp_path / "a", tmp_path / "b", tmp_path / "a"])
    assert found["systems"]["a"] == own["systems"]["model"]
    differences = {(d["system"], d["baseline"]): d for d in found["differences"] if d["metric"] == "wer"}
    student, ours = stats.ttest_rel(10.0 * second, 10.0 * first), differences["b", "a"]
    assert ours["value"] == pytest.approx(10 * np.mean(second - first), abs=1e-3)
    assert ours["interval"] == pytest.approx(student.confidence_interval(), abs=0.25)
    assert ours["p_value"] == pytest.approx(student.pvalue, abs=0.03) and 0.005 < student.pvalue < 0.3
    assert [differences["a (2)", "a"][key] for key in ("value", "interval", "p_value")] == [0, [0, 0], 1]


@pytest.mark.parametrize(
    ("said", "options", "cause"),
    [
        (["a", "b", "c"], {}, "rows differ: only .*second has 'u2'"),
        (["a", "c"], {}, "the reference texts are not the same for 'u1'"),
        (["a", "b"], {"normaliser": "english"}, r"normalisers differ \(basic and whisper-english\)$"),
        (["a", "b"], {"metrics": "chrf"}, "share no metric"),
        (["a", "b"], {"metrics": "wer,metric_lab:Shortfall"}, "pass --trust metric_lab"),
    ],
)
def test_results_that_mean_different_things_are_refused(scored, lab, tmp_path, said, options, cause):
    scored(["a", "b"], ["a", "b"], "first")
    scored(said, ["a", "b"], "second", **options)
    with pytest.raises(InputError, match=cause):
        sonax.compare([tmp_path / "first", tmp_path / "second"])


def test_a_result_that_is_not_whole_is_refused(scored, tmp_path):
    scored(["a", "b"], ["a", "b"])
    rows, summary = tmp_path / "out" / "utterances.jsonl", tmp_path / "out" / "summary.json"
    for damage, cause in (
        (lambda: rows.write_text(rows.read_text().splitlines()[0]), "has 1 rows of 2"),
        (lambda: summary.write_text(summary.read_text().replace('"format"', '"x"')), "evaluate again"),
        (summary.unlink, "no finished evaluation"),
    ):
        damage()
        with pytest.raises(InputError, match=cause):
            sonax.compare([tmp_path / "out"] * 2)


def test_every_format_has_the_same_table_and_names_stay_text(scored, lab, tmp_path):
    for name, count in ("a", 1), ("b", 3):
        scored(with_errors([0] * 40), with_errors([count] * 40), name, metrics="wer,metric_lab:Shortfall")

    def table(*more):
        words = ["compare", str(tmp_path / "a"), f"50%_|<b>\x1b={tmp_path / 'b'}", "--trust", "metric_lab", *more]
        return CliRunner().invoke(cli.app, words, catch_exceptions=False).stdout

    assert "50%_|<b>  − a   +20.00 [+20.00, +20.00] p<0.001   +0.000 [+0.000, +0.000] p=1.000" in table()
    markdown, latex = table("--format", "markdown"), table("--format", "latex", "--out", str(out := tmp_path / "out"))
    assert r"| 50%\_\|\<b\>  | 30.00 [30.00, 30.00] | 0.000 [0.000, 0.000] |" in markdown
    assert r"50\%\_\textbar{}$<$b$>$  & 30.00 {[}30.00, 30.00{]} &" in latex
    assert [(out / name).read_text() for name in ("table.md", "table.tex")] == [markdown, latex]
    assert json.loads(table("--json")) == json.loads((out / "comparison.json").read_text())
    with pytest.raises(InputError, match="index.html exists"):
        table("--out", str(tmp_path / "a"))
