"""Folders that earlier releases wrote, by format. Later versions must open them: never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import sonax
from sonax.runs.load import read_model
from sonax.training.metrics import read_metrics

STORED = Path(__file__).parent / "stored" / "1"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "moved")


@pytest.mark.parametrize("name", ["voice", "asr"])
def test_a_stored_run_resumes_on_its_stored_data(stored, name):
    """These runs use dropout, whose masks depend on the release, so their next step is only near what it was."""
    before = read_metrics(run := stored / f"{name}-run")
    finished = read_model(run).weights
    shutil.rmtree(run / "checkpoints" / "2")
    (run / "model.safetensors").unlink()
    sonax.train(stored / f"{name}.yaml", stored / f"{name}-data", run)
    assert (after := read_metrics(run))[0] == before[0] and after[1]["tokens"] == before[1]["tokens"]
    assert after[1]["loss"] == pytest.approx(before[1]["loss"], rel=0.05)
    for key, value in read_model(run).weights.items():  # within two steps of Adam's largest size
        np.testing.assert_allclose(value, finished[key], atol=0.021 if name == "voice" else 0.0063)


@pytest.mark.parametrize("name", [pytest.param("song", marks=pytest.mark.slow), "joint"])
def test_a_stored_run_without_dropout_resumes_exactly_and_twice(stored, tiny, golden, monkeypatch, name):
    monkeypatch.chdir(stored / "0.3.0")
    Path("codec").symlink_to(golden / "musicgen1")
    before, recorded = read_metrics(run := Path(f"{name}-run")), json.loads(Path("outputs.json").read_text())[name]

    def greedy():
        return sonax.load(run).generate("the baker", temperature=0, attempts=1, tags="a" * (name == "song")).codes

    np.testing.assert_array_equal(greedy(), recorded)
    (run / "model.safetensors").unlink()
    np.testing.assert_array_equal(greedy(), recorded)  # from its checkpoint
    shutil.rmtree(run / "checkpoints" / "4")
    sonax.train(f"{name}.yaml", f"{name}-data", run, ["train.freeze=['*.biases.0.table']"] * (name == "song"))
    for old, new in zip(before, read_metrics(run), strict=True):
        keys = old.keys() & {"loss", "gradient_norm", "dev_loss"}
        assert {key: new[key] for key in keys} == pytest.approx({key: old[key] for key in keys}, rel=1e-4)
    np.testing.assert_array_equal(greedy(), recorded)
    assert list(tiny.losses(sonax.train(f"{name}.yaml", f"{name}-data", run, ["train.steps=5"]))) == [1, 2, 3, 4, 5]
    assert sonax.load(sonax.export(run, "mean", average=2)).module


@pytest.mark.parametrize("version", ["2", "3", "4"])
def test_a_run_of_a_later_format_goes_on_with_the_weight_decay_that_it_began_with(stored, golden, monkeypatch, version):
    monkeypatch.chdir(stored / "0.3.0")
    Path("codec").symlink_to(golden / "musicgen1")
    finished = read_model(run := shutil.copytree(STORED.parent / version / "song-run", Path("run"))).weights
    (run / "model.safetensors").unlink()
    for name, value in read_model(sonax.train("song.yaml", "song-data", run)).weights.items():
        np.testing.assert_allclose(value, finished[name], atol=1e-4)


def test_a_new_run_refuses_a_pattern_of_the_old_names(stored):
    with pytest.raises(sonax.InputError, match=r"train.freeze=\['\*.table'\] matches no weight.*\.embedding"):
        sonax.train(stored / "voice.yaml", stored / "voice-data", stored / "new", ["train.freeze=['*.table']"])


def test_stored_exports_behave_as_they_did(stored, sample_clips):
    recorded = json.loads((stored / "outputs.json").read_text())
    codes = sonax.load(stored / "voice-export").generate("the baker", temperature=0, attempts=1).codes
    np.testing.assert_array_equal(codes, recorded["codes"])
    assert sonax.load(stored / "asr-export").transcribe(sample_clips[0], ctc_weight=1).text == recorded["text"]


def test_a_newer_format_and_a_swapped_tokenizer_are_refused(stored):
    description = stored / "voice-export" / "sonax.json"
    description.write_text(description.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(sonax.InputError, match="upgrade sonax"):
        sonax.load(stored / "voice-export")
    symbols = stored / "asr-export" / "text" / "symbols.json"
    symbols.write_text(symbols.read_text().replace('"a"', '"z"'))
    with pytest.raises(sonax.InputError, match="not the tokenizer"):
        sonax.load(stored / "asr-export")
