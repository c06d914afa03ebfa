import json

import numpy as np
import pytest

import sonax
from sonax import resources
from sonax.evaluation.metrics import basic
from sonax.tasks.speech_to_text.listener import Listener
from sonax.tasks.speech_to_text.searcher import Found, Searcher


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


@pytest.mark.slow
def test_timestamps_match_transformers(whisper, expected, sample_clips):
    found = whisper.transcribe(joined(sample_clips[:6]), language="en", timestamps=True).segments
    assert [segment.text for segment in found] == [text for _, _, text in expected["segments"]]
    np.testing.assert_allclose([s.start for s in found], [start for start, _, _ in expected["segments"]], atol=1e-3)


@pytest.fixture(scope="module")
def long(whisper, sample_clips):
    audio = joined(sample_clips[:22])
    return audio, whisper.transcribe(audio, language="en", words=True)


@pytest.mark.slow
def test_long_audio_loses_no_sentence(long):
    (audio, result), lines = long, (resources.DATA / "sample" / "sentences.txt").read_text().splitlines()
    said, heard = basic(" ".join(lines[:22])).split(), basic(result.text).split()
    assert audio.seconds > 60 and abs(len(said) - len(heard)) <= 4 and heard[-2:] == said[-2:] and not result.missed
    for timed in result.segments, result.words:
        times = [time for item in timed for time in (item.start, item.end)]
        assert times == sorted(times) and audio.seconds - 1 < times[-1] <= audio.seconds + 0.001
        assert " ".join(item.text for item in timed) == result.text


def test_words_start_and_end_with_the_speech_of_each_clip(long, sample_clips):
    words, start, errors = long[1].words, 0, []
    for clip in sample_clips[:22]:
        loud = np.flatnonzero(abs(clip.samples) > 0.03 * abs(clip.samples).max()) / clip.rate + start
        inside = [word for word in words if start < (word.start + word.end) / 2 < start + clip.seconds]
        errors += [inside[0].start - loud[0], inside[-1].end - loud[-1]]
        start += clip.seconds
    assert np.mean(np.abs(errors) < 0.15) >= 0.9  # of the smallest model, on clips with hardly a pause between
    assert np.median([word.confidence for word in words]) > 0.8 > min(word.confidence for word in words) > 0


def test_a_prompt_changes_the_text_as_it_does_for_openai(whisper, golden, sample_clips):
    expected = json.loads((golden / "openai_whisper.json").read_text())
    assert whisper.transcribe(sample_clips[1], language="en", prompt=expected["prompt"]).text == expected["prompted"]
    with pytest.raises(sonax.InputError, match="at most 223"):
        whisper.transcribe([], prompt="la " * 300)


@pytest.mark.slow
def test_late_starts_repeats_and_a_second_language_lose_nothing(whisper, shared):
    names = ("starts-at-28.flac", "starts-at-12.flac", "said-8-times.flac", "en-then-es.opus")
    late, early, repeated, mixed = whisper.transcribe(
        [shared / "cases" / "whisper" / n for n in names], batch=4, rounded=True, words=True
    )
    assert basic(late.text).startswith("i was about to do this") and basic(late.text).endswith("philip curiously")
    assert early.segments[0].start == pytest.approx(12, abs=0.15)
    assert basic(repeated.text) == " ".join(["there has been a change she interrupted him"] * 8)
    assert mixed.languages == ("en", "es") and "ambition" in mixed.text and "mercado de la ciudad" in mixed.text


def test_speech_that_gets_no_words_is_heard_again_and_then_reported(whisper, sample_clips, monkeypatch, caplog):
    asked = []
    monkeypatch.setattr(Searcher, "texts", lambda _, requests, __: [asked.append(r) or Found([]) for r in requests])
    monkeypatch.setattr(Listener, "_encoded", lambda _, features, *__: [None] * len(features))
    clip = joined(sample_clips[:2])
    result = whisper.transcribe(sonax.Audio(np.pad(clip.samples, (80_000, 0)), 16_000), language="en")
    assert len(asked) >= 3 and "got no words" in caplog.text
    assert np.ravel(result.missed) == pytest.approx([5, 5 + clip.seconds], abs=0.4)


def test_silence_noise_and_music_give_no_text(whisper):
    random, times = np.random.default_rng(0), np.arange(48_000) / 16_000
    hertz = 220 * 2 ** (random.choice([0, 2, 4, 7, 9], 10).repeat(4800) / 12)
    tune = sum(np.sin(2 * np.pi * n * hertz * times) / n for n in range(1, 6)) * np.exp(-5 * (times % 0.3))
    sounds = [0 * times, 0.1 * random.normal(size=48_000), 0.2 * tune]
    results = whisper.transcribe([sonax.Audio(sound.astype(np.float32), 16_000) for sound in sounds])
    assert [(result.text, result.missed, result.seconds) for result in results] == [("", (), 3)] * 3


def test_without_the_detector_whisper_itself_drops_noise(whisper):
    """It writes "you" for each of these, unless the no-speech guard drops that."""
    noise = np.random.default_rng(0).normal(size=(3, 48_000)).astype(np.float32)
    clips = [sonax.Audio(1e-3 * noise[1], 16_000), sonax.Audio(2e-2 * noise[2], 16_000)]
    results = whisper.transcribe(clips, language="en", vad=False, batch=1)
    assert [(result.text, result.error) for result in results] == [("", None)] * 2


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
