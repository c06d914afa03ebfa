"""Everything in a bucket, against an emulator, in a network namespace that has nothing but loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ISOLATED = ["unshare", "--map-root-user", "--net"]


def session(folder, *arguments):
    if subprocess.call(["sh", "-c", '"$@" true', "-", *ISOLATED], stderr=subprocess.DEVNULL):
        pytest.skip("needs Linux network namespaces, to keep the storage clients off the real service")
    emulator = "http://127.0.0.1:9023"
    environment = {
        "STORAGE_EMULATOR_HOST": emulator,
        "TENSORSTORE_GCS_HTTP_URL": emulator,
        "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
        "GOOGLE_APPLICATION_CREDENTIALS": str(folder / "none.json"),
        "FSSPEC_GS_TOKEN": "anon",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
    }
    done = subprocess.run(
        [*ISOLATED, sys.executable, Path(__file__).with_name("in_bucket.py"), *arguments],
        env={name: value for name, value in os.environ.items() if name != "EPATH_USE_TF"} | environment,
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr + "".join(log.read_text() for log in folder.glob("log"))
    return json.loads(done.stdout)


@pytest.mark.slow
def test_a_corpus_in_a_bucket_trains_resumes_and_scores_as_a_local_one(tiny, tiny_corpus, tmp_path):
    found = session(tmp_path, "everything", tiny.recipe("voice"), tiny_corpus, *tiny.codec("voice"))
    assert found["losses"] == pytest.approx(list(tiny.losses(tiny.run("voice")).values()), abs=1e-5)
    assert found["resumed"] == [4, 5, 6] and found["refused"] == "another job is writing to gs://speech/run"
    assert found["spoken"] == ["0001.wav", "0002.wav"] and found["scored"] == 1 and not found["hasty"]


@pytest.mark.slow
def test_hosts_stream_ten_times_their_cache_and_resume_after_a_kill(tiny, tmp_path):
    found = session(tmp_path, "streaming", tiny.recipe("joint"), tiny.data("joint"))
    assert found["killed_after"] < 24 == len(found["local"]) and not found["hasty"]
    assert found["bucket"] == pytest.approx(found["local"], abs=1e-4)
    # A host needs a quarter of the epoch's two windows, and parts of its neighbours' shards.
    (in_blocks, few), (by_example, many) = found["traffic"]
    assert 0.2 < in_blocks < 0.42 and 0.2 < by_example < 0.32 and few < many / 3
    assert 48 <= found["in_runs"] <= 52  # one for each shard, unless a fetch ahead for an earlier reader is late
    last, status, said = found["outage"]
    assert (last, status) == ("383", 1) and said.startswith("sonax: Cloud Storage failed") and "Traceback" not in said
