import numpy as np
import pytest
import tokenizers
from safetensors.numpy import save_file

from sonax.errors import InputError
from sonax.resources import fetch
from sonax.text import TextConfig, build_tokenizer, load_tokenizer

MODEL = "google-t5/t5-small"


@pytest.fixture(scope="module")
def t5():
    return build_tokenizer(TextConfig(kind="t5", vocab=MODEL))


@pytest.fixture(scope="module")
def reference():
    """The same vocabulary in another implementation."""
    folder = fetch(MODEL, ["tokenizer.json"], needs=["tokenizer.json"])
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.mark.parametrize("text", ["", "Warm pop (live), 120 bpm", "Größe café"])
def test_ids_match_the_fast_tokenizer(t5, reference, text):
    assert t5.encode(text) == reference.encode(text).ids
    assert t5.decode(t5.encode(text)) == text


def test_segments_are_encoded_separately_with_their_weights(t5, reference):
    ids = [reference.token_to_id(piece) for piece in ["▁pop", ",", "▁warm", "▁piano", "</s>"]]
    assert t5.encode_weighted("pop, (warm:1.3)piano") == (ids, [1.0, 1.0, 1.3, 1.0, 1.0])


def test_typed_end_and_unknown_characters(t5):
    assert t5.encode("a </s> b").count(1) == 1
    assert t5.unknown("pop 月") == ["月"]


def test_a_model_embedded_in_weights(t5, tmp_path):
    config = TextConfig(kind="t5", vocab=str(tmp_path))
    save_file({"spiece_model": np.frombuffer(t5.files()["spiece.model"], np.uint8)}, tmp_path / "a.safetensors")
    build_tokenizer(config).save(tmp_path / "saved")
    assert load_tokenizer(tmp_path / "saved").fingerprint == t5.fingerprint
    save_file({"other": np.zeros(1)}, tmp_path / "a.safetensors")
    with pytest.raises(InputError, match="no tensor named spiece_model"):
        build_tokenizer(config)


def test_weights_are_found_under_the_home_folder(t5, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    save_file({"spiece_model": np.frombuffer(t5.files()["spiece.model"], np.uint8)}, tmp_path / "a.safetensors")
    assert build_tokenizer(TextConfig(kind="t5", vocab="~")).fingerprint == t5.fingerprint
