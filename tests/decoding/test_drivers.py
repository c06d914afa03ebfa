import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sonax.decoding import drivers, loop
from sonax.tuning.shapes import full_batch


class Counter:
    """Request n writes 100n, 100n + 1, ... and ends after n steps. Its cache has two rows, as under guidance."""

    def __init__(self, size):
        self.size, self.steps = size, 0

    def start(self, requests):
        rows = jnp.array(full_batch(requests, self.size))
        capacity = 16 if max(requests) < 16 else 64
        state = loop.begin(jnp.zeros((len(rows), 1)), rows * 0 + capacity - 1, capacity, 100 * rows.repeat(2))
        return drivers.Batch(state, rows, len(rows), dict(enumerate(requests)))

    @staticmethod
    @jax.jit
    def advance(state, lengths_B, goal):
        def select(tokens_B, state):
            return loop.append(state, tokens_B[1::2, None], state.steps_B == lengths_B)

        return loop.decode(lambda _, cache: (cache, cache + 1), select, state, goal)

    def run(self, state, given, goal):
        after = self.advance(state, given, goal)
        self.steps += int(after.steps_B[0] - state.steps_B[0])
        return after

    def finish(self, requests):
        found = drivers.completed(self.run, self.start, requests, self.size)
        return sorted((n, row.tokens_BTK[0, : row.lengths_B[0], 0].tolist()) for n, row in found)


@pytest.mark.parametrize("size", [1, 4])
def test_every_request_finishes_once_with_its_own_tokens(size):
    requests = np.random.default_rng(0).permutation([*range(14), *range(14), 40, 17, 33]).tolist()
    assert Counter(size).finish(requests) == [(n, list(range(100 * n, 101 * n))) for n in sorted(requests)]


def test_finished_rows_do_not_wait_for_the_longest():
    # Batch by batch this takes 15 + 15 steps. Here the second long request starts after step 2, as three slots free.
    counter = Counter(4)
    counter.finish([14, 1, 1, 1, 14, 1, 1, 1])
    assert counter.steps == 2 + 15


def test_stages_stop_at_each_mark_and_at_the_end():
    counter = Counter(1)
    states = drivers.stages(counter.run, counter.start([9]), range(4, 100, 4))
    assert [int(state.steps_B[0]) for state in states] == [4, 8, 10]
