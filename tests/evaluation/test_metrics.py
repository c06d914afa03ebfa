import csv
import importlib.util
import json
import random
import runpy

import jiwer
import numpy as np
import pystoi
import pytest
from hypothesis import given, strategies

from sonax.audio.wave import Audio
from sonax.evaluation import edits, judges, metrics
from sonax.evaluation.normalisers import normaliser

NOISE = np.random.default_rng(0).normal(0, 0.1, (2, 16000)).astype(np.float32)


def errors(name, reference, hypothesis, **options):
    return sum(metrics.metric(name, **options).statistics(reference, hypothesis)[:3])


@pytest.mark.parametrize(("name", "theirs"), [("wer", jiwer.process_words), ("cer", jiwer.process_characters)])
def test_counts_equal_jiwers(name, theirs):
    generator, ours = random.Random(0), metrics.metric(name).statistics
    for _ in range(1000):  # So few words make many alignments tie.
        words = ["a", "an", "the", "then", "été", "да", "x"][: generator.randint(2, 7)]
        said, heard = (" ".join(generator.choices(words, k=generator.choice([0, 1, 3, 8, 20, 90]))) for _ in range(2))
        found = theirs(said, heard)
        wanted = found.substitutions, found.deletions, found.insertions, len(found.references[0])
        assert ours(said, heard) == wanted
        if name == "wer":
            marked = [pair for pair in edits.aligned(said.split(), heard.split()) if pair[0] != pair[1]]
            assert marked == list(edits.errors(said.split(), heard.split())) and len(marked) == sum(wanted[:3])


def test_the_shared_pairs_have_their_true_counts(shared):
    with (shared / "cases" / "scoring.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    found = [errors(row["metric"], row["reference"], row["hypothesis"]) for row in rows]
    assert rows and found == [int(row["right_errors"]) for row in rows]


@pytest.mark.parametrize(
    ("name", "reference", "hypothesis", "count"),
    [
        ("wer", "‘Go,’ the boys' aunt said", "go the boys aunt said", 0),
        ("wer", "don´t, don`t, don’t", "don't don't don't", 0),
        ("wer", "we're", "were", 1),
        ("wer", "co\u00adop\u200dt Cafe\u0301", "coopt café", 0),
        ("wer", "Işık İZMİR, I said", "ışık izmir i said", 0),
        ("wer", "12,345,678 or 1,00,000 or 2\u202f500.", "12345678 or 100000 or 2500", 0),
        ("wer", "3.5 and 0,125 and .5", "35 and 0125 and 5", 3),
        ("wer", "−7, (-2), COVID-19, 5-10 -- 4", "-7 -2 covid 19 5 10 4", 0),
        ("wer", "$5 or 5% or -$3", "5 or 5 or $3", 3),
        ("wer", "नमस्ते।", "नमस्त", 1),
        ("wer", "我们去公园", "我们 去花园", 1),
        ("wer", "ไปกินข้าว", "ไป กิน ขาว", 1),
        ("cer", "コーヒーを、JAXで", "コーヒーを jax で", 0),
        ("cer", "안녕 하세요, a b", "안녕하세요 ab", 2),
    ],
)
def test_the_basic_normaliser_forgives_only_how_a_text_is_written(name, reference, hypothesis, count):
    assert errors(name, reference, hypothesis) == count


@given(strategies.text(strategies.sampled_from("aZ' -_.\t")) | strategies.text("".join(map(chr, range(128)))))
def test_plain_text_is_normalised_like_any_other(text):
    assert f"{metrics.basic(text)} é".strip() == metrics.basic(f"{text} é")


def test_a_turkish_corpus_has_a_dotless_capital():
    assert (errors("wer", "Irmak", "ırmak", language="tr"), errors("wer", "Irmak", "ırmak")) == (0, 1)


@pytest.mark.parametrize("name", ["whisper-english", "whisper-basic"])
def test_hard_lines_are_normalised_as_whisper_does(golden, name):
    wanted = json.loads((golden / "normalised.json").read_bytes())[name]["hard"]
    assert len(wanted) >= 200 and {line: normaliser(name).apply(line) for line in wanted} == wanted


@pytest.mark.parametrize("name", ["english", "whisper-basic"])
def test_the_shared_speech_is_normalised_as_whisper_does(golden, shared, name):
    maker, ours = runpy.run_path(golden / "make_normalised.py"), normaliser(name)
    wanted = json.loads((golden / "normalised.json").read_bytes())[ours.name]["speech"]
    assert maker["digest"](map(ours.apply, maker["speech_lines"](shared))) == wanted


@pytest.mark.skipif(not importlib.util.find_spec("distillmos"), reason="needs the judges extra")
def test_the_judges_agree_with_their_makers_code(sample_clips):
    import torch

    def levelled(audio):
        samples = audio.resample(16_000).samples
        return samples * np.float32(0.06 / np.sqrt(np.mean(samples**2)))

    first, second, third = sample_clips[:3]
    long = Audio(np.concatenate([first.samples, second.samples, third.samples])[: 9 * first.rate] / 9, first.rate)
    with torch.no_grad():
        assert judges.mos(long) == pytest.approx(judges._rater()(torch.tensor(levelled(long))[None]).item(), abs=1e-3)
    resemblyzer, encoder = judges._speaker_encoder()
    one, other = (encoder.embed_utterance(resemblyzer.preprocess_wav(levelled(clip))) for clip in (first, long))
    assert judges.similarity(first, long) == pytest.approx(one @ other, abs=1e-3)
    silence = Audio(np.zeros(8000, np.float32), 8000)
    assert (judges.mos(silence), judges.similarity(first, silence), judges.similarity(silence, first)) == (1, 0, None)


def test_halving_the_amplitude_is_six_decibels():
    distance = metrics.mel_distance(Audio(NOISE[0], 16000), Audio(NOISE[0] / 2, 16000))
    assert distance == pytest.approx(6.02, abs=0.01)


def test_stoi_ignores_a_codecs_padding():
    noisy = NOISE.sum(axis=0)
    found = metrics.stoi(Audio(NOISE[0], 16000), Audio(np.pad(noisy, (0, 500)), 16000))
    assert found == pytest.approx(pystoi.stoi(NOISE[0], noisy, 16000))


@pytest.mark.parametrize("samples", [NOISE[0, :100], np.pad(NOISE[0, :2000], 9000)])
def test_too_little_speech_has_no_stoi(samples):
    assert metrics.stoi(Audio(samples, 16000), Audio(samples, 16000)) is None
