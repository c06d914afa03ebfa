import json
import shutil

import numpy as np
import pytest

import sonax
from sonax.checkpoints.tensors import Tensors
from sonax.runs.load import read_model
from sonax.tasks.speech_to_text import waveforms
from sonax.text.letters import LetterTokenizer
from sonax.tuning.compiled import compiled
from sonax.tuning.shapes import padded


@pytest.mark.parametrize("shape", ["base", "large"])
def test_logits_and_text_match_transformers_whether_padded_or_packed(golden, sample_clips, shape):
    expected, model = np.load(golden / f"wav2vec2-{shape}/expected.npz"), sonax.load(golden / f"wav2vec2-{shape}")
    names = ("long", "short")
    clips = [
        clip.resample(16_000).samples[4000 : 4000 + expected[f"{name}_count"]]
        for name, clip in zip(names, sample_clips, strict=False)
    ]
    whole = compiled(lambda module, *batch: module.ctc(module.encoder(*batch).states_BSD))
    rows = whole(model.module, padded(clips, 9_600, np.float32)[..., None], np.array(list(map(len, clips))))
    packed = waveforms.logits(model.module, clips * 3)
    for number, name in enumerate(names):
        np.testing.assert_allclose(rows[number, : len(expected[name])], expected[name], atol=1e-4)
        np.testing.assert_allclose(packed[number], expected[name], atol=1e-4)
    texts = [found.text for found in model.transcribe([sonax.Audio(clip, 16_000) for clip in clips])]
    assert texts == [str(expected[f"{name}_text"]) for name in names]


@pytest.mark.slow
def test_fine_tuning_adds_new_letters_and_keeps_the_convolutions(golden, tiny_corpus, tmp_path):
    rows = [json.loads(line) for line in tiny_corpus.read_text().splitlines()[:4]]
    rows = [{"audio": str(tiny_corpus.parent / row["audio_filepath"]), "text": "Süß, öh!"} for row in rows]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    changes = ["batching.frames_per_batch=40000", "batching.max_shapes=1", "train.steps=6", "train.log_every=1"]
    changes += ["train.learning_rate=0.03"]
    folder = golden / "wav2vec2-base"
    run = sonax.train("wav2vec2-finetune", tmp_path / "rows.jsonl", tmp_path / "run", changes, init=folder)
    losses = [json.loads(line)["loss"] for line in (run / "metrics.jsonl").read_text().splitlines()]
    assert losses[-1] < 0.7 * losses[0]
    before, after = read_model(folder), read_model(run)
    assert after.task.tokenizers["text"].symbols == [*before.task.tokenizers["text"].symbols, "Ö", "Ü"]
    same = {name for name, value in before.weights.items() if np.array_equal(value, after.weights[name])}
    assert same == {name for name in before.weights if name.startswith("encoder.subsample")}


@pytest.mark.parametrize("shape", ["base", "large"])
def test_an_export_for_transformers_has_its_tensors_and_config(golden, tmp_path, shape):
    source = golden / f"wav2vec2-{shape}"
    out = sonax.export(source, tmp_path, format="transformers")
    theirs, ours = (dict(Tensors(folder)) for folder in (source, out))
    for name in (name for name in theirs if "parametrizations" not in name and "masked" not in name):
        np.testing.assert_array_equal(ours[name], theirs[name])
    before, after = read_model(source), read_model(out)
    np.testing.assert_allclose(*(model.weights["encoder.place.kernel"] for model in (before, after)), rtol=1e-5)
    assert after.task.recipe == before.task.recipe
    assert json.loads((out / "vocab.json").read_text()) == json.loads((source / "vocab.json").read_text())


def test_letters_take_the_case_of_the_vocabulary_and_drop_its_missing_marks():
    tokenizer = LetterTokenizer(["<pad>", " ", *"'ADEINOSTW"], "en")
    assert tokenizer.decode(tokenizer.encode("“Don’t,” said 'Ann' - 2 x!")) == "DON'T SAID ANN TWO"
    assert tokenizer.unknown("Don't, x!") == ["X"]


def test_adapters_are_refused(golden, tmp_path):
    folder = shutil.copytree(golden / "wav2vec2-large", tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"adapter_attn_dim": 16}))
    with pytest.raises(sonax.InputError, match="adapter_attn_dim=16 is not supported"):
        sonax.load(folder)
