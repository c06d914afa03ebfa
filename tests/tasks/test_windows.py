"""Finding speech, cutting it into windows, and timing words, with no recogniser."""

import io
import itertools
import json
import os
import threading

import numpy as np
import pytest

import sonax
from sonax.audio.io import read_stream
from sonax.decoding import ctc, warping
from sonax.tasks.speech_to_text import activity, timing, transcriber
from sonax.tasks.speech_to_text.windows import windows

RATE = 8000


def bursts(seed, count=40):
    """Sounds with digital silence between them. Each sample's size says where it is."""
    random = np.random.default_rng(seed)
    lengths = (np.stack([random.uniform(0.3, 4, count), random.choice([0.2, 0.4, 3, 20], count)], 1) * RATE).astype(int)
    sounding = np.tile([1, 0], count).repeat(lengths.ravel())
    places = np.arange(len(sounding))
    return (sounding * (-1) ** places * (0.5 + places / 2**23)).astype(np.float32)


def test_the_detector_matches_sileros_own_runtime(golden, sample_clips):
    clips = [clip.resample(16_000).samples for clip in sample_clips[:2]]
    blocks = np.array_split(np.concatenate([clip / abs(clip).max() for clip in clips]), 7)
    found = np.concatenate([odds for _, odds in activity.speech_odds(blocks, 16_000, activity.detector())])[::4]
    expected = json.loads((golden / "openai_whisper.json").read_text())["speech_odds"]
    np.testing.assert_allclose(found[: len(expected)], expected, atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_windows_hold_every_sound_once_and_know_where_it_was(seed):
    samples = bursts(seed)
    found = list(windows(np.array_split(samples, 9), RATE, 10, None))
    kept = np.concatenate([window.samples for window in found])
    assert np.array_equal(kept[kept != 0], samples[samples != 0]) and len(kept) < (samples != 0).sum() + 40 * 0.6 * RATE
    for window in found:
        assert window.seconds <= 10 and window.samples[-1] == 0
        at = np.flatnonzero(window.samples)[-1]
        start, _ = window.in_recording(at / RATE, window.seconds)
        assert start == pytest.approx((abs(window.samples[at]) - 0.5) * 2**23 / RATE, abs=1e-3)


@pytest.mark.parametrize("lead", [1, 777, 12 * RATE + 5])
def test_silence_before_a_recording_only_moves_its_times(lead):
    plain, moved = (list(windows([np.pad(bursts(0, 12), (n, 0))], RATE, 10, None)) for n in (0, lead))
    for before, after in zip(plain, moved, strict=True):
        assert np.array_equal(before.samples, after.samples)
        np.testing.assert_allclose(after.origins_F - before.origins_F, lead / RATE)


def test_a_short_clip_is_passed_on_as_it_is():
    sound = np.resize(np.float32([1, -1]), 3001)
    clip = np.concatenate([np.zeros(900), sound, np.zeros(14_000), sound, np.zeros(5000)], dtype=np.float32)
    (window,) = windows([clip], RATE, len(clip) / RATE, None)
    assert np.array_equal(window.samples, clip) and not window.long


def test_a_pipe_gives_windows_before_it_closes():
    content, (reading, writing) = sonax.Audio(bursts(1, 12), RATE).encode(".wav"), os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as pipe, os.fdopen(writing, "wb") as writer:
        (feeding := threading.Thread(target=writer.write, args=[content[:-RATE]])).start()
        rounds = transcriber._rounds(
            transcriber._live(transcriber._recording(pipe, RATE, 5, None)), itertools.repeat(99)
        )
        first = next(rounds)
        feeding.join()
        writer.write(content[-RATE:])
        writer.close()
        *heard, end = itertools.chain(first, *rounds)
    whole = list(windows(read_stream(io.BytesIO(content), RATE), RATE, 5, None))
    assert end.error is None and all(np.array_equal(a.samples, b.samples) for a, b in zip(heard, whole, strict=True))


def test_words_are_cut_at_spaces_or_between_characters_and_keep_out_of_pauses():
    sound = np.resize(np.float32([1, -1]), RATE)
    (window,) = windows([np.concatenate([sound, 0 * sound, sound])], RATE, 10, None)
    texts = [" Hel", " Hello", " Hello,", " Hello, \ufffd", " Hello, 世", " Hello, 世界", " Hello, 世界。"]
    edges = np.array([0, 0.4, 0.9, 1.6, 2.2, 2.5, 2.9, 3])
    times = timing.TokenTimes(edges[:-1], edges[1:], edges[:-1], np.array([0.2, 0.4, 0, 1, 1, 0.5, 0]))
    words = timing.words(texts, times, window)
    assert [(word.text, word.confidence) for word in words] == [(" Hello,", 0.3), (" 世", 1), ("界。", 0.5)]
    np.testing.assert_allclose([(word.start, word.end) for word in words], [(0, 1), (2, 2.5), (2.5, 2.9)], atol=0.01)


def test_warping_finds_the_best_of_all_paths():
    def paths(row, step):
        if row == step == 0:
            yield [(0, 0)]
        for before in {(row - 1, step), (row, step - 1), (row - 1, step - 1)}:
            yield from ([*path, (row, step)] for path in (paths(*before) if min(before) >= 0 else ()))

    for gains in np.random.default_rng(0).normal(size=(20, 4, 5)):
        best = max(paths(3, 4), key=lambda path, gains=gains: sum(gains[at] for at in path))
        assert warping.entries(gains).tolist() == [min(s for r, s in best if r == row) for row in range(4)]


def test_ctc_spans_are_those_of_the_likeliest_path():
    tokens = [1, 1, 2]
    fitting = [path for path in itertools.product(range(3), repeat=6) if ctc.collapse(np.array(path), 0) == tokens]
    for scores in np.random.default_rng(0).normal(size=(20, 6, 3)):
        best = max(fitting, key=lambda path, scores=scores: scores[range(6), path].sum())
        spelled = np.zeros(6, int)
        for token, start, stop in zip(
            tokens, *ctc.token_spans(scores[:, tokens], scores[:, 0], np.array(tokens)), strict=True
        ):
            spelled[start:stop] = token
        assert tuple(spelled) == best
