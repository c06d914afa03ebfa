import csv
import io
import struct
import zipfile

import numpy as np
import pytest
import sentencepiece
import soundfile
import yaml

from sonax import corpus
from sonax.audio.wave import Audio
from sonax.corpus import Clip, Rejected, Row, fairseq_zip
from sonax.corpus.fairseq_writer import FairseqOptions, SplitReport, write_fairseq
from sonax.errors import InputError

AWKWARD = {"007": "NA", "../x": 'a\ttab, a "quote\nand a \\ too', "žába.1": " größe\r\n", "/": "null", "z" * 300: "z"}


def clip(name, text="some words", samples=2000, rate=16000, **fields):
    audio = Audio(np.random.default_rng(samples).normal(0, 0.1, samples).astype(np.float32), rate)
    return Clip(Row(name, text, f"source:{name}", audio, **fields), audio)


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE, escapechar="\\"))


def member(folder, location):
    name, offset, size = location.split(":")
    return io.BytesIO((folder / name).read_bytes()[int(offset) :][: int(size)])


def test_layout(tmp_path, golden):
    peers, out = np.load(golden / "features.npz"), tmp_path / "with space"
    audio = Audio(peers["pcm"] / np.float32(32768), 16000)
    known = Clip(Row("known", "bonjour", "here", audio, language="fr", speaker="7"), audio)
    splits = {"train": [known, clip("a", language="de")], "dev": [clip("b", "qqq", 3000, language="cy")]}
    options = FairseqOptions(cmvn="global", language_tags=True, specaugment="sm", extra={"shuffle": True})
    write_fairseq(splits, out, options)

    rows = table(out / "train.tsv")
    assert [rows[0][key] for key in ("id", "n_frames", "speaker", "tgt_lang")] == ["known", "19", "7", "fr"]
    stored = [np.load(member(out, row["audio"])) for row in rows]
    np.testing.assert_allclose(stored[0], peers["fbank_16000"], atol=5e-3)
    assert stored[0].dtype == np.float32
    assert zipfile.ZipFile(out / "fbank80.zip").namelist() == ["a.npy", "b.npy", "known.npy"]
    np.testing.assert_allclose(np.load(out / "gcmvn.npz")["std"], np.concatenate(stored).std(0), rtol=1e-4)

    model = sentencepiece.SentencePieceProcessor(str(out / "sentencepiece.model"))
    pieces = model.id_to_piece(list(range(len(model))))
    assert pieces[:7] == ["<s>", "<pad>", "</s>", "<unk>", "<lang:cy>", "<lang:de>", "<lang:fr>"]
    assert "q" not in pieces
    assert (out / "sentencepiece.txt").read_text("utf-8").splitlines() == [f"{piece} 1" for piece in pieces[4:]]
    assert yaml.safe_load((out / "config.yaml").read_text("utf-8")) == {
        "audio_root": str(out),
        "vocab_filename": "sentencepiece.txt",
        "bpe_tokenizer": {"bpe": "sentencepiece", "sentencepiece_model": str(out / "sentencepiece.model")},
        "input_channels": 1,
        "input_feat_per_channel": 80,
        "transforms": {"*": ["global_cmvn"], "_train": ["global_cmvn", "specaugment"]},
        "specaugment": {
            "time_warp_W": 0,
            "freq_mask_N": 2,
            "freq_mask_F": 15,
            "time_mask_N": 2,
            "time_mask_T": 70,
            "time_mask_p": 0.2,
        },
        "global_cmvn": {"stats_npz_path": str(out / "gcmvn.npz")},
        "prepend_tgt_lang_tag": True,
        "shuffle": True,
    }


def test_awkward_ids_and_text_survive_a_move(tmp_path):
    clips = [clip(name, text, 2000 + 160 * i) for i, (name, text) in enumerate(AWKWARD.items())]
    write_fairseq({"train": clips}, tmp_path / "out")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert list(tmp_path.iterdir()) == [moved]
    assert not any("/" in name or len(name) > 255 for name in zipfile.ZipFile(moved / "fbank80.zip").namelist())
    assert {row["id"]: row["tgt_text"] for row in table(moved / "train.tsv")} == AWKWARD
    again = list(corpus.load(corpus.read(moved)))
    assert {item.row.id: item.row.text for item in again} == AWKWARD
    assert [item.features.shape for item in again] == [(11 + i, 80) for i in range(5)]
    assert write_fairseq({"dev": again}, tmp_path / "copy")["dev"].kept == 5
    assert (tmp_path / "copy/fbank80.zip").read_bytes() == (moved / "fbank80.zip").read_bytes()


def test_audio_zip_shares_equal_clips_and_parts_namesakes(tmp_path):
    splits = {"train_de": [clip("a")], "train_fr": [clip("a")], "dev": [clip("a", samples=1500, rate=8000)]}
    write_fairseq(splits, tmp_path, FairseqOptions(content="audio", specaugment=None))
    [de], [fr], [dev] = (table(tmp_path / f"{name}.tsv") for name in splits)
    assert de["audio"] == fr["audio"] != dev["audio"] and (de["n_frames"], dev["n_frames"]) == ("2000", "3000")
    samples, rate = soundfile.read(member(tmp_path, de["audio"]))
    np.testing.assert_allclose(samples, clip("a").audio.samples, atol=2**-15)
    config = yaml.safe_load((tmp_path / "config.yaml").read_text("utf-8"))
    assert rate == 16000 and config["transforms"] == {"*": ["utterance_cmvn"]} and "specaugment" not in config


def test_filters(tmp_path):
    items = [
        *(clip(f"frames{n}", samples=240 + 160 * n) for n in (0, 4, 5, 20, 21)),
        *(clip("frames5"), clip("mute", " "), clip("other", speaker="x"), Rejected("bad", "source:9", "truncated")),
    ]
    options = FairseqOptions(max_frames=20, filters={"speaker x": lambda item: item.row.speaker == "x"})
    common = {"under 5 frames": 2, "duplicate id": 1, "empty text": 1, "speaker x": 1, "unreadable": 1}
    assert write_fairseq({"train": items, "test": items}, tmp_path, options) == {
        "train": SplitReport(2, common | {"over 20 frames": 1}),
        "test": SplitReport(3, common),
    }


def test_nothing_is_replaced_unasked_or_by_a_failure(tmp_path):
    write_fairseq({"train": [clip("a")]}, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for splits, options, message in [
        ({"train": [clip("b")]}, {}, "not an empty folder"),
        ({"../train": [clip("b")]}, {"overwrite": True}, "not a plain file name"),
        ({"train": [clip("b", "")]}, {"overwrite": True}, "no usable rows"),
        ({"train": [clip("b")]}, {"overwrite": True, "language_tags": True}, "source:b: language_tags"),
    ]:
        with pytest.raises(InputError, match=message):
            write_fairseq(splits, tmp_path, FairseqOptions(**options))
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    write_fairseq({"train": [clip("b")]}, tmp_path, FairseqOptions(overwrite=True))
    assert [row["id"] for row in table(tmp_path / "train.tsv")] == ["b"]


def test_manifest_counts_the_bytes_of_names_and_extra_fields(tmp_path):
    entry, content = zipfile.ZipInfo("é.wav"), clip("a").audio.encode(".wav")
    entry.extra = struct.pack("<HH3s", 0xCAFE, 3, b"abc")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(entry, content)
    assert fairseq_zip.manifest("a.zip", tmp_path) == {"é": (f"a.zip:{30 + 6 + 7}:{len(content)}", 2000)}


@pytest.mark.parametrize(
    ("names", "method", "message"),
    [(["a.wav"], zipfile.ZIP_DEFLATED, "a.wav: compressed"), (["a.wav", "a.ogg"], zipfile.ZIP_STORED, "stem 'a'")],
)
def test_manifest_refusals(tmp_path, names, method, message):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        for name in names:
            archive.writestr(name, clip("a").audio.encode(".wav"))
    with pytest.raises(InputError, match=message):
        fairseq_zip.manifest(tmp_path / "a.zip")


def test_a_zip_member_without_rows_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive, archive.open("x.npy", "w") as member:
        np.save(member, np.float32(1))
    with pytest.raises(InputError, match="x.npy.*single number"):
        fairseq_zip.manifest(tmp_path / "a.zip")
