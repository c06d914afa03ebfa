"""The session that test_buckets.py runs: in_bucket.py RECIPE MANIFEST CODEC_OVERRIDE."""

import contextlib
import fcntl
import json
import os
import socket
import socketserver
import struct
import sys
from pathlib import Path

SET_INTERFACE_FLAGS, UP = 0x8914, 1


def send_generations():
    """Cloud Storage names each download's generation, which TensorStore needs when it reads a manifest again."""
    from gcp_storage_emulator.exceptions import NotFound
    from gcp_storage_emulator.handlers import objects

    download = objects.download

    def with_generation(request, response, storage, *args, **kwargs):
        with contextlib.suppress(NotFound):
            stored = storage.get_file_obj(request.params["bucket_name"], request.params["object_id"])
            response["x-goog-generation"] = stored["generation"]
        download(request, response, storage, *args, **kwargs)

    objects.download = with_generation


def main(recipe, manifest, codec):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", UP))

    socketserver.TCPServer.request_queue_size = 1024  # TensorStore opens many connections at once
    send_generations()
    from gcp_storage_emulator.server import create_server

    import sonax
    from sonax import files, outputs
    from sonax.runs import speak
    from sonax.training.metrics import read_metrics

    with create_server("127.0.0.1", 9023, in_memory=True, default_bucket="speech"):
        bucket, found = files.path("gs://speech"), {"resumed": []}
        for file in Path(manifest).parent.glob("[0-9a]*"):
            (bucket / "corpus" / file.name).write_bytes(file.read_bytes())
        data = sonax.prepare(recipe, "gs://speech/corpus/all.jsonl", "gs://speech/data", [codec])
        run = sonax.train(recipe, data, "gs://speech/run")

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
        sonax.evaluate(
            model,
            "gs://speech/corpus",
            "gs://speech/scores",
            ids="^7$",
            judge=Path(recipe).parents[1] / "stored/1/asr-export",
        )
        found["scored"] = json.loads((bucket / "scores/summary.json").read_text())["utterances"]
    assert "EPATH_USE_TF" not in os.environ
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
