import contextlib
import random

import av
import numpy as np
import pytest
import soundfile
import soxr

from sonax.audio.io import Recording, decode_audio, read_audio, read_blocks
from sonax.errors import InputError

RATE = 24000
SECONDS_T = np.arange(3 * RATE) / RATE
SWEEP = (0.4 * np.sin(2 * np.pi * (200 + 150 * SECONDS_T) * SECONDS_T)).astype(np.float32)
SUFFIXES = ["wav", "flac", "ogg", "opus", "mp3", "m4a"]


def encode(path, codec, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(SWEEP[None], "fltp", "mono")
        frame.rate, frame.pts = RATE, 0
        container.mux(stream.encode(frame) + stream.encode())


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweeps é")
    for suffix in "wav", "flac", "ogg", "mp3":
        soundfile.write(folder / f"a.{suffix}", SWEEP, RATE)
    soundfile.write(folder / "a.opus", SWEEP, RATE, "OPUS", format="OGG")
    encode(folder / "a.m4a", "aac", movflags="faststart")
    return {suffix: folder / f"a.{suffix}" for suffix in SUFFIXES}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_the_signal(sweeps, suffix):
    audio = read_audio(sweeps[suffix])
    assert audio.rate == RATE
    assert len(audio.samples) - len(SWEEP) in range(1024 if suffix == "m4a" else 1)
    assert np.abs(audio.samples[: len(SWEEP)] - SWEEP).mean() < 0.02


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"])
def test_any_depth_with_a_silent_channel(tmp_path, subtype):
    soundfile.write(tmp_path / "a.wav", np.stack([0 * SWEEP, SWEEP], 1), RATE, subtype)
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav").samples, SWEEP / 2, atol=0.01)
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav", channel=1).samples, SWEEP, atol=0.02)


@pytest.mark.parametrize("claimed_frames", [30, 9000])
def test_an_mp3_header_that_lies_is_not_believed(sweeps, claimed_frames):
    content = bytearray(sweeps["mp3"].read_bytes())
    count = content.index(b"Xing") + 8
    content[count : count + 4] = claimed_frames.to_bytes(4, "big")
    assert decode_audio(bytes(content)).seconds == pytest.approx(3, abs=0.06)


@pytest.mark.parametrize("tag", [b"TAG" + b"\xe9" * 125, b"APETAGEX" + bytes(24), bytes(700)])
def test_an_mp3_may_end_in_tags_or_padding(sweeps, tag):
    assert decode_audio(sweeps["mp3"].read_bytes() + tag).seconds == pytest.approx(3, abs=0.01)


def test_files_written_to_a_pipe_state_no_length(sweeps):
    wav = bytearray(sweeps["wav"].read_bytes())
    wav[4:8] = wav[40:44] = b"\xff" * 4
    flac = bytearray(sweeps["flac"].read_bytes())
    flac[22:26] = bytes(4)
    assert decode_audio(bytes(wav)).seconds == decode_audio(bytes(flac)).seconds == 3


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_file_is_called_truncated(sweeps, tmp_path, suffix):
    content = sweeps[suffix].read_bytes()
    (tmp_path / "cut").write_bytes(content[: len(content) * 4 // 5])
    with pytest.raises(InputError, match="cut: .*truncated"):
        read_audio(tmp_path / "cut")


def test_each_fault_has_its_own_cause(tmp_path):
    (tmp_path / "zero.wav").touch()
    (tmp_path / "page.wav").write_text("<html>Not found</html>")
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile nan.wav\n")
    soundfile.write(tmp_path / "header.wav", np.zeros(0), RATE)
    soundfile.write(tmp_path / "nan.wav", np.array([0, np.nan]), RATE, "FLOAT")
    causes = {"zero": "0 bytes", "page": "not a known", "list": "not a known", "header": "no samples"}
    for name, cause in (causes | {"nan": "non-finite", "absent": "no such file"}).items():
        with pytest.raises(InputError, match=f"{name}.wav: .*{cause}"):
            read_audio(tmp_path / f"{name}.wav")


def test_streaming_equals_resampling_the_whole(tmp_path):
    long = np.tile(SWEEP, 20)
    soundfile.write(tmp_path / "a.wav", long, RATE, "FLOAT")
    blocks = list(read_blocks(tmp_path / "a.wav", 16000))
    assert max(map(len, blocks)) < 30 * 16000
    np.testing.assert_allclose(np.concatenate(blocks), soxr.resample(long, RATE, 16000), atol=1e-5)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_cuts_in_any_order_equal_slices_of_the_whole(sweeps, suffix):
    whole, recording = read_audio(sweeps[suffix]).samples, Recording(sweeps[suffix])
    np.testing.assert_array_equal(recording.cut(2, None).samples, whole[48000:])
    np.testing.assert_array_equal(recording.cut(0.5, 0.25).samples, whole[12000:18000])
    with pytest.raises(InputError, match="from 2 to 4 s but the audio lasts 3"):
        recording.cut(2, 2)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_damaged_bytes_raise_only_input_errors(sweeps, suffix):
    chance = random.Random(0)
    for _ in range(40):
        content = bytearray(sweeps[suffix].read_bytes())
        for _ in range(3):
            content[chance.randrange(chance.choice([64, 1000, len(content)]))] = chance.randrange(256)
        with contextlib.suppress(InputError):
            assert np.isfinite(decode_audio(bytes(content)).samples).all()
