"""Everything in a bucket, against an emulator, in a network namespace that has nothing but loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ISOLATED = ["unshare", "--map-root-user", "--net"]


def test_a_corpus_in_a_bucket_trains_resumes_and_scores_as_a_local_one(tiny, tiny_corpus, tmp_path):
    if subprocess.call(["sh", "-c", '"$@" true', "-", *ISOLATED], stderr=subprocess.DEVNULL):
        pytest.skip("needs Linux network namespaces, to keep the storage clients off the real service")
    emulator = "http://127.0.0.1:9023"
    environment = {
        "STORAGE_EMULATOR_HOST": emulator,
        "TENSORSTORE_GCS_HTTP_URL": emulator,
        "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "none.json"),
        "FSSPEC_GS_TOKEN": "anon",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
    }
    script = [sys.executable, Path(__file__).with_name("in_bucket.py"), tiny.recipe("voice"), tiny_corpus]
    done = subprocess.run(
        [*ISOLATED, *script, *tiny.codec("voice")],
        env={name: value for name, value in os.environ.items() if name != "EPATH_USE_TF"} | environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["losses"] == pytest.approx(list(tiny.losses(tiny.run("voice")).values()), abs=1e-5)
    assert found["resumed"] == [4, 5, 6] and found["refused"] == "another job is writing to gs://speech/run"
    assert found["spoken"] == ["0001.wav", "0002.wav"] and found["scored"] == 1
