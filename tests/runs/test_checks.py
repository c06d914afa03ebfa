import json
import shutil

import numpy as np
import pytest

import sonax
from sonax import resources
from sonax.corpus import agreement
from sonax.corpus.sketch import sketch
from sonax.corpus.store import Prepared

GREEK = str.maketrans("abdefghiklmnoprstuvxyz", "αβδεφγηικλμνοπρστυβξυζ")


@pytest.fixture(scope="module")
def spoiled(tmp_path_factory, sample_clips):
    """The sample in Greek letters, with two texts swapped, one clip upsampled, and one copied into the dev split."""
    folder, root = tmp_path_factory.mktemp("spoiled"), resources.DATA / "sample"
    texts = (root / "sentences.txt").read_text().lower().translate(GREEK).splitlines()
    texts[3], texts[20] = texts[20], texts[3]
    paths = sorted((root / "audio").iterdir())
    paths[7] = folder / "narrow.wav"
    sample_clips[7].resample(8_000).resample(24_000).save(paths[7])
    sonax.Audio(sample_clips[9].samples / 2, sample_clips[9].rate).resample(16_000).save(folder / "copy.flac")
    rows = [{"id": f"r{n}", "audio": str(path), "text": texts[n], "split": "train"} for n, path in enumerate(paths)]
    rows[30]["split"] = "dev"
    rows.append({"id": "copy", "audio": "copy.flac", "text": texts[9], "split": "dev"})
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder / "rows.jsonl"


@pytest.fixture(scope="module")
def prepared(spoiled, tiny):
    return sonax.prepare(tiny.recipe("asr"), spoiled, spoiled.with_name("data"))


def trained_on(folder):
    data = Prepared(folder)
    return {data.labels[number].id for number in data.split("train")}


def test_the_report_lists_wrong_texts_narrow_audio_and_copies(prepared):
    report = json.loads((prepared / "report.json").read_text())
    assert {row["id"] for row in report["mismatched"]} == {"r3", "r20"} and report["texts_checked"] == 49
    assert [(row["id"], 3400 < row["bandwidth"] <= 4000) for row in report["band_limited"]] == [("r7", True)]
    assert [(row["id"], row["same_as"]) for row in report["shared_audio"]] == [("copy", "r9")]
    section = (prepared / "report.html").read_text().split("<h2>Texts that are not")[1].split("<h2>")[0]
    assert section.count("<audio") == 2
    assert trained_on(prepared) == {f"r{n}" for n in range(48)} - {"r3", "r20", "r30"}


def test_keeping_them_encodes_nothing_again(prepared, spoiled, tiny, tmp_path):
    folder = shutil.copytree(prepared, tmp_path / "data")
    written = (folder / "shards/000000.safetensors").stat().st_mtime_ns
    sonax.prepare(tiny.recipe("asr"), spoiled, folder, ["data.mismatched=keep"])
    assert trained_on(folder) - trained_on(prepared) == {"r3", "r20"}
    assert (folder / "shards/000000.safetensors").stat().st_mtime_ns == written
    assert Prepared(folder).index["fingerprint"] != Prepared(prepared).index["fingerprint"]


def test_a_small_corpus_loses_no_row(tiny):
    report = json.loads((tiny.data("asr") / "report.json").read_text())
    assert (report["texts_checked"], report["mismatched"]) == (0, [])


def test_texts_that_are_no_transcripts_get_no_judge(sample_clips):
    texts = (resources.DATA / "sample" / "sentences.txt").read_text().splitlines()
    pairs = zip(sample_clips, texts[7:] + texts[:7], strict=True)
    assert agreement.Judge.of([agreement.utterance(sketch(clip).cepstra_TC, text) for clip, text in pairs]) is None


def test_silence_has_no_signature():
    assert sketch(sonax.Audio(np.zeros(16_000, np.float32), 16_000)).statistics == {}
