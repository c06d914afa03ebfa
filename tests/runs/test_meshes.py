"""Several CPU devices, in one process and in two."""

import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from typer.testing import CliRunner

import sonax
from sonax import cli
from sonax.audio.io import read_audio
from sonax.corpus.store import Prepared
from sonax.runs import pod

SHARDED = ["train.mesh.fsdp=2", "train.mesh.tensor=2"]
# Devices 0 and 1 are one host's. Its rows lie apart; then both hosts need every row; then it has the later rows.
MESHES = {
    "voice": ([2, 0, 3, 1], ["train.mesh.fsdp=4"]),
    "joint": ([0, 2, 3, 1], SHARDED),
    "asr": ([3, 2, 1, 0], SHARDED),
}


def train_on_meshes(jobs, environments):
    arguments = [sys.executable, Path(__file__).with_name("on_meshes.py"), json.dumps(jobs, default=str)]
    workers = [subprocess.Popen(arguments, env=os.environ | added) for added in environments]
    try:
        assert [worker.wait(400) for worker in workers] == [0] * len(workers)
    finally:
        for worker in workers:
            worker.kill()


@pytest.mark.parametrize("name", ["joint", "voice", "asr"])
@pytest.mark.slow
def test_losses_depend_neither_on_the_mesh_nor_on_where_a_run_resumes(tiny, tmp_path, name):
    def job(order, changes, run):
        return [order, tiny.recipe(name), tiny.data(name), run, changes]

    def check(run):
        assert tiny.losses(run) == pytest.approx(tiny.losses(tiny.run(name)), abs=1e-4)

    train_on_meshes([job(*MESHES[name], run := tmp_path / "run")], pod.local_environments(2, 2))
    check(run)
    shutil.rmtree(run / "checkpoints" / "6")
    (run / "model.safetensors").unlink()
    four = shutil.copytree(run, tmp_path / "four")
    train_on_meshes([job([0, 1, 2, 3], SHARDED, four)], [{"JAX_NUM_CPU_DEVICES": "4"}])
    check(four)
    check(sonax.train(tiny.recipe(name), tiny.data(name), run))


@pytest.mark.slow
def test_only_weights_travel_between_devices(tiny, command, tmp_path):
    arguments = ["train", tiny.recipe("voice"), "--data", tiny.data("voice"), "--dry-run", "--hlo", tmp_path / "a.hlo"]
    found = json.loads(command(*arguments, "train.mesh.fsdp=auto", env={"JAX_NUM_CPU_DEVICES": "4"}).stdout)
    weights = load_file(tiny.run("voice") / "model.safetensors").values()
    assert found["compiled"] and found["mesh"]["fsdp"] == 4 and (tmp_path / "a.hlo").read_text().startswith("HloModule")
    activations = math.prod(found["train_shapes"][0][:2]) * 16 * 4
    assert 0 < found["largest_collectives"][0]["megabytes"] * 1e6 < 1.1 * max(x.nbytes for x in weights) < activations


@pytest.mark.slow
def test_eight_devices_give_the_results_of_one(tiny, tiny_corpus, tmp_path, monkeypatch):
    (lines := tmp_path / "lines.txt").write_text("a\nthe\nwe\nhe\nit\nan\nat\nin\nwe the\n")
    commands = [
        ["prepare", tiny.recipe("joint"), tiny_corpus, "--out", "data", *tiny.codec("joint")],
        ["generate", "--model", tiny.run("joint"), "--file", lines, "-o", "wavs"],
        ["transcribe", tiny_corpus.parent, "--model", tiny.run("asr")],
        ["evaluate", tiny.run("asr"), tiny_corpus, "--split", "all", "--out", "scores"],
    ]
    commands = [list(map(str, words)) for words in commands]
    (one := tmp_path / "one").mkdir()
    (eight := tmp_path / "eight").mkdir()
    monkeypatch.chdir(one)
    arguments = [sys.executable, Path(__file__).with_name("on_devices.py"), json.dumps(commands)]
    printed = subprocess.check_output(arguments, cwd=eight, env=os.environ | {"JAX_NUM_CPU_DEVICES": "8"}, timeout=400)
    for words, line in zip(commands, printed.splitlines(), strict=True):
        assert json.loads(line) == [0, CliRunner().invoke(cli.app, words).stdout, list(range(8))], words[0]
    assert Prepared(one / "data").index == Prepared(eight / "data").index
    for name in (f"wavs/{number:04}.wav" for number in range(1, 10)):
        np.testing.assert_allclose(read_audio(eight / name).samples, read_audio(one / name).samples, atol=1e-4)
