import functools
import importlib.util
import json
import shutil
import subprocess
from pathlib import Path

import filelock
import jax
import jiwer
import numpy as np
import optax
import pytest
from flax import nnx

import sonax
from sonax.checkpoints import manager
from sonax.checkpoints.tensors import Tensors, save_tensors
from sonax.corpus.store import Prepared
from sonax.evaluation.metrics import basic
from sonax.layers.weights import weights_of
from sonax.pipeline.dataset import Batches
from sonax.runs.dry_run import dry_run
from sonax.runs.load import read_model
from sonax.training.config import TrainConfig
from sonax.training.metrics import read_metrics
from sonax.training.optimizer import schedule


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny.run("joint"), tmp_path / "run")


def again(tiny, run, *changes, name="joint", **options):
    return sonax.train(tiny.recipe(name), tiny.data(name), run, changes, **options)


@pytest.mark.slow
def test_a_run_compiles_as_many_programs_as_it_announces(tiny, command, tmp_path):
    changes = ("batching.max_shapes=2", "batching.frames_per_batch=150", "metrics=[]")
    run, logging = tmp_path, {"JAX_LOG_COMPILES": "1"}
    said = command("train", tiny.recipe("asr"), "--data", tiny.data("asr"), "--out", run, *changes, env=logging).stderr
    before, _, after = said.partition(" programs left to compile")
    assert after.count("Compiling jit(") == int(before.split()[-1]) and "2 train and 1 dev shapes" in after
    whole, in_lanes, dev = (said.count(f"Compiling jit({name})") for name in ("_update", "_of_lane", "_evaluate"))
    assert (whole + in_lanes, dev) == (2, 1)
    rows = read_metrics(run)
    assert [row["step"] for row in rows if "dev_loss" in row] == [3, 6] and len(rows) == 6
    assert list((run / "tensorboard").glob("events.*"))


def test_a_truncated_newest_checkpoint_loses_only_the_steps_since_the_last(tiny, copy, caplog):
    for file in filter(lambda path: path.is_file(), (copy / "checkpoints" / "6" / "default").rglob("*")):
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    steps = []
    again(tiny, copy, watch=lambda row: steps.append(row["step"]))
    assert steps == [4, 5, 6] and "Checkpoint 6 is damaged" in caplog.text
    assert tiny.losses(copy) == tiny.losses(tiny.run("joint"))


def test_a_run_can_be_moved_and_extended_but_not_changed(tiny, copy, tiny_corpus, tmp_path):
    with pytest.raises(sonax.InputError, match="train.learning_rate was 0.003 and is now 0.1"):
        again(tiny, copy, "train.learning_rate=0.1")
    other = sonax.prepare(
        tiny.recipe("joint"), tiny_corpus, tmp_path / "data", [*tiny.codec("joint"), "audio.level=0.2"]
    )
    with pytest.raises(sonax.InputError, match="the data's fingerprint"):
        sonax.train(tiny.recipe("joint"), other, copy)
    with filelock.FileLock(copy / ".lock"), pytest.raises(sonax.InputError, match="another job"):
        again(tiny, copy)
    assert list(tiny.losses(again(tiny, copy, "train.steps=8", "train.log_every=2"))) == [1, 2, 3, 4, 5, 6, 8]


def poison(monkeypatch, steps):
    numpy = Batches.numpy

    def poisoned(self, **where):
        for step, batch in enumerate(numpy(self, **where), start=where["start"] + 1):
            yield batch | {"voices": batch["voices"] * np.nan} if step in steps else batch

    monkeypatch.setattr(Batches, "numpy", poisoned)


def test_a_non_finite_step_is_skipped_and_a_run_of_them_stops(tiny, tmp_path, monkeypatch):
    before = manager.read_weights(tiny.run("voice"), 3)
    poison(monkeypatch, range(4, 7))
    run = again(tiny, tmp_path, name="voice")
    assert [(row["skipped"], row["loss"] is None) for row in read_metrics(run)][2:5] == [
        (0, False),
        (1, True),
        (2, True),
    ]
    jax.tree.map(np.testing.assert_array_equal, before, read_model(run).weights)
    with pytest.raises(sonax.InputError, match="not finite for 2 steps in a row"):
        again(tiny, tmp_path / "second", "train.max_skipped=2", name="voice")


@pytest.mark.slow
def test_accumulation_and_remat_change_nothing(tiny, tmp_path):
    plain = ("model.stack.dropout=0", "train.steps=3", "batching.row_frames=200", "batching.frames_per_batch=800")
    whole = tiny.losses(again(tiny, tmp_path / "whole", *plain))
    parts = tiny.losses(again(tiny, tmp_path / "parts", *plain, "train.accumulate=2", "model.stack.remat=true"))
    assert parts == pytest.approx(whole, abs=1e-5)
    rounded = tiny.losses(
        again(tiny, tmp_path / "rounded", *plain, "train.dtype=bfloat16", "train.profile_at=2", "train.peak_tflops=1")
    )
    assert rounded == pytest.approx(whole, abs=0.02) and rounded != whole
    assert (
        list((tmp_path / "rounded").rglob("*.xplane.pb"))
        and read_metrics(tmp_path / "rounded")[-1]["flops_utilisation"] > 0
    )


@pytest.mark.slow
def test_fine_tuning_keeps_old_symbols_and_learns_new_ones(tiny, tiny_corpus, tmp_path):
    corpus = shutil.copytree(tiny_corpus.parent, tmp_path / "corpus") / tiny_corpus.name
    corpus.write_text(
        "".join(
            json.dumps(row | {"text": row["text"] + "ж", "speaker": "new"}) + "\n"
            for row in map(json.loads, corpus.read_text().splitlines())
        )
    )
    changes = [*tiny.codec("voice"), "train.steps=1", "train.learning_rate=1e-9"]
    old = sonax.load(tiny.run("voice"))
    new = sonax.load(sonax.train(tiny.recipe("voice"), corpus, tmp_path / "run", changes, init=tiny.run("voice")))
    assert new.tokenizer.symbols == [*old.tokenizer.symbols, "ж"] and new.speakers == ["new"]
    for name, value in weights_of(old.module).items():
        np.testing.assert_allclose(weights_of(new.module)[name][: len(value)], value, atol=1e-6)


@pytest.mark.slow
def test_fine_tuning_may_change_the_number_of_codebooks_but_not_the_codec(tiny, tiny_corpus, golden, tmp_path):
    def start(init, *changes):
        data = Prepared(sonax.prepare(tiny.recipe("voice"), tiny_corpus, tmp_path / changes[-1][-1], changes))
        return sonax.export(
            sonax.create(tiny.recipe("voice"), data.folder, init=init), data.folder.with_suffix(".model")
        )

    fewer = start(tiny.run("voice"), *tiny.codec("voice"), "codec.codebooks=1")
    again = start(fewer, *tiny.codec("voice"), "codec.codebooks=3")
    old, fewer, again = map(read_model, (tiny.run("voice"), fewer, again))
    np.testing.assert_array_equal(fewer.weights["head.aim"], old.weights["head.aim"][:1])
    np.testing.assert_array_equal(again.weights["head.aim"], old.weights["head.aim"][[0, 0, 0]])
    np.testing.assert_allclose(again.weights["voice.kernel"], old.weights["voice.kernel"], rtol=1e-5)
    points = [bundle.weights["head.vectors.points"] for bundle in (again, old)]
    np.testing.assert_allclose(*(x - x.mean(1, keepdims=True) for x in points), atol=1e-3)
    with pytest.raises(sonax.InputError, match="another codec"):
        start(tiny.run("voice"), f"codec.name={golden / 'musicgen2'}")


@pytest.mark.slow
def test_only_the_encoder_can_come_from_another_run(tiny, tmp_path):
    changes = ("train.init_only=['encoder.*']", "train.steps=1", "train.learning_rate=1e-9", "train.seed=1")
    old, new = (
        read_model(run).weights
        for run in (tiny.run("asr"), again(tiny, tmp_path, *changes, name="asr", init=tiny.run("asr")))
    )
    assert all(np.allclose(old[name], new[name], atol=1e-6) == name.startswith("encoder.") for name in old)


def test_export_averages_checkpoints_and_never_overwrites(tiny, tmp_path):
    run = tiny.run("song")
    mean = read_model(sonax.export(run, tmp_path / "mean", average=2, dtype="float16")).weights
    early, late = (manager.read_weights(run, step) for step in (3, 6))
    jax.tree.map(np.testing.assert_array_equal, late, read_model(run).weights)
    for name, value in mean.items():
        np.testing.assert_allclose(value, (early[name] + late[name]) / 2, rtol=1e-3, atol=1e-6)
    with pytest.raises(sonax.InputError, match="not empty"):
        sonax.export(run, tmp_path / "mean")


def test_the_best_checkpoint_outlives_later_ones(tmp_path):
    checkpoints = manager.Checkpoints(tmp_path, keep=2)
    for step, loss in enumerate([3.0, 1.0, 2.0, None, 4.0], start=1):
        checkpoints.save(step, {"weights": {"w": np.ones(2)}, "frozen": {}}, loss)
    checkpoints.wait()
    assert manager.saved_steps(tmp_path) == [2, 4, 5]


def test_the_reference_schedule():
    rate = schedule(TrainConfig(steps=50_000, learning_rate=6e-4, warmup=1000, final_rate=0.1))
    assert [float(rate(step)) for step in (0, 999, 25_500, 50_000)] == pytest.approx(
        [6e-7, 6e-4, 3.3e-4, 6e-5], rel=1e-4
    )


def test_dry_run_counts_what_can_be_counted_by_hand(tiny):
    found = dry_run(tiny.recipe("joint"), tiny.data("joint"), ["train.mesh.fsdp=2"], slice_name="v4-8")
    ((rows, steps),), text = found["train_shapes"], sonax.load(tiny.run("joint")).tokenizer.size
    block, head = 16 * 48 + 16 * 16 + 3 * 16 * 16, 16 * 33
    assert found["devices"] == 4 and found["parameters"] == (text + 32 + 256 + 3) * 16 + block + head
    assert found["flops_per_step"] == pytest.approx(6 * rows * steps * (block + head + 2 * 16 * steps), rel=0.01)
    scores = rows * 2 * steps * steps * 4 / 4  # of two heads, in float32, on each of four devices; a CPU keeps none
    assert found["gigabytes_per_device"]["activations"] >= round(scores / 1e9, 3) > 0
    assert found["fits"] and found["mesh"] == {"data": 2, "fsdp": 2, "tensor": 1}


@pytest.mark.skipif(importlib.util.find_spec("libtpu"), reason="the compiler for TPUs is installed")
def test_dry_run_says_when_it_cannot_compile(tiny, tmp_path, caplog):
    plan = functools.partial(dry_run, tiny.recipe("joint"), tiny.data("joint"), slice_name="2xv6e-16")
    assert not plan()["compiled"] and "compiler for v6e is not installed" in caplog.text
    with pytest.raises(sonax.InputError, match=r"pip install 'sonax\[tpu\]'"):
        plan(hlo=tmp_path / "step.hlo")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(sonax.InputError, match="not a compiled program"):
        plan(hlo=tmp_path / "notes.txt")


@pytest.mark.parametrize("fate", ["edited", "deleted", "broken"])
def test_a_run_resumes_from_its_stored_recipe(tiny, copy, tmp_path, caplog, fate):
    text = Path(tiny.recipe("joint")).read_text().replace("layers: 1", "layers: 2").replace("steps: 6", "steps: 9")
    if fate != "deleted":
        (tmp_path / "joint.yaml").write_text(text if fate == "edited" else "task: [")
    shutil.rmtree(copy / "checkpoints" / "6")
    (copy / "model.safetensors").unlink()
    sonax.train(tmp_path / "joint.yaml", tiny.data("joint"), copy)
    assert tiny.losses(copy) == tiny.losses(tiny.run("joint")) and "keeps its stored recipe" in caplog.text
    assert ("train.steps was 6 and is now 9" in caplog.text) == (fate == "edited")
    with pytest.raises(sonax.InputError, match="began with joint.yaml, not with joint-small"):
        sonax.train("joint-small", tiny.data("joint"), copy)


def test_a_run_records_its_commit_and_versions(tiny, copy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "Start"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    again(tiny, copy, "train.steps=7")
    first, second = map(json.loads, (copy / "environment.jsonl").read_text().splitlines())
    assert (first["step"], second["step"], second["packages"]["jax"]) == (0, 6, jax.__version__)
    assert (
        second["git"]["working_directory"] == subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    )


def test_the_curves_have_the_learning_rate_and_a_recognisers_wer(tiny):
    rows, model, data = read_metrics(tiny.run("asr")), sonax.load(tiny.run("asr")), Prepared(tiny.data("asr"))
    # One step of warm-up, then half a cosine over the other five.
    wanted = [0.003, *(0.0015 * (1 + np.cos(np.pi * np.arange(5) / 5)))]
    assert [row["learning_rate"] for row in rows] == pytest.approx(wanted)
    heard = model.transcribe([sonax.Audio(data.get("audio", n) / np.float32(32768), 8000) for n in data.split("dev")])
    said = [basic(data.labels[n].text) for n in data.split("dev")]
    assert rows[-1]["dev_wer"] == pytest.approx(100 * jiwer.wer(said, [basic(each.text) for each in heard]))
    (events,) = (tiny.run("asr") / "tensorboard").glob("events.*")
    assert b"dev_wer" in events.read_bytes() and b"learning_rate" in events.read_bytes()


def test_a_model_whose_weights_do_not_fit_is_refused_by_their_names(copy):
    weights = dict(Tensors(copy))
    save_tensors(copy / "model.safetensors", weights | {"adapter.kernel": np.ones(2)})
    for use in (sonax.load, lambda model: sonax.export(model, copy.parent / "export")):
        with pytest.raises(sonax.InputError, match="would drop 1 arrays: adapter.kernel"):
            use(copy)
    del weights["head.kernel"]
    save_tensors(copy / "model.safetensors", weights)
    with pytest.raises(sonax.InputError, match="missing: head.kernel"):
        sonax.load(copy)


def test_a_clip_of_zeros_is_rejected_and_constant_features_give_a_sane_gradient(tiny, tiny_corpus, tmp_path):
    corpus = shutil.copytree(tiny_corpus.parent, tmp_path / "corpus")
    sonax.Audio(np.zeros(12_000, np.float32), 24_000).save(corpus / "0.wav")
    changes = ["normalise=utterance", "model.encoder.stack.layers=2", "model.decoder=null"]
    data = sonax.prepare(tiny.recipe("asr"), corpus / tiny_corpus.name, tmp_path / "data", changes)
    assert [row["reason"] for row in json.loads((data / "report.json").read_text())["rejected"]] == [
        "the audio is silent"
    ]
    model = sonax.create(tiny.recipe("asr"), data, changes)
    batch = next(sonax.batches(data, model=model).numpy())
    gradient = nnx.jit(lambda module, batch: optax.tree.norm(nnx.grad(model.loss)(module, batch)))
    assert gradient(model.module, batch | {"features": 0 * batch["features"]}) < 100 * gradient(model.module, batch)
