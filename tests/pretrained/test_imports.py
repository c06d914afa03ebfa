import functools
import json
import shutil

import jax.numpy as jnp
import numpy as np
import pytest

import sonax
from sonax.layers.weights import assemble, skeleton
from sonax.models.text_encoder import EncoderConfig, TextEncoder
from sonax.pretrained import t5
from sonax.runs.load import read_model
from sonax.text import TextConfig, build_tokenizer
from sonax.tuning.compiled import compiled


def encoder(name):
    config = t5.resolve(EncoderConfig(pretrained=str(name)))
    return functools.partial(
        compiled(TextEncoder.__call__), assemble(skeleton(TextEncoder, config, 0), t5.load(config))
    )


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_real_t5_encoders_match_transformers_though_padded(golden, name):
    expected, short = np.load(golden / "t5.npz"), name.split("/")[1]
    ids = build_tokenizer(TextConfig(kind="t5", vocab=name)).encode(str(expected["text"]))
    assert ids == expected[f"{short}_ids"].tolist()
    states = encoder(name)(np.array([ids + [0] * 5]), np.array([[1] * len(ids) + [0] * 5]))
    np.testing.assert_allclose(states[0, : len(ids)], expected[short], atol=1e-4)


def test_umt5_and_prompt_weights_match_transformers(golden):
    expected, encode = np.load(golden / "t5.npz"), encoder(golden / "umt5")
    states = encode(*(prompt := (expected["umt5_ids"][None], np.ones((1, 150), int))))
    np.testing.assert_allclose(states[0], expected["umt5"], atol=1e-4)
    weights = np.resize([1.0, 1.3, 0.5], (150, 1))
    wanted = expected["umt5_empty"] + weights * (expected["umt5"] - expected["umt5_empty"])
    np.testing.assert_allclose(encode(*prompt, weights.T)[0], wanted, atol=1e-4)


def test_speech2text_matches_transformers(golden, sample_clips):
    expected, model = np.load(golden / "speech2text" / "expected.npz"), sonax.load(golden / "speech2text")
    assert model.transcribe(sample_clips[0]).text == str(expected["text"]).strip()
    features_1TF, tokens_1U = np.pad(expected["features"], ((0, 9), (0, 0)))[None], expected["ids"][None, 1:]
    _, logits = model.module(
        features_1TF, jnp.array([len(expected["features"])]), tokens_1U, jnp.array([tokens_1U.size])
    )
    np.testing.assert_allclose(logits.values()[0], expected["logits"], atol=1e-4)


@pytest.mark.parametrize("channels", [1, 2])
def test_greedy_guided_musicgen_matches_transformers(golden, channels, tmp_path):
    expected = np.load(golden / f"musicgen{channels}" / "expected.npz")
    music = sonax.load(golden / f"musicgen{channels}").generate("a slow tune", temperature=0, seconds=1.5)
    assert len(np.unique(expected["codes"])) > 4
    np.testing.assert_array_equal(music.codes, expected["codes"])
    scale = abs(expected["audio"]).max()
    np.testing.assert_allclose(music.samples[::7].reshape(-1, channels) / scale, expected["audio"] / scale, atol=1e-4)
    assert music.stop_reason == "length"
    music.save(tmp_path / "music.wav")


@pytest.mark.slow
def test_musicgen_fine_tunes_with_its_text_encoder_frozen(golden, tiny_corpus, tmp_path):
    folder = golden / "musicgen1"
    changes = [f"codec.name={folder}", "codec.codebooks=3", f"text.vocab={folder}", "batching.frames_per_batch=512"]
    changes += ["batching.row_frames=128", "train.steps=8", "train.log_every=1", "train.learning_rate=0.03"]
    run = sonax.train("musicgen-finetune", tiny_corpus, tmp_path, changes, init=folder)
    losses = [json.loads(line)["loss"] for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert losses[-1] < 0.8 * losses[0]
    before, after = (read_model(model).weights for model in (folder, run))
    assert {name for name in before if np.array_equal(before[name], after[name])} == {
        n for n in before if n.startswith("text.")
    }


def test_a_config_that_would_be_misread_is_refused(golden, tmp_path):
    folder = shutil.copytree(golden / "musicgen1", tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config["audio_encoder"]["normalize"] = True
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(sonax.InputError, match="normalize=True is not supported"):
        sonax.load(folder)
