"""Real processes, killed and starved."""

import os
import random
import signal
import time

import pytest

import sonax
from sonax.checkpoints.manager import saved_steps
from sonax.runs.load import read_model
from sonax.training.metrics import read_metrics

CHANGES = ("train.steps=100", "train.save_every=2")


@pytest.fixture(scope="module")
def unbroken(tiny, tmp_path_factory):
    return tiny.losses(
        sonax.train(tiny.recipe("joint"), tiny.data("joint"), tmp_path_factory.mktemp("unbroken"), CHANGES)
    )


def arguments(tiny, run):
    return ["train", tiny.recipe("joint"), "--data", str(tiny.data("joint")), "--out", str(run), *CHANGES]


def last_step(run):
    return max((row["step"] for row in read_metrics(run)), default=0)


@pytest.mark.slow
def test_twenty_kills_leave_the_losses_of_an_unbroken_run(tiny, forked, unbroken, tmp_path):
    rng, half_saved, run, starting = random.Random(0), 0, tmp_path / "run", 0.0
    for kill in range(20):
        reached, began = last_step(run), time.monotonic()
        process = forked.start(arguments(tiny, run), tmp_path / "log")
        if kill % 4 == 1:
            time.sleep(rng.uniform(0, 0.8) * starting)  # while it starts or restores
        else:
            forked.wait_for(lambda reached=reached: last_step(run) > reached, process, pause=0.02)
            starting = time.monotonic() - began
            forked.wait_for(lambda: any(run.glob("checkpoints/*tmp*")), process)
            time.sleep(rng.uniform(0, 0.15) * (kill % 2))
        process.kill()
        assert forked.statuses(process) == [-signal.SIGKILL]
        half_saved += any(run.glob("checkpoints/*tmp*"))
    assert half_saved >= 3 and saved_steps(run)
    assert read_model(run).weights  # an unfinished run opens at its newest checkpoint
    sonax.train(tiny.recipe("joint"), tiny.data("joint"), run, CHANGES)
    assert [(row["step"], row["loss"]) for row in read_metrics(run)] == list(unbroken.items())


@pytest.mark.slow
def test_ctrl_c_saves_and_a_full_disk_loses_only_the_steps_since(tiny, forked, unbroken, tmp_path):
    process = forked.start(arguments(tiny, run := tmp_path / "run"), log := tmp_path / "log")
    forked.wait_for(lambda: last_step(run), process, pause=0.02)
    os.kill(process.pid, signal.SIGINT)
    assert forked.statuses(process) == [75] and "Stopped and saved" in log.read_text()
    assert (stopped := saved_steps(run)[-1]) == last_step(run)

    no_large_files = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (11 * 1024, 11 * 1024))"
    assert forked.statuses(forked.start(arguments(tiny, run), log, prelude=no_large_files)) == [1]
    assert "cannot write a checkpoint" in log.read_text() and "Traceback" not in log.read_text()
    assert saved_steps(run)[-1] == stopped
    assert tiny.losses(sonax.train(tiny.recipe("joint"), tiny.data("joint"), run, CHANGES)) == unbroken
