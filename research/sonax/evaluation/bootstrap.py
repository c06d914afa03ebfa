"""Intervals and p-values, from corpora whose utterances are drawn with replacement.

Plain percentiles are too narrow for a small corpus, so they are widened as Student's t widens the normal
distribution. This is the expanded percentile interval.
"""

import collections
import math
from collections.abc import Hashable, Mapping

import numpy as np
from scipy import special

SEED = 0
_DRAWS_AT_ONCE = 1 << 17


def resamples(utterances: int) -> int:
    """10,000, falling to 1,000 as the corpus grows from 5,000 utterances to 50,000."""
    return min(max(50_000_000 // utterances, 1000), 10_000)


def resampled[K: Hashable](tables: Mapping[K, np.ndarray]) -> dict[K, np.ndarray]:
    """The totals (resamples, S) of each table of statistics (N, S). Tables of one length get the same draws."""
    alike = collections.defaultdict(list)
    found: dict[K, np.ndarray] = {}
    for key, statistics_NS in tables.items():
        alike[len(statistics_NS)].append(key)
    for keys in alike.values():
        edges = np.cumsum([tables[key].shape[1] for key in keys])[:-1]
        found |= dict(zip(keys, np.split(_totals(np.hstack([tables[key] for key in keys])), edges, 1), strict=True))
    return found


def interval(scores_R: np.ndarray, utterances: int) -> list[float]:
    """The 95% interval of a score, or of a difference, from its values on the resampled corpora."""
    freedom = max(utterances - 1, 1)
    tail = special.ndtr(special.stdtrit(freedom, 0.025) * math.sqrt(utterances / freedom))
    return [round(end, 4) for end in np.quantile(scores_R, [tail, 1 - tail]).tolist()]


def p_value(differences_R: np.ndarray, utterances: int) -> tuple[float, bool]:
    """Two-sided: the level at which the interval would just reach zero.

    Also whether that is only an upper bound, because no resample reached zero.
    """
    if utterances < 2:
        return 1.0, False
    differences_R = differences_R.round(9)
    beyond = int(min(np.sum(differences_R <= 0), np.sum(differences_R >= 0)))
    normal = special.ndtri(min((beyond + 1) / (len(differences_R) + 1), 0.5))
    return float(2 * special.stdtr(utterances - 1, normal * math.sqrt(1 - 1 / utterances))), beyond == 0


def _totals(statistics_NS: np.ndarray) -> np.ndarray:
    generator, count = np.random.default_rng(SEED), len(statistics_NS)
    most, totals = max(_DRAWS_AT_ONCE // count, 8), []
    for start in range(0, resamples(count), most):
        size = min(most, resamples(count) - start)
        drawn_RN = generator.integers(count, size=(size, count))
        drawn_RN += count * np.arange(size)[:, None]
        times_RN = np.bincount(drawn_RN.ravel(), minlength=size * count).reshape(size, count)
        totals.append(times_RN.astype(np.float64) @ statistics_NS)
    return np.concatenate(totals)
