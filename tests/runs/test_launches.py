"""`sonax pod`, against stand-ins for gcloud and Slurm that really run its scripts."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import sonax
from sonax import cli, hosts

STAND_INS = Path(__file__).with_name("stand_ins")
WORDS = ["train", "my run", "$(touch x)", "it's; a=b", "two\nlines", "~draft", "*"]
TPU = ["--tpu", "slice", "--zone", "z"]

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="needs Linux's flock and setsid, as workers have")


@pytest.fixture
def pod(tmp_path, monkeypatch, capfd):
    """Runs `sonax pod` in a made-up cluster, and returns what it prints."""
    shutil.copytree(STAND_INS, programs := tmp_path / "bin")
    for name in ("sbatch", "srun", "squeue", "scontrol", "scancel"):
        (programs / name).symlink_to("slurm")
    for name, value in {"PATH": f"{programs}:{os.environ['PATH']}", "CLUSTER": tmp_path, "HOME": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert (cli.app(["pod", *map(str, arguments)], standalone_mode=False) or 0) == status
        return capfd.readouterr().out

    return run


@pytest.fixture
def starts(tmp_path, forked):
    """Waits for so many jobs to have started, and returns what each was given."""

    def found(count):
        forked.wait_for(lambda: len([*tmp_path.rglob("start-*")]) >= count, pause=0.02)
        return [file.read_text() for file in sorted(tmp_path.rglob("start-*"))]

    return found


def lines(*words):
    return "".join(f"{word}\n" for word in words)


@pytest.mark.parametrize(("flags", "homes"), [([], ["a0", "a1"]), (["--multislice"], ["a0", "a1", "b0", "b1"])])
def test_a_tpu_job_detaches_starts_once_and_stops(pod, starts, tmp_path, flags, homes):
    tpu = [*TPU, *flags]
    assert pod("status", *tpu).count("no job has been started") == len(homes)
    pod(*tpu, "--program", "~/../bin/sonax", "--env", "NOTE=a $b", "--", *WORDS, "~/my data")
    assert starts(len(homes)) == [lines("auto", "", "a $b", *WORDS, tmp_path / home / "my data") for home in homes]
    assert pod("status", *tpu).count(": running (") == len(homes)
    assert pod("logs", *tpu, "--lines", 1).count(": working\n") == len(homes) / 2
    assert pod("stop", *tpu).count(": stopped and saved (") == len(homes)
    assert pod("logs", *tpu, "--worker", "all").count(": saved\n") == len(homes) == len(starts(0))


def test_a_job_on_one_worker_keeps_all_from_starting_and_a_killed_one_does_not(pod, starts, tmp_path, forked):
    pod(*TPU, "--", "train")
    starts(2)
    os.kill(int(next(tmp_path.glob("a0/start-*")).name[6:]), 15)
    forked.wait_for(lambda: "stopped" in pod("status", *TPU), pause=0.05)
    with pytest.raises(sonax.InputError, match=r"already there(.|\n)*running \(sonax train\)"):
        pod(*TPU, "--", "prepare")
    assert ": killed (" in pod("stop", *TPU, "--force") and len(starts(0)) == 2
    assert "nowhere is not installed" in pod(*TPU, "--program", "nowhere", "--", "train", status=1)
    pod(*TPU, "--program", "false", "--", "train")  # it has ended before the script comes again
    forked.wait_for(lambda: pod("status", *TPU).count("failed with status 1") == 2, pause=0.05)
    assert pod("logs", *TPU).count("== ") == 2


def test_a_slurm_job_gets_all_its_gpus_and_is_requeued_until_it_is_stopped(pod, starts, tmp_path, forked):
    job = ["--slurm", "my job.sh"]
    start = [*job, "--submit", "--nodes", 3, "--gpus", 2, "--cpus", 24, "--memory", "500gb", "--time", "1-00:00:00"]
    assert pod(*start, "--option=--partition=big", "--", *WORDS) == "Submitted job 7.\n"
    asked = ["nodes=3", "ntasks-per-node=1", "gpus-per-node=2", "cpus-per-task=24", "mem=500G", "time=1-00:00:00"]
    for option in (*asked, "partition=big", "requeue", "dependency=singleton"):
        assert f"\n#SBATCH --{option}\n" in Path("my job.sh").read_text()
    assert starts(1) == [lines("auto", "0,1", "", *WORDS)]
    with pytest.raises(sonax.InputError, match="already in the queue as job 7"):
        pod(*start, "--option=--partition=big", "--", *WORDS)

    subprocess.check_call(["scancel", "--signal=TERM", "7"])  # as at preemption, or shortly before the time limit
    assert len(starts(2)) == 2 and pod("status", *job).startswith("job 7: running")
    assert pod("stop", *job) == "job 7: told to save and stop\n"
    forked.wait_for(lambda: not (tmp_path / "state").exists(), pause=0.02)
    assert pod("status", *job) == "my job.sh is not in the queue.\nThe job ended with status 75.\n"
    assert pod("logs", *job).count("saved\n") == 2 == len(starts(0))


def test_a_cancelled_part_of_an_array_is_not_requeued(pod, starts, tmp_path, forked):
    pod("--slurm", "job.sh", "--submit", "--array", 4, "--gpus", 0, "--", "prepare", "asr-small")
    assert starts(1) == [lines("", "", "", "prepare", "asr-small", "--part", "2/4")]
    assert "#SBATCH --array=0-3\n" in Path("job.sh").read_text()
    assert pod("stop", "--slurm", "job.sh", "--force") == "job 7: cancelled\n"
    forked.wait_for(lambda: not (tmp_path / "state").exists(), pause=0.02)
    assert pod("logs", "--slurm", "job.sh").count("saved\n") == 1 == len(starts(0))


def test_local_processes_detach_too(pod, forked):
    assert pod("--local", 2, "--detach", "--", "train", "recipe", "--data", "data").endswith(": started\n")
    forked.wait_for(lambda: "running" not in pod("status"), pause=0.1)
    assert "failed with status 1" in pod("status") and pod("logs").count("needs --out") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--slurm", "job.sh", "--time", "2 days", "--", "train"], "--time is written like"),
        (["--slurm", "job.sh", "--array", 2, "--", "train"], "only prepare"),
        (["--slurm", "job.sh", "--option=--qos=a\nrm x", "--", "train"], "cannot hold"),
        ([*TPU, "--env", "A B", "--", "train"], "NAME=VALUE"),
        ([*TPU, "--memory", "1G", "--", "train"], "are for --slurm"),
        (["stop", "--slurm", "job.sh"], "not a job"),
        (["--", "train"], "choose one of"),
    ],
)
def test_mistakes(pod, arguments, message):
    with pytest.raises(sonax.InputError, match=message):
        pod(*arguments)


@pytest.mark.parametrize(("tasks", "expected"), [("2", [0, 1, 2, 3]), ("8", None)])
def test_under_slurm_a_lone_process_on_a_node_takes_all_its_gpus(monkeypatch, tasks, expected):
    for name, value in {"SLURM_STEP_NUM_NODES": "2", "SLURM_NTASKS": tasks, "SLURM_GPUS_ON_NODE": "4"}.items():
        monkeypatch.setenv(name, value)
    assert hosts.slurm_devices() == expected
