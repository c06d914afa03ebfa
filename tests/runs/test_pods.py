"""Several processes on the loopback interface, and the commands that would start them elsewhere."""

import json
import os
import shlex
import subprocess
import time

import pytest

from sonax import hosts
from sonax.checkpoints.manager import saved_steps
from sonax.corpus.store import Prepared
from sonax.runs import pod
from sonax.training.metrics import read_metrics


def training(tiny, name, run, *changes):
    return ["train", tiny.recipe(name), "--data", str(tiny.data(name)), "--out", str(run), *changes]


def start_two(tiny, command, run):
    arguments = [*command.prefix, *training(tiny, "joint", run, "train.steps=100000", "train.save_every=100000")]
    workers = [
        subprocess.Popen(arguments, env=os.environ | env, stderr=subprocess.DEVNULL)
        for env in pod.local_environments(2, 1)
    ]
    while not read_metrics(run):
        assert all(worker.poll() is None for worker in workers)
        time.sleep(0.1)
    return workers


def test_sigterm_on_one_host_saves_on_all_and_a_dead_host_ends_the_other(tiny, command, tmp_path):
    first, second = start_two(tiny, command, tmp_path / "stopped")
    second.terminate()
    assert (first.wait(60), second.wait(60)) == (75, 75)
    assert saved_steps(tmp_path / "stopped") == [read_metrics(tmp_path / "stopped")[-1]["step"]]

    first, second = start_two(tiny, command, tmp_path / "killed")
    second.kill()
    assert first.wait(2 * hosts.HEARTBEAT_SECONDS) != 0


@pytest.mark.parametrize(("ids", "count"), [("", 13), ("^7$", 1)])
def test_two_hosts_score_each_utterance_once(tiny, tiny_corpus, command, tmp_path, ids, count):
    done = command(
        "pod", "--local", 2, "--", "evaluate", tiny.run("asr"), tiny_corpus, "--out", tmp_path, "--ids", ids, "--json"
    )
    scored = [json.loads(line)["id"] for line in (tmp_path / "utterances.jsonl").read_text().splitlines()]
    assert json.loads(done.stdout)["utterances"] == len(scored) == len(set(scored)) == count


def test_two_hosts_prepare_and_generate_what_one_does(tiny, tiny_corpus, command, tmp_path):
    rows = [
        row | {"audio_filepath": str(tiny_corpus.parent / row["audio_filepath"])}
        for row in map(json.loads, tiny_corpus.read_text().splitlines())
    ]
    (tmp_path / "many.jsonl").write_text("\n".join(json.dumps(rows[n % 13] | {"id": f"row{n}"}) for n in range(300)))
    (tmp_path / "lines.txt").write_text("a\nthe\nwe\n")
    for name, prefix in (("one", ()), ("two", ("pod", "--local", 2, "--"))):
        command(*prefix, "prepare", tiny.recipe("asr"), tmp_path / "many.jsonl", "--out", tmp_path / name)
        command(
            *prefix,
            "generate",
            "--model",
            tiny.run("joint"),
            "--file",
            tmp_path / "lines.txt",
            "-o",
            tmp_path / name / "wav",
        )
    assert Prepared(tmp_path / "one").index == Prepared(tmp_path / "two").index
    sizes = [[path.stat().st_size for path in sorted(tmp_path.glob(f"{name}/wav/*"))] for name in ("one", "two")]
    assert sizes[0] == sizes[1] and len(sizes[0]) == 3


def test_arguments_reach_workers_as_they_were_typed(command, tmp_path):
    words, program = ["train", "my run", "$(touch x)", "it's; a=b"], tmp_path / "my sonax"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$SONAX_CLUSTER" "$@"\n')
    program.chmod(0o755)
    printed = shlex.split(
        command("pod", "--tpu", "slice", "--zone", "z", "--program", program, "--dry-run", "--", *words).stdout
    )
    assert printed[:-1] == ["gcloud", "compute", "tpus", "tpu-vm", "ssh", "slice", "--zone=z", "--worker=all"]
    command("pod", "--slurm", tmp_path / "job.sh", "--nodes", 3, "--program", program, "--", *words)
    job = (tmp_path / "job.sh").read_text()
    assert "#SBATCH --nodes=3\n" in job
    for script in (printed[-1].removeprefix("--command="), f'srun() {{ "$@"; }}\n{job}'):
        assert subprocess.check_output(["sh", "-c", script], text=True, cwd=tmp_path).splitlines() == ["auto", *words]
