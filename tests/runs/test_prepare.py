import json
import shutil

import numpy as np
import pytest

import sonax
from sonax.corpus import prepare as sharding
from sonax.corpus.store import Prepared
from sonax.corpus.survey import DataConfig, Survey
from sonax.tasks.audio.preparing import levelled
from sonax.tasks.audio.recipe import AudioConfig


@pytest.fixture
def corpus(tiny_corpus, tmp_path):
    return shutil.copytree(tiny_corpus.parent, tmp_path / "corpus") / tiny_corpus.name


def test_durations_add_up_and_copies_start_later(tiny):
    data = Prepared(tiny.data("voice"))
    assert (len(data.split("train")), len(data.split("dev"))) == (24, 1)
    for example in range(len(data)):
        durations = data.get("durations", example)
        assert len(durations) == data.lengths["tokens"][example] and durations.min() >= 0
        assert durations.sum() == pytest.approx(data.lengths["codes"][example])
        # The tiny codec makes 100 frames a second, and the recipe adds 40 ms of silence.
        assert 0 <= data.lengths["codes"][example] - (100 * data.labels[example].seconds + 4) < 1.6
    first, second = data.split("train")[:2]
    assert data.get("durations", second)[0] - data.get("durations", first)[0] == pytest.approx(0.5)


def test_levelling_sets_the_level_without_clipping():
    tone = sonax.Audio(0.01 * np.sin(np.arange(8000, dtype=np.float32)) + 0.2, 8000)
    samples = levelled(tone, AudioConfig(), 8000)
    assert len(samples) == 8000 + 1280 + 640 and not samples[:1280].any()
    assert np.sqrt(np.mean(samples[1280:-640] ** 2)) == pytest.approx(0.08, rel=1e-3)
    assert abs(levelled(sonax.Audio(np.eye(1, 8000, dtype=np.float32)[0], 8000), AudioConfig(), 8000)).max() < 1


def test_bad_rows_are_reported_with_file_line_and_cause(tiny, corpus, tmp_path, caplog):
    sonax.Audio(np.zeros(8000, np.float32), 8000).save(corpus.parent / "silent.wav")
    shutil.copy(corpus.parent / "0.wav", corpus.parent / "wordy.wav")
    rows = [
        {"audio_filepath": name, "text": "far too many words " * 9} for name in ("gone.wav", "silent.wav", "wordy.wav")
    ]
    corpus.write_text(corpus.read_text() + "".join(json.dumps(row) + "\n" for row in rows) + "{broken\n")
    out = sonax.prepare(tiny.recipe("voice"), corpus, tmp_path / "data", [*tiny.codec("voice"), "data.dev_share=0"])
    report = json.loads((out / "report.json").read_text())
    causes = {row["origin"].rpartition("/")[2]: row["reason"] for row in report["rejected"]}
    assert report["clips"] == 13 and report["shapes"] == 1 and len(causes) == 4
    for line, cause in ((14, "no such file"), (15, "silent"), (16, "too much"), (17, "JSON")):
        assert cause in causes[f"all.jsonl:{line}"] and f"all.jsonl:{line}" in caplog.text


@pytest.mark.parametrize("name", ["voice", "asr"])
def test_a_corpus_of_one_long_recording_is_told_how_to_go_on(tiny, tmp_path, name):
    sonax.Audio(np.full(70 * 8000, 0.1, np.float32), 8000).save(tmp_path / "book" / "all.wav")
    (tmp_path / "book" / "all.txt").write_text("a whole book")
    with pytest.raises(sonax.InputError, match="lasts 70.0 s; give each sentence a row.*data.max_seconds"):
        sonax.prepare(tiny.recipe(name), tmp_path / "book", tmp_path / "data", tiny.codec(name))


def test_an_interrupted_job_redoes_only_what_is_missing_or_changed(tiny, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(sharding, "SHARD_ROWS", 4)
    whole, out = Prepared(sonax.prepare(tiny.recipe("asr"), corpus, tmp_path / "whole")), tmp_path / "broken"
    encode, calls = sharding._encode, []

    def counted(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return encode(*arguments)

    monkeypatch.setattr(sharding, "_encode", counted)
    with pytest.raises(KeyboardInterrupt):
        sonax.prepare(tiny.recipe("asr"), corpus, out)
    with pytest.raises(sonax.InputError, match="not a finished prepared folder"):
        Prepared(out)
    assert Prepared(sonax.prepare(tiny.recipe("asr"), corpus, out)).index == whole.index
    assert len(calls) == 3 + 2
    shutil.copy(corpus.parent / "1.wav", corpus.parent / "0.wav")
    assert Prepared(sonax.prepare(tiny.recipe("asr"), corpus, out)).index["fingerprint"] != whole.index["fingerprint"]
    assert len(calls) == 3 + 2 + 1


@pytest.mark.parametrize("name", ["asr", "voice"])
def test_the_parts_of_an_array_job_give_the_result_of_one_job(tiny, tiny_corpus, tmp_path, monkeypatch, name):
    monkeypatch.setattr(sharding, "SHARD_ROWS", 4)

    def prepare(out, part=None):
        return sonax.prepare(tiny.recipe(name), tiny_corpus, tmp_path / out, tiny.codec(name), part=part)

    whole = prepare("whole")
    for index in (2, 0, 1):
        assert not (tmp_path / "parts" / "prepared.json").exists()
        parts = prepare("parts", (index, 3))
    assert Prepared(parts).index == Prepared(whole).index
    assert (parts / "report.json").read_text() == (whole / "report.json").read_text()
    with pytest.raises(sonax.InputError, match="no part 3 of 3"):
        prepare("parts", (3, 3))


def test_other_folders_and_other_settings_are_not_overwritten(tiny, tiny_corpus):
    with pytest.raises(sonax.InputError, match="not empty"):
        sonax.prepare(tiny.recipe("asr"), tiny_corpus, tiny_corpus.parent)
    with pytest.raises(sonax.InputError, match="features.bins was 20 and is now 30"):
        sonax.prepare(tiny.recipe("asr"), tiny_corpus, tiny.data("asr"), ["features.bins=30"])


@pytest.mark.parametrize(("texts", "shared"), [(100, False), (3, True)])
def test_held_out_rows_share_no_text_with_training_unless_texts_are_few(tmp_path, texts, shared):
    rows = ({"audio_filepath": f"{n}.wav", "text": f"Text {n % texts}" + "!" * (n // texts % 2)} for n in range(300))
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    survey = Survey([tmp_path / "rows.jsonl"], [], DataConfig(dev_share=0.1))
    train, dev = ([row.text.strip("!") for row in survey.rows(split)] for split in ("train", "dev"))
    assert len(dev) == 30 and len(set(dev) & set(train)) == shared * texts


def test_batches_for_a_loop_of_ones_own(tiny):
    batch = next(sonax.batches(tiny.data("asr"), ["batching.specaugment=none"]).numpy())
    assert batch["features"].shape[::2] == (12, 20)
    np.testing.assert_allclose(batch["features"].sum(1), 0, atol=1e-2)


@pytest.mark.slow
def test_fairseq_layout_round_trips_through_training_and_scoring(tiny, tiny_corpus, command, tmp_path):
    command("fairseq", tiny_corpus, "--out", tmp_path / "s2t", "text.size=40", "specaugment=sm", "cmvn=global")
    changes = [f"fairseq_config={tmp_path / 's2t' / 'config.yaml'}", "train.steps=1", "features.rate=16000"]
    run = sonax.train(tiny.recipe("asr"), tmp_path / "s2t", tmp_path / "run", changes)
    recipe = sonax.load(run).task.recipe
    assert (recipe["normalise"], recipe["batching"]["specaugment"]["freq_mask_F"]) == ("global", 15)
    assert sonax.evaluate(run, tmp_path / "s2t" / "train.tsv", tmp_path / "scores")["utterances"] == 12


def test_a_request_without_a_reader_is_the_same_request(tiny, tiny_corpus, tmp_path):
    folder = shutil.copytree(tiny.data("asr"), tmp_path / "data")
    request, index = json.loads((folder / "request.json").read_text()), Prepared(folder).index
    del request["recipe"]["data"]["reader"]
    (folder / "request.json").write_text(json.dumps(request))
    assert Prepared(sonax.prepare(tiny.recipe("asr"), tiny_corpus, folder)).index == index
    with pytest.raises(sonax.InputError, match=r"data\.reader was '' and is now 'jsonl'"):
        sonax.prepare(tiny.recipe("asr"), tiny_corpus, folder, ["data.reader=jsonl"])
