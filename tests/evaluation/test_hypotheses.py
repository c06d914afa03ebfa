import json
import sys

import jiwer
import pytest
import sacrebleu
from typer.testing import CliRunner

import sonax
from sonax import cli
from sonax.errors import InputError

SAID = ["the cat sat on the mat", "a dog barked at the moon all night", "yes", "rain fell on the tin roof"]
HEARD = ["the cat sat on a mat", "a dog barked at the moon", "", "the rain fell on the tin roof"]
COUNTS = ("substitutions", "deletions", "insertions", "reference_length")


def counts(summary):
    return [summary["systems"]["model"]["wer"][key] for key in COUNTS]


def test_corpus_scores_equal_the_libraries(scored):
    summary, bleu = scored(SAID, HEARD, metrics="wer,cer,bleu,chrf"), sacrebleu.BLEU()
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


def test_errors_are_counted_by_kind_speaker_and_length(scored, tmp_path):
    (tmp_path / "utt2spk").write_text("u0 ann\nu1 ben\nu2 ann\nu3 ben\nu4 ann\n")
    summary = scored([*SAID, "the end"], [*HEARD, "a end"], metrics="wer")
    assert counts(summary) == [2, 3, 1, 23]

    def rates(key):
        return {name: (group["utterances"], group["systems"]["model"]["wer"]) for name, group in summary[key].items()}

    assert rates("by_speaker") == {"ann": (3, round(300 / 9, 4)), "ben": (2, round(300 / 14, 4))}
    assert rates("by_length") == {"0-5": (2, round(200 / 3, 4)), "6-10": (3, 20)}
    confusions = summary["confusions"]["model"]
    assert confusions["substitutions"] == [{"reference": "the", "hypothesis": "a", "count": 2}]
    assert [error["reference"] for error in confusions["deletions"]] == ["all", "night", "yes"]
    assert [error["hypothesis"] for error in confusions["insertions"]] == ["the"]


def test_the_interval_matches_the_binomial(scored):
    result = scored(["a"] * 400, ["a", "b"] * 200)["systems"]["model"]["wer"]
    assert result["interval"] == pytest.approx((45.1, 54.9), abs=0.4)  # 50 +- 1.96 * sqrt(0.25 / 400) * 100


def test_words_heard_in_an_empty_reference_are_insertions(scored):
    assert counts(scored(["...", "", "One two."], ["oh", "ah", "one two"])) == [0, 0, 2, 2]


def test_a_missing_id_counts_against_the_system_and_a_surplus_one_is_named(scored, caplog):
    summary = scored({"a": "one two", "b": "three", "c": "four"}, {"b": "three", "c": "x", "z": "y"}, ids="[ab]")
    assert (counts(summary), summary["missing"], summary["surplus"]) == ([0, 2, 0, 3], ["a"], ["z"])
    assert "against it: 'a'" in caplog.text and "not scored: 'z'" in caplog.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("text", "b\n\na Oh, one\n"),
        ("hyp.tsv", "\ufeffa\tOh, one\r\nb\t\r\n"),
        ("hyp.TSV", "My system\n\nID\tReference\tHypothesis\na\tx\tOh, one\nb\tx\t\n"),
        ("hyp.csv", 'text,utt_id\n"Oh, one",a\n,b\n'),
        ("hyp.csv", "id;prediction\na;Oh, one\n;\nb;\n"),
        ("hyp.trn", "Oh, one (a)\n(b)\n"),
        ("hyp.jsonl", '{"id": "a", "text": "Oh, one"}\n{"text": null, "id": "b"}\n'),
        (
            "nemo.json",
            '{"audio_filepath": "/x/1.wav", "text": "no", "pred_text": "Oh, one"}\n{"id": "b", "pred_text": ""}',
        ),
        ("transcribed.txt", "my clips/a.flac\tOh, one\nmy clips/2.wav\t\n"),
    ],
)
def test_every_form_of_hypotheses_scores_alike(tmp_path, name, content):
    (tmp_path / "rows.tsv").write_text("id\taudio\ttext\na\t1.wav\tone\nb\t2.wav\ttwo three\n")
    (tmp_path / name).write_text(content, newline="")
    summary = sonax.evaluate(tmp_path / name, tmp_path / "rows.tsv", tmp_path / "out")
    assert (counts(summary), summary["missing"], summary["surplus"]) == ([0, 2, 1, 3], [], [])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("text", "a x\nb y\na z\n", "text:3: the id 'a' was already used at .*text:1"),
        ("text", "p x\n", "it has 'p', for one, and the rows have 'a'"),
        ("text", "x/a.wav x\ny/a.wav y\n", "both x/a.wav and y/a.wav fit the id 'a'"),
        ("text", "\n", "holds no texts"),
        ("hyp.tsv", "a\tone\tone\n", "hyp.tsv:1: it has 3 columns"),
        ("hyp.csv", "id,text\na,oh, one\n", "hyp.csv:2: 3 cells instead of 2"),
        ("hyp.jsonl", '{"id": "a", "text": "x"}\n{"id": "b", "te', "hyp.jsonl:2: not valid JSON"),
        (
            "hyp.jsonl",
            '{"id": "a", "hyp": "x", "text": "x"}\n{"id": "b", "text": "y"}',
            ":2: it needs the keys id and hyp",
        ),
    ],
)
def test_hypotheses_that_cannot_be_read_are_refused(tmp_path, name, content, cause):
    (tmp_path / "rows.tsv").write_text("id\ttext\na\tone\nb\ttwo\n")
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        sonax.evaluate(tmp_path / name, tmp_path / "rows.tsv", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_lines_without_ids_are_matched_in_order(tmp_path):
    for name, lines in ("said.txt", SAID), ("heard.txt", HEARD), ("short.txt", HEARD[1:]):
        (tmp_path / name).write_text("\n".join(lines))
    rest = tmp_path / "said.txt", tmp_path / "out"
    assert counts(sonax.evaluate(tmp_path / "heard.txt", *rest, in_order=True)) == [1, 3, 1, 21]
    for name, lines in ("said.txt", SAID), ("heard.txt", HEARD):
        (tmp_path / name).write_text("".join(f"{name[0]}{n} {line}\n" for n, line in enumerate(lines)))
    assert counts(sonax.evaluate(tmp_path / "heard.txt", *rest, in_order=True)) == [1, 3, 1, 21]
    with pytest.raises(InputError, match="needs 4 outputs, one a row, but .*short.txt has 3"):
        sonax.evaluate(tmp_path / "short.txt", *rest, in_order=True)


def test_a_kaldi_text_needs_no_readable_audio(tmp_path):
    for name, content in ("text", "a Mr. Grey\n"), ("wav.scp", "a sox a.sph - |\n"), ("hyp", "a gray\n"):
        (tmp_path / name).write_text(content)
    words = ["evaluate", tmp_path / "hyp", tmp_path / "text", "--out", tmp_path / "out", "--normaliser", "english"]
    assert (
        "wer\t50.00\t95% interval 50.00 to 50.00\t0 S, 1 D, 0 I in 2"
        in CliRunner().invoke(cli.app, list(map(str, words))).stdout
    )
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert (
        summary["normaliser"] == "whisper-english" and "EnglishTextNormalizer" in summary["metrics"]["wer"]["signature"]
    )


def test_an_outside_metric_is_summed_over_the_corpus(scored, lab):
    summary = scored(SAID, HEARD, metrics="cer, metric_lab:Shortfall")
    assert list(results := summary["systems"]["model"]) == ["cer", "metric_lab:Shortfall"]
    assert results["metric_lab:Shortfall"]["value"] == (0 + 2 + 1 - 1) / 4


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("metric_lab:np", "must be a class"),
        ("metric_lab:Undefined", r"txt:1: metric_lab:Undefined gave \[nan"),
        ("wre", "unknown metric"),
        ("stoi", "scores audio, and this model makes none"),
        ("mos", "needs the judges extra"),
    ],
)
def test_a_metric_that_cannot_be_used_says_why(scored, lab, monkeypatch, name, cause):
    monkeypatch.setitem(sys.modules, "distillmos", None)
    with pytest.raises(InputError, match=cause):
        scored(SAID, HEARD, metrics=[name])
