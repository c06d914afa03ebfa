import subprocess
import sys

import numpy as np
import pytest

from sonax.errors import InputError
from sonax.pipeline.dataset import batches, dataset
from sonax.pipeline.plan import consecutive


@pytest.fixture
def plan():
    return consecutive(np.arange(8), np.arange(1, 9), batch_size=4, shuffle=False)


def gather(rows, shape, step):
    return {"example": np.concatenate(rows), "length": np.int32(shape[0]), "step": np.int32(step)}


def test_a_host_gets_its_rows_in_step_order(plan):
    seen = list(batches(plan, gather, start=3, stop=9, host=1, hosts=2))
    assert [batch["step"] for batch in seen] == [3, 4, 5, 6, 7, 8]
    assert [(batch["example"].tolist(), batch["length"]) for batch in seen[:2]] == [([6, 7], 8), ([2, 3], 4)]


def test_transform(plan):
    doubled = dataset(plan, gather, transform=lambda batch: {"twice": 2 * batch["example"]})
    assert [batch["twice"].numpy().tolist() for batch in doubled.take(3)][2] == [0, 2, 4, 6]


def test_an_input_error_arrives_as_itself_at_its_step(plan):
    def failing(rows, shape, step):
        if step == 2:
            raise InputError("shard 7 is damaged")
        return gather(rows, shape, step)

    stream = batches(plan, failing)
    assert [next(stream)["step"] for _ in range(2)] == [0, 1]
    with pytest.raises(InputError, match="^shard 7 is damaged$"):
        next(stream)


def test_hosts_must_divide_the_rows(plan):
    with pytest.raises(InputError, match="3 hosts cannot share a batch of 4 rows"):
        dataset(plan, gather, hosts=3)


@pytest.mark.slow
def test_a_program_can_end_while_batches_are_being_prefetched():
    program = """
import time
import numpy as np
from sonax.pipeline import dataset, plan

def slow(rows, shape, step):
    time.sleep(0.05)
    return {"example": rows[0]}

endless = plan.consecutive(np.arange(4), np.ones(4), batch_size=1)
streams = dataset.batches(endless, slow), iter(dataset.dataset(endless, slow).prefetch(100))
for stream in streams:
    next(stream)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=90)
    assert (result.returncode, result.stderr) == (0, b"")
