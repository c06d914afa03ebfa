import gzip
import json

import pytest

from sonax import corpus
from sonax.corpus import AudioRef, Rejected, Row
from sonax.corpus.readers.fairseq_config import read_config
from sonax.errors import InputError

TEXTS = {"a": "null", "b": "NA", "c": "007", "d": '"Unclosed, he said; café'}
QUOTED = TEXTS | {"d": '"""Unclosed, he said; café"'}
MANIFESTS = {  # file: (header, row, texts as written)
    "m.jsonl": ("", '{{"audio_filepath": "wavs/{0}.wav", "text": {1}}}', {k: json.dumps(v) for k, v in TEXTS.items()}),
    "metadata.txt": ("", "{0}|raw|{1}", TEXTS),
    "metadata.tsv": ("", "{0}\t{1}", QUOTED),
    "Metadata.CSV": ("", '"{0}";{1}', QUOTED),
    "metadata.csv": ("file_name,transcription", "wavs/{0}.wav,{1}", QUOTED),
    "semicolons.csv": ("Notes;TEXT;Duration; File Name", "x;{1};1,5;wavs\\{0}.wav", QUOTED),
    "validated.tsv": ("client_id\tpath\tsentence\tsegment", "s\t{0}.wav\t{1}", TEXTS),
    "fairseq.tsv": ("id\taudio\tn_frames\ttgt_text", "{0}\twavs/{0}.wav\t9\t{1}", TEXTS),
}


def write(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def manifest_lines(name):
    header, row, texts = MANIFESTS[name]
    return [header] * bool(header) + [row.format(*pair) for pair in texts.items()]


def outcomes(source):
    return [(item.id, item.text if isinstance(item, Row) else item.reason) for item in corpus.read(source)]


@pytest.mark.parametrize("name", MANIFESTS)
@pytest.mark.parametrize("untidy", [False, True])
def test_files_as_people_save_them(tmp_path, monkeypatch, name, untidy):
    lines = manifest_lines(name)
    title = "" if name.endswith("jsonl") else "My corpus\r\n"
    text = "\ufeff" + title + "\r\n\r\n".join(lines) if untidy else "\n".join(lines) + "\n"
    folder = write(tmp_path / "mój korpus", {name: text} | {f"wavs/{stem}.wav": "" for stem in TEXTS})
    monkeypatch.chdir(tmp_path)
    for source in f"mój korpus/{name}", folder:
        assert outcomes(source) == list(TEXTS.items())
        assert [row.audio for row in corpus.read(source)] == [AudioRef(f"{folder}/wavs/{s}.wav") for s in TEXTS]


def test_ljspeech_tells_a_title_from_a_row_without_text(tmp_path):
    write(tmp_path, {"metadata.csv": "My voice||\na||\nb|Raw|\nc|x|y|z\nd|2|two\n", "wavs/a.flac": ""})
    assert outcomes(tmp_path) == [
        *[("a", "empty transcript"), ("b", "Raw")],
        *[("c", "4 cells instead of 3; is '|' in the text?"), ("d", "two")],
    ]


@pytest.mark.parametrize("delimiter", "|\t;")
@pytest.mark.parametrize("order", ["irn", "rni", "nri", "ni", "isn", "ins", "dsni", "irnx", "inx"])
def test_headerless_columns_in_any_order(tmp_path, order, delimiter):
    rows = [
        {
            "i": "a",
            "r": "It cost 12 pounds in all.",
            "n": "It cost twelve pounds in all.",
            "s": "ann",
            "d": "1.5",
            "x": "ok",
        },
        {"i": "b", "r": "Nothing more was said.", "n": "Nothing more was said.", "s": "bo", "d": "2", "x": ""},
    ]
    text = "".join(delimiter.join(row[column] for column in order) + "\n" for row in rows)
    write(tmp_path, {"metadata.csv": text, "wavs/a.wav": "", "wavs/b.wav": ""})
    found = [(row.id, row.text, row.speaker) for row in corpus.read(tmp_path)]
    assert found == [(row["i"], row["n"], row["s"] * ("s" in order)) for row in rows]


@pytest.mark.parametrize("delimiter", "|\t")
def test_a_quoted_line_break_stays_in_its_cell_and_a_lone_quote_in_its_row(tmp_path, delimiter):
    text = 'path|text|speaker\r\na.wav|"one ""1""\n\ntwo"|ann\r\nb.wav|"open\r\nc.wav|closed"\r\n'
    rows = corpus.read(write(tmp_path, {"m.tsv": text.replace("|", delimiter)}) / "m.tsv")
    assert [(row.text, row.speaker) for row in rows] == [('one "1"\n\ntwo', "ann"), ('"open', ""), ('closed"', "")]


def test_jsonl_fields(tmp_path):
    record = {"audio_filepath": "/x/talk.mp3", "text": "Hallo", "offset": 1.5, "duration": 2, "speaker": 7}
    record |= {"tags": ["calm", "slow"], "tgt_lang": "de", "src_lang": "en", "src_text": "Hi", "split": "valid"}
    path = write(tmp_path, {"m.json": "\n" + jsonl(record)}) / "m.json"
    audio = AudioRef("/x/talk.mp3", 1.5, 2)
    assert list(corpus.read(path)) == [
        Row("talk-00001500", "Hallo", f"{path}:2", audio, 2, "7", "de", "Hi", "en", "calm, slow", "dev")
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"audio": "a.wav", "text": ', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("3", "not a JSON object"),
        ('{"text": "x"}', "no 'audio_filepath' key"),
        ('{"audio": "a.wav", "text": " "}', "empty transcript"),
        ('{"audio": "a.wav", "text": null}', "empty transcript"),
        ('{"audio": "a.wav", "text": "\\ud800"}', "invalid Unicode"),
        ('{"audio": "a.wav", "text": "x", "duration": NaN}', "duration must be a number"),
        ('{"audio": "a.wav", "text": "x", "offset": -1}', "must be a number"),
        ('{"audio": "a.wav", "text": "x", "start": 2, "end": 1}', "starts at 2 s and ends at 1 s"),
        ('{"audio": "a.wav", "text": "x", "split": "other"}', "train, dev or test"),
        ('{"audio": "http://127.0.0.1/a.wav", "text": "x"}', "never fetched"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_costs_only_itself(tmp_path, line, cause):
    first, last = (jsonl({"audio": f"{name}.wav", "text": name}) for name in "yz")
    before, bad, after = corpus.read(write(tmp_path, {"m.jsonl": f"{first}{line}\n{last}"}))
    assert (before.text, bad.origin, after.text) == ("y", f"{tmp_path}/m.jsonl:2", "z")
    assert cause in bad.reason


def test_ids_are_unique(tmp_path):
    derived = [{"audio": path, "text": "x"} for path in ("p/1.wav", "q/1.wav", "p/1.wav")]
    given = [{"id": "u", "audio": "u.wav", "text": "x", "lang": lang} for lang in ("de", "fr", "de")]
    repeat = f"duplicate id, first used at {tmp_path}/m.jsonl:"
    assert outcomes(write(tmp_path, {"m.jsonl": jsonl(*derived, *given)})) == [
        *[("1", "x"), ("1-2", "x"), ("1", f"{repeat}1")],
        *[("u", "x"), ("u-fr", "x"), ("u", f"{repeat}4")],
    ]


def test_a_broken_quote_does_not_swallow_later_rows(tmp_path):
    text = 'file_name,text\na.wav,"open\nb.wav,fine\nc.wav,"two\nlines"\nd.wav,one, two\ne.wav,last\n'
    items = list(corpus.read(write(tmp_path, {"metadata.csv": text})))
    assert [item.text for item in items if isinstance(item, Row)] == ["fine", "two\nlines", "last"]
    assert [item.origin[-2:] for item in items if isinstance(item, Rejected)] == [":2", ":6"]


def test_a_missing_file_is_not_replaced_by_a_namesake(tmp_path):
    rows = jsonl({"audio": "a.wav", "text": "x"}, {"audio": "b.wav", "text": "y"})
    write(tmp_path, {"set/m.jsonl": rows, "set/a.wav": "", "b.wav": ""})
    assert list(corpus.read(tmp_path / "set"))[1].audio.path == f"{tmp_path}/set/b.wav"


def test_fairseq_escapes_slices_and_audio_root(tmp_path):
    text = 'id\taudio\tn_frames\ttgt_text\ttgt_lang\n007\tf.zip:41:500\t5\t a\\\tb\\\nc\\\\\\"\tNA\n'
    write(tmp_path, {"dev_st.tsv": text, "config.yaml": "audio_root: store", "store/f.zip": ""})
    (row,) = corpus.read(tmp_path)
    assert (row.id, row.text, row.language, row.split) == ("007", ' a\tb\nc\\"', "NA", "dev")
    assert row.audio == AudioRef(f"{tmp_path}/store/f.zip", byte_range=(41, 500))


@pytest.mark.parametrize("warp", ["time_warp_W", "time_wrap_W"])
def test_fairseq_config(tmp_path, warp):
    text = f"specaugment: {{{warp}: 5, time_mask_p: 1}}\nvocab_filename: /gone/spm.txt\nsampling_alpha: 3e-1\n"
    text += "transforms: {'*': [a], _train: [a, b], train_de: []}\nshuffle: true\n"
    config = read_config(write(tmp_path, {"config.yaml": text, "spm.txt": ""}) / "config.yaml")
    assert (config.specaugment.time_warp_W, config.sampling_alpha) == (5, 0.3)
    assert (config.vocab_filename, config.prepend_tgt_lang_tag) == (tmp_path / "spm.txt", False)
    assert [config.transforms_for(split) for split in ("train_de", "train_fr", "dev")] == [(), ("a", "b"), ("a",)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sampling_alpha: much", "sampling_alpha: "),
        ("a: !!python/name:builtins.print", "not valid YAML"),
        ("transforms: {'*': [global_cmvn]}", "stats_npz_path"),
        ("bpe_tokenizer: spm.model", "bpe_tokenizer: "),
        ("[1, 2]", "a mapping"),
    ],
)
def test_a_bad_fairseq_config(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"config.yaml: .*{cause}"):
        read_config(write(tmp_path, {"config.yaml": text}) / "config.yaml")


def test_common_voice_gives_its_splits_once(tmp_path):
    tables = {"train": "a", "test": "b", "validated": "abc", "invalidated": "d"}
    for name, clips in tables.items():
        rows = "".join(f's\t{clip}.mp3\t"Say ""{clip}""."\n' for clip in clips)
        write(tmp_path, {f"{name}.tsv": f"client_id\tpath\tsentence\n{rows}", "clips/a.mp3": ""})
    assert [(row.text, row.split, row.audio.path) for row in corpus.read(tmp_path)] == [
        ('Say "b".', "test", f"{tmp_path}/clips/b.mp3"),
        ('Say "a".', "train", f"{tmp_path}/clips/a.mp3"),
    ]


def test_kaldi(tmp_path):
    contents = {
        "wav.scp": f"long my audio/long.wav\nsolo solo.wav\npipe touch {tmp_path}/ran |\n",
        "segments": "u1 long 0 1.5\nu2 long 1.5 -1\nu3 long 2 3\nu4 solo 0 1\nu5 pipe 0 1\nu6 lost 0 1\n",
        "text": "u1 one\nu2\ttwo\nlong not for a part\nsolo four\nu5 five\nu6 six\n",
        "utt2spk": "u1 ann\n",
    }
    write(tmp_path, {f"data/train/{name}": text for name, text in contents.items()} | {"my audio/long.wav": ""})
    u1, u2, u3, u4, u5, u6, orphan = corpus.read(tmp_path)
    assert (u1.audio, u1.speaker, u1.split) == (AudioRef(f"{tmp_path}/my audio/long.wav", 0, 1.5), "ann", "train")
    assert (u2.text, u2.audio.start, u2.audio.duration, u4.text) == ("two", 1.5, None, "four")
    for item, cause in (u3, "no transcript"), (u5, "never run"), (u6, "not in wav.scp"), (orphan, "no audio"):
        assert cause in item.reason
    assert not (tmp_path / "ran").exists()


def test_lhotse(tmp_path):
    source = {"type": "file", "channels": [2, 3], "source": "/call.wav"}
    recording = {"id": "call", "sources": [source], "sampling_rate": 8000}
    said = {"id": "s", "recording_id": "call", "start": 1, "duration": 2, "channel": 3, "text": "hi"}
    pair = {"x_recordings_dev.jsonl.gz": jsonl(recording), "x_supervisions_dev.jsonl.gz": jsonl(said, {"id": "t"})}
    row, bad = corpus.read(write(tmp_path / "pair", pair))
    assert (row.audio, row.split) == (AudioRef("/call.wav", 1, 2, channel=1), "dev")
    assert (bad.id, bad.reason) == ("t", "recording_id: Field required")

    cut = {"id": "c", "start": 10, "supervisions": [said], "recording": recording}
    faster = cut | {"recording": recording | {"transforms": [{"name": "Speed"}]}}
    row, bad = corpus.read(write(tmp_path / "cuts", {"cuts.json": json.dumps([cut, faster], indent=1)}))
    assert row.audio == AudioRef("/call.wav", 11, 2, channel=1)
    assert "transforms" in bad.reason


def test_libritts(tmp_path):
    chapter = {"84_1.trans.tsv": "84_1_0\tMr. X\tmister X\n", "84_1.book.tsv": "84_1_0\tx\n", "84_1_0.wav": ""}
    write(tmp_path / "dev-clean/84/1", chapter)
    assert [(r.id, r.text, r.speaker, r.split) for r in corpus.read(tmp_path)] == [("84_1_0", "mister X", "84", "dev")]


def test_audio_beside_text(tmp_path):
    write(tmp_path, {"test 1.mp3": "", "test 1.txt": "\ufeffOne\r\ntwo\r\n", "x/b.WAV": "", "._b.wav": ""})
    (tmp_path / "x/loop").symlink_to(tmp_path)
    assert outcomes(tmp_path) == [("test 1", "One two"), ("b", "no transcript: b.txt is missing")]
    assert next(corpus.read(tmp_path)).split == ""


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.csv", b"name,words\na.wav,hi\n", "needs a header"),
        ("m.csv", b"file_name,text\n", "holds no rows"),
        ("m.csv", b"file_name,text\na.wav,caf\xe9\n", "not UTF-8"),
        ("m.jsonl", b'{"text": "' + b"a" * 5_000_000, "line 1 is longer than the limit"),
        ("m.jsonl.gz", gzip.compress(b"{}\n" * 99)[:-12], "truncated"),
        ("m.jsonl", b"", "is empty"),
        ("m.zip", b"PK", "truncated or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_source_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        list(corpus.read(tmp_path / name))


@pytest.mark.parametrize(
    ("source", "rows", "split_names"),
    [
        ("kathleen", 1546, {"train", "dev"}),
        ("kathleen/dev.jsonl", 44, {""}),
        ("librispeech", 367, {"train", "dev"}),
        ("ljspeech", 12, {""}),
        ("manifests/audiofolder", 3, {""}),
        ("manifests/common_voice", 5, {""}),
        ("manifests/fairseq/joeys2t_test.tsv", 10, {""}),
        ("manifests/fairseq/s2t", 1, {"train"}),
        ("manifests/kaldi/fleurs_dev", 10, {""}),
        ("manifests/lhotse/ljspeech_cuts.json", 2, {""}),
        ("manifests/nemo", 20, {"test"}),
    ],
)
def test_public_corpora(shared, source, rows, split_names):
    splits = [row.split for row in corpus.read(shared / "speech" / source)]
    assert (len(splits), set(splits)) == (rows, split_names)


@pytest.mark.parametrize("kind", ["kaldi", "lhotse"])
def test_public_manifests_of_commands_are_refused(shared, kind):
    items = corpus.read(shared / "speech/manifests" / kind / "mini_librispeech")
    assert ["never run" in item.reason for item in items] == [True] * 38
