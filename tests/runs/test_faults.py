"""Real processes, killed and starved."""

import random
import signal
import subprocess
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


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.002)


def last_step(run):
    return max((row["step"] for row in read_metrics(run)), default=0)


def test_twenty_kills_leave_the_losses_of_an_unbroken_run(tiny, command, unbroken, tmp_path):
    rng, half_saved = random.Random(0), 0
    for kill in range(20):
        reached = last_step(tmp_path)
        process = subprocess.Popen([*command.prefix, *arguments(tiny, tmp_path)], stderr=subprocess.DEVNULL)
        if kill % 4 == 0:
            time.sleep(rng.uniform(0.5, 5))  # while it starts or restores
        else:
            wait_for(lambda reached=reached: last_step(tmp_path) > reached, process)
            wait_for(lambda: any(tmp_path.glob("checkpoints/*tmp*")), process)
            time.sleep(rng.uniform(0, 0.15) * (kill % 2))
        process.kill()
        assert process.wait() == -signal.SIGKILL
        half_saved += any(tmp_path.glob("checkpoints/*tmp*"))
    assert half_saved >= 3 and saved_steps(tmp_path)
    assert read_model(tmp_path).weights  # an unfinished run opens at its newest checkpoint
    sonax.train(tiny.recipe("joint"), tiny.data("joint"), tmp_path, CHANGES)
    assert [(row["step"], row["loss"]) for row in read_metrics(tmp_path)] == list(unbroken.items())


def test_ctrl_c_saves_and_a_full_disk_loses_only_the_steps_since(tiny, command, unbroken, tmp_path):
    process = subprocess.Popen([*command.prefix, *arguments(tiny, tmp_path)], stderr=subprocess.PIPE, text=True)
    wait_for(lambda: last_step(tmp_path), process)
    process.send_signal(signal.SIGINT)
    stopped = saved_steps(tmp_path) if "Stopped and saved" in process.communicate()[1] else []
    assert process.returncode == 75 and stopped[-1] == last_step(tmp_path)

    no_large_files = ["bash", "-c", 'ulimit -f 11; exec "$@"', "-", *command.prefix]
    done = subprocess.run([*no_large_files, *arguments(tiny, tmp_path)], capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "cannot write a checkpoint" in done.stderr and "Traceback" not in done.stderr
    assert saved_steps(tmp_path)[-1] == stopped[-1]
    assert tiny.losses(sonax.train(tiny.recipe("joint"), tiny.data("joint"), tmp_path, CHANGES)) == unbroken
