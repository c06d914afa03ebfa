"""Most tests use made-up speech, whose loudness at each step names a letter, and an aligner that reads it off."""

import csv

import numpy as np
import pytest
from typer.testing import CliRunner

import sonax
from sonax import cli, corpus, resources
from sonax.tasks.speech_to_text import waveforms
from sonax.tasks.speech_to_text.transcriber import Transcriber
from sonax.tasks.speech_to_text.transcript import Transcript
from sonax.text.subtitles import Segment, srt

SYMBOLS = ["<pad>", "<unk>", " ", *"abcdefghijklmnopqrstuvwxyz'"]
SENTENCES = (resources.DATA / "sample" / "sentences.txt").read_text().splitlines()


def said(text):
    return " ".join("".join(c for c in text.lower() if c.isalpha() or c == " ").split())


def record(path, sentences):
    """A letter takes two steps and a blank one more. Returns the second at which each sentence starts."""
    ids, starts = [0] * 25, []
    for number, sentence in enumerate(sentences):
        starts.append(len(ids) / 50)
        ids += [index for letter in said(sentence) for index in (SYMBOLS.index(letter),) * 2 + (0,)]
        ids += [0] * (20 + 15 * (number % 3))
    sonax.Audio(np.float32(np.outer(ids, np.resize([1, -1], 320)).ravel() / 32), 16_000).save(path)
    return starts


def heard(samples):
    return np.rint(32 * abs(samples[160::320])).astype(int)


def spelled(samples):
    ids = heard(samples)
    return "".join(SYMBOLS[index] for index in ids[(np.diff(ids, prepend=0) != 0) & (ids > 0)])


@pytest.fixture
def cut(golden, monkeypatch, tmp_path):
    """Segments into `corpus`. Its `steps` are those that the aligner has heard, and it is killed past `most`."""

    def logits(_, clips, **__):
        if run.steps > run.most:
            raise KeyboardInterrupt
        run.steps += sum(len(clip) // 320 for clip in clips)
        return [15 * np.eye(len(SYMBOLS))[heard(clip)[: len(clip) // 320]] for clip in clips]

    def run(*recordings, **options):
        return sonax.segment(recordings, "corpus", aligner=golden / "wav2vec2-base", **options)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(waveforms, "logits", logits)
    run.steps, run.most = 0, np.inf
    return run


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def texts(folder):
    """Those of a corpus, each checked against its audio."""
    clips = list(corpus.load(corpus.read(folder)))
    for clip in clips:
        assert spelled(clip.audio.samples).replace(" ", "") == said(clip.row.text).replace(" ", "")
        assert 2 <= clip.seconds <= 20
    return " ".join(clip.row.text for clip in clips)


def test_what_differs_from_the_book_is_left_out_and_listed(cut, tmp_path):
    book = SENTENCES[:30]
    retake, misread = " ".join(book[8].split()[:4]), book[20].split()
    misread = " ".join([*misread[:2], "zzyzx", *misread[3:]])
    reading = [SENTENCES[40], *book[:8], retake, *book[8:12], *book[16:20], misread, *book[21:]]
    starts = record("a.wav", reading)
    (tmp_path / "book.txt").write_text("\n".join(book), encoding="utf-16")
    folder = cut("a.wav", text="book.txt")
    assert texts(folder) == " ".join([*book[:12], *book[16:20], *book[21:]])
    lines = table(folder / "left_out.csv")
    assert [(line["reason"], line["written"]) for line in lines[:2]] == [("not in the text", ""), ("retake", retake)]
    assert [float(line["source_from"]) for line in lines[:2]] == [starts[0], starts[9]]
    assert any("zzyzx" in line["heard"] for line in lines[2:])
    assert " ".join(book[12:16]) in [line["written"] for line in lines if line["reason"] == "not spoken"]


def test_chapters_find_their_place_in_any_order_and_no_cell_is_a_formula(cut, tmp_path):
    book = [f"- {sentence}" for sentence in SENTENCES]
    for name, part in (("1", book[40:44]), ("2", book[:4])):
        (tmp_path / name).mkdir()
        record(f"{name}/=a.wav", part)
    (tmp_path / "book.txt").write_text("\n\n".join(book))
    assert texts(cut(tmp_path, text="book.txt", speaker="=A1")) == " ".join(book[40:44] + book[:4])
    for name in ("metadata.csv", "left_out.csv"):
        assert not any(
            cell[:1] in tuple("=-+@") for line in table(tmp_path / "corpus" / name) for cell in line.values()
        )
    assert {row.speaker for row in corpus.read("corpus")} == {"=A1"}
    cut(tmp_path, text="book.txt", speaker="=A1")  # its own clips are no recordings


def test_the_times_of_cues_may_be_far_out(cut, tmp_path):
    starts = record("a.wav", SENTENCES[:6])
    cues = [Segment(40 + 1.2 * start, 41 + 1.2 * start, text) for start, text in zip(starts, SENTENCES, strict=False)]
    (tmp_path / "a.srt").write_text(srt(cues))
    assert texts(cut("a.wav", text="a.srt")) == " ".join(SENTENCES[:6])


def test_without_a_text_the_rows_are_model_labelled(cut, golden, monkeypatch):
    record("a.wav", SENTENCES[:4])
    found = Transcript("", (Segment(0, 9, " ".join(SENTENCES[:4])), Segment(9, 12, "Thanks for watching!")), "en", 12)
    monkeypatch.setattr(Transcriber, "transcribe", lambda *_, **__: found)
    folder = cut("a.wav", model=golden / "wav2vec2-large")
    assert texts(folder) == " ".join(SENTENCES[:4])
    assert {(line["labels"][:14], line["language"]) for line in table(folder / "metadata.csv")} == {
        ("model-labelled", "en")
    }


def test_a_killed_run_resumes_and_corrections_are_safe(cut, tmp_path):
    steps = 50 * record("a.wav", SENTENCES + SENTENCES[:1])[-1]
    (tmp_path / "book.txt").write_text(" ".join(SENTENCES + SENTENCES[:1]))
    cut.most = 0
    with pytest.raises(KeyboardInterrupt):
        cut("a.wav", text="book.txt")
    assert 0 < cut.steps < steps and not (tmp_path / "corpus/metadata.csv").exists()
    cut.most = np.inf
    assert texts(folder := cut("a.wav", text="book.txt")) == " ".join(SENTENCES + SENTENCES[:1])
    assert cut.steps < steps + 300

    (folder / "metadata.csv").write_text("corrected")
    cut("a.wav", text="book.txt")
    with pytest.raises(sonax.InputError, match="holds another corpus"):
        cut("a.wav", text="book.txt", max_seconds=10)
    assert (folder / "metadata.csv").read_text() == "corrected"
    cut("a.wav", text="book.txt", min_seconds=10, force=True)
    assert len(list((folder / "clips").iterdir())) == len(table(folder / "metadata.csv")) < 20
    assert cut.steps < steps + 300


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("a.txt", "1 2 3", "holds no words"), ("a.vtt", "Hello.", "holds no cue"), ("a.txt", "Qq xx.", "no clip could")],
)
def test_a_wrong_text_is_named(cut, tmp_path, name, content, cause):
    record("a.wav", SENTENCES[:2])
    (tmp_path / name).write_text(content)
    with pytest.raises(sonax.InputError, match=cause):
        cut("a.wav", text=name)


@pytest.mark.slow
def test_real_speech_is_cut_in_its_pauses(sample_clips, tmp_path):
    clips = sample_clips[:3]
    sonax.Audio(np.concatenate([np.pad(clip.samples, 4800) for clip in clips]), 24_000).save(tmp_path / "a.flac")
    (tmp_path / "a.txt").write_text(" ".join([SENTENCES[1], SENTENCES[9], SENTENCES[2]]))
    words = [
        "segment",
        tmp_path / "a.flac",
        "--text",
        tmp_path / "a.txt",
        "--out",
        tmp_path / "out",
        "--speaker",
        "Ann",
    ]
    assert CliRunner().invoke(cli.app, list(map(str, words))).stdout == f"{tmp_path / 'out'}\n"
    lines = table(tmp_path / "out" / "metadata.csv")
    assert [(line["text"], line["speaker"]) for line in lines] == [(SENTENCES[1], "Ann"), (SENTENCES[2], "Ann")]
    edges = np.cumsum([clip.seconds + 0.4 for clip in clips])
    found = [[float(line[name]) for line in lines] for name in ("source_from", "source_to")]
    np.testing.assert_allclose(found, [edges[:2], edges[1:]], atol=0.3)
