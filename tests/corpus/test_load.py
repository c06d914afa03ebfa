import io
import itertools
import json
import random
import tracemalloc
import zipfile

import numpy as np
import pytest
import soundfile

from sonax import corpus
from sonax.audio import ffmpeg
from sonax.audio.wave import Audio
from sonax.corpus import AudioRef, Clip, Rejected, Row

FEATURES = np.arange(12, dtype=np.float16).reshape(4, 3)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def load_one(path, **where):
    return next(corpus.load([Row("a", "x", "m:1", AudioRef(str(path), **where))]))


def zipped(path, content):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.npy", content)
    return 30 + len("a.npy"), len(content)  # the local header is 30 bytes and the name


def test_inspect_tells_true_lengths_and_causes_in_order(tmp_path):
    soundfile.write(tmp_path / "good.flac", np.zeros(4000), 8000)
    (tmp_path / "empty.wav").touch()
    rows = [{"audio": name, "text": "x", "duration": 9} for name in ("empty.wav", "good.flac", "")]
    (manifest := tmp_path / "m.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert list(corpus.inspect(manifest)) == [
        {"id": "empty", "rejected": f"{manifest}:1: {tmp_path}/empty.wav: the file is empty (0 bytes)"},
        {"id": "good", "text": "x", "speaker": "", "seconds": 0.5, "stated_seconds": 9},
        {"id": "", "rejected": f"{manifest}:3: no audio path"},
    ]


@pytest.fixture(scope="module")
def long_silence(tmp_path_factory):
    """Half an hour, which is 58 MB once decoded."""
    path = tmp_path_factory.mktemp("long") / "long.flac"
    soundfile.write(path, np.zeros(1800 * 8000, np.int16), 8000)
    path.with_suffix(".txt").write_text("x")
    return path


def test_a_long_row_is_rejected_or_measured_without_being_held(long_silence):
    spans = [{}, {"start": 100}, {"start": 100, "duration": 30}]
    tracemalloc.start()
    whole, rest, short = corpus.load([Row("a", "x", "", AudioRef(str(long_silence), **span)) for span in spans], 30)
    (inspected,) = corpus.inspect(long_silence.parent)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6 and (short.seconds, inspected["seconds"]) == (30, 1800)
    assert "lasts 1800.0 s" in whole.reason and "lasts 1700.0 s" in rest.reason
    assert "start and end" in whole.reason and "data.max_seconds (30)" in whole.reason


def test_a_folder_corpus_takes_videos_unless_their_sound_is_there_too(tmp_path):
    for name in "a.MP4", "a.txt", "b.mkv", "b.flac", "b.txt", "c.m4b", "c.txt":
        (tmp_path / name).write_text("x")
    assert [row.audio.path for row in corpus.read(tmp_path)] == [
        f"{tmp_path}/{n}" for n in ("a.MP4", "b.flac", "c.m4b")
    ]


def test_loading_reads_only_a_little_ahead():
    numbers = itertools.count()
    loaded = corpus.load(Rejected(str(number), "", "") for number in numbers)
    assert [item.id for item in itertools.islice(loaded, 3)] == ["0", "1", "2"]
    assert next(numbers) < 30


def test_interleaved_segments_decode_each_mp3_once(tmp_path, monkeypatch):
    levels = {"a": 0.2, "b": 0.4, "c": 0.6}
    for name, level in levels.items():
        soundfile.write(tmp_path / f"{name}.mp3", level * np.sin(np.arange(80_000) / 3), 8000)
    decoded, decode = [], ffmpeg.blocks
    monkeypatch.setattr(ffmpeg, "blocks", lambda part: decoded.append(part) or decode(part))
    spans = [(name, start) for start in (8, 1, 5, 3) for name in levels]
    rows = [Row(name, "x", "", AudioRef(f"{tmp_path}/{name}.mp3", start, 1)) for name, start in spans]
    peaks = [clip.audio.samples.std() * 2**0.5 for clip in corpus.load(rows)]
    assert peaks == pytest.approx([levels[name] for name, _ in spans], abs=0.03)
    assert len(decoded) == 3


def test_features_and_audio_come_from_files_and_zips(tmp_path):
    (tmp_path / "a.npy").write_bytes(npy(FEATURES))
    member = load_one(tmp_path / "f.zip", byte_range=zipped(tmp_path / "f.zip", npy(FEATURES)))
    for clip in load_one(tmp_path / "a.npy"), member:
        assert (clip.features.tolist(), clip.features.dtype, clip.seconds) == (FEATURES.tolist(), np.float32, 0.04)
    flac = Audio(np.zeros(800, np.float32), 8000).encode(".flac")
    assert load_one(tmp_path / "w.zip", byte_range=zipped(tmp_path / "w.zip", flac)).audio.seconds == 0.1


@pytest.mark.parametrize(
    ("content", "shift", "cause"),
    [
        (npy(np.array([{}])), (0, 0), "Object arrays cannot be loaded"),
        (npy(np.zeros(3)), (0, 0), "shape"),
        (npy(FEATURES * np.nan), (0, 0), "non-finite"),
        (npy(FEATURES), (1, 0), "offset is wrong"),
        (npy(FEATURES), (0, -1), "not a whole .npy"),
        (npy(FEATURES), (0, 999), "the zip has only"),
        (npy(FEATURES), (0, 10**12), "at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_zip_slices(tmp_path, content, shift, cause):
    offset, size = zipped(tmp_path / "f.zip", content)
    assert cause in load_one(tmp_path / "f.zip", byte_range=(offset + shift[0], size + shift[1])).reason


@pytest.mark.filterwarnings("ignore")
def test_mangled_zip_members_cost_only_their_row(tmp_path):
    chance, kinds = random.Random(0), set()
    for _ in range(300):
        content = bytearray(npy(FEATURES))
        for _ in range(2):
            content[chance.randrange(len(content))] = chance.choice(b"\0\xff(){}',:-9OSUVf ")
        kinds.add(type(load_one(tmp_path / "f.zip", byte_range=zipped(tmp_path / "f.zip", bytes(content)))))
    assert kinds == {Clip, Rejected}
