import shutil

import numpy as np
import pytest

import sonax
from sonax.checkpoints import manager
from sonax.checkpoints.tensors import Tensors
from sonax.layers.weights import weights_of
from sonax.training.metrics import read_metrics

LORA = (
    "train.lora.rank=2",
    "train.optimizer=adamw",
    "train.learning_rate=0.002",
    "train.steps=8",
    "train.save_every=4",
)


def adapt(tiny, name, run, *changes):
    return sonax.train(tiny.recipe(name), tiny.data(name), run, [*LORA, *changes], init=tiny.run(name))


@pytest.mark.parametrize("name", ["joint", *(pytest.param(name, marks=pytest.mark.slow) for name in ("voice", "asr"))])
def test_only_adapters_train_and_are_saved_and_export_merges_them(tiny, name, tmp_path):
    run = adapt(tiny, name, tmp_path / "run", *["metrics=[]"] * (name == "asr"))
    base, tuned = (weights_of(sonax.load(folder).module) for folder in (tiny.run(name), run))
    assert all(np.array_equal(tuned[key], value) for key, value in base.items())
    assert read_metrics(run)[-1]["dev_loss"] < read_metrics(tiny.run(name))[-1]["dev_loss"]
    stored = manager._layout(run, 8)
    assert "frozen" not in stored and stored["weights"].keys() == tuned.keys() - base.keys()

    merged = Tensors(sonax.export(run, tmp_path / "export"))
    layer = next(key for key in base if key.endswith("attention.qkv.kernel")).removesuffix("kernel")
    change = np.asarray(tuned[f"{layer}lora.lora_a"]) @ np.asarray(tuned[f"{layer}lora.lora_b"])
    assert merged.keys() == base.keys() and abs(change).max() > 1e-3
    np.testing.assert_allclose(merged[f"{layer}kernel"], base[f"{layer}kernel"] + change, atol=1e-6)


@pytest.mark.slow
def test_an_adapted_run_resumes_without_its_base_and_speaks_as_its_export_does(tiny, tmp_path):
    run = adapt(tiny, "song", tmp_path / "run", "train.lora.targets=['*.cross.*', 'head.*']")
    losses, adapted = tiny.losses(run), sonax.load(run)
    assert {key.split(".")[-3] for key in weights_of(adapted.module) if "lora" in key} == {"q", "kv", "out", "logits"}
    codes = [
        model.generate("the baker", tags="voice a", seconds=0.3, attempts=1).codes
        for model in (adapted, sonax.load(sonax.export(run, tmp_path / "export")), sonax.load(tiny.run("song")))
    ]
    assert np.array_equal(codes[0], codes[1]) and not np.array_equal(codes[0], codes[2])
    shutil.rmtree(run / "checkpoints" / "8")
    (run / "model.safetensors").unlink()
    assert tiny.losses(sonax.train(tiny.recipe("song"), tiny.data("song"), run)) == losses


def test_lora_needs_a_base_and_a_target(tiny, tmp_path):
    with pytest.raises(sonax.InputError, match="give --init"):
        sonax.train(tiny.recipe("joint"), tiny.data("joint"), tmp_path, LORA)
    with pytest.raises(sonax.InputError, match="matches none.*stack.layers.0.attention.qkv"):
        adapt(tiny, "joint", tmp_path, "train.lora.targets=[q_proj]")
