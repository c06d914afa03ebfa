import io
import wave

import numpy as np
import pytest

from sonax.audio.wave import Audio, mono
from sonax.errors import InputError


def test_saving_clips_peaks_instead_of_wrapping(tmp_path):
    audio = Audio(np.array([0, 0.5, 1, 1.5, -1, -3], np.float32), 8000)
    audio.save(tmp_path / "new" / "a.wav")
    content = (tmp_path / "new" / "a.wav").read_bytes()
    with wave.open(io.BytesIO(content)) as file:
        assert (file.getframerate(), file.getsampwidth()) == (8000, 2)
        assert np.frombuffer(file.readframes(9), "<i2").tolist() == [0, 16384, 32767, 32767, -32768, -32768]
    assert content == audio.wav_bytes()


def test_an_unknown_suffix_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="did you mean '.wav'"):
        Audio(np.zeros(9, np.float32), 8000).save(tmp_path / "a.wave")
    assert not list(tmp_path.iterdir())


def test_resampling_keeps_pitch_and_length():
    def tone(rate):
        return np.sin(2 * np.pi * 440 * np.arange(rate) / rate).astype(np.float32)

    resampled = Audio(tone(22050), 22050).resample(16000)
    assert resampled.seconds == 1
    np.testing.assert_allclose(resampled.samples[200:-200], tone(16000)[200:-200], atol=1e-3)


@pytest.mark.parametrize(
    "samples",
    [
        [0.5, 0, -1],
        np.array([192, 128, 0], np.uint8),
        np.array([2**30, 0, -(2**31)], np.int32),
        [[1.0, 0], [0, 0], [-1, -1]],
        [[1.0, 0, -1], [0, 0, -1]],
    ],
)
def test_mono_scales_and_mixes(samples):
    audio = mono(samples, 8000)
    assert audio.samples.dtype == np.float32
    assert audio.samples.tolist() == [0.5, 0, -1]


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        ([], 8000, "empty"),
        ([0.0, np.nan], 8000, "non-finite"),
        (np.zeros((100, 80)), 8000, "shape"),
        (np.zeros(4, np.int64), 8000, "int64"),
        ([0.0], 16, "sample rate"),
    ],
)
def test_mono_refuses(samples, rate, cause):
    with pytest.raises(InputError, match=cause):
        mono(samples, rate)
