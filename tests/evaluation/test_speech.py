"""Evaluations of audio. A stand-in voice and judge make them quick, and count what is done."""

import collections
import json
import shutil
import types

import numpy as np
import pytest

import sonax
from sonax.audio.io import read_audio
from sonax.audio.wave import Audio
from sonax.errors import InputError
from sonax.evaluation import cards, judges
from sonax.evaluation.cache import Take
from sonax.evaluation.systems import System
from sonax.runs import evaluate, scorers
from sonax.tasks.speech_to_text.recipe import DecodingConfig

WORDS = ["zero", "one", "two", "three", "four"]


def saying(word, level=0.25):
    """A word is told by its length, and a voice by its level."""
    return Audio(np.resize(np.float32([level, -level]), 800 * (1 + WORDS.index(word))), 8000)


@pytest.fixture
def done(monkeypatch, tmp_path):
    """Enters a folder with a corpus, and counts the clips that are spoken, heard and rated."""
    done = collections.Counter()

    def transcripts(clips, **options):
        if clips and done["heard"] == done.get("dies at"):
            raise KeyboardInterrupt
        done["heard"] += len(clips)
        return [types.SimpleNamespace(text=WORDS[len(clip.samples) // 800 - 1], error=None) for clip in clips]

    def rated(*clips):
        done["rated"] += 1
        return float(sum(abs(clip.samples).max() for clip in clips))

    class Voice(System):
        speaks = True

        def __init__(self, model, options, trust):
            self.decoding = options

        def takes(self, clips, prompts, cache):
            def make(numbers):
                done["spoken"] += len(numbers)
                return [Take(audio=saying(clips[n].row.text, 0.125), stop_reason="end") for n in numbers]

            return cache.kept("model", make, [c.row.id for c in clips], [str(self.decoding)] * len(clips))

    judge = types.SimpleNamespace(transcripts=transcripts, languages=["en", "de"], translates=False, module=None)
    judge.config, judge.task = types.SimpleNamespace(decoding=DecodingConfig()), types.SimpleNamespace(recipe={})
    monkeypatch.setattr(scorers, "load_recogniser", lambda *_: judge)
    monkeypatch.setattr(scorers, "model_folder", str)
    monkeypatch.setattr(scorers, "_identity", lambda folder, _: folder)
    monkeypatch.setattr(scorers, "load_system", Voice)
    monkeypatch.setattr(judges, "signature", lambda metric, *_: metric)
    monkeypatch.setattr(judges, "mos", rated)
    monkeypatch.setattr(judges, "similarity", rated)
    monkeypatch.setattr(cards, "_embedded", lambda _: None)
    monkeypatch.setattr(evaluate, "_CLIPS_A_DEVICE", 2)
    monkeypatch.chdir(tmp_path)
    for word in WORDS[:4]:
        saying(word).save(f"corpus/{word}.wav")
    rows = (f"{id}\t{word}.wav\t{word}\n" for id, word in zip(["a", "b", "../c", "d"], WORDS, strict=False))
    (tmp_path / "corpus" / "rows.tsv").write_text("id\taudio\ttext\n" + "".join(rows))
    return done


def values(summary):
    return {system: [result["value"] for result in found.values()] for system, found in summary["systems"].items()}


def test_a_folder_is_matched_by_id_and_what_it_lacks_counts_against_it(done, lab, tmp_path):
    for name, word in ("deep/a.flac", "zero"), ("one.wav", "four"), ("extra.wav", "one"):
        saying(word, 0.5).save(f"wavs/{name}")
    (tmp_path / "wavs" / "d.wav").write_text("not audio")
    summary = sonax.evaluate("wavs", "corpus", "out", metrics="wer,mos,metric_lab:Seconds")
    assert (summary["missing"], summary["surplus"]) == (["../c"], ["extra.wav"])
    assert [row["id"] for row in summary["failed"]] == ["../c", "d"]
    assert values(summary) == {"model": [75, 0.25, pytest.approx(0.325)], "recording": [0, 0.25, 0.25]}
    assert values(sonax.evaluate("wavs", "corpus", "out", metrics="wer", ceilings=False)) == {"model": [75]}


def test_files_in_order_are_sorted_as_numbers(done):
    for number, word in enumerate(WORDS[:4], 8):
        saying(word).save(f"wavs/take{number}.wav")
    assert values(sonax.evaluate("wavs", "corpus", "out", in_order=True))["model"] == [0, 0]


def test_similarity_is_to_the_rows_prompt_or_else_its_recording(done, tmp_path):
    for number, word in enumerate(WORDS[:4]):
        saying("one", number / 4).save(f"prompts/{word}.wav")
    for name, prompt, level in ("own", None, 0.25), ("one", "prompts/three.wav", 0.75), ("each", "prompts", 0.375):
        summary = sonax.evaluate("a/voice", "corpus", name, metrics="similarity", prompt=prompt)
        assert values(summary) == {"model": [level + 0.125], "recording": [level + 0.25]}
    with pytest.raises(InputError, match="the prompts are not the same for 'a'"):
        sonax.compare(["own", "one"])
    (tmp_path / "lines.txt").write_text("one\n")
    with pytest.raises(InputError, match="similarity needs audio to compare with"):
        sonax.evaluate("a/voice", "lines.txt", "out", metrics="similarity")


def test_a_killed_evaluation_resumes_and_a_new_metric_repeats_nothing(done, tmp_path):
    whole = sonax.evaluate("a/voice", "corpus", "whole")
    done.clear()
    done["dies at"] = 4
    with pytest.raises(KeyboardInterrupt):
        sonax.evaluate("a/voice", "corpus", "out")
    del done["dies at"]
    assert sonax.evaluate("a/voice", "corpus", "out") | {"page": ""} == whole | {"page": ""}
    assert done == {"spoken": 4, "heard": 8} and whole["stop_reasons"] == {"end": 4}
    shutil.move("out", "moved")
    for _ in range(2):
        sonax.evaluate("a/voice", "corpus", "moved", metrics="wer,mos")
        assert done == {"spoken": 4, "heard": 8, "rated": 8}
    assert len(list((tmp_path / "moved" / "cache").iterdir())) == 1
    assert values(sonax.evaluate("moved/audio/model", "corpus", "again"))["model"] == [0, 0]
    with pytest.raises(InputError, match="would be replaced"):
        sonax.evaluate("moved/audio/model", "corpus", "moved")


def test_nothing_stale_is_used_and_only_sonaxs_audio_is_replaced(done, tmp_path):
    kept = tmp_path / "out" / "audio" / "model"
    sonax.evaluate("a/voice", "corpus", "out")
    saying("four").save(kept / "a.wav")
    saying("four").save("corpus/one.wav")
    assert values(sonax.evaluate("a/voice", "corpus", "out", metrics="wer")) == {"model": [0], "recording": [25]}
    assert done == {"spoken": 5, "heard": 9} and read_audio(kept / "a.wav").seconds == 0.1
    saying("one").save(kept / "mine.wav")
    sonax.evaluate("a/voice", "corpus", "out", ids="a", options={"seed": 1, "judge": {"beam": 2}})
    assert done == {"spoken": 6, "heard": 11} and sorted(path.name for path in kept.iterdir()) == ["a.wav", "mine.wav"]
    (kept / "b.wav").write_text("mine")
    with pytest.raises(InputError, match="b.wav exists and sonax did not write it"):
        sonax.evaluate("a/voice", "corpus", "out", ids="b")
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["seed"] == 1


def test_compare_shows_the_recordings_once_and_refuses_other_judges_and_recordings(done):
    for name in "ab":
        sonax.evaluate("a/voice", "corpus", name, metrics="wer,mos")
    found = sonax.compare(["a", "b"])
    assert values(found) == {"a": [0, 0.125], "b": [0, 0.125], "recording": [0, 0.25]}
    assert found["judge"]["decoding"]["language"] == "en"
    for options, cause in (
        ({"judge": "b/judge"}, "judges differ .openai/whisper-base, .* and b/judge"),
        ({"options": {"judge": {"language": "German"}}}, r"judges differ in judge.language \(en and de\)"),
        ({}, "the recordings are not the same for 'b'"),
    ):
        saying("four").save("corpus/one.wav")
        sonax.evaluate("a/voice", "corpus", "b", **options)
        with pytest.raises(InputError, match=cause):
            sonax.compare(["a", "b"])


def test_a_clip_too_short_for_stoi_is_not_counted(done, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 8000).astype(np.float32)
    Audio(noise, 8000).save("corpus/zero.wav")
    results = sonax.evaluate("corpus", "corpus", "out", ids="[ab]", metrics="stoi,mel_distance")["systems"]["model"]
    assert [(result["value"], result["utterances"]) for result in results.values()] == [(1, 1), (0, 2)]
