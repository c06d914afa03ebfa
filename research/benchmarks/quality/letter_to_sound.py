"""Fits the bundled letter-to-sound model to CMUdict, and scores it on the words that were held out.

    python research/benchmarks/quality/letter_to_sound.py [--fit]

One word in twenty is held out. Half of those are for making choices (dev), and half only for reporting (test).
"""

import argparse
import collections
import gzip
import json
import re
import zlib
from unittest import mock

import jax
import jiwer
import numpy as np
import optax
import safetensors.numpy

from sonax import progress
from sonax.resources import DATA
from sonax.text import letter_to_sound as model
from sonax.text import lexicon

WIDTH, HIDDEN, BATCH, EPOCHS = 128, 256, 2048, 6
LEAST_USES = 8  # of a label; rarer ones are mostly misalignments and abbreviations


def dictionary():
    """Each split's words, with all their pronunciations."""
    splits = collections.defaultdict(lambda: collections.defaultdict(list))
    text = gzip.decompress((DATA / "cmudict/cmudict.dict.gz").read_bytes()).decode()
    for word, sounds in re.findall(r"^([a-z][a-z']+)(?:\(\d\))? ([A-Z012 ]+)", text, re.MULTILINE):
        splits[{0: "test", 1: "dev"}.get(zlib.crc32(word.encode()) % 40, "train")][word].append(sounds.split())
    return splits


def align(entries):
    """Gives each letter none, one or two phonemes, by expectation maximisation. Yields each word and its labels."""
    numbers, groups = collections.defaultdict(lambda: len(numbers)), collections.defaultdict(list)
    for word, sounds in entries:
        if len(sounds) <= 2 * len(word):
            groups[len(word), len(sounds)].append((word, sounds))
    odds, tables = np.full((len(model.LETTERS), 1 + 40 + 40 * 40), 0.001), []
    odds[:, :41] = 0.02
    for group in groups.values():  # for each count of phonemes, where in `odds` each letter and phoneme of a word lies
        rows_NL1 = np.array([model.inputs(word)[:-1, :1] for word, _ in group]) * odds.shape[1]
        one_N1P = np.array([[[numbers[sound[:2]] for sound in sounds]] for _, sounds in group])
        two_N1P = 41 + 40 * one_N1P[..., :-1] + one_N1P[..., 1:]
        tables.append([rows_NL1.repeat(one_N1P.shape[2] + 1, axis=2), rows_NL1 + 1 + one_N1P, rows_NL1 + two_N1P])

    def sweep(steps, combine):
        """The weight of reaching each pair of a letter and a phoneme."""
        words, letters, width = steps[0].shape
        reach_NLP = np.zeros((words, letters + 1, width))
        reach_NLP[:, 0, 0] = 1
        for at in range(letters):
            for count, step_NLP in enumerate(steps):
                target_NP = reach_NLP[:, at + 1, count:]
                combine(target_NP, reach_NLP[:, at, : width - count] * step_NLP[:, at], out=target_NP)
        return reach_NLP

    for _ in range(6):
        counts = np.full(odds.size, 1e-6)
        for table in tables:
            steps = [odds.ravel()[where] for where in table]
            ahead = sweep(steps, np.add)
            behind = sweep([step[:, ::-1, ::-1] for step in steps], np.add)[:, ::-1, ::-1] / ahead[:, -1:, -1:]
            for count, (where, step) in enumerate(zip(table, steps, strict=True)):
                shares = ahead[:, :-1, : step.shape[2]] * step * behind[:, 1:, count:]
                counts += np.bincount(where.ravel(), shares.ravel(), odds.size)
        odds = counts.reshape(odds.shape) / counts.reshape(odds.shape).sum(axis=1, keepdims=True)

    for group, table in zip(groups.values(), tables, strict=True):
        best = sweep(steps := [odds.ravel()[where] for where in table], np.maximum)
        for n, (word, sounds) in enumerate(group):
            labels, end = [], len(sounds)
            for at in reversed(range(len(word))):
                ways = [best[n, at, end - count] * steps[count][n, at, end - count] for count in range(min(end, 2) + 1)]
                start = end - next(count for count, way in enumerate(ways) if way >= 0.999 * max(ways))
                labels, end = [" ".join(sounds[start:end]), *labels], start
            yield word, labels


def example(word, labels, numbers):
    """A row for each letter: the model's inputs, whether a later letter is stressed, its label and the next ones."""
    ids = [numbers[label] for label in labels] + [0] * (model.HISTORY + 1)
    rows = [["1" in "".join(labels[at + 1 :]), *ids[at : at + model.HISTORY + 1]] for at in range(len(word) + 1)]
    return np.column_stack([model.inputs(word), rows]).astype(np.int32)


def initial_weights(labels, rng):
    tables = {"letter": len(model.LETTERS), "before": model.PLACES, "after": model.PLACES, "stressed": 2}
    tables |= {f"history.{back}": labels for back in range(model.HISTORY)}
    weights = {name: rng.normal(0, 1 if name == "letter" else 0.2, (size, WIDTH)) for name, size in tables.items()}
    for stack, blocks, width in ("read", model.READ_BLOCKS, 3 * WIDTH), ("label", model.LABEL_BLOCKS, WIDTH):
        for name in (f"{stack}.{block}" for block in range(blocks)):
            weights[f"{name}.up"] = rng.normal(0, width**-0.5, (width, HIDDEN))
            weights[f"{name}.bias"] = np.zeros(HIDDEN)
            weights[f"{name}.down"] = rng.normal(0, 0.5 * HIDDEN**-0.5, (HIDDEN, WIDTH))
    return jax.tree.map(np.float32, weights | {"out": np.zeros((WIDTH, labels))})


def fit(words):
    aligned, rng = list(align((word, sounds[0]) for word, sounds in words.items())), np.random.default_rng(0)
    uses = collections.Counter(label for _, labels in aligned for label in labels)
    labels = ["", *sorted(label for label, count in uses.items() if count >= LEAST_USES)]
    numbers = {label: number for number, label in enumerate(labels)}
    examples = [example(word, said, numbers) for word, said in aligned if numbers.keys() >= set(said)]
    rows = np.concatenate([examples[n] for _ in range(EPOCHS) for n in rng.permutation(len(examples))])
    steps, weights = len(rows) // BATCH, initial_weights(len(labels), rng)

    def rate(peak):
        return lambda step: peak * jax.numpy.minimum((step + 1) / 50, 1 - step / steps)

    optimizer = optax.multi_transform(
        {True: optax.contrib.muon(rate(0.02), weight_decay=0.03), False: optax.adam(rate(0.008), 0.9, 0.98)},
        {name: name.endswith((".up", ".down")) for name in weights},
    )

    def loss(weights, batch):
        logits = model.label(weights, model.read(weights, batch[:, :3]), batch[:, 5:], batch[:, 3])
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch[:, 4]).mean(where=batch[:, 0] > 0)

    @jax.jit
    def step(weights, state, batch):
        value, gradients = jax.value_and_grad(loss)(weights, batch)
        updates, state = optimizer.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state, value

    state = optimizer.init(weights)
    with progress.bar("Fitting", steps) as advance:
        for batch in np.split(rows[: steps * BATCH], steps):
            weights, state, value = step(weights, state, batch)
            advance(note=f"loss {value:.3f}")
    halved = {name: np.asarray(value, np.float16) for name, value in weights.items()}
    safetensors.numpy.save_file(halved, model.FILE, {"labels": json.dumps(labels)})


def score(name, words, say):
    """A word is right if it has any of its pronunciations. Errors are given with stress, and then without."""
    said, figures = {word: " ".join(say(word)) for word in words}, []
    for marks in "", "012":
        table = str.maketrans("", "", marks)
        pairs = [([" ".join(s).translate(table) for s in words[word]], said[word].translate(table)) for word in words]
        nearest = [heard if heard in right else right[0] for right, heard in pairs]
        wrong = np.mean([heard not in right for right, heard in pairs])
        figures.append(f"words {wrong:.1%}, phonemes {jiwer.wer(nearest, [heard for _, heard in pairs]):.1%}")
    print(f"{name}: {np.mean([bool(s) for s in said.values()]):.1%} answered; wrong {'; '.join(figures)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fit", action="store_true", help="replace the bundled weights first")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    arguments, splits = parser.parse_args(), dictionary()
    if arguments.fit:
        fit(splits["train"])
    held_out, lookup = splits[arguments.split], lexicon.lookup
    with mock.patch.object(lexicon, "lookup", lambda word: () if word in held_out else lookup(word)):
        score("Stems and compounds alone", held_out, lexicon.derive)
        score("The model alone", held_out, model.guess)
        score("Both, as a voice reads", held_out, lexicon.pronounce)
