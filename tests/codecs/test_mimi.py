import collections

import numpy as np
import pytest

import sonax
from sonax.audio.io import read_audio
from sonax.codecs import codec_tensors
from sonax.codecs.mimi import Mimi
from sonax.tuning import rounding, target


@pytest.fixture(scope="module")
def mimi():
    return sonax.load_codec("kyutai/mimi", codebooks=8)


@pytest.fixture(scope="module")
def expected(golden):
    return np.load(golden / "mimi.npz")


def check(mimi, expected, name, samples, rate):
    codes = mimi.encode(samples, rate)
    assert codes.shape == expected[f"{name}_codes"].shape
    assert (codes == expected[f"{name}_codes"]).mean() >= 0.99
    decoded = mimi.decode(expected[f"{name}_codes"])
    assert decoded.rate == 24_000
    np.testing.assert_allclose(decoded.samples[::53], expected[f"{name}_audio"], atol=1e-4)


def test_matches_transformers_within_and_past_the_attention_window(mimi, expected, sample_clips):
    long = np.concatenate([clip.samples for clip in sample_clips[:4]])
    assert len(long) > 10 * 24_000
    check(mimi, expected, "short", sample_clips[0].samples, 24_000)
    check(mimi, expected, "long", long, 24_000)


@pytest.mark.slow
def test_matches_transformers_on_a_long_real_clip(mimi, expected, shared):
    audio = read_audio(next(shared.glob(f"speech/librispeech/*/*/*/{expected['real_name']}")))
    assert audio.seconds > 10
    check(mimi, expected, "real", audio.samples, audio.rate)


@pytest.mark.slow
def test_a_clip_is_the_same_alone_and_in_a_batch(mimi, sample_clips):
    clips = [sample_clips[0].samples, sample_clips[1].samples[:500], sample_clips[2].samples[9000:40_000]]
    codes = mimi.encode(clips, 24_000)
    for clip, together, decoded in zip(clips, codes, mimi.decode(codes), strict=True):
        np.testing.assert_array_equal(mimi.encode(clip, 24_000), together)
        np.testing.assert_allclose(mimi.decode(together).samples, decoded.samples, atol=1e-5)


@pytest.mark.slow
def test_streaming_equals_transformers_whole_clip(mimi, expected):
    chunks = list(mimi.stream(np.split(expected["long_codes"], [1, 4, 9, 10, 50, 131])))
    assert len(chunks) > 4
    np.testing.assert_allclose(np.concatenate([c.samples for c in chunks])[::53], expected["long_audio"], atol=1e-4)


def test_rounded_decoding_is_within_2_percent_of_transformers(expected, monkeypatch):
    monkeypatch.setattr(rounding, "pays", lambda: True)
    wanted = expected["short_audio"][: 16 * 1920 // 53]
    found = (
        sonax.load_codec("kyutai/mimi").approximate(distilled=False).decode(expected["short_codes"][:16]).samples[::53]
    )
    assert 1e-4 < (found[: len(wanted)] - wanted).std() / wanted.std() < 0.02


@pytest.mark.parametrize("coded", [0, 1, 3, 8])
def test_frames_that_are_part_codes_and_part_latent_decode_as_transformers_does(mimi, expected, coded):
    frames = mimi.split(codes := expected["short_codes"][:4], coded)
    assert frames.shape == (4, coded + 512) and (frames[:, :coded] == codes[:, :coded]).all()
    found = mimi.decode(frames).samples[::53]
    np.testing.assert_allclose(found, expected["short_audio"][: len(found)], atol=1e-4)


@pytest.mark.parametrize("count", [1, 32])
@pytest.mark.slow
def test_other_numbers_of_codebooks_share_the_first_ones(count, expected, sample_clips):
    codes = sonax.load_codec("kyutai/mimi", count).encode(sample_clips[0].samples[: 4 * 1920], 24_000)
    assert codes.shape == (4, count)
    np.testing.assert_array_equal(codes[:, :8], expected["short_codes"][:4, :count])


@pytest.mark.parametrize("codes", [np.zeros((3, 7), int), np.full((3, 8), 2048), np.zeros((3, 8)), np.full((1, 8), -1)])
def test_wrong_codes_are_refused(mimi, codes):
    with pytest.raises(sonax.InputError, match="codes must"):
        mimi.decode(codes)


@pytest.mark.slow
def test_an_accelerators_batched_rows_match_transformers(expected, sample_clips):
    with target.tracing_for("other"):
        plain = sonax.load_codec("kyutai/mimi", codebooks=8)
        wanted = [expected["short_codes"][:frames] for frames in (3, 2)]
        codes = plain.encode([sample_clips[0].samples[: 1920 * len(each)] for each in wanted], 24_000)
        decoded = plain.decode([plain.latent(each) for each in wanted])
    for found, audio, each in zip(codes, decoded, wanted, strict=True):
        np.testing.assert_array_equal(found, each)
        np.testing.assert_allclose(audio.samples[::53], expected["short_audio"][: len(audio.samples[::53])], atol=1e-4)


@pytest.mark.slow
def test_the_distilled_tail_is_near_transformers_whole_streamed_and_in_a_batch(mimi, expected):
    fast, codes, wanted = mimi.approximate(rounded=False), expected["long_codes"], expected["long_audio"]
    whole, short = (audio.samples for audio in fast.decode([codes, codes[:5]]))
    assert 1e-3 < (whole[::53] - wanted).std() / wanted.std() < 0.1
    streamed = np.concatenate([chunk.samples for chunk in fast.stream(np.split(codes, [1, 9, 50]))])
    np.testing.assert_allclose(streamed, whole, atol=1e-4)
    np.testing.assert_allclose(fast.decode(codes[:5]).samples, short, atol=1e-4)
    np.testing.assert_allclose(short, whole[: len(short)], atol=1e-4)


def test_a_fine_tuned_mimi_keeps_its_own_last_layers(expected):
    raw, tensors = codec_tensors("kyutai/mimi")
    last = {name: 2 * tensors[name] for name in ("decoder.layers.14.conv.weight", "decoder.layers.14.conv.bias")}
    louder = Mimi(raw, collections.ChainMap(last, tensors), 8).approximate(rounded=False)
    found = louder.decode(expected["short_codes"][:4]).samples[::53]
    np.testing.assert_allclose(found, 2 * expected["short_audio"][: len(found)], atol=1e-4)
