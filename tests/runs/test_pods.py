"""Several processes on the loopback interface."""

import json

import pytest

from sonax import cli, hosts
from sonax.checkpoints.manager import saved_steps
from sonax.corpus.store import Prepared
from sonax.runs import pod
from sonax.training.metrics import read_metrics


def start_two(forked, log, *arguments, prelude=""):
    return [forked.start(arguments, log, each, prelude) for each in pod.local_environments(2, 1)]


@pytest.mark.slow
def test_sigterm_on_one_host_saves_on_all_and_a_dead_host_ends_the_other(tiny, forked, tmp_path):
    def training(run, prelude=""):
        arguments = ["--data", tiny.data("joint"), "--out", run, "train.steps=100000", "train.save_every=100000"]
        workers = start_two(forked, tmp_path / "log", "train", tiny.recipe("joint"), *arguments, prelude=prelude)
        forked.wait_for(lambda: read_metrics(run), *workers, pause=0.1)
        return workers

    first, second = training(tmp_path / "stopped")
    second.terminate()
    assert forked.statuses(first, second) == [75, 75]
    assert saved_steps(tmp_path / "stopped") == [read_metrics(tmp_path / "stopped")[-1]["step"]]

    first, second = training(tmp_path / "killed", "hosts.HEARTBEAT_SECONDS = 6")
    second.kill()
    assert forked.statuses(first, seconds=hosts.HEARTBEAT_SECONDS) not in ([0], [None])


@pytest.mark.parametrize(("ids", "count"), [("", 13), ("^7$", 1)])
@pytest.mark.slow
def test_two_hosts_score_each_utterance_once(tiny, tiny_corpus, command, tmp_path, ids, count):
    done = command(
        "pod", "--local", 2, "--", "evaluate", tiny.run("asr"), tiny_corpus, "--out", tmp_path, "--ids", ids, "--json"
    )
    scored = [json.loads(line)["id"] for line in (tmp_path / "utterances.jsonl").read_text().splitlines()]
    assert json.loads(done.stdout)["utterances"] == count and scored == [
        str(n) for n in range(13) if ids in ("", f"^{n}$")
    ]


@pytest.mark.slow
def test_two_hosts_prepare_and_generate_what_one_does(tiny, tiny_corpus, forked, tmp_path):
    rows = [
        row | {"audio_filepath": str(tiny_corpus.parent / row["audio_filepath"])}
        for row in map(json.loads, tiny_corpus.read_text().splitlines())
    ]
    (tmp_path / "many.jsonl").write_text("\n".join(json.dumps(rows[n % 13] | {"id": f"row{n}"}) for n in range(300)))
    (tmp_path / "lines.txt").write_text("a\nthe\nwe\n")
    for arguments in (
        ["prepare", tiny.recipe("asr"), tmp_path / "many.jsonl", "--out", "{}"],
        ["generate", "--model", tiny.run("joint"), "--file", tmp_path / "lines.txt", "-o", "{}/wav"],
    ):
        *common, out = map(str, arguments)
        assert cli.app([*common, out.format(tmp_path / "one")], standalone_mode=False) is None
        assert forked.statuses(*start_two(forked, tmp_path / "log", *common, out.format(tmp_path / "two"))) == [0, 0]
    assert Prepared(tmp_path / "one").index == Prepared(tmp_path / "two").index
    sizes = [[path.stat().st_size for path in sorted(tmp_path.glob(f"{name}/wav/*"))] for name in ("one", "two")]
    assert sizes[0] == sizes[1] and len(sizes[0]) == 3
