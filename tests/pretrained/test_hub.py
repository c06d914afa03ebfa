"""Models as they are published, from a hub that this test serves on the loopback interface."""

import hashlib
import http.server
import io
import json
import os
import pickle
import shutil
import threading
import urllib.parse
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
from huggingface_hub import constants, hf_api

import sonax
from sonax import corpus, resources
from sonax.checkpoints.tensors import Tensors
from sonax.corpus.store import Prepared
from sonax.models.text_encoder import EncoderConfig
from sonax.pretrained import t5
from sonax.pretrained.loader import locate
from sonax.runs.load import read_model
from sonax.training import loop

MAIN, OLD = "a" * 40, "b" * 40


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves `server.models[name][commit][file]`, and notes each download."""

    def do_GET(self):
        parts = urllib.parse.unquote(urllib.parse.urlparse(self.path).path).strip("/").split("/")
        api = parts[0] == "api"
        parts = parts[parts[0] == "datasets" :]
        owner, model, action, revision, *file = parts[2:] + ["revision", "main"] * (len(parts) == 4) if api else parts
        commit = {"main": MAIN, "v1": OLD}.get(revision, revision)
        found = self.server.models.get(f"{owner}/{model}", {}).get(commit)
        if found is None:
            return self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
        if action == "tree":
            body = [{"type": "file", "path": name, "size": len(found[name]), "oid": MAIN} for name in found]
        elif api:
            body = {"id": f"{owner}/{model}", "sha": commit, "siblings": [{"rfilename": name} for name in found]}
        elif model == "gated":
            return self.answer(401, b"", {"X-Error-Code": "GatedRepo"})
        else:
            self.server.fetched.add(name := "/".join(file))
            tag = hashlib.sha1(found[name]).hexdigest()
            return self.answer(200, found[name], {"X-Repo-Commit": commit, "ETag": f'"{tag}"'})
        return self.answer(200, json.dumps(body).encode(), {})

    do_HEAD = do_GET

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.models, server.fetched = {}, set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(hf_api.api, "endpoint", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        yield server
        server.shutdown()


def published(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def index(*shards):
    return json.dumps({"weight_map": dict(enumerate(shards))}).encode()


@pytest.mark.parametrize("name", ["zipped.bin", "protocol4.bin", "concatenated.bin", "training.ckpt"])
def test_what_pytorch_saved_is_read_without_it(golden, name):
    tensors, grid = Tensors(golden / "pytorch" / name), np.arange(12.0).reshape(3, 4)
    expected = dict.fromkeys(("grid", "tied", "half", "brain"), grid) | {"parameter": -grid, "mask": grid > 5}
    expected |= {"view": np.array([[1, 9], [2, 10], [3, 11]]), "count": np.array(2**40), "empty": np.zeros((0, 2))}
    assert tensors.keys() == expected.keys() and tensors["brain"].dtype.name == "bfloat16"
    for key, value in expected.items():
        np.testing.assert_array_equal(tensors[key].astype(float), value.astype(float), strict=True)


def test_a_checkpoint_is_never_run_and_a_damaged_one_is_named(golden, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(file := tmp_path / "pytorch_model.bin", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"weight": MakesAFolder()}, 2))
    with pytest.raises(sonax.InputError, match="refused.*mkdir"):
        Tensors(tmp_path)
    assert not (tmp_path / "ran").exists()
    for name in ("zipped.bin", "concatenated.bin"):
        whole = (golden / "pytorch" / name).read_bytes()
        for length in range(0, len(whole), 97):
            file.write_bytes(whole[:length])
            with pytest.raises(sonax.InputError, match="pytorch_model.bin"):
                Tensors(tmp_path)


def test_umt5_loads_as_google_publishes_it(hub, golden):
    config = json.loads((golden / "umt5" / "config.json").read_text())
    del config["model_type"]
    model = published(golden / "pytorch" / "umt5") | {"config.json": json.dumps(config).encode()}
    hub.models["google/umt5"] = {MAIN: model}
    resolved = t5.resolve(EncoderConfig(pretrained="google/umt5"))
    assert hub.fetched == {"config.json", "pytorch_model.bin.index.json"}
    np.testing.assert_equal(
        *(
            {name: np.asarray(value) for name, value in t5.load(config).items()}
            for config in (resolved, EncoderConfig(pretrained=str(golden / "umt5")))
        )
    )


def test_one_set_of_weights_is_fetched_and_then_the_hub_is_not_asked(hub):
    weights = safetensors.numpy.save({"weight": np.ones(1)})
    shards, wide = ([f"model{kind}-0000{n}-of-00002.safetensors" for n in (1, 2)] for kind in ("", ".fp32"))
    common = dict.fromkeys(["pytorch_model.bin", "flax_model.msgpack", "checkpoint-5/model.safetensors", *wide], b"no")
    common |= {"config.json": b"{}", "model.safetensors.index.fp32.json": index(*wide)}
    hub.models["a/whole"] = {MAIN: common | {"model.safetensors": weights}}
    hub.models["a/sharded"] = {MAIN: common | dict.fromkeys(shards, weights)}
    hub.models["a/sharded"][MAIN]["model.safetensors.index.json"] = index(*shards)
    for name, needed in (("a/whole", ["model.safetensors"]), ("a/sharded", shards)):
        hub.fetched.clear()
        folder = locate(name)
        assert sorted(file for file in hub.fetched if not file.endswith(".json")) == needed
        del hub.models[name]
        assert locate(name) == folder and list(Tensors(folder)) == ["weight"]


def test_a_gated_model_and_a_wrong_revision_are_explained(hub):
    hub.models["a/gated"] = {MAIN: {"config.json": b"{}"}}
    with pytest.raises(sonax.InputError, match="a/gated is gated: accept its terms.*HF_TOKEN"):
        sonax.load("a/gated")
    with pytest.raises(sonax.InputError, match="no branch, tag or commit 'v9'"):
        sonax.load_codec("a/gated@v9")


@pytest.mark.slow
def test_revisions_are_chosen_and_recorded(hub, golden, tiny, tiny_corpus, tmp_path, monkeypatch):
    hub.models["a/codec"] = {OLD: published(golden / "musicgen1"), MAIN: published(golden / "musicgen2")}
    hub.models["a/joint"] = {MAIN: published(sonax.export(tiny.run("joint"), tmp_path / "joint"))}
    hub.models["a/asr"] = {OLD: published(sonax.export(tiny.run("asr"), tmp_path / "asr"))}
    data = Prepared(sonax.prepare(tiny.recipe("joint"), tiny_corpus, tmp_path / "data", ["codec.name=a/codec@v1"]))
    assert data.index["revisions"] == {"a/codec@v1": OLD}
    assert data.index["facts"]["codes"] == Prepared(tiny.data("joint")).index["facts"]["codes"]
    monkeypatch.setattr(loop, "train", lambda job, *_: job.given)
    run = sonax.train(tiny.recipe("joint"), data.folder, tmp_path / "run", init="a/joint")
    exported = read_model(sonax.export(run, tmp_path / "export"))
    assert exported.task.metadata["revisions"] == {"a/codec@v1": OLD, "a/joint": MAIN}
    summary = sonax.evaluate(f"a/asr@{OLD}", tiny_corpus, tmp_path / "scores", ids="^1$")
    assert summary["revisions"] == {f"a/asr@{OLD}": OLD}


def test_a_whisper_fine_tune_needs_neither_tokenizer_json_nor_a_generation_config(tmp_path):
    source = locate("openai/whisper-tiny")
    resources.fetch("openai/whisper-tiny", ["merges.txt"], needs=["merges.txt"])
    for name in ("config.json", "model.safetensors", "vocab.json", "merges.txt"):
        shutil.copy(source / name, tmp_path)
    added = json.loads((source / "added_tokens.json").read_text())
    without_timestamps = {token: number for token, number in added.items() if number <= added["<|notimestamps|>"]}
    (tmp_path / "added_tokens.json").write_text(json.dumps(without_timestamps))
    whole, bare = read_model(source), read_model(tmp_path)
    assert {name: dict(bare.task.metadata["controls"][name]) for name in ("languages", "tasks")} == {
        name: dict(whole.task.metadata["controls"][name]) for name in ("languages", "tasks")
    }
    assert (
        bare.task.metadata["controls"]["no_timestamps"] == 50363
        and 50360 in bare.task.metadata["controls"]["suppressed"]
    )
    text = " Grüße, it's 12:30 —  नमस्ते 你好 <|en|>\n"
    assert bare.task.tokenizers["text"].encode(text) == (ids := whole.task.tokenizers["text"].encode(text))
    assert bare.task.tokenizers["text"].decode([50258, 50259, 50364, *ids, 50400, 50257]) == text


def test_a_dataset_is_read_by_its_id_and_only_the_files_asked_for_are_fetched(hub, tmp_path, monkeypatch):
    def shard(text):
        wav = sonax.Audio(np.zeros(160, np.float32), 16_000).encode(".wav")
        pq.write_table(pa.table({"audio": [{"bytes": wav, "path": "a.wav"}], "text": [text]}), file := io.BytesIO())
        return file.getvalue()

    def rows(source):
        return {(clip.row.text, clip.row.split) for clip in corpus.load(corpus.read(source))}

    monkeypatch.chdir(tmp_path)
    splits = {"train": "learn", "validation": "tune", "invalidated": "junk"}
    card = [
        {"config_name": name, "data_files": [{"split": s, "path": f"data/{name}-{f}-*"} for s, f in splits.items()]}
        for name in ("en", "de")
    ]
    files = {f"data/{name}-{f}-0.parquet": shard(f"{name} {f}") for name in ("en", "de") for f in splits.values()}
    files["README.md"] = f"---\n{json.dumps({'configs': card})}\n---\n".encode()
    hub.models["lab/speech"] = {MAIN: files, OLD: {"test.parquet": shard("old")}}
    assert rows("lab/speech/en/validation") == {("en tune", "dev")}
    assert hub.fetched == {"README.md", "data/en-tune-0.parquet"}
    assert rows("hf:lab/speech/de") == {("de learn", "train"), ("de tune", "dev")}
    assert rows("hf:lab/speech/data/de-junk-0.parquet") == {("de junk", "")}
    assert rows("lab/speech@v1") == {("old", "test")}

    folder = {"a.wav": sonax.Audio(np.zeros(160, np.float32), 16_000).encode(".wav")}
    folder["metadata.csv"] = b"file_name,transcription\na.wav,Hello."
    hub.models["lab/folder"] = {MAIN: {f"{s}/{name}": folder[name] for s in ("train", "test") for name in folder}}
    assert rows("lab/folder") == {("Hello.", "train"), ("Hello.", "test")}

    hub.models["lab/gated"] = {MAIN: files}
    (tmp_path / "mine").mkdir()
    for source, cause in {
        "lab/speech": "several configs; .* one of en, de",
        "lab/speech/dee": "did you mean 'de'",
        "lab/speech/de/tset": "unknown split",
        "lab/gated": "accept its terms at .*/datasets/lab/gated",
        "mine/speech": "no such file or folder",
        "lab/train.csv": "no such file or folder",
    }.items():
        with pytest.raises(sonax.InputError, match=cause):
            corpus.read(source)
