import collections
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sonax.decoding import loop, search
from sonax.decoding.ctc import PrefixScorer
from sonax.decoding.sampling import sample

END, STEPS = 2, 4


def toy(seed):
    """Log-probabilities of three tokens after every history, which is numbered in base 4."""
    logits = np.random.default_rng(seed).normal(size=(4 ** (STEPS + 1), 3)) * 1.5 - [0, 0, 1.5]
    return np.asarray(jax.nn.log_softmax(logits))


def run(table_HV, select, width):
    def step(last_B1, history_B):
        history_B = 4 * history_B + last_B1[:, 0] + 1
        return table_HV[history_B], history_B

    state = loop.begin(jnp.full((width, 1), -1), jnp.full(width, STEPS), STEPS + 1, jnp.zeros(width, int))
    return loop.decode(step, select, search.begin_beams(state), loop.Goal(np.array([STEPS + 1])))


def found(table, select, width):
    state = jax.device_get(jax.jit(run, static_argnums=(1, 2))(table, select, width))
    return state.tokens_BTK[0, : state.lengths_B[0], 0].tolist(), pytest.approx(state.scores_B[0], abs=1e-5)


def test_a_beam_of_one_is_greedy_and_a_wide_one_is_exhaustive():
    greedy, narrow, wide = search.greedy(END), search.beam(END, 1), search.beam(END, 81)
    better = 0
    for table in map(toy, range(12)):
        scores = {}
        for tokens in itertools.product(range(3), repeat=STEPS):
            tokens = tokens[: tokens.index(END) + 1] if END in tokens else tokens
            histories = itertools.accumulate(tokens, lambda history, token: 4 * history + token + 1, initial=0)
            scores[tokens] = sum(table[history, token] for history, token in zip(histories, tokens, strict=False))
        best = max(scores, key=scores.get)
        assert found(table, wide, 81) == (text := [token for token in best if token != END], scores[best])
        assert found(table, narrow, 1)[0] == found(table, greedy, 1)[0]
        better += found(table, greedy, 1)[0] != text
    assert better


def test_ctc_prefix_scores_equal_sums_over_every_path():
    probs_TV = np.random.default_rng(0).dirichlet(np.ones(3), 5)
    whole = collections.Counter()
    for path in itertools.product(range(3), repeat=5):
        whole[tuple(token for token, _ in itertools.groupby(path) if token != END)] += probs_TV[range(5), path].prod()
    padded = np.log(np.concatenate([probs_TV, probs_TV[:2]]))[None]
    scorer = PrefixScorer(jnp.array(padded), jnp.arange(7)[None] < 5, END, 1)
    prefix, text = scorer.empty(), ()
    for token in (0, 0, 1):
        starting = [sum(p for t, p in whole.items() if t[: len(text) + 1] == (*text, c)) for c in (0, 1)]
        np.testing.assert_allclose(
            np.exp(scorer.gains(prefix)[0] + prefix.score_B), [*starting, whole[text]], rtol=1e-4
        )
        prefix, text = scorer.extend(prefix, jnp.array([token])), (*text, token)


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "shares"),
    [
        (1.0, 0, 1.0, [0.1, 0.4, 0.2, 0.3]),
        (0.5, 0, 1.0, [1 / 30, 16 / 30, 4 / 30, 9 / 30]),
        (0.0, 0, 1.0, [0, 1, 0, 0]),
        (1.0, 3, 1.0, [0, 4 / 9, 2 / 9, 3 / 9]),
        (1.0, 0, 0.6, [0, 4 / 7, 0, 3 / 7]),
    ],
)
def test_sampling_gives_the_expected_shares(temperature, top_k, top_p, shares):
    logits = jnp.log(jnp.array([[0.1, 0.4, 0.2, 0.3]] * 1000))
    tokens = sample(logits, (jnp.arange(1000) + 0.5) / 1000, temperature, top_k, top_p)
    np.testing.assert_allclose(np.bincount(tokens, minlength=4) / 1000, shares, atol=0.002)
