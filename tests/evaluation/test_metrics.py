import re

import numpy as np
import pystoi
import pytest
from hypothesis import given, strategies

from sonax.audio.wave import Audio
from sonax.evaluation import metrics

NOISE = np.random.default_rng(0).normal(0, 0.1, (2, 16000)).astype(np.float32)


@given(strategies.text(strategies.characters(max_codepoint=127)))
def test_the_basic_normaliser_on_ascii(text):
    assert metrics.basic(text) == " ".join(re.sub(r"[^a-z0-9' ]", " ", text.lower()).split())


def test_the_basic_normaliser_keeps_every_script():
    assert metrics.basic("नमस्ते। 你好，Cafe\u0301!") == "नमस्ते 你好 café"


def test_the_interval_matches_the_binomial():
    statistics_NS = np.array([[1, 1], [0, 1]] * 200)  # 50 +- 1.96 * sqrt(0.25 / 400) * 100
    wer = metrics.metric("wer")
    assert metrics.interval(wer, statistics_NS) == pytest.approx((45.1, 54.9), abs=0.6)
    assert metrics.interval(wer, statistics_NS, 1) == metrics.interval(wer, statistics_NS, 1)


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
