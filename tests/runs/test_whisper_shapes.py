"""The layouts of large-v3, turbo and Distil-Whisper, on random weights, against OpenAI's decoder and back out."""

import json
import runpy

import numpy as np
import pytest
import yaml

import sonax
from sonax.checkpoints.tensors import Tensors


@pytest.fixture(scope="module")
def maker(golden):
    return runpy.run_path(str(golden / "make_openai_whisper.py"))


@pytest.mark.parametrize("shape", ["large-v3", "turbo", "distil"])
def test_the_language_and_the_text_are_openais(shape, maker, golden, sample_clips, tmp_path):
    expected = json.loads((golden / "openai_whisper.json").read_text())[shape]
    options = {"beam": maker["SHAPES"][shape][-1], "vad": False, "temperatures": [], "words": shape == "distil"}
    result = sonax.load(maker["write_random"](tmp_path, shape)).transcribe(sample_clips[0], **options)
    assert (result.language, result.text) == (expected["language"], expected["text"])
    assert [word.text for word in result.words] == result.text.split() * options["words"]


def test_an_export_for_transformers_has_the_tensors_and_settings_that_came_in(maker, tmp_path):
    (given := tmp_path / "given").mkdir()
    out = sonax.export(maker["write_random"](given, "turbo"), tmp_path / "out", format="transformers", license="mit")
    np.testing.assert_equal(dict(Tensors(out)), dict(Tensors(given)))
    for name, ours in (("config", {"sonax_files", "suppress_tokens"}), ("generation_config", {"max_length"})):
        before, after = (json.loads((folder / f"{name}.json").read_text()) for folder in (given, out))
        assert {key for key in before.keys() & after.keys() if before[key] != after[key]} <= ours
    assert after["lang_to_id"]["<|yue|>"] == 50358 and after["alignment_heads"] == [[0, 0]]

    card = (out / "README.md").read_text()
    assert next(yaml.safe_load_all(card))["license"] == "mit"
    (out / "README.md").write_text(edited := card.replace("mit", "cc0-1.0", 1))
    sonax.export(given, out, force=True)
    assert sorted(path.name for path in out.iterdir()) == ["README.md", "model.safetensors", "sonax.json", "text"]
    assert (out / "README.md").read_text() == edited


def test_a_card_names_the_base_model_and_takes_its_licence(tmp_path):
    out = sonax.export("openai/whisper-tiny", tmp_path, dtype="float16")
    header = next(yaml.safe_load_all((out / "README.md").read_text()))
    assert (header["base_model"], header["license"]) == ("openai/whisper-tiny", "apache-2.0")


def test_a_model_that_transformers_lacks_is_refused(golden, tmp_path):
    with pytest.raises(sonax.InputError, match="only those that began as"):
        sonax.export(golden / "speech2text", tmp_path / "out", format="transformers")
    assert not (tmp_path / "out").exists()
