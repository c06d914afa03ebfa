"""Guesses how an English word is pronounced from its spelling.

A small convolutional network reads the letters. A second one then labels each letter with none, one or two phonemes,
from the last letter to the first, since endings decide the stress. It runs in NumPy, so nothing is compiled for it.
`research/benchmarks/quality/letter_to_sound.py` fits it to CMUdict, through these same functions.
"""

import functools
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors

from sonax.resources import DATA

FILE = DATA / "reading" / "letter_to_sound.safetensors"
LETTERS = " 'abcdefghijklmnopqrstuvwxyz"  # the space separates words
PLACES = 12  # distances from the ends of a word that are told apart
HISTORY = 4  # labels to the right that the choice of a label depends on
READ_BLOCKS, LABEL_BLOCKS = 5, 2
_BEAM = 4

Weights = Mapping[str, Any]


def guess(word: str) -> tuple[str, ...]:
    """The likeliest phonemes of a word that is made of `LETTERS`, by beam search."""
    weights, labels = _model()
    stresses_V = np.array(["1" in label for label in labels])
    paths_BT, scores_B = np.zeros((1, HISTORY), int), np.zeros(1)  # label 0 stands for the end of the word
    for state_D in read(weights, inputs(word))[-2::-1]:
        logits_BV = label(weights, state_D, paths_BT[:, :HISTORY], stresses_V[paths_BT].any(axis=1).astype(int))
        totals_BV = scores_B[:, None] + logits_BV - np.log(np.exp(logits_BV).sum(axis=1, keepdims=True))
        rows_B, chosen_B = np.divmod(np.argpartition(-totals_BV.ravel(), _BEAM)[:_BEAM], len(labels))
        paths_BT, scores_B = np.column_stack([chosen_B, paths_BT[rows_B]]), totals_BV[rows_B, chosen_B]
    best = np.lexsort((scores_B, stresses_V[paths_BT].any(axis=1)))[-1]  # with a main stress, if any path has one
    return tuple(" ".join(labels[index] for index in paths_BT[best]).split())


def inputs(word: str) -> np.ndarray:
    """Each letter's number and its distances from both ends of the word, and then a row of zeros."""
    rows = [(LETTERS.index(letter), place, len(word) - 1 - place) for place, letter in enumerate(word)]
    return np.minimum([*rows, (0, 0, 0)], [len(LETTERS), PLACES - 1, PLACES - 1])


def read(weights: Weights, inputs_T3: Any) -> Any:
    """A state for each letter of one word, or of many in a row."""
    xp = inputs_T3.__array_namespace__()
    x_TD = sum(weights[name][inputs_T3[:, column]] for column, name in enumerate(("letter", "before", "after")))
    for block in range(READ_BLOCKS):
        own_TD = _normed(x_TD) * (inputs_T3[:, :1] > 0)
        window_TF = xp.concat([xp.roll(own_TD, 1, axis=0), own_TD, xp.roll(own_TD, -1, axis=0)], axis=1)
        x_TD = x_TD + _mlp(weights, f"read.{block}", window_TF)
    return _normed(x_TD)


def label(weights: Weights, states_BD: Any, history_BH: Any, stressed_B: Any) -> Any:
    """The logits of a letter's label, given the labels to its right, and whether any has the main stress."""
    x_BD = states_BD + weights["stressed"][stressed_B]
    x_BD += sum(weights[f"history.{back}"][history_BH[:, back]] for back in range(HISTORY))
    for block in range(LABEL_BLOCKS):
        x_BD = x_BD + _mlp(weights, f"label.{block}", _normed(x_BD))
    return _normed(x_BD) @ weights["out"]


def _normed(x_BD: Any) -> Any:
    return x_BD * ((x_BD * x_BD).mean(axis=-1, keepdims=True) + 1e-6) ** -0.5


def _mlp(weights: Weights, name: str, x_BD: Any) -> Any:
    hidden_BF = x_BD @ weights[f"{name}.up"] + weights[f"{name}.bias"]
    return (hidden_BF * (hidden_BF > 0)) @ weights[f"{name}.down"]


@functools.cache
def _model() -> tuple[Weights, list[str]]:
    with safetensors.safe_open(FILE, "numpy") as file:
        names = file.keys()
        return {name: file.get_tensor(name).astype(np.float32) for name in names}, json.loads(file.metadata()["labels"])
