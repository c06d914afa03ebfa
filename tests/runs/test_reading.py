import csv
import json
import re

import numpy as np
import pytest
import soundfile

import sonax
from sonax.audio.wave import stream_wav
from sonax.runs import speak


@pytest.fixture(scope="module")
def starter():
    return sonax.load()


@pytest.fixture(scope="module")
def voice(tiny):
    return sonax.load(tiny.run("voice"))


def test_the_reference_readings(starter, shared):
    for row in csv.DictReader((shared / "cases/readings.tsv").read_text().splitlines(), delimiter="\t"):
        words = starter.pronounce(row["text"])
        if sounds := re.fullmatch(r"(\w+) = \{(.*)\}", row["reader_says"]):
            assert (sounds[1].lower(), sounds[2].split()) in words
        else:
            assert " ".join(word.text for word in words) in row["reader_says"].split(" OR ")


@pytest.mark.parametrize(
    ("text", "word", "readings"),
    [
        ("They record a new record.", "record", ["R AH0 K AO1 R D", "R EH1 K ER0 D"]),
        ("She has read it. You should read it.", "read", ["R EH1 D", "R IY1 D"]),
        ("The lead pipes lead to the sea.", "lead", ["L EH1 D", "L IY1 D"]),
        ("He objects to these objects.", "objects", ["AH0 B JH EH1 K T S", "AA1 B JH EH0 K T S"]),
        ("The US told us. LET US GO.", "us", ["Y UW1 EH1 S", "AH1 S", "AH1 S"]),
        ("A plan, or plan A?", "a", ["AH0", "EY1"]),
    ],
)
def test_a_word_is_said_as_its_context_asks(starter, text, word, readings):
    assert [" ".join(each.phonemes) for each in starter.pronounce(text) if each.text == word] == readings


def test_inline_phonemes_outrank_the_lexicon_and_that_the_dictionary(starter):
    said = starter.pronounce("Dr. Ng's {Ng|N AA1 G} SQL", lexicon={"ng": "IH1 NG", "SQL": "2 sequels"})
    assert said[1:4] == [("ng's", ["IH1", "NG", "Z"]), ("ng", ["N", "AA1", "G"]), ("two", ["T", "UW1"])]


@pytest.mark.slow
def test_a_voice_of_letters_takes_spellings_and_a_language_but_no_phonemes(voice):
    assert voice.pronounce("8 x", lexicon={"x": "the"}, language="de") == [("acht", []), ("the", [])]
    with pytest.raises(sonax.InputError, match="reads letters"):
        voice.pronounce("{DH AH0}")


def test_a_voice_takes_the_language_that_its_rows_name(tiny, tiny_corpus, tmp_path):
    rows = [json.loads(line) | {"language": "de"} for line in tiny_corpus.read_text().splitlines()[:3]]
    rows = [row | {"audio_filepath": str(tiny_corpus.parent / row["audio_filepath"]), "text": "3"} for row in rows]
    (manifest := tmp_path / "de.jsonl").write_text("\n".join(map(json.dumps, rows)))
    data = sonax.prepare(tiny.recipe("voice"), manifest, tmp_path / "data", tiny.codec("voice"))
    assert json.loads((data / "text/symbols.json").read_text()) == {
        "language": "de",
        "symbols": ["<boundary>", *" deir"],
    }


def test_breaks_are_silences_of_just_that_length(voice):
    text = '<break time="0.5s"/>we <break time="1s"/><break time="250ms"/> a <break time="0.1s"/>'
    speech, (we, a) = voice.generate(text, attempts=1), voice.generate(["we", "a"], attempts=1)
    first, second, third = (np.zeros(round(seconds * speech.rate)) for seconds in (0.5, 1.25, 0.1))
    np.testing.assert_allclose(speech.samples, np.concatenate([first, we.samples, second, a.samples, third]), atol=1e-3)
    assert speech.words[1].start == pytest.approx(1.75 + we.seconds + a.words[0].start, abs=1e-3)
    streamed = type(speech).join(list(voice.stream(text)))
    assert len(streamed.samples) == len(speech.samples)
    assert streamed.words[1].start == pytest.approx(speech.words[1].start, abs=1e-3)
    with pytest.raises(sonax.InputError, match="cannot last"):
        voice.generate('we<break time="9999s"/>')


def test_subtitles_show_the_written_text_and_replace_only_sonaxs_own(voice, tmp_path):
    jobs, subtitles = [speak.Job('<break time="2s"/>**We** 2.', tmp_path / "a.wav", "")], tmp_path / "a.srt"
    for _ in range(2):
        (result,) = speak.to_files(voice, jobs, {"attempts": 1}, subtitles="srt")
    _, times, text = subtitles.read_text().strip().split("\n")
    assert text == "We 2." and times.startswith(f"00:00:0{result['words'][0]['start']:.3f}".replace(".", ","))
    (mine := tmp_path / "a.vtt").write_text("mine")
    with pytest.raises(sonax.InputError, match="a.vtt exists"):
        list(speak.to_files(voice, jobs, {}, subtitles="vtt"))
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".mp3", ".piped"])
def test_generated_files_say_that_they_are_synthetic(voice, sample_clips, tmp_path, suffix):
    for audio, synthetic in (voice.generate("a", attempts=1).resample(24_000), True), (sample_clips[0], False):
        if (path := tmp_path / f"a{suffix}").suffix == ".piped":
            path.write_bytes(b"".join(stream_wav([audio])))
        else:
            audio.save(path)
        with soundfile.SoundFile(path) as file:
            assert ("synthetic" in file.comment) == synthetic
