"""How often `sonax compare` calls two equal systems different at p < 0.05. It should be 5% of the time."""

import numpy as np

from sonax.evaluation import bootstrap
from sonax.evaluation.comparison import paired_test
from sonax.evaluation.metrics import Ratio

TRIALS, AT_ONCE = 1000, 20


def word_errors(generator, rows, rate):
    """Sentences differ in length and in difficulty, which the two systems share."""
    words = generator.integers(4, 25, rows)
    difficulty = generator.beta(1, 1 / rate - 1, rows)
    return [np.stack([generator.binomial(words, difficulty), words], axis=1).astype(float) for _ in range(2)]


def ratings(generator, rows, spread):
    shared = generator.normal(4.5, 0.2, rows)
    return [np.stack([shared - generator.exponential(spread, rows), np.ones(rows)], axis=1) for _ in range(2)]


def false_alarms(draw, *arguments):
    generator, called = np.random.default_rng(0), 0
    for _ in range(TRIALS // AT_ONCE):
        trials = [draw(generator, *arguments) for _ in range(AT_ONCE)]
        totals = bootstrap.resampled({(n, side): trials[n][side] for n, side in np.ndindex(AT_ONCE, 2)})
        for n, pair in enumerate(trials):
            called += paired_test(Ratio(), pair, (totals[n, 0], totals[n, 1]))["p_value"] < 0.05
    return called / TRIALS


if __name__ == "__main__":
    for rows in 10, 20, 44, 200, 1000:
        found = [false_alarms(word_errors, rows, 0.04), false_alarms(word_errors, rows, 0.2)]
        print(f"{rows} rows: WER 4 {found[0]:.1%}, WER 20 {found[1]:.1%}, MOS {false_alarms(ratings, rows, 0.4):.1%}")
