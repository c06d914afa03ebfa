import numpy as np
import pytest

from sonax.audio.specaugment import SpecAugment, policy
from sonax.errors import InputError


@pytest.mark.parametrize(
    ("name", "frames", "count", "time_bound", "freq_bound"),
    [("lb", 500, 1, 100, 27), ("ld", 40, 2, 40, 27), ("sm", 104, 2, 20, 15), ("ss", 500, 2, 70, 27)],
)
def test_masks_cover_exactly_their_range(name, frames, count, time_bound, freq_bound):
    rng = np.random.default_rng(0)
    times, bands = zip(*(policy(name).draw(rng, frames, 80) for _ in range(4000)), strict=True)
    for drawn, bound, size in [(times, time_bound, frames), (bands, freq_bound, 80)]:
        assert {len(masks) for masks in drawn} == {count}
        masks = [mask for masks in drawn for mask in masks]
        assert {mask.stop - mask.start for mask in masks} == set(range(bound))
        assert (min(mask.start for mask in masks), max(mask.stop for mask in masks)) == (0, size - 1)


def test_narrow_features_pass_unchanged():
    assert policy("lb").draw(np.random.default_rng(0), 200, 26) == ([], [])


@pytest.mark.parametrize(("value", "fill"), [(None, 3), (-1.0, -1)])
def test_fill(value, fill):
    features, mask = np.array([[1.0, 2], [4, 5], [0, 0]]), np.array([[1.0], [1], [0]])
    hidden = np.array([[False], [True], [False]]), np.array([[False, True]])
    assert SpecAugment(mask_value=value).apply(features, mask, *hidden, np).tolist() == [
        [1, fill],
        [fill, fill],
        [0, 0],
    ]


def test_unknown_policy():
    with pytest.raises(InputError, match="unknown SpecAugment policy 'lbb'"):
        policy("lbb")
