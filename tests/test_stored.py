"""Folders that release 0.1.0 wrote, in format 1. Every later version must open them: never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import sonax

STORED = Path(__file__).parent / "stored" / "1"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "moved")


@pytest.mark.parametrize("name", ["voice", "asr"])
def test_a_stored_run_resumes_on_its_stored_data(stored, tiny, name):
    before = tiny.losses(run := stored / f"{name}-run")
    assert sonax.load(run).bundle.weights
    shutil.rmtree(run / "checkpoints" / "2")
    (run / "model.safetensors").unlink()
    sonax.train(stored / f"{name}.yaml", stored / f"{name}-data", run)
    assert tiny.losses(run) == pytest.approx(before, abs=1e-3)


def test_stored_exports_behave_as_they_did(stored, sample_clips):
    recorded = json.loads((stored / "outputs.json").read_text())
    codes = sonax.load(stored / "voice-export").generate("the baker", temperature=0, attempts=1).codes
    np.testing.assert_array_equal(codes, recorded["codes"])
    assert sonax.load(stored / "asr-export").transcribe(sample_clips[0], ctc_weight=1).text == recorded["text"]


def test_a_newer_format_and_a_swapped_tokenizer_are_refused(stored):
    description = stored / "voice-export" / "sonax.json"
    description.write_text(description.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(sonax.InputError, match="upgrade sonax"):
        sonax.load(stored / "voice-export")
    symbols = stored / "asr-export" / "text" / "symbols.json"
    symbols.write_text(symbols.read_text().replace('"a"', '"z"'))
    with pytest.raises(sonax.InputError, match="not the tokenizer"):
        sonax.load(stored / "asr-export")
