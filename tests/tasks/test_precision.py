"""bfloat16 and int8 stay close to float32, and are not float32 under another name."""

import gc
import json

import jax
import numpy as np
import pytest

import sonax

LOWER = ["bfloat16", "int8"]


def bytes_on_device(dtype):
    gc.collect()
    return sum(array.nbytes for array in jax.live_arrays() if array.dtype == dtype)


@pytest.mark.parametrize("precision", LOWER)
def test_whisper_writes_what_transformers_does_in_float32(precision, golden, sample_clips):
    before = bytes_on_device(precision)
    whisper = sonax.load("openai/whisper-tiny", precision=precision)
    text = whisper.transcribe(sample_clips[0], language="en").text
    assert text == json.loads((golden / "whisper.json").read_text())["texts"][0]
    feed_forward_weights = 8 * 2 * 384 * 1536  # eight layers of two matrices
    assert bytes_on_device(precision) - before >= feed_forward_weights


def speak(precision):
    speech = sonax.load(precision=precision).generate("We live here.", temperature=0, attempts=1)
    return np.array([(word.start, word.end) for word in speech.words]), speech.codes[:2, :4]


@pytest.fixture(scope="module")
def exact():
    return speak("float32")


@pytest.mark.parametrize("precision", LOWER)
def test_a_voice_keeps_its_timing_and_its_first_codes(precision, exact):
    """Word times are continuous, so they show the rounding. Codes part ways for good after the first near tie."""
    seconds, codes = speak(precision)
    assert 1e-5 < abs(seconds - exact[0]).max() < 0.01
    assert (codes == exact[1]).mean() > 0.9
