"""The parsers that sonax wrote give a result or an `InputError`, whatever they are fed, in bounded time and memory."""

import contextlib
import io
import itertools
import random
import time
import tracemalloc
import zipfile

import numpy as np
import pytest

from sonax import config, corpus, tasks
from sonax.corpus import fairseq_zip
from sonax.errors import InputError
from sonax.text.weights import parse_weights

SECONDS, BYTES = 5, 50e6
JUNK = [*'"\\\0\t\r\n,;|:{}[]()~/-9é.=&*!', "", "1e999", "../", "9" * 30, '"' * 3]
LONG = [unit * (200_000 // len(unit)) for unit in ('"', "(", "[", "a|", '"\n', "(a:1)", "a.", "\\", " ")]
MANIFESTS = {
    "m.jsonl": '{"audio": "a.wav", "text": "x", "offset": 1, "duration": 2}\n{"audio": "b.wav", "text": "y"}\n',
    "metadata.csv": 'a|One.|One.\nb|"Two\nlines"|Two\n',
    "metadata.txt": 'One.;a.wav\n"Two; too";b.wav\n',
    "m.csv": 'file_name,text\na.wav,"x, y"\nb.wav,z\n',
    "train.tsv": "id\taudio\tn_frames\ttgt_text\na\tf.zip:35:192\t4\tx\n",
    "segments": "u a 0 1.5\nv a 1.5 -1\n",
}


def mangled(sample, count, junk=JUNK, long=LONG):
    chance = random.Random(0)
    for pieces in itertools.chain(([piece] for piece in long), (chance.choices(junk, k=3) for _ in range(count))):
        text = sample
        for piece in pieces:
            at = chance.randrange(len(text))
            text = text[:at] + piece + text[at + 1 :]
        yield text


def accepted(parse, inputs):
    """How many inputs give a result."""
    results = 0
    tracemalloc.start()
    try:
        for given in inputs:
            start = time.process_time()
            with contextlib.suppress(InputError):
                parse(given)
                results += 1
            assert time.process_time() - start < SECONDS and tracemalloc.get_traced_memory()[1] < BYTES, given[:80]
    finally:
        tracemalloc.stop()
    return results


@pytest.fixture
def archive(tmp_path):
    np.save(member := io.BytesIO(), np.ones((4, 4), np.float32))
    with zipfile.ZipFile(tmp_path / "f.zip", "w") as file:
        file.writestr(zipfile.ZipInfo("a.npy"), member.getvalue())
    return tmp_path / "f.zip"


@pytest.mark.parametrize("name", MANIFESTS)
def test_manifests(tmp_path, archive, name):
    if name == "segments":
        (tmp_path / "wav.scp").write_text("a a.wav\n")
        (tmp_path / "text").write_text("u x\nv y\n")

    def read(text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        for item in corpus.load(itertools.islice(corpus.read(tmp_path / name), 20)):
            assert isinstance(item, corpus.Rejected) or (item.row.id and item.row.text)

    assert accepted(read, mangled(MANIFESTS[name], 100)) > 10


def test_zips_and_their_slices(tmp_path, archive):
    (tmp_path / "train.tsv").write_text(MANIFESTS["train.tsv"])
    assert next(corpus.load(corpus.read(tmp_path / "train.tsv"))).features.shape == (4, 4)

    def read(content):
        archive.write_bytes(content)
        list(corpus.load(corpus.read(tmp_path / "train.tsv")))
        fairseq_zip.manifest(archive)

    assert accepted(read, mangled(archive.read_bytes(), 300, [bytes([n]) for n in range(256)], [b"9" * 12])) > 10


def test_prompt_weights():
    assert accepted(parse_weights, mangled(r"pop, (warm (pad):1.3) \(live\)", 500)) > 10


@pytest.mark.parametrize("sample", ["train.betas=[0.9, 0.95]", "model.decoder={layers: 2, width: 192}"])
def test_overrides(sample):
    recipe = config.read_recipe("voice-small")
    tasks.task_for(recipe)

    def apply(override):
        tasks.task_for(config.merge(recipe, config.parse_overrides([override])))

    assert accepted(apply, [sample, *mangled(sample, 150)]) >= 1
