import io
import resource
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
    assert content == audio.encode(".wav")


def test_an_unknown_suffix_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="did you mean '.wav'"):
        Audio(np.zeros(9, np.float32), 8000).save(tmp_path / "a.wave")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
@pytest.mark.parametrize("samples", [3000, 200_000])
def test_a_failed_write_is_explained_and_keeps_the_old_file(tmp_path, suffix, samples):
    (path := tmp_path / f"a.{suffix}").write_bytes(b"old")
    audio, limits = (
        mono(np.random.default_rng(0).uniform(-1, 1, samples), 16000),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    with pytest.raises(InputError, match=f"a.{suffix}: cannot write.*too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
        try:
            audio.save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("gains", "offset", "gain"), [((1, -1), 0, 1), ((0.8, -1), 0.3, 0.9), ((1, 1, -1, -1), 0, 1), ((1, -0.2), 0, 0.4)]
)
def test_channels_that_would_cancel_are_turned_over(gains, offset, gain):
    tone = 0.2 * np.sin(np.arange(20_000) / 3)
    channels = np.outer(gains, tone) + offset
    for samples in channels, channels.T:
        np.testing.assert_allclose(mono(samples, 8000).samples, gain * tone, atol=1e-6)


def test_unrelated_channels_and_offsets_are_averaged():
    for samples in np.random.default_rng(0).uniform(-1, 1, (20_000, 2)), np.full((20_000, 2), [0.3, -0.2]):
        np.testing.assert_allclose(mono(samples, 8000).samples, samples.mean(1), atol=1e-6)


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
