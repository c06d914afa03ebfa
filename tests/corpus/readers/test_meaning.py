"""A manifest is read as its writer meant it, or the message says why not."""

import json
import logging

import pytest

from sonax import corpus, files
from sonax.corpus import AudioRef, Rejected
from sonax.corpus.survey import DataConfig, Survey
from sonax.errors import InputError

WAVS = {f"wavs/{name}.wav": "" for name in "abc"}
REAL = "a|One.\nb|Two.\nc|Three.\n"
TABLE = "path,text\nwavs/a.wav,One.\nwavs/b.wav,Two.\nwavs/c.wav,Three.\n"
STRAY = json.dumps({"audio": "wavs/a.wav", "text": "stray"})
BESIDE = {"wavs/a.txt": "One.", "wavs/b.txt": "Two.", "wavs/c.txt": "Three."}


@pytest.fixture
def read(tmp_path):
    """Writes a corpus, and gives these attributes of each row, or the reason for its rejection."""

    def read(contents, *names):
        for name, text in (WAVS | contents).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return [described(item, names or ["text"]) for item in corpus.read(tmp_path)]

    return read


def described(item, names):
    if isinstance(item, Rejected):
        return f"rejected: {item.reason}"
    values = tuple(getattr(item if hasattr(item, name) else item.audio, name) for name in names)
    return values if len(values) > 1 else values[0]


@pytest.mark.parametrize(
    ("name", "attributes", "right"),
    [
        ("speaker-third.csv", ["text", "speaker"], [("zero", "jackson"), ("one", "jackson"), ("two", "theo")]),
        ("speaker-fourth.csv", ["speaker"], ["anna", "anna", "ben"]),
        ("begin-end.csv", ["start", "duration"], [(0, 1), (1, 1)]),
        ("nan.jsonl", ["id"], ["a0", "rejected: empty transcript"]),
        ("utf16.tsv", ["id"], ["a0", "a1", "a2"]),
        ("comma", ["id"], ["a0", "a1", "rejected: the text seems to go on after ','; put it in quotes"]),
    ],
)
def test_real_cases(shared, name, attributes, right):
    assert [described(item, attributes) for item in corpus.read(shared / "cases/corpus" / name)] == right


@pytest.mark.parametrize(
    "text",
    [
        "a,Fine.\nb,Wait, she said.\nc,Good.\n",
        "a,Fine.\nb,Wait, she said.\nc,Yes, sir\n",
        "a,Fine.\nb,It cost 1,000 pounds.\nc,Good.\n",
        "a, Fine.\nb, Wait, she said.\nc, Good.\n",
        "a,Fine.,\nb,Wait, she said.\nc,Good.,\n",
        "a|Fine.\nb|Wait| she said.\nc|Good.\n",
        "file,text,\na.wav,Fine.,\nb.wav,Wait,she said.\n",
        "file,text,notes\na.wav,Fine.,\nb.wav,Wait, she said.,\n",
        "file;text;speaker\na.wav;Fine.;ann\nb.wav;Wait; she said.\n",
    ],
)
def test_an_unquoted_delimiter_never_cuts_a_text_short(read, text):
    first, second, *_ = read({"metadata.csv": text})
    assert first == "Fine." and second.startswith("rejected: ")


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("a|yes|Ann Lee\nb|no|Ann Lee", [("yes", "Ann Lee"), ("no", "Ann Lee")]),
        ("a|Hi.|jackson\nb|Oh!|theo", [("Hi.", "jackson"), ("Oh!", "theo")]),
        ("a|Hi.|Taped in the kitchen.\nb|Oh!|Taped in the kitchen.", [("Hi.", ""), ("Oh!", "")]),
        ("a|7|seven\nb|12|twelve", [("seven", ""), ("twelve", "")]),
        ("a.wav|3|yes\nb.wav|3|no", [("yes", "3"), ("no", "3")]),
        ("a|It is 5.|It is five.|spk.1\nb|Go.|Go.|spk.2", [("It is five.", "spk.1"), ("Go.", "spk.2")]),
        ("a|One.\nb|Two.\nc|Chapter 3.|Chapter three.", [("One.", ""), ("Two.", ""), ("Chapter three.", "")]),
        ("a|今天天气很好|小明\nb|我们去公园吧|小明", [("今天天气很好", "小明"), ("我们去公园吧", "小明")]),
        ('a, "Well, yes", ann\nb, No., ann', [("Well, yes", "ann"), ("No.", "ann")]),
    ],
)
def test_columns_without_a_header(read, text, right):
    assert read({"metadata.csv": text}, "text", "speaker") == right


@pytest.mark.parametrize(
    "text",
    [
        "a|Good morning.|Bonjour à tous.\nb|Thank you.|Merci bien.",
        "a|jackson|zero\nb|jackson|one",
        "a|7|jackson\nb|8|theo",
        "a.wav|0.0|1.5|One.\nb.wav|1.5|3.0|Two.",
        "a.wav|0|1|One.\na.wav|1|2|Two.",
    ],
)
def test_columns_that_could_be_read_two_ways_need_a_header(read, text):
    with pytest.raises(InputError, match=r"metadata.csv: cannot tell .* Add a first line"):
        read({"metadata.csv": text})


@pytest.mark.parametrize("names", ["begin,end", "start,stop", "Start (s),End (s)", "startTime,endTime"])
def test_the_names_of_times(read, names):
    assert read({"m.csv": f"path,text,{names}\na.wav,x,1,3\n"}, "start", "duration") == [(1, 2)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "path,text,from,to\na.wav,x,0,1\na.wav,y,1,2\n"),
        ("m.csv", "path,text,start_ms,end_ms\na.wav,x,0,1000\n"),
        ("m.csv", "path,text,onset,offset\na.wav,x,0,1\n"),
        ("m.jsonl", "\n".join(json.dumps({"audio": "a.wav", "text": f"{n}", "t": n, "duration": 1}) for n in (0, 1))),
    ],
)
def test_times_under_other_names_are_refused(read, name, text):
    with pytest.raises(InputError, match=f"{name}: .*named start and end"):
        read({name: text})


def test_an_empty_start_is_not_the_whole_recording(read):
    text = "path,text,start,end\na.wav,w,,1\nb.wav,x,,\nb.wav,y,1,2\nc.wav,z,,\n"
    no_start, cut_elsewhere, *good = read({"m.csv": text}, "start", "duration")
    assert "write 0" in no_start and "write 0" in cut_elsewhere and good == [(1, 1), (None, None)]


def test_json_as_pandas_writes_it(read):
    text = '{"audio": "a.wav", "text": NaN}\n{"audio": "b.wav", "text": "nan", "speaker": 7.0, "lang": NaN}\n'
    assert read({"m.jsonl": text}, "text", "speaker", "language") == ["rejected: empty transcript", ("nan", "7", "")]


@pytest.mark.parametrize(
    ("real", "stray"),
    [
        ({"metadata.csv": REAL}, {"check.jsonl": STRAY}),
        ({"metadata.csv": TABLE}, {"metadata - Copy.csv": TABLE.replace("One", "Old") + "d.wav,Gone.\n"}),
        ({"train.csv": TABLE}, {"train_old.csv": TABLE.replace("One", "Old")}),
        ({"train.csv": TABLE}, {"check.jsonl": STRAY}),
        ({"data.csv": TABLE}, {"data (1).csv": TABLE.replace("One", "Old")}),
        ({"data.csv": TABLE}, {"budget.csv": "caf\xe9;12\n".encode("cp1252")}),
        (BESIDE, {"metadata.csv": "name,age\na,young\nb,old\n"}),
        (BESIDE, {"metadata.csv": "file,speaker\na.wav,ann\n"}),
        (BESIDE, {"notes.xlsx": "PK"}),
    ],
)
def test_a_stray_file_is_left_out_and_named(read, tmp_path, caplog, real, stray):
    assert read(real | stray) == ["One.", "Two.", "Three."]
    assert f"Left out {tmp_path / next(iter(stray))}." in caplog.text


@pytest.mark.parametrize(
    "contents",
    [
        {"voice.csv": TABLE, "check.jsonl": STRAY},
        {"metadata.csv": REAL, "metadata.jsonl": STRAY},
        {"train_a.csv": TABLE, "train_b.jsonl": STRAY},
        {"voice/metadata.csv": REAL, "check.jsonl": STRAY},
        {"voice/metadata.csv": REAL, "scratch/check.jsonl": STRAY},
        BESIDE | {"check.jsonl": STRAY},
    ],
)
def test_a_folder_that_could_hold_either_corpus_is_refused(read, contents):
    with pytest.raises(InputError, match=r"jsonl.*Give th"):
        read(contents)


def test_settings_beside_a_manifest_are_no_manifest(read, caplog):
    sections = {"audio": {"rate": 8000}, "text": {"kind": "bpe"}}
    others = {"info.json": json.dumps(sections), "run/sonax.json": json.dumps({"path": "x", "text": "y"}, indent=1)}
    assert read({"voice.csv": TABLE} | others) == ["One.", "Two.", "Three."] and "Left out" not in caplog.text


def test_a_table_that_was_meant_says_what_it_lacks(read):
    with pytest.raises(InputError, match=r"clips.csv: not a manifest"):
        read({"clips.csv": "path,words\na.wav,One.\n"})


def test_a_list_of_everything_adds_only_what_the_splits_lack(read):
    contents = {"metadata.csv": REAL, "test.jsonl": json.dumps({"id": "t", "audio": "wavs/a.wav", "text": "One."})}
    assert read(contents, "id", "split") == [("t", "test"), ("b", ""), ("c", "")]


def test_numbered_parts_are_one_manifest(read):
    assert read({f"part{n}.csv": f"path,text\n{n}.wav,{n}\n" for n in (1, 2, 10)}) == ["1", "10", "2"]


@pytest.mark.parametrize(
    "splits",
    [
        {"Anna": "", "Dev": "", "Val": "", "mic test 2": ""},
        {"Dev": "", "Val": ""},
        {"anna": "", "val": ""},
        {"Dev": "dev", "Test set": "test", "Train": "train", "mic test 2": ""},
        {"train/Val": "train", "train/dev": "train"},
        {"dev-clean": "dev", "extra": "", "test-other": "test"},
    ],
)
def test_a_folder_is_a_split_only_among_splits(read, splits):
    contents = {f"{folder}/metadata.csv": f"{n}|{folder}" for n, folder in enumerate(splits)}
    assert dict(read(contents, "text", "split")) == splits


def test_ids_may_restart_in_each_split_and_folder(read):
    contents = {f"{folder}/metadata.csv": f"1|{folder}" for folder in ("dev", "train/ann", "train/bo")}
    contents["train/bo/metadata.csv"] += "\n1|again"
    *found, repeat = read(contents, "id")
    assert found == ["1", "1-train", "1-train-2"] and "duplicate id" in repeat


def test_covost(read):
    own = "client_id\tpath\tsentence\ns\ta.wav\tOui.\n"
    contents = {"train.tsv": own, "validated.tsv": own, "covost_v2.fr_zh-CN.tsv": "path\ttranslation\tsplit\n"}
    contents["covost_v2.fr_zh-CN.test.tsv"] = 'path\tsentence\ttranslation\tclient_id\na.wav\tOui.\t\\"是\\"\ts\n'
    found = read(contents, "text", "language", "source_text", "source_language", "split")
    assert found == [('"是"', "zh-CN", "Oui.", "fr", "test")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "path,text,text_normalized\na.wav,1,one\nb.wav,two,\n"),
        ("m.csv", "path,text_normalized,text_original\na.wav,one,1\nb.wav,two,2\n"),
        ("m.csv", "path,tgt_text,normalized_text\na.wav,one,eins\nb.wav,two,zwei\n"),
        ("m.jsonl", '{"path": "a", "text": "1", "normalized_text": "one"}\n{"path": "b", "text_normalized": "two"}'),
        ("m.tsv", "audio\tn_frames\tnormalized_text\ttext\na.wav\t9\tone\t1\nb.wav\t9\ttwo\n"),
        ("wavs/1.trans.tsv", "a\t1\tone\nb\t2\ttwo\n"),
    ],
)
def test_a_normalized_text_wins(read, name, text):
    assert read({name: text}) == ["one", "two"]


def test_a_libritts_table_from_a_spreadsheet(read):
    assert read({"wavs/1.trans.tsv": 'a\t"Say ""1"""\t"Say ""one"""\n'}) == ['Say "one"']


def test_timit_loses_its_sample_numbers(read):
    contents = {"wavs/a.txt": "0 800 is free.", "wavs/b.lab": "0 30 sil\n30 90 w\n", "wavs/c.txt": "x"}
    contents |= {"DR1/FCJF0/SA1.WAV": "", "DR1/FCJF0/SA1.TXT": "0 46797 She had it.\n"}
    timit, plain, timed, _ = read(contents, "text", "speaker")
    assert (timit, plain) == (("She had it.", "FCJF0"), ("0 800 is free.", "")) and "alignment" in timed


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-8"])
def test_a_byte_order_mark_is_honoured(read, tmp_path, encoding):
    assert read({"metadata.csv": "\ufeffa|Café\r\n".encode(encoding)}) == ["Café"]
    assert files.read_lines(tmp_path / "metadata.csv") == ["a|Café"]


def test_kaldi_segments_with_a_channel(read, tmp_path):
    contents = {"wav.scp": "r wavs/a.wav", "text": "u x\nv y", "segments": "u r 0 1 1\nv r 1 2 B"}
    good, bad = read(contents, "audio")
    assert good == AudioRef(f"{tmp_path}/wavs/a.wav", 0, 1, channel=1) and "channel" in bad


def test_files_columns_and_splits_are_announced_once(read, tmp_path, caplog):
    read({"train.csv": "path,Text,mood\na.wav,x,glad\nb.wav,,sad\n", "test.jsonl": STRAY.replace("a.wav", "c.wav")})
    with caplog.at_level(logging.INFO, "sonax"):
        caplog.clear()
        list(Survey([tmp_path], [], DataConfig()))
    assert caplog.messages == [
        f"Reading {tmp_path}/test.jsonl as JSONL; split test; audio from 'audio', text from 'text'.",
        f"Reading {tmp_path}/train.csv as a table; split train; audio from 'path', text from 'Text'; ignoring 'mood'.",
        "Rows: 1 in test, 1 in train; 1 cannot be read.",
    ]
