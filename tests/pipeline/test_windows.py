"""A corpus that is planned a window at a time, and the cache that its bytes pass through."""

import collections
import json
import random
import shutil
import threading

import numpy as np
import pytest
import safetensors.numpy

from sonax import threads
from sonax.corpus import catalogue, store
from sonax.corpus.cache import Cache
from sonax.errors import InputError
from sonax.pipeline import plan, windows
from sonax.pipeline.dataset import Batches

SHARDS, ROWS = 48, 40
PLANS = {
    "packed": lambda *data, **options: plan.packed(*data, frames_per_batch=1600, row_frames=200, **options),
    "bucketed": lambda *data, **options: plan.bucketed(*data, frames_per_batch=600, max_shapes=3, **options),
    "consecutive": lambda *data, **options: plan.consecutive(*data, batch_size=8, **options),
}
TRAIN = [number for number in range(SHARDS * ROWS) if number % 97 and number != 5]


def example(number):
    """Its codes all hold its number. Like a real corpus it is sorted: clips get longer, and speakers come in turn."""
    rng = np.random.default_rng(number)
    frames = 150 if number == 1001 else int(rng.integers(10, 40 + number // 60))
    about = {"speaker": f"s{number // 50}", "language": "cy" if number == 777 else "en"}
    label = store.Label(id=f"u{number}", text="x", seconds=1, split="train" if number % 97 else "dev", **about)
    tokens = np.zeros(int(frames * rng.uniform(0.8, 1.2)), np.int32)
    return store.Example(label, {"codes": np.full((frames, 2), number, np.uint16), "tokens": tokens})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for shard in range(SHARDS):
        store.write_shard(store.shard_path(folder, shard), [example(shard * ROWS + row) for row in range(ROWS)])
    store.write_index(folder, SHARDS, left_out=[(0, "u5")])
    return folder


def batches(folder, kind, planned=None, **options):
    def make(data, examples, *, train, row_multiple):
        def gather(rows, shape, step):
            codes = np.full((len(rows), shape[0]), -1)
            for row, numbers in enumerate(rows):
                joined = np.concatenate([[], *(data.get("codes", number)[:, 0] for number in numbers)])
                assert data.lengths["tokens"][numbers].sum() <= shape[1]
                codes[row, : len(joined)] = joined
            return {"codes": codes}

        (planned if planned is not None else []).append(len(data))
        lengths = np.stack([data.lengths["codes"], data.lengths["tokens"]], 1)[examples]
        return Batches(PLANS[kind](examples, lengths, row_multiple=row_multiple), gather, endless=train)

    return windows.split_batches(make, store.Prepared(folder), "train", shards=16, row_multiple=4, seed=0, **options)


def epoch(found, number):
    steps = found.plan.batch(10**6) and found.plan.steps_per_epoch  # exact once every window has been planned
    return range(number * steps, (number + 1) * steps)


@pytest.mark.parametrize("kind", PLANS)
def test_an_epoch_of_windows_has_every_example_once(folder, kind):
    found, orders = batches(folder, kind), []
    for steps in (epoch(found, 0), epoch(found, 7)):
        frames = collections.Counter()
        for step, batch in zip(steps, found.numpy(start=steps.start, stop=steps.stop), strict=True):
            held = batch["codes"][batch["codes"] >= 0].tolist()
            assert set(held) == set(np.concatenate(found.plan.batch(step).rows).tolist())
            frames.update(held)
        assert frames == {number: len(example(number).arrays["codes"]) for number in TRAIN}
        orders.append(list(frames))
    assert orders[0] != orders[1]


@pytest.mark.parametrize("kind", ["packed", "bucketed"])
def test_windows_share_their_shapes_and_hosts_hardly_share_shards(folder, kind):
    found = batches(folder, kind)
    planned = list(map(found.plan.batch, epoch(found, 0)))
    assert {(len(batch.rows), *batch.shape) for batch in planned} == set(found.plan.shapes)
    for host in range(4):
        shards = np.concatenate([row for batch in planned for row in batch.share(host, 4)]) // ROWS
        assert (np.bincount(shards) >= ROWS / 4).sum() < 1.6 * SHARDS / 4


@pytest.mark.parametrize("kind", ["packed", "bucketed"])
def test_hosts_that_resume_read_the_same_batches_and_plan_only_their_window(folder, kind, tmp_path):
    unbroken = batches(folder, kind, run=tmp_path)
    start = epoch(unbroken, 2).stop - 3
    whole = list(unbroken.numpy(start=start, stop=start + 5))
    for hosts, run in ((2, None), (4, tmp_path)):
        shares = [batches(folder, kind, run=run).numpy(start=start, host=host, hosts=hosts) for host in range(hosts)]
        for batch, *parts in zip(whole, *shares, strict=False):
            np.testing.assert_array_equal(batch["codes"], np.concatenate([part["codes"] for part in parts]))
    batches(folder, kind, planned := [], run=tmp_path).plan.batch(start)
    assert len(planned) == 2 and max(planned) <= 18 * ROWS  # the first window and the last

    note = json.loads((tmp_path / windows.FILE).read_text())
    (tmp_path / windows.FILE).write_text(json.dumps(note | {"of": "another run", "ends": [1, 2, 3]}))
    np.testing.assert_array_equal(
        next(batches(folder, kind, run=tmp_path).numpy(start=start))["codes"], whole[0]["codes"]
    )


def test_a_later_window_may_need_a_larger_shape():
    first, later = (PLANS["bucketed"](np.arange(2), np.array([[10, 5], [100, size]])) for size in (50, 70))
    first.make_window(np.zeros(2, int), None)
    later.make_window(np.zeros(2, int), first)
    assert (first.shapes[0], later.shapes[0]) == ((6, 100, 53), (6, 100, 77))  # 6% of room, then twice 20% more


def test_a_sample_has_the_rare_and_the_longest(folder, monkeypatch, tmp_path):
    for name, value in {"_WINDOW_SHARDS": (4, 8), "_SAMPLED_SHARDS": 2, "_FROM_EACH_SPEAKER": 1}.items():
        monkeypatch.setattr(catalogue, name, value)
    store.write_index(folder := shutil.copytree(folder, tmp_path / "data"), SHARDS)
    sample = store.Prepared(folder).sample()
    assert len(sample) < 130 and {777, 1001} < set(sample.numbers.tolist())
    assert len({label.speaker for label in sample.labels}) == 39
    assert [label.id for label in sample.labels] == [f"u{sample.get('codes', n)[0, 0]}" for n in range(len(sample))]


def test_a_folder_without_its_catalogue_reads_the_same_and_damage_is_named(folder, tmp_path):
    bare = shutil.copytree(folder, tmp_path / "data", ignore=shutil.ignore_patterns("catalogue.*"))
    assert (folder / catalogue.TABLE).exists()
    for data in map(store.Prepared, (folder, bare)):
        assert data.split("train").tolist() == TRAIN and data.only("dev").numbers.tolist() == [*range(0, 1920, 97)]
    assert data.get("codes", 41)[0, 0] == 41
    shutil.copy(store.shard_path(bare, 2), store.shard_path(bare, 1))
    with pytest.raises(InputError, match="000001.safetensors is damaged or missing .it was replaced"):
        data.get("codes", 41)
    store.shard_path(bare, 3).write_bytes(store.shard_path(bare, 3).read_bytes()[:-1])
    with pytest.raises(InputError, match="000003.safetensors is damaged"):
        data.get("codes", 121)


def test_a_shard_is_a_safetensors_file(tmp_path):
    arrays = [{"a": np.arange(n, dtype=np.int16), "b": np.ones((3, n + 1), np.float32).T * n} for n in (3, 0, 2)]
    store.write_shard(path := tmp_path / "shard", [store.Example(example(0).label, each) for each in arrays])
    joined = {name: np.concatenate([each[name] for each in arrays]) for name in "ab"}
    np.testing.assert_equal(
        safetensors.numpy.load_file(path), joined | {"a.lengths": [3, 0, 2], "b.lengths": [4, 1, 3]}
    )


def test_the_cache_gives_the_right_bytes_and_stays_within_its_size():
    cache, rng, fetched = Cache(1000), random.Random(0), []
    pieces = [rng.randbytes(rng.randrange(10, 300)) for _ in range(12)] + [rng.randbytes(1500)]

    def read(number):
        return cache.read(number, lambda: fetched.append(number) or bytearray(pieces[number]), 3, 9)

    numbers = rng.choices(range(13), k=2000)
    assert list(threads.ahead(read, numbers, 4)) == [pieces[number][3:9] for number in numbers]
    assert cache._file.seek(0, 2) <= 1000 and len(fetched) < 1700


def test_the_cache_fetches_a_piece_once_for_all_who_wait():
    cache, fetched, everyone = Cache(10), [], threading.Barrier(4, timeout=10)

    def read(_):
        everyone.wait()
        return cache.read("piece", lambda: fetched.append(1) or bytearray(b"abc"), 0, 3)

    assert list(threads.ahead(read, range(4), 4)) == [b"abc"] * 4 and len(fetched) == 1
