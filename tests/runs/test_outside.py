"""Changing the model from outside the package, and the examples that show how."""

import json
import runpy
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx
from typer.testing import CliRunner

import sonax
from sonax import cli
from sonax.checkpoints.manager import saved_steps
from sonax.layers.weights import weights_of
from sonax.training.metrics import read_metrics

TESTS = Path(__file__).parents[1]
EXAMPLES = TESTS.parent / "research" / "examples"
STOCK = ("model.head=lab:StockHead", "model.head_options.hidden=6", "train.steps=40", "train.save_every=4")


@pytest.fixture(scope="module", autouse=True)
def lab():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(TESTS)
        yield


@pytest.fixture(scope="module")
def stock(tiny, tmp_path_factory):
    return sonax.train(tiny.recipe("voice"), tiny.data("voice"), tmp_path_factory.mktemp("stock"), STOCK)


@pytest.mark.slow
def test_a_head_of_stock_layers_resumes_with_equal_losses_after_a_kill(tiny, stock, command, tmp_path):
    arguments = ["train", tiny.recipe("voice"), "--data", tiny.data("voice"), "--out", tmp_path, *STOCK]
    process = subprocess.Popen([*command.prefix, *map(str, arguments)], cwd=TESTS, stderr=subprocess.DEVNULL)
    while not saved_steps(tmp_path):
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -signal.SIGKILL and saved_steps(tmp_path)[-1] < 40
    sonax.train(tiny.recipe("voice"), tiny.data("voice"), tmp_path, STOCK)
    for key in ("loss", "dev_loss"):
        assert [row.get(key) for row in read_metrics(tmp_path)] == [row.get(key) for row in read_metrics(stock)]
    assert tiny.losses(stock)[40] < tiny.losses(stock)[1] - 1


@pytest.mark.slow
def test_it_exports_and_loads_with_its_statistics(stock, tmp_path):
    exported = sonax.export(stock, tmp_path, trust=["lab"])
    run, model = (sonax.load(folder, trust=["lab"]) for folder in (stock, exported))
    assert type(model.module.head.norm) is nnx.BatchNorm and model.module.head.up.out_features == 6
    assert abs(model.module.head.norm.mean[...]).max() > 0.01
    jax.tree.map(np.testing.assert_array_equal, weights_of(run.module), weights_of(model.module))
    alone, (_, together) = run.generate("the baker", attempts=1), model.generate(["we", "the baker"], attempts=1)
    np.testing.assert_array_equal(alone.codes, together.codes)
    assert "trust=['lab']" in (exported / "README.md").read_text()


@pytest.mark.parametrize("key", ["task", "model.head", "codec.name", "text.kind", "tokenizer"])
def test_a_stored_model_imports_nothing_without_trust(tiny, tiny_corpus, tmp_path, monkeypatch, key):
    model = shutil.copytree(tiny.run("voice"), tmp_path / "model")
    (tmp_path / "stranger.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    file = model / ("text/tokenizer_kind.json" if key == "tokenizer" else "sonax.json")
    *path, last = ["kind"] if key == "tokenizer" else ["recipe", *key.split(".")]
    section = stored = json.loads(file.read_text())
    for name in path:
        section = section[name]
    section[last] = "stranger:Part"
    file.write_text(json.dumps(stored))
    train, out = ["train", tiny.recipe("voice"), "--data", tiny.data("voice")], tmp_path / "out"
    for words in (
        ["generate", "a", "--model", model, "-o", tmp_path / "a.wav"],
        ["transcribe", tiny_corpus.with_name("0.wav"), "--model", model],
        ["evaluate", model, tiny_corpus, "--out", out],
        ["export", model, "--out", out],
        [*train, "--out", model],
        [*train, "--out", out, "--init", model],
        [*train, "--dry-run", "--init", model],
    ):
        error = CliRunner().invoke(cli.app, [*map(str, words), "--trust", "strange"]).exception
        assert isinstance(error, sonax.InputError) and "--trust stranger" in str(error), words
    assert not (tmp_path / "ran").exists()
    if key != "text.kind":  # which only preparing would import
        with pytest.raises(sonax.InputError, match="cannot import"):
            sonax.load(model, trust=["stranger"]).generate("a")
        assert (tmp_path / "ran").exists() and sys.modules.pop("stranger")


def test_a_task_and_a_codec_of_ones_own(tiny, tiny_corpus, tmp_path):
    data = sonax.prepare(tiny.recipe("voice"), tiny_corpus, tmp_path / "data", ["codec.name=lab:LoudnessCodec"])
    with pytest.raises(sonax.InputError, match="--trust lab"):
        sonax.batches(data)
    plain = sonax.create(tiny.recipe("voice"), data, trust=["lab"])
    doubled = sonax.create(
        tiny.recipe("voice"), data, ["task=lab:DoubledLoss"], init=sonax.export(plain, tmp_path / "a")
    )
    batch = next(sonax.batches(data, model=plain, split="dev").numpy())
    once, twice = (float(nnx.jit(model.loss)(model.module, batch)) for model in (plain, doubled))
    assert twice == pytest.approx(2 * once)
    speech = doubled.generate("the baker", attempts=1)
    np.testing.assert_array_equal(speech.samples, speech.codes[:, 0].repeat(80) / 16)


def test_a_new_head_takes_over_a_trained_model_and_wrong_names_are_explained(tiny):
    def create(*changes):
        return sonax.create(tiny.recipe("voice"), tiny.data("voice"), changes, init=tiny.run("voice"))

    new, old = (weights_of(model.module) for model in (create(STOCK[0]), sonax.load(tiny.run("voice"))))
    assert all(np.array_equal(new[name], old[name]) for name in old if not name.startswith("head."))
    for change, message in (("model.head=dept", "did you mean 'depth'"), ("model.head_options.deep=1", "deep")):
        with pytest.raises(sonax.InputError, match=message):
            create(change)


@pytest.mark.parametrize(
    ("name", "fields"), [("voice", {"targets", "durations", "voices"}), ("song", {"tags"}), ("joint", {"inputs"})]
)
def test_batches_come_from_every_kind_of_prepared_data(tiny, name, fields):
    batches = sonax.batches(tiny.data(name), split="dev")
    (batch,), (tensors,) = batches.numpy(), batches.dataset()
    assert fields <= batch.keys() and np.array_equal(tensors["targets"], batch["targets"])
    with pytest.raises(sonax.InputError, match="needs prepared audio or features"):
        sonax.batches(tiny.data(name), model=sonax.load(tiny.run("asr")))


def test_another_task_takes_data_that_is_already_prepared(tiny):
    model = sonax.create(tiny.recipe("joint"), tiny.data("voice"))
    assert model.tokenizer.kind == "characters" and model.joint.codebooks == 3


@pytest.mark.slow
def test_the_flow_head_example(tiny, tmp_path):
    changes = [
        "model.decoder.layers=1",
        "model.text.stack.layers=1",
        "model.text.convolutions=0",
        "model.head_hidden=16",
    ]
    changes += ["train.steps=20", "train.save_every=10", "train.optimizer=adamw", "batching.frames_per_batch=512"]
    run = sonax.train(EXAMPLES / "flow_head" / "recipe.yaml", tiny.data("voice"), tmp_path, changes)
    early, late = (row["dev_code_loss"] for row in read_metrics(run))
    model = sonax.load(run, trust=["flow_head"])
    speech, chunks = model.generate("the baker", attempts=1), list(model.stream("the baker"))
    assert late < early and speech.codes.dtype == np.float32 and speech.codes.shape[1] == model.codec.space.width
    np.testing.assert_allclose(
        np.concatenate([chunk.samples for chunk in chunks]), speech.samples, rtol=1e-3, atol=1e-3
    )
    assert len((EXAMPLES / "flow_head" / "flow_head.py").read_text().splitlines()) <= 150


@pytest.mark.slow
def test_the_speaker_example(tiny_corpus, tmp_path):
    data = sonax.prepare("voice-small", tiny_corpus, tmp_path / "data", ["audio.copies=1"])
    run = sonax.train(EXAMPLES / "speaker_id" / "recipe.yaml", data, tmp_path / "run", ["train.steps=40"])
    model = sonax.load(run, trust=["speaker_id"])
    batch = next(sonax.batches(data, model=model).numpy())
    guessed, real = nnx.jit(lambda module: module(batch["codes"], batch["frames"]))(model.module), batch["frames"] > 0
    assert (guessed.argmax(-1) == batch["speakers"])[real].all() and len(set(batch["speakers"][real])) == 2
    assert "dev_accuracy" in read_metrics(run)[-1]


@pytest.mark.parametrize("name", ["voice", "asr"])
@pytest.mark.slow
def test_the_own_loop_example(tiny, tmp_path, monkeypatch, name):
    script = EXAMPLES / "own_loop.py"
    monkeypatch.setattr(sys, "argv", [*map(str, (script, tiny.data(name), tmp_path, "--model", tiny.run(name)))])
    runpy.run_path(str(script))
    before, after = sonax.load(tiny.run(name)), sonax.load(tmp_path)
    batch, loss = next(sonax.batches(tiny.data(name), model=before).numpy()), nnx.jit(before.loss)
    assert loss(after.module, batch) < 0.95 * loss(before.module, batch)
    assert len(script.read_text().splitlines()) <= 40
