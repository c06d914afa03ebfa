"""The sessions that test_buckets.py runs against an emulator: in_bucket.py NAME ARGUMENTS... Each prints JSON."""

import collections
import contextlib
import dataclasses
import fcntl
import json
import os
import shutil
import socket
import socketserver
import struct
import sys
import time
from http import HTTPStatus
from pathlib import Path

import forked

SET_INTERFACE_FLAGS, UP = 0x8914, 1
SHARDS, ROWS = 48, 8
NO_PAUSES = """
import asyncio, types, gcsfs.retry
gcsfs.retry.asyncio = types.SimpleNamespace(sleep=lambda seconds: asyncio.sleep(0))
"""


class Service:
    """Makes the emulator more like Cloud Storage, and notes what it is asked."""

    def __init__(self):
        from gcp_storage_emulator import server
        from gcp_storage_emulator.exceptions import NotFound
        from gcp_storage_emulator.storage import Storage

        self.written, self.sent, self.failures = collections.defaultdict(list), [], {}
        create_file, close = Storage.create_file, server.Response.close

        def create(storage, bucket, name, *arguments, **options):
            self.written[name].append(time.monotonic())
            return create_file(storage, bucket, name, *arguments, **options)

        def send(response):
            request = server.Request(response._handler, response._handler.command)
            name = request.path.partition("/o/")[2].replace("%2F", "/")
            if request.method == "GET" and request.query.get("alt") == ["media"]:
                with contextlib.suppress(NotFound):  # TensorStore needs the generation when it reads a manifest again
                    response["x-goog-generation"] = response._handler.storage.get_file_obj("speech", name)["generation"]
                if self.failures.get(name):
                    response.status, response._content = self.failures[name].pop(), "{}"
                start = int(request.get_header("range", "=0-").partition("=")[2].partition("-")[0] or 0)
                self.sent.append((name, start, len(response._content)))
            close(response)

        Storage.create_file, server.Response.close = create, send

    def hasty(self, *endings):
        """The objects that were written twice within a second."""
        return [
            name
            for name, times in self.written.items()
            if name.endswith(endings) and any(b - a < 1 for a, b in zip(times, times[1:], strict=False))
        ]


def upload(folder, target):
    for file in filter(Path.is_file, folder.rglob("*")):
        (target / file.relative_to(folder).as_posix()).write_bytes(file.read_bytes())


def everything(service, recipe, manifest, codec):
    import sonax
    from sonax import files, outputs
    from sonax.runs import speak
    from sonax.training.metrics import read_metrics

    bucket, found = files.path("gs://speech"), {"resumed": []}
    upload(Path(manifest).parent, bucket / "corpus")
    data = sonax.prepare(recipe, "gs://speech/corpus/all.jsonl", "gs://speech/data", [codec])
    run = sonax.train(recipe, data, "gs://speech/run")
    found["hasty"] = service.hasty("metrics.jsonl", socket.gethostname())

    (run / "checkpoints/6/commit_success.txt").unlink()  # as if killed while saving
    (run / "model.safetensors").unlink()
    (run / ".lock").write_text("left by the dead job")
    outputs._RENEWAL_SECONDS = 0.2
    assert sonax.load("gs://speech/run").module
    sonax.train(recipe, data, run, watch=lambda row: found["resumed"].append(row["step"]))
    found["losses"] = [row["loss"] for row in read_metrics(run)]
    try:
        with outputs.claim(run):
            sonax.train(recipe, data, run)
    except sonax.InputError as error:
        found["refused"] = str(error)

    model = sonax.export(run, "gs://speech/model", best=True)
    (bucket / "lines.txt").write_text("we\nthe baker\n")
    jobs = speak.line_jobs("gs://speech/lines.txt", "gs://speech/spoken")
    for _ in range(2):  # the second time replaces sonax's own files
        list(speak.to_files(sonax.load(model), jobs, {"voice": "gs://speech/corpus/0.wav", "attempts": 1}))
    found["spoken"] = sorted(path.name for path in (bucket / "spoken").iterdir())
    judge = Path(recipe).parents[1] / "stored/1/asr-export"
    sonax.evaluate(model, "gs://speech/corpus", "gs://speech/scores", ids="^7$", judge=judge)
    found["scored"] = json.loads((bucket / "scores/summary.json").read_text())["utterances"]
    assert "EPATH_USE_TF" not in os.environ
    return found


def enlarged(small):
    """A prepared folder of many shards, which hold that one's clips with their codes in random orders."""
    import numpy as np

    from sonax.corpus import store

    data, large = store.Prepared(small), shutil.copytree(small, Path("large"))
    for shard in range(SHARDS):
        examples = []
        for number in range(shard * ROWS, (shard + 1) * ROWS):
            label = dataclasses.replace(
                data.labels[number % len(data)], id=str(number), split="train" if number % 200 else "dev"
            )
            arrays = {name: data.get(name, number % len(data)) for name in data.lengths}
            examples.append(
                store.Example(label, arrays | {"codes": np.random.default_rng(number).permutation(arrays["codes"])})
            )
        store.write_shard(store.shard_path(large, shard), examples)
    store.write_index(large, SHARDS, **{key: data.index[key] for key in ("recipe", "tokenizers", "facts")})
    return store.Prepared(large)


def streaming(service, recipe, small):
    """Four hosts, each with a cache of a tenth of the data, are killed, and two resume."""
    from sonax import files
    from sonax.checkpoints.manager import saved_steps
    from sonax.runs.pod import local_environments
    from sonax.training.metrics import read_metrics

    data, run = enlarged(small), files.path("gs://speech/run")
    upload(data.folder, files.path("gs://speech/data"))
    cache = {"SONAX_CACHE_GB": str(data.catalogue.summary.nbytes / 10e9)}

    def start(source, out, environments):
        changes = ["train.steps=24", "train.save_every=8", "train.window_shards=8"]
        arguments, prelude = ["train", recipe, "--data", source, "--out", out, *changes], "outputs._RENEWAL_SECONDS = 1"
        return [forked.start(arguments, "log", cache | each, prelude) for each in environments]

    assert forked.statuses(*start(data.folder, "local", [{}])) == [0]
    workers = start("gs://speech/data", run, local_environments(4, 1))
    forked.wait_for(lambda: saved_steps(run), *workers, pause=0.2)
    for worker in workers:
        worker.kill()
    forked.statuses(*workers)
    killed_after = saved_steps(run)[-1]
    assert forked.statuses(*start("gs://speech/data", run, local_environments(2, 1))) == [0, 0]
    return {
        "killed_after": killed_after,
        "hasty": service.hasty("metrics.jsonl", "windows.json", socket.gethostname()),
        "local": [row["loss"] for row in read_metrics(Path("local"))],
        "bucket": [row["loss"] for row in read_metrics(run)],
        "traffic": [traffic(service, data, share) for share in (1, 0.02)],
        "in_runs": in_runs(service, data),
        "outage": outage(service),
    }


def traffic(service, data, cache_share):
    """The share of the arrays' bytes that one of four hosts fetches in an epoch, and its number of requests."""
    import numpy as np

    import sonax

    os.environ["SONAX_CACHE_GB"] = str(cache_share * data.catalogue.summary.nbytes / 1e9)
    changes = ["train.window_shards=24", "batching.frames_per_batch=4096", "batching.row_frames=512"]
    here, there = (sonax.batches(folder, changes, row_multiple=4) for folder in (data.folder, "gs://speech/data"))
    here.plan.batch(10**6)
    service.sent.clear()
    for pair in zip(
        *(each.numpy(stop=here.plan.steps_per_epoch, host=1, hosts=4) for each in (here, there)), strict=True
    ):
        np.testing.assert_equal(*pair)
    sizes = [size for name, start, size in service.sent if "shards/" in name and start > 8]
    return sum(sizes) / data.catalogue.summary.nbytes, len(sizes)


def in_runs(service, data):
    """The requests for all the codes of a split, whose examples mostly follow each other."""
    import numpy as np

    from sonax.corpus.store import Prepared

    os.environ["SONAX_CACHE_GB"] = "1"
    here, there = data.only("train"), Prepared("gs://speech/data").only("train")
    service.sent.clear()
    np.testing.assert_equal(*([part.get("codes", n) for n in range(len(part))] for part in (here, there)))
    return sum("shards/" in name and start > 8 for name, start, _ in service.sent)


def outage(service):
    """A read outlasts more failures than gcsfs does by itself, and a command that gives up says why."""
    from sonax.corpus.store import Prepared

    exec(NO_PAUSES, {})
    data = Prepared("gs://speech/data")
    service.failures["data/shards/000047.safetensors"] = [
        HTTPStatus.SERVICE_UNAVAILABLE,
        HTTPStatus.TOO_MANY_REQUESTS,
    ] * 4
    last = data.labels[-1].id
    service.failures["data/prepared.json"] = [HTTPStatus.SERVICE_UNAVAILABLE] * 100
    arguments = ["train", "joint-small", "--data", "gs://speech/data", "--out", "failed"]
    return last, *forked.statuses(forked.start(arguments, "failure", prelude=NO_PAUSES)), Path("failure").read_text()


def main(name, *arguments):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", UP))
    socketserver.TCPServer.request_queue_size = 1024  # TensorStore opens many connections at once
    from gcp_storage_emulator.server import create_server

    service = Service()
    with create_server("127.0.0.1", 9023, in_memory=True, default_bucket="speech"):
        print(json.dumps(globals()[name](service, *arguments)))


if __name__ == "__main__":
    main(*sys.argv[1:])
