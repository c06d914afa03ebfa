import numpy as np
import pytest

from sonax.codecs import layouts

LENGTHS = [0, 1, 7, 23, 24, 25, 61, 200, 33, 34, 35, 36]
CLIPS = [np.random.default_rng(length).normal(size=length) for length in LENGTHS]


def smoothed(clip, taps):
    return np.convolve(np.pad(clip, taps), np.ones(taps), "same")[taps:-taps]


def test_windows_give_what_the_whole_clip_would():
    def run(rows, lengths):
        assert rows.shape in ((1, 18), (1, 36))
        return smoothed(rows[0], 13)[None, ::3]

    for clip, result in zip(CLIPS, layouts.in_windows(run, CLIPS, steps=(3, 1), sizes=(2, 8), margin=2), strict=True):
        np.testing.assert_allclose(result, smoothed(clip, 13)[::3], atol=1e-12)


def test_rows_of_like_length_come_back_in_order():
    shapes = set()

    def run(rows, lengths):
        shapes.add(rows.shape)
        return rows * lengths[:, None]

    for clip, result in zip(CLIPS, layouts.by_length(run, CLIPS, batch_frames=256), strict=True):
        np.testing.assert_array_equal(result, clip * len(clip))
    assert shapes == {(1, 224), (4, 64), (1, 32)}


@pytest.mark.parametrize("frames", [None, 50])
def test_clips_on_a_tape_are_told_apart(frames):
    def play(tape, segments, positions):
        return smoothed(tape, 5) + positions + np.bincount(segments)[segments]

    for clip, result in zip(CLIPS, layouts.on_tapes(play, CLIPS, gap=2, frames=frames), strict=True):
        np.testing.assert_allclose(result, smoothed(clip, 5) + np.arange(len(clip)) + len(clip), atol=1e-12)
