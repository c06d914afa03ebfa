import json

import numpy as np
import pytest

import sonax
from sonax import resources
from sonax.evaluation.metrics import basic


@pytest.fixture(scope="module")
def whisper():
    return sonax.load("openai/whisper-tiny")


@pytest.fixture(scope="module")
def expected(golden):
    return json.loads((golden / "whisper.json").read_text())


def joined(clips):
    return sonax.Audio(np.concatenate([clip.resample(16_000).samples for clip in clips]), 16_000)


def test_matches_transformers_and_one_bad_file_costs_only_itself(whisper, expected, sample_clips, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    results = whisper.transcribe([sample_clips[0], tmp_path / "bad.wav", *sample_clips[1:3]], language="en")
    assert "bad.wav" in results.pop(1).error
    assert [result.text for result in results] == expected["texts"]


def test_detects_the_language(whisper, expected, sample_clips):
    result = whisper.transcribe(sample_clips[0])
    assert (result.language, result.text) == ("en", expected["texts"][0])


def test_timestamps_match_transformers(whisper, expected, sample_clips):
    found = whisper.transcribe(joined(sample_clips[:6]), language="en", timestamps=True).segments
    assert [segment.text for segment in found] == [text for _, _, text in expected["segments"]]
    np.testing.assert_allclose([s.start for s in found], [start for start, _, _ in expected["segments"]], atol=1e-3)


def test_long_audio_loses_no_sentence(whisper, sample_clips):
    audio = joined(sample_clips[:22])
    lines = (resources.DATA / "sample" / "sentences.txt").read_text().splitlines()
    result = whisper.transcribe(audio, language="en")
    said, heard = basic(" ".join(lines[:22])).split(), basic(result.text).split()
    assert audio.seconds > 60 and abs(len(said) - len(heard)) <= 4 and heard[-2:] == said[-2:]
    times = [time for segment in result.segments for time in (segment.start, segment.end)]
    assert times == sorted(times) and audio.seconds - 1 < times[-1] <= audio.seconds + 0.001


def test_silence_gives_no_text(whisper):
    assert whisper.transcribe(sonax.Audio(np.zeros(32_000, np.float32), 16_000)).text == ""


def test_noise_gives_no_text(whisper):
    """These are loud enough to reach the model, which writes "you" for each unless the no-speech guard drops it."""
    noise = np.random.default_rng(0).normal(size=(3, 48_000)).astype(np.float32)
    clips = [sonax.Audio(1e-3 * noise[1], 16_000), sonax.Audio(2e-2 * noise[2], 16_000)]
    assert [(result.text, result.error) for result in whisper.transcribe(clips, language="en")] == [("", None)] * 2


def test_a_mistyped_language_suggests_one(whisper):
    assert whisper.transcribe([], language="English") == whisper.transcribe([], language="nb-NO") == []
    with pytest.raises(sonax.InputError, match="did you mean 'en'"):
        whisper.transcribe([], language="enx")


def test_evaluate_scores_the_held_out_split_against_what_was_said(expected, sample_clips, tmp_path):
    sample_clips[0].save(tmp_path / "a.wav")
    header, row = "path\tsentence\ttranslation\n", f"a.wav\t{expected['texts'][0]}\tHallo.\n"
    (tmp_path / "covost_v2.en_de.test.tsv").write_text(f"{header}{row}b.wav\t\t\n")
    (tmp_path / "covost_v2.en_de.train.tsv").write_text(f"{header}c.wav\tHi.\tHallo.\nd.wav\t\t\n")
    summary = sonax.evaluate("openai/whisper-tiny", tmp_path, tmp_path / "scores")
    assert (summary["split"], summary["utterances"], [row["id"] for row in summary["rejected"]]) == ("test", 1, ["b"])
    assert summary["systems"]["model"]["wer"]["value"] == 0
    with pytest.raises(sonax.InputError, match="no split 'dev' to score; the rows are 2 in test, 2 in train"):
        sonax.evaluate("openai/whisper-tiny", tmp_path, tmp_path / "scores", split="dev")
