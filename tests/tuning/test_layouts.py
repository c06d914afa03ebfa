import contextlib

import numpy as np
import pytest

from sonax.tuning import layouts, target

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


@pytest.mark.parametrize("device", [contextlib.nullcontext, lambda: target.tracing_for("other")])
@pytest.mark.parametrize("frames", [None, 50])
def test_packed_clips_are_told_apart(frames, device):
    def run(rows, span):
        return np.stack([smoothed(x, 5) + at + np.bincount(own)[own] for x, own, at in zip(rows, *span, strict=True)])

    with device():
        results = layouts.packed(run, CLIPS, gap=2, frames=frames)
    for clip, result in zip(CLIPS, results, strict=True):
        np.testing.assert_allclose(result, smoothed(clip, 5) + np.arange(len(clip)) + len(clip), atol=1e-12)


def test_an_accelerator_takes_rows_of_one_shape_together():
    rows, sizes = [(np.full(length, number), number) for number, length in enumerate([3, 5, 3, 3, 5])], []
    with target.tracing_for("other"):
        found = layouts.each_row(lambda x, n: sizes.append(len(x)) or {"sum": x.sum(1) + n}, rows, batch=4)
    assert [row["sum"].tolist() for row in found] == [[0], [6], [8], [12], [24]] and sizes == [4, 4]
