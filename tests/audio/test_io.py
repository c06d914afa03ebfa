import contextlib
import random
import socket
import struct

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
SUFFIXES = ["wav", "flac", "ogg", "opus", "mp3", "m4a", "webm"]


def encode(path, codec, pieces=((0, SWEEP),), rate=RATE, *, video=False, decoy=False, **options):
    """Writes (second, samples) pieces; perhaps beside a picture at 0 s, or after a track that is not the default."""
    with av.open(str(path), "w", options=options) as container:
        tracks = [(container.add_stream(codec, rate, layout="mono"), [(0, 0 * SWEEP)])] if decoy else []
        layout = "stereo" if pieces[0][1].ndim == 2 else "mono"
        tracks.append((container.add_stream(codec, rate, layout=layout), pieces))
        tracks[-1][0].disposition = av.stream.Disposition.default
        if video:
            pictures = container.add_stream("mpeg4", 5, width=16, height=16)
            container.mux(pictures.encode(av.VideoFrame(16, 16, "yuv420p")) + pictures.encode())
        for stream, spans in tracks:
            for second, samples in spans:
                frame = av.AudioFrame.from_ndarray(np.atleast_2d(samples), "fltp", layout)
                frame.rate, frame.pts = rate, round(second * rate)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    return path


def starts(audio, piece):
    """The seconds at which the audio matches a piece, which is at `RATE`."""
    samples = soxr.resample(audio.samples, audio.rate, RATE)
    match = np.fft.irfft(np.fft.rfft(samples, 1 << 19) * np.fft.rfft(piece, 1 << 19).conj()) / (piece @ piece)
    return sorted(set((np.flatnonzero(match[: len(samples)] > 0.8) / RATE).round(1).tolist()))


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweeps é")
    for suffix in "wav", "flac", "ogg", "mp3":
        soundfile.write(folder / f"a.{suffix}", SWEEP, RATE)
    soundfile.write(folder / "a.opus", SWEEP, RATE, "OPUS", format="OGG")
    encode(folder / "a.m4a", "aac", movflags="faststart")
    encode(folder / "a.webm", "libopus")
    return {suffix: folder / f"a.{suffix}" for suffix in SUFFIXES}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_the_signal(sweeps, suffix):
    audio = read_audio(sweeps[suffix])
    assert audio.rate == (48000 if suffix == "webm" else RATE)
    audio = audio.resample(RATE)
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


@pytest.mark.parametrize(
    ("name", "seconds"),
    {
        "firefox.webm": 6.83,
        "no-eos.ogg": 3.36,
        "chained.opus": 6.81,
        "flac-in.oga": 3.36,
        "sizes-zero.wav": 3.36,
        "data-size-is-file-size.wav": 3.36,
        "rate-change.mp3": 6.88,  # MP3 pads each of the two
        "junk-between-frames.mp3": 6.95,
        "antiphase.wav": 3.36,
        "late-audio.mkv": 8.36,
    }.items(),
)
def test_recordings_as_devices_leave_them(shared, name, seconds):
    audio = read_audio(shared / "cases" / "audio" / name)
    assert audio.seconds == pytest.approx(seconds, abs=0.05) and audio.samples[-2 * audio.rate :].std() > 0.005


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.mov", "a.ts"])
def test_sound_keeps_its_time_in_a_video(tmp_path, name):
    first, second = SWEEP[:24576], SWEEP[-24576:]
    audio = read_audio(encode(tmp_path / name, "aac", [(2, first), (5, second)], video=True))
    assert (starts(audio, first), starts(audio, second)) == ([2], [5])


@pytest.mark.parametrize(("name", "options"), [("a.opus", {"page_duration": "1"}), ("a.webm", {})])
def test_a_gap_is_silence_unless_the_clock_was_reset(tmp_path, name, options):
    for later, heard in (5, 5), (90_000, 1.2):
        pieces = [(0, SWEEP[:28800]), (later, SWEEP[28800:])]
        assert starts(read_audio(encode(tmp_path / name, "libopus", pieces, **options)), SWEEP[-RATE:]) == [heard + 0.8]


@pytest.mark.parametrize(("suffix", "codec"), [("ogg", "libopus"), ("flac", "flac"), ("mp3", "mp3"), ("aac", "aac")])
def test_joined_files_may_differ_in_rate_and_channels(tmp_path, suffix, codec):
    stereo = np.tile(soxr.resample(SWEEP, RATE, 48000), (2, 1))
    halves = encode(tmp_path / f"a.{suffix}", codec), encode(tmp_path / f"b.{suffix}", codec, [(0, stereo)], 48000)
    (path := tmp_path / "joined").write_bytes(b"".join(half.read_bytes() for half in halves))
    audio = read_audio(path)
    assert starts(audio, SWEEP) == pytest.approx([0, 3], abs=0.11) and audio.seconds == pytest.approx(6, abs=0.15)
    np.testing.assert_array_equal(Recording(path).cut(4, 1).samples, audio.samples[4 * RATE : 5 * RATE])
    assert sum(map(len, read_blocks(path, 8000))) / 8000 == pytest.approx(audio.seconds, abs=0.001)


def test_the_default_track_is_read(tmp_path):
    assert starts(read_audio(encode(tmp_path / "a.mkv", "flac", decoy=True)), SWEEP) == [0]


def test_a_webm_may_overstate_its_length(sweeps):
    before, _, after = sweeps["webm"].read_bytes().partition(b"\x44\x89\x88")  # the Duration element
    assert decode_audio(before + b"\x44\x89\x88" + struct.pack(">d", 9000) + after[8:]).seconds == 3


@pytest.mark.parametrize(
    ("name", "codec"), [("a.oga", "flac"), ("a.aac", "aac"), ("a.wv", "wavpack"), ("a.w64", "pcm_s16le")]
)
def test_what_comes_before_a_cut_is_streamed(tmp_path, name, codec):
    content = encode(path := tmp_path / name, codec).read_bytes()
    path.write_bytes(content[: len(content) * 4 // 5])
    blocks = []
    with pytest.raises(InputError, match="truncated"):
        blocks.extend(read_blocks(path, RATE))
    assert sum(map(len, blocks)) > RATE


def test_a_channel_that_turns_over_half_way_cancels_nothing(tmp_path):
    long = np.tile(SWEEP, 10)
    soundfile.write(
        path := tmp_path / "a.wav", np.stack([long, np.repeat([1, -1], 15 * RATE) * long], 1), RATE, "FLOAT"
    )
    np.testing.assert_array_equal(read_audio(path).samples, long)
    np.testing.assert_array_equal(np.concatenate(list(read_blocks(path, RATE))), long)
    np.testing.assert_array_equal(Recording(path).cut(14.5, 1).samples, long[348_000:372_000])


def test_a_playlist_opens_no_other_file_and_no_url(sweeps, monkeypatch):
    monkeypatch.chdir(sweeps["mp3"].parent)
    with socket.create_server(("127.0.0.1", 0)) as server:
        for target in "a.mp3", f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3":
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n"
            for playlist in hls, f"ffconcat version 1.0\nfile {target}\n":
                with pytest.raises(InputError, match="not a known"):
                    decode_audio(playlist.encode())
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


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


@pytest.mark.parametrize("suffix", SUFFIXES[:-1])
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
