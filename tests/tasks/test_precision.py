"""bfloat16 and int8 stay close to float32, and are not float32 under another name."""

import gc
import json

import jax
import numpy as np
import pytest
from flax import nnx

import sonax
from sonax.tuning.compiled import compiled
from sonax.tuning.precision import with_precision

LOWER = ["bfloat16", "int8"]


def bytes_on_device(dtype):
    gc.collect()
    return sum(array.nbytes for array in jax.live_arrays() if array.dtype == dtype)


@pytest.mark.parametrize("precision", LOWER)
@pytest.mark.slow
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
@pytest.mark.slow
def test_a_voice_keeps_its_timing_and_its_first_codes(precision, exact):
    """Word times are continuous, so they show the rounding. Codes part ways for good after the first near tie."""
    seconds, codes = speak(precision)
    assert 1e-5 < abs(seconds - exact[0]).max() < 0.01
    assert (codes == exact[1]).mean() > 0.9


@pytest.mark.parametrize(("precision", "rows"), [("float32", 1), ("int8", 1), ("bfloat16", 1), ("bfloat16", 3)])
def test_a_few_rows_times_a_large_kernel_are_exact_for_values_that_every_type_holds(precision, rows):
    rng, layers = np.random.default_rng(0), nnx.Dict(mlp=nnx.Dict(up=nnx.Linear(512, 2048, rngs=nnx.Rngs(0))))
    x, kernel = np.float32(rng.integers(-3, 4, (rows, 1, 512))), np.float32(rng.integers(-127, 128, (512, 2048)))
    kernel[0] = 127  # which makes int8's scale 1
    layers.mlp.up.kernel.set_value(jax.device_put(kernel))
    found = compiled(lambda layers, x: layers.mlp.up(x))(with_precision(layers, precision), x)
    np.testing.assert_allclose(found, (x @ kernel).astype(found.dtype), rtol=1e-6)
