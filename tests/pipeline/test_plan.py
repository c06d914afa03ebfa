import itertools
import math

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from sonax.errors import InputError
from sonax.pipeline.plan import bucketed, consecutive, packed

CONSTRUCTORS = {
    "bucketed": lambda *data, **options: bucketed(*data, frames_per_batch=200, max_shapes=3, **options),
    "packed": lambda *data, **options: packed(*data, frames_per_batch=200, row_frames=40, **options),
    "consecutive": lambda *data, **options: consecutive(*data, batch_size=7, **options),
}


def epoch(plan, number):
    return [plan.batch(number * plan.steps_per_epoch + step) for step in range(plan.steps_per_epoch)]


def members(batches):
    return [int(example) for batch in batches for row in batch.rows for example in row]


def speech_lengths(count):
    rng = np.random.default_rng(0)
    frames = rng.integers(15, 80, count)
    return np.stack([frames, (frames * rng.normal(1.2, 0.2, count)).astype(int)], 1)


@pytest.mark.parametrize("name", CONSTRUCTORS)
@given(st.lists(st.tuples(st.integers(1, 60), st.integers(0, 20)), min_size=1, max_size=60), st.integers(1, 4))
def test_every_example_fits_once_an_epoch(name, lengths, row_multiple):
    lengths, examples = np.array(lengths), 5 + 3 * np.arange(len(lengths))
    plan = CONSTRUCTORS[name](examples, lengths, row_multiple=row_multiple)
    for number in (0, 3):
        batches = epoch(plan, number)
        assert sorted(members(batches)) == examples.tolist()
        for batch in batches:
            assert batch.epoch == number and len(batch.rows) % row_multiple == 0 and members([batch])
            assert all((lengths[(row - 5) // 3].sum(0) <= batch.shape).all() for row in batch.rows)
            if name != "consecutive":
                assert (len(batch.rows), *batch.shape) in plan.shapes
                assert len(batch.rows) * batch.shape[0] <= 200 or len(batch.rows) == row_multiple
    cells = sum(len(batch.rows) * batch.shape[0] for batch in epoch(plan, 0))
    assert plan.padding_share == pytest.approx(1 - lengths[:, 0].sum() / cells)
    assert len(plan.shapes) <= {"bucketed": 3, "packed": 1}.get(name, math.inf)


@pytest.mark.parametrize("name", CONSTRUCTORS)
def test_a_batch_depends_on_seed_and_step_alone(name):
    data = np.arange(200), speech_lengths(200)
    walked, resumed, other = (CONSTRUCTORS[name](*data, seed=seed) for seed in (1, 1, 2))
    epochs = [members(epoch(walked, number)) for number in (0, 1, 10**9)]
    assert members(epoch(resumed, 10**9)) == epochs[2]
    assert epochs[0] != epochs[1]
    assert members(epoch(other, 0)) != epochs[0]


def test_buckets_equal_exhaustive_search():
    lengths = np.array([100, 110, 300, 320, 330, 700, 710, 900, 1500, 1520])
    plan = bucketed(np.arange(10), lengths, frames_per_batch=7000, max_shapes=3)
    best = min(
        sum(len(part) * part[-1] for part in np.split(lengths, cuts))
        for cuts in itertools.combinations(range(1, 10), 2)
    )
    assert sum(rows * length for rows, length in plan.shapes) == best


@pytest.mark.parametrize("row_multiple", [1, 8])
@pytest.mark.parametrize("budget", [10_000, 40_000])
def test_librispeech_padding(shared, budget, row_multiple):
    frames = [soundfile.info(path).frames // 160 for path in shared.glob("speech/librispeech/train/*/*/*.flac")]
    plan = bucketed(np.arange(307), np.array(frames), frames_per_batch=budget, row_multiple=row_multiple)
    assert plan.padding_share < 0.08 and len(plan.shapes) <= 8


def test_packing_is_tight_in_every_column():
    lengths = speech_lengths(5000)
    plan = packed(np.arange(5000), lengths, frames_per_batch=2048, row_frames=256)
    ((rows, *shape),) = plan.shapes
    assert max(1 - lengths.sum(0) / (plan.steps_per_epoch * rows * np.array(shape))) < 0.04


@pytest.mark.parametrize("name", ["bucketed", "consecutive"])
def test_sorted_orders(name):
    lengths = speech_lengths(100)
    ascending = sorted(range(100), key=lambda i: lengths[i, 0])
    sortagrad = CONSTRUCTORS[name](np.arange(100), lengths, sortagrad=True)
    assert members(epoch(sortagrad, 0)) == ascending != members(epoch(sortagrad, 1))
    assert members(epoch(CONSTRUCTORS[name](np.arange(100), lengths, shuffle=False), 2)) == ascending


@pytest.mark.parametrize("name", ["bucketed", "consecutive"])
def test_alpha_evens_out_shares_of_frames(name):
    # Shares 0.9 and 0.1 have roots in the ratio 3 to 1, so q/p is 0.75/0.9 and 0.25/0.1.
    frames = np.concatenate([np.tile([5, 10, 15], 30), [10, 15, 20, 25, 30]])
    lengths = np.stack([frames, np.random.default_rng(0).integers(1, 30, 95)], 1)
    plan = CONSTRUCTORS[name](np.arange(95), lengths, groups=np.repeat(["en", "cy"], [90, 5]), alpha=0.5)
    uses = np.stack([np.bincount(members(epoch(plan, number)), minlength=95) for number in range(20)])
    assert set(uses[:, :90].sum(1)) == {75} and set(uses[:, :90].flat) == {0, 1}
    assert set(uses[:, 90:].sum(1)) == {13} and set(uses[:, 90:].flat) == {2, 3}
    assert uses.sum(0).all()
    for batch in map(plan.batch, range(20 * plan.steps_per_epoch)):
        assert (lengths[members([batch])] <= batch.shape).all()


def test_bad_requests():
    with pytest.raises(InputError, match="no examples"):
        bucketed([], np.zeros((0, 2)), frames_per_batch=10)
    with pytest.raises(InputError, match="max_shapes must be positive"):
        bucketed([0], [[3]], frames_per_batch=10, max_shapes=0)
