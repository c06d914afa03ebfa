import numpy as np
import pytest
import soundfile
import soxr

from sonax.audio import features
from sonax.audio.features import FeatureConfig, extract, fbank
from sonax.errors import InputError

KINDS = ["fbank", "linear", "logmel"]


@pytest.fixture(scope="module")
def peers(golden):
    return dict(np.load(golden / "features.npz"))


def plain_fbank(samples, rate):
    """Kaldi's steps one by one, in float64."""
    window, stride = rate * 25 // 1000, rate // 100
    frames = np.lib.stride_tricks.sliding_window_view(samples * 32768.0, window)[::stride]
    frames = frames - frames.mean(1, keepdims=True)
    frames = frames - 0.97 * np.concatenate([frames[:, :1], frames[:, :-1]], 1)
    size = 1 << (window - 1).bit_length()
    power = abs(np.fft.rfft(frames * np.hanning(window) ** 0.85, size)) ** 2
    mels = np.log(1 + np.arange(size // 2 + 1) * rate / size / 700)
    corners, step = np.linspace(np.log(1 + 20 / 700), mels[-1], 82, retstep=True)
    filters = np.maximum(1 - abs(mels[:, None] - corners[1:-1]) / step, 0)
    return np.log(np.maximum(power @ filters, 2.0**-23))


@pytest.mark.parametrize("rate", [8000, 16000, 22050])
def test_fbank_matches_kaldi_native_fbank(peers, rate):
    expected = peers[f"fbank_{rate}"]
    actual = fbank(peers["pcm"] / 32768, rate)
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, atol=5e-3)
    assert abs(actual - expected).mean() < 1e-4
    assert abs(plain_fbank(peers["pcm"] / 32768, rate) - expected).mean() < 1e-4


@pytest.mark.parametrize("rate", [8000, 16000, 22050])
def test_fbank_of_real_speech(shared, rate):
    samples, native = soundfile.read(min((shared / "speech/ljspeech/wavs").iterdir()))
    samples = soxr.resample(samples, native, rate)
    assert abs(fbank(samples, rate) - plain_fbank(samples, rate)).mean() < 1e-4


def test_fbank_of_a_constant_is_the_floor():
    np.testing.assert_allclose(fbank(np.full(800, 0.25), 16000), np.log(2.0**-23), rtol=1e-6)


@pytest.mark.parametrize("bins", [80, 128])
def test_logmel_matches_whisper(peers, bins):
    padded = np.pad(peers["pcm"] / 32768, (0, 480_000 - len(peers["pcm"])))
    [actual] = extract(FeatureConfig(kind="logmel", bins=bins), [padded])
    np.testing.assert_allclose(actual, peers[f"whisper_{bins}"], atol=2e-4)


@pytest.mark.parametrize(
    ("key", "options"),
    [
        *((f"{clip}_features", {}) for clip in "abcz"),
        ("a_features_max4000", {"max_frequency": 4000}),
        ("a_features_window25_stride15", {"window_ms": 25, "stride_ms": 15}),
    ],
)
def test_linear_matches_deepspeech2(shared, key, options):
    stored = np.load(shared / "golden/linear_spectrogram.npz")
    config = FeatureConfig(kind="linear", rate=int(stored[f"{key[0]}_rate"]), **options)
    [actual] = extract(config, [stored[f"{key[0]}_pcm"] / 32768])
    assert config.width == len(stored[key])
    np.testing.assert_allclose(actual.T, stored[key], atol=1e-3)


def test_linear_keeps_the_nyquist_row_and_one_frame_clips():
    assert extract(FeatureConfig(kind="linear", window_ms=30), [np.zeros(480)])[0].shape == (1, 241)


@pytest.mark.parametrize("kind", KINDS)
def test_clips_do_not_affect_each_other_or_compile_anew(kind):
    config, rng = FeatureConfig(kind=kind), np.random.default_rng(0)
    clips = [rng.normal(0, scale, n) for scale, n in [(0.3, 400), (1e-4, 200_001), (0.2, 559), (0.01, 31_234)]]
    compiled = features._block._cache_size()
    for clip, together in zip(clips, extract(config, clips), strict=True):
        assert together.shape == (config.frames(len(clip)), config.width)
        np.testing.assert_allclose(together, extract(config, [clip])[0], atol=2e-3)
    assert features._block._cache_size() <= compiled + 3
    assert extract(config, []) == []


def test_frame_counts():
    assert FeatureConfig().frames(np.array([0, 399, 400, 559, 560])).tolist() == [0, 0, 1, 1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "mfcc"}, "unknown feature kind"),
        ({"stride_ms": 30}, "not exceed window_ms"),
        ({"max_frequency": 8001}, "at most half the sample rate"),
        ({"bins": 0}, "bins must be positive"),
    ],
)
def test_bad_config(options, message):
    with pytest.raises(InputError, match=message):
        FeatureConfig(**options)


def test_a_clip_shorter_than_a_window_is_refused():
    with pytest.raises(InputError, match="399 samples are too few"):
        fbank(np.zeros(399), 16000)
