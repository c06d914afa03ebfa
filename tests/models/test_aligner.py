import itertools

import numpy as np

from sonax.models.aligner import Aligner, Utterance, viterbi


def test_viterbi_equals_exhaustive_search_in_an_uneven_batch():
    rng = np.random.default_rng(0)
    optional = [np.array(o, bool) for o in ([1, 0, 1, 0, 1], [0, 0], [0, 1, 0]) * 4]
    scores = [10 * rng.normal(size=(4 + number % 3, len(o))) for number, o in enumerate(optional)]
    for table, skippable, path in zip(scores, optional, viterbi(scores, optional), strict=True):
        paths = itertools.combinations_with_replacement(range(len(skippable)), len(table))
        whole = [p for p in paths if set(np.flatnonzero(~skippable)) <= set(p)]
        best = max(whole, key=lambda p: table[range(len(p)), p].sum() - 8 * skippable[list(set(p))].sum())
        assert tuple(path) == best


def test_a_flat_start_recovers_known_durations():
    rng, silent = np.random.default_rng(0), [True, True] + [False] * 6
    sounds = rng.normal(size=(8, 10))
    sounds[:2], sounds[2:, 0] = [-3] + [0] * 9, 0.5
    utterances, truth = [], []
    for _ in range(60):
        first, second = np.split(rng.permutation(6) + 2, [3])
        ids, durations = [0, *first, 1, *second, 0], rng.integers(4, 14, 9)
        durations[4] *= rng.integers(2)
        x_TD = sounds[np.repeat(ids, durations)]
        utterances.append(Utterance.of(x_TD + 0.3 * rng.normal(size=x_TD.shape), ids, silent))
        truth.append(durations)
    found = Aligner.fit(utterances, 8).durations(utterances)
    assert (np.array(found) == truth).mean() > 0.9
