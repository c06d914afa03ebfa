"""Published corpora, laid out as their own documentation says, with the bundled sample as their speech."""

import gzip
import io
import json
import random
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile

from sonax import archives, corpus
from sonax.corpus import Clip
from sonax.corpus.readers.paths import recordings_in
from sonax.errors import InputError

RATE = 16_000


@pytest.fixture(scope="module")
def sound(sample_clips):
    """`sound(n)` is a file of n tenths of a second, so that a clip's length tells which file it came from."""
    samples = sample_clips[0].resample(RATE).samples

    def encoded(tenths, kind="WAV"):
        soundfile.write(file := io.BytesIO(), samples[: tenths * RATE // 10], RATE, format=kind)
        return file.getvalue()

    return encoded


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def packed(files, kind="tar"):
    file = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return file.getvalue()
    with tarfile.open(fileobj=file, mode=f"w:{kind.partition('.')[2]}") as archive:
        for name, content in files.items():
            (entry := tarfile.TarInfo(name)).size = len(as_bytes(content))
            archive.addfile(entry, io.BytesIO(as_bytes(content)))
    return file.getvalue()


def parquet(rows, features=None, **options):
    table = pa.Table.from_pylist(rows, metadata={"huggingface": json.dumps({"info": {"features": features or {}}})})
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def found(source, reader=""):
    """By id: the text, speaker, language, split and tenths of a second; or how the cause of rejection begins."""
    rows = {}
    for item in corpus.load(corpus.read(source, reader)):
        row = item.row if isinstance(item, Clip) else item
        assert row.id not in rows
        if isinstance(item, Clip):
            rows[row.id] = (row.text, row.speaker, row.language, row.split, round(10 * item.seconds, 3))
        else:
            rows[row.id] = item.reason.partition(":")[0]
    return rows


def vctk(sound):
    audio = {"p225_001_mic1": 1, "p225_001_mic2": 2, "p280_001_mic1": 3, "p315_001_mic1": 4, "s5_002_mic2": 5}
    texts = {"p225_001": "Please call Stella.", "p280_001": "Ask her.", "p362_003": "Lost.", "s5_002": "Six spoons."}
    files = {f"wav48_silence_trimmed/{n.split('_')[0]}/{n}.flac": sound(at, "FLAC") for n, at in audio.items()}
    files |= {f"txt/{name.split('_')[0]}/{name}.txt": text + "\n" for name, text in texts.items()}
    return files | {"speaker-info.txt": "ID AGE GENDER\n", "wav48_silence_trimmed/p362/p362_003.raw": "x"}, {
        "p225_001": ("Please call Stella.", "p225", "en", "", 1),
        "p280_001": ("Ask her.", "p280", "en", "", 3),
        "s5_002": ("Six spoons.", "s5", "en", "", 5),
        "p315_001": "no transcript",
        "p362_003": "no such file",
    }


def old_vctk(sound):
    files = {"VCTK-Corpus/wav48/p225/p225_001.wav": sound(1), "VCTK-Corpus/txt/p225/p225_001.txt": "Please. \r\n"}
    return files, {"p225_001": ("Please.", "p225", "en", "", 1)}


def mls(sound):
    files = {
        "metainfo.txt": "SPEAKER | GENDER | PARTITION\n",
        "train/transcripts.txt": "6892_8764_000000\tżółta łódź\n6892_8764_000001\tbez nagrania\n",
        "train/segments.txt": "6892_8764_000000\thttp://example.invalid/a.mp3\t10.0\t10.1\n",
        "train/limited_supervision/9hr/handles.txt": "6892_8764_000000\n",
        "train/audio/6892/8764/6892_8764_000000.flac": sound(1, "FLAC"),
        "dev/transcripts.txt": "77_1_000003\tdwa\n",
        "dev/audio/77/1/77_1_000003.flac": sound(2, "FLAC"),
    }
    return {f"mls_polish_opus/{name}": content for name, content in files.items()}, {
        "6892_8764_000000": ("żółta łódź", "6892", "polish", "train", 1),
        "6892_8764_000001": "no such file",
        "77_1_000003": ("dwa", "77", "polish", "dev", 2),
    }


def aishell(sound):
    first = {"train/S0002/BAC009S0002W0122.wav": sound(1), "train/S0002/BAC009S0002W0123.wav": sound(2)}
    said = "BAC009S0002W0122 而 对 楼市 成交 \nBAC009S0764W0121  甚至  ａ 股\n"
    return {
        "data_aishell/wav/S0002.tar.gz": packed(first, "tar.gz"),
        "data_aishell/wav/S0764.tar.gz": packed({"test/S0764/BAC009S0764W0121.wav": sound(3)}, "tar.gz"),
        "data_aishell/wav/test/S0764/BAC009S0764W0121.wav": sound(3),
        "data_aishell/transcript/aishell_transcript_v0.8.txt": said,
    }, {
        "BAC009S0002W0122": ("而对楼市成交", "S0002", "zh", "train", 1),
        "BAC009S0002W0123": "no transcript",
        "BAC009S0764W0121": ("甚至A股", "S0764", "zh", "test", 3),
    }


def fleurs(sound):
    line = '7\t{}.wav\t"Sí," dijo.\tsí dijo\ts í | d i j o |\t1600\tFEMALE\n'.format
    return {
        "es_419/train.tsv": line(1001) + line(1002),
        "es_419/audio/train.tar.gz": packed({"train/1002.wav": sound(2), "train/1001.wav": sound(1)}, "tar.gz"),
        "es_419/dev.tsv": line(1003),
        "es_419/audio/dev/1003.wav": sound(3),
    }, {f"100{n}": ("sí dijo", "", "es_419", "dev" if n == 3 else "train", n) for n in (1, 2, 3)}


def spontaneous_speech(sound):
    rows = [("a", "Um, [noise] rice.", "train"), ("b", "Tea.", "test"), ("a", "", ""), ("c", "Figs.", "unassigned")]
    rows += [("b", "More tea.", "")]
    lines = ["client_id\taudio_id\taudio_file\tduration_ms\tprompt_id\tprompt\ttranscription\tvotes\tlanguage\tsplit"]
    lines += [f"{a}\t{n}\tss-{n}.mp3\t100\t9\tWhat?\t{b}\t1\tEnglish\t{c}" for n, (a, b, c) in enumerate(rows, 1)]
    files = {"ss-corpus-en.tsv": "\n".join(lines), "ss-corpus-en.qa-summary.json": "{}"}
    files["ss-reported-audios-en.tsv"] = "client_id\taudio_id\taudio_file\tprompt_id\tprompt\treason\tcomment\n"
    files |= {f"audios/ss-{n}.mp3": sound(n) for n in range(1, 6)}
    return {f"sps-corpus-3.0-2026-03-09-en/{name}": content for name, content in files.items()}, {
        "ss-1": ("Um, [noise] rice.", "a", "English", "train", 1),
        "ss-2": ("Tea.", "b", "English", "test", 2),
        "ss-3": "empty transcript",
        "ss-4": ("Figs.", "c", "English", "", 4),
        "ss-5": "it is in no split, and its speaker is held out for the test split",
    }


def cut(name, start, duration, source, *supervisions):
    recording = {"id": "r", "sources": [source | {"channels": [0]}], "sampling_rate": RATE, "duration": duration}
    parts = [{"id": name, "recording_id": "r", "start": 0, "duration": duration} | each for each in supervisions]
    return {"id": name, "start": start, "duration": duration, "supervisions": parts, "recording": recording}


def libriheavy(sound):
    def cuts(name, start, duration):
        said = {"speaker": "100", "language": "English", "custom": {"texts": ['"Why?" she asked.', "WHY SHE ASKED"]}}
        source = {"type": "file", "source": "download/librilight/small/100/book/01.flac"}
        return gzip.compress(jsonl(cut(name, start, duration, source, said)).encode())

    subsets = {"small": "train", "medium": "train", "dev": "dev", "test_clean": "test"}
    files = {f"libriheavy_cuts_{name}.jsonl.gz": cuts(name, n / 10, n / 10) for n, name in enumerate(subsets, 1)}
    files["download/librilight/small.tar"] = packed({"small/100/book/01.flac": sound(9, "FLAC")})
    return files, {name: ('"Why?" she asked.', "100", "English", subsets[name], n) for n, name in enumerate(subsets, 1)}


def shar(sound):
    source = {"type": "shar", "source": ""}
    halves = {"text": "One.", "duration": 0.1}, {"id": "b2", "text": "Two.", "start": 0.1, "duration": 0.3}
    first = jsonl(cut("a.1", 0, 0.2, source, {"text": "Whole.", "speaker": "s"}), cut("c", 0, 1, source, {"text": "x"}))
    return {
        "cuts.000000.jsonl.gz": gzip.compress(first.encode()),
        "recording.000000.tar": packed({"a.1.flac": sound(2, "FLAC"), "a.1.json": "{}", "c.nodata": ""}),
        "cuts.000001.jsonl.gz": gzip.compress(jsonl(cut("x/b", 0, 0.4, source, *halves)).encode()),
        "recording.000001.tar": packed({"x/b.original": sound(4), "x/b.json": "{}"}),
    }, {"a.1": ("Whole.", "s", "", "", 2), "x/b": ("One.", "", "", "", 1), "b2": ("Two.", "", "", "", 3)} | {
        "c": "no such file"
    }


def nemo(sound):
    first = jsonl(
        {"audio_filepath": "_d_a.wav", "text": "one", "offset": 0, "duration": 0.1, "shard_id": 0},
        {"audio_filepath": "_d_a-sub1.wav", "text": "two", "offset": 0.1, "duration": 0.2, "shard_id": 0},
    )
    second = jsonl(
        {"audio_filepath": "b.flac", "text": "three", "duration": 0.3, "lang": "en", "shard_id": 1},
        {"audio_filepath": "c.flac", "text": "bad", "duration": 0.3, "shard_id": 1, "_skipme": "noise"},
    )
    return {
        "tarred_audio_manifest.json": first,
        "tarred_audio_manifest_version_1.json": first + second,
        "sharded_manifests/manifest_0.json": first,
        "sharded_manifests/manifest_1.json": second,
        "audio_0.tar": packed({"_d_a.wav": sound(4)}),
        "audio_1.tar": packed({"b.flac": sound(3, "FLAC"), "c.flac": sound(3, "FLAC")}),
    }, {
        "_d_a": ("one", "", "", "", 1),
        "_d_a-00000100": ("two", "", "", "", 2),
        "b": ("three", "", "en", "", 3),
        "c": "the manifest says to skip it (_skipme is 'noise')",
    }


def sharded_nemo(sound):
    files, expected = nemo(sound)
    return {name: content for name, content in files.items() if not name.startswith("tarred")}, expected


def emilia(sound):
    def sample(name, tenths, **more):
        said = {"id": name, "wav": f"EN_B0/mp3/{name}.mp3", "text": " Hello.", "speaker": "S0", "language": "en"}
        return {f"{name}.json": json.dumps(said | more), f"{name}.mp3": sound(tenths)}

    return {
        "Emilia/EN/EN-B000000.tar": packed(sample("W0", 1) | sample("W1", 2, start=67.1, end=67.3) | {"._W0.mp3": "x"}),
        "Emilia/EN/EN-B000001.tar": packed(sample("W2", 3) | {"W3.mp3": sound(1), "W4.json": "{}"}),
    }, {f"W{n}": ("Hello.", "S0", "en", "", n + 1) for n in range(3)} | {"W3": "no transcript", "W4": "no audio"}


def first_emilia(sound):
    """Its first release has a manifest beside each archive."""
    files = {}
    for n in 1, 2:
        files[f"EN/EN_B0000{n}.jsonl"] = jsonl({"id": f"W{n}", "wav": f"EN_B0000{n}/S0/mp3/W{n}.mp3", "text": " Hi."})
        files[f"EN/EN_B0000{n}.tar.gz"] = packed({f"EN_B0000{n}/S0/mp3/W{n}.mp3": sound(n)}, "tar.gz")
    return files, {f"W{n}": ("Hi.", "", "", "", n) for n in (1, 2)}


def webdataset(sound):
    train = {
        "./k/a.audio.wav": sound(1),
        "./k/a.phonemes.txt": "w",
        "./k/a.txt": "One.",
        "./k/a.json": '{"lang": "en"}',
    }
    test = {"b.flac": sound(2, "FLAC"), "b.meta.json": '{\n"transcript": "Two."\n}'}
    files = {"train-000.tar": packed(train), "test-000.tar.gz": packed(test, "tar.gz")}
    return files, {"a": ("One.", "", "en", "train", 1), "b": ("Two.", "", "", "test", 2)}


def hub_parquet(sound):
    features = {"audio": {"_type": "Audio"}, "language": {"names": ["en", "de"], "_type": "ClassLabel"}}

    def row(sentence, name, tenths, text="Eins."):
        audio = {"bytes": tenths and sound(tenths), "path": name}
        return {"id": sentence, "audio": audio, "text": text, "language": 1, "speaker_id": 5, "begin_time": 60.0}

    train = [row(7, "/old/a.wav", 1), row(7, None, 2), row(8, "c.wav", 3, None), row(9, "d.wav", None)]
    return {
        "data/train-00000-of-00001.parquet": parquet(train, features, row_group_size=3),
        "data/d.wav": sound(4),
        "data/validation-00000-of-00001.parquet": parquet([row("v", "e.wav", 5)], features),
        "data/invalidated-00000-of-00001.parquet": parquet([row("i", "f.wav", 6)], features),
    }, {
        "a": ("Eins.", "5", "de", "train", 1),
        "train-00000-of-00001-2": ("Eins.", "5", "de", "train", 2),
        "c": "empty transcript",
        "d": ("Eins.", "5", "de", "train", 4),
        "v": ("Eins.", "5", "de", "dev", 5),
    }


def carded_parquet(sound):
    card = "---\nconfigs:\n- config_name: default\n  data_files:\n  - split: test\n    path: held/*\n---\n"
    row = {"id": "a", "speech": {"array": np.full(1600, 0.25), "sampling_rate": RATE}, "sentence": "One."}
    files = {"README.md": card, "held/0.parquet": parquet([row]), "old/0.parquet": parquet([row | {"id": "b"}])}
    return files, {"a": ("One.", "", "", "test", 1)}


def audiofolder(sound):
    files = {f"{split}/{split}.wav": sound(n) for n, split in enumerate(("train", "test"), 1)}
    files |= {f"{s}/metadata.parquet": parquet([{"file_name": f"{s}.wav", "text": "Hi."}]) for s in ("train", "test")}
    return files, {"train": ("Hi.", "", "", "train", 1), "test": ("Hi.", "", "", "test", 2)}


def librispeech(sound):
    def subset(name, speaker):
        chapter = f"LibriSpeech/{name}/{speaker}/2/{speaker}-2"
        return packed(
            {f"{chapter}-0.flac": sound(speaker, "FLAC"), f"{chapter}.trans.txt": f"{speaker}-2-0 HI"}, "tar.gz"
        )

    files = {"dev-clean.tar.gz": subset("dev-clean", 1), "train-clean-100.tar.gz": subset("train-clean-100", 2)}
    files["intro.tar.gz"] = packed({"README": "x"}, "tar.gz")
    return files, {"1-2-0": ("HI", "1", "", "dev", 1), "2-2-0": ("HI", "2", "", "train", 2)}


def ljspeech(sound):
    files = {"LJSpeech-1.1/metadata.csv": "LJ1|No. 2|Number two\n", "LJSpeech-1.1/wavs/LJ1.wav": sound(1)}
    return files, {"LJ1": ("Number two", "", "", "", 1)}


LAYOUTS = [vctk, old_vctk, mls, aishell, fleurs, spontaneous_speech, libriheavy, shar, nemo, sharded_nemo, emilia]
LAYOUTS += [first_emilia, webdataset, hub_parquet, carded_parquet, audiofolder, librispeech, ljspeech]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_corpus_is_recognised_as_a_folder_and_in_any_archive(tmp_path, sound, layout):
    files, expected = layout(sound)
    assert found(write(tmp_path / "folder", files)) == expected
    for kind in "tar.gz", "zip", *(("tar", "tar.bz2", "tar.xz") if layout is ljspeech else ()):
        (source := tmp_path / f"corpus.{kind}").write_bytes(packed(dict(reversed(files.items())), kind))
        assert found(source) == expected
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"folder"}


def test_one_file_of_a_corpus_may_be_given(tmp_path, sound):
    for layout, name, ids in [
        (emilia, "Emilia/EN/EN-B000000.tar", {"W0", "W1"}),
        (hub_parquet, "data/invalidated-00000-of-00001.parquet", {"i"}),
        (shar, "cuts.000001.jsonl.gz", {"x/b", "b2"}),
        (nemo, "sharded_manifests/manifest_1.json", {"b", "c"}),
        (fleurs, "es_419/dev.tsv", {"1003"}),
        (mls, "mls_polish_opus/dev/transcripts.txt", {"77_1_000003"}),
        (librispeech, "dev-clean.tar.gz/LibriSpeech/dev-clean/1", {"1-2-0"}),
    ]:
        files, expected = layout(sound)
        rows = found(write(tmp_path / layout.__name__, files) / name)
        assert rows.keys() == ids
        assert all(rows[each][-1] == expected[each][-1] for each in ids & expected.keys())


def test_vctk_has_a_second_microphone_and_gives_way_to_a_manifest(tmp_path, sound):
    write(tmp_path, {"DS_10283_3443.zip": packed({"VCTK-Corpus-0.92.zip": packed(vctk(sound)[0], "zip")}, "zip")})
    second = found(tmp_path, "vctk_mic2")
    assert [second[name][-1] for name in ("p225_001", "p280_001")] == [2, 3]
    write(
        tmp_path, vctk(sound)[0] | {"metadata.csv": "audio,text\nwav48_silence_trimmed/p315/p315_001_mic1.flac,Mine."}
    )
    assert found(tmp_path) == {"p315_001_mic1": ("Mine.", "", "", "", 4)}


def test_an_unpacked_shard_gives_the_same_rows(tmp_path, sound):
    with tarfile.open(fileobj=io.BytesIO(emilia(sound)[0]["Emilia/EN/EN-B000000.tar"])) as shard:
        write(tmp_path, {entry.name: shard.extractfile(entry).read() for entry in shard})
    assert found(tmp_path) == {"W0": ("Hello.", "S0", "en", "", 1), "W1": ("Hello.", "S0", "en", "", 2)}


def test_rows_of_a_compressed_archive_come_as_their_audio_is_stored(tmp_path, sound):
    files = {f"{name}.wav": sound(1) for name in "cab"} | {"metadata.csv": "a|One.\nb|Two.\nc|Three.\n"}
    write(tmp_path, {"a.tar.gz": packed(files, "tar.gz"), "a.tar": packed(files)})
    assert [row.id for row in corpus.read(tmp_path / "a.tar.gz")] == ["c", "a", "b"]
    assert [row.id for row in corpus.read(tmp_path / "a.tar")] == ["a", "b", "c"]
    assert [path.name for path in recordings_in(tmp_path / "a.tar.gz")] == ["c.wav", "a.wav", "b.wav"]


def test_a_large_row_group_is_read_in_any_order(tmp_path):
    write(tmp_path, {"a.parquet": parquet([{"audio": bytes([n]) * 200} for n in range(150)], row_group_size=100)})
    paths = list(recordings_in(tmp_path / "a.parquet"))
    for row in 0, 99, 70, 3, 149, 100, 16, 15:
        assert archives.open_member(paths[row]).read() == bytes([row]) * 200


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.parquet", parquet([{"audio": b"x", "words": "x"}]), "has no text column; its columns are audio, words"),
        ("a.parquet", parquet([{"audio": b"x", "text": "x"}])[:-9], "a.parquet: the archive is truncated"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("a.tar", packed({"notes.md": "x"}), r"no corpus found \(it holds notes.md"),
        ("a.7z", "7z", "unpack it"),
    ],
    ids=range(5),
)
def test_refusals(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        list(corpus.read(write(tmp_path, {name: content}) / name))


@pytest.mark.parametrize("kind", ["tar", "tar.gz", "zip", "parquet"])
def test_a_mangled_archive_gives_rows_or_a_clear_error(tmp_path, sound, kind):
    wav, chance = sound(1)[:200], random.Random(0)
    whole = packed({"d/a.wav": wav, "d/a.txt": "One."}, kind.replace("parquet", "tar"))
    whole = parquet([{"audio": {"bytes": wav, "path": "a.wav"}, "text": "One."}]) if kind == "parquet" else whole
    unread = 0
    for number in range(40):
        content = bytearray(whole)
        for at in chance.sample(range(min(len(whole), 2048)), 2):
            content[at] = chance.randrange(256)
        (path := tmp_path / f"{number}.{kind}").write_bytes(content)
        try:
            list(corpus.inspect(path))
        except InputError:
            unread += 1
    assert unread
