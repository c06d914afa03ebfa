"""A forced aligner that learns from the corpus itself: one Gaussian for each part of each symbol.

Mimi's frames last as long as a phoneme, so an hour of audio is too little for attention to find the
alignment. This hidden Markov model finds it at 10 ms, from a flat start, in seconds.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

PARTS = 2  # states in a row for each sounding symbol
_CEPSTRA = 13
_ROUNDS = 10
_PRIOR_FRAMES = 10  # how strongly rare states lean on the corpus's mean and variance
_PAUSE_COST = 8.0  # nats; keeps the closure of a stop from passing for a pause
_BATCH_CELLS = 2**22
SILENCE = 0


def cepstra(fbank_TF: np.ndarray) -> np.ndarray:
    """Standardised cepstra with their first and second differences."""
    return with_differences(cepstra_of(fbank_TF))


def cepstra_of(fbank_TF: np.ndarray) -> np.ndarray:
    bins = fbank_TF.shape[1]
    floored_TF = np.maximum(fbank_TF, fbank_TF.max() - 16)  # digital silence is no quieter than a room
    return floored_TF @ np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, np.arange(_CEPSTRA)))


def with_differences(x_TC: np.ndarray) -> np.ndarray:
    parts = [x_TC]
    for _ in range(2):
        wide = np.pad(parts[-1], ((2, 2), (0, 0)), "edge")
        parts.append(2 * (wide[4:] - wide[:-4]) + wide[3:-1] - wide[1:-3])
    x_TD = np.concatenate(parts, axis=1)
    return ((x_TD - x_TD.mean(0)) / (x_TD.std(0) + 1e-5)).astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Utterance:
    """Cepstra, and the chain of states that must explain them in order."""

    x_TD: np.ndarray
    states_N: np.ndarray
    tokens_N: np.ndarray
    tokens: int

    @classmethod
    def of(cls, x_TD: np.ndarray, ids: Sequence[int], silent: Sequence[bool]) -> "Utterance":
        """A run of silent tokens is one state that may be skipped. Its first token, or the text's last, owns it."""
        states: list[int] = []
        owners: list[int] = []
        for place, symbol in enumerate(ids):
            if not silent[symbol]:
                states += range(1 + symbol * PARTS, 1 + (symbol + 1) * PARTS)
                owners += [place] * PARTS
            elif not states or states[-1] != SILENCE:
                states.append(SILENCE)
                owners.append(place)
        owners[-1] = len(ids) - 1
        return cls(x_TD, np.array(states), np.array(owners), len(ids))

    @property
    def fits(self) -> bool:
        return 0 < int(np.count_nonzero(self.states_N)) <= len(self.x_TD)


@dataclasses.dataclass(frozen=True)
class Aligner:
    means_VD: np.ndarray
    variances_VD: np.ndarray

    @classmethod
    def fit(cls, utterances: Sequence[Utterance], symbols: int) -> "Aligner":
        """Viterbi training, starting from speech spread evenly between each clip's quiet ends."""
        x_TD = np.concatenate([utterance.x_TD for utterance in utterances])
        states = list(map(_flat_start, utterances))
        for _ in range(_ROUNDS):
            aligner = cls._estimate(x_TD, np.concatenate(states), 1 + symbols * PARTS)
            states = [u.states_N[path] for u, path in zip(utterances, aligner.paths(utterances), strict=True)]
        return aligner

    def durations(self, utterances: Sequence[Utterance]) -> list[np.ndarray]:
        """How many feature frames each token lasts. Every utterance must fit."""
        pairs = zip(utterances, self.paths(utterances), strict=True)
        return [np.bincount(u.tokens_N[path], minlength=u.tokens) for u, path in pairs]

    @classmethod
    def _estimate(cls, x_TD: np.ndarray, states_T: np.ndarray, size: int) -> "Aligner":
        def totals(values_TD: np.ndarray) -> np.ndarray:
            return np.stack([np.bincount(states_T, column, size) for column in values_TD.T], axis=1)

        counts_V1 = np.bincount(states_T, minlength=size)[:, None] + _PRIOR_FRAMES
        means_VD = totals(x_TD) / counts_V1
        variances_VD = (totals(x_TD**2) + _PRIOR_FRAMES) / counts_V1 - means_VD**2
        return cls(means_VD.astype(np.float32), np.maximum(variances_VD, 0.05).astype(np.float32))

    def _scores(self, utterance: Utterance) -> np.ndarray:
        means_ND, variances_ND = self.means_VD[utterance.states_N], self.variances_VD[utterance.states_N]
        constants_N = (means_ND**2 / variances_ND + np.log(variances_ND)).sum(1)
        x_TD = utterance.x_TD
        return x_TD @ (means_ND / variances_ND).T - 0.5 * (x_TD**2 @ (1 / variances_ND).T + constants_N)

    def paths(self, utterances: Sequence[Utterance]) -> list[np.ndarray]:
        return best_paths(utterances, lambda number: self._scores(utterances[number]))


def best_paths(utterances: Sequence[Utterance], scores: Callable[[int], np.ndarray]) -> list[np.ndarray]:
    """Each frame's place in its utterance's chain, given the (frames, chain) scores of an utterance by its number."""
    paths: dict[int, np.ndarray] = {}
    for numbers in _batches(utterances):
        pauses = [utterances[number].states_N == SILENCE for number in numbers]
        paths |= dict(zip(numbers, viterbi(list(map(scores, numbers)), pauses), strict=True))
    return [paths[number] for number in range(len(utterances))]


def _flat_start(utterance: Utterance) -> np.ndarray:
    energy_T, sounds = utterance.x_TD[:, 0], utterance.states_N[utterance.states_N != SILENCE]
    loud = np.flatnonzero(energy_T >= 0.7 * energy_T.min() + 0.3 * energy_T.max() - 1e-6)
    states_T = np.full(len(energy_T), SILENCE)
    frames = loud[-1] + 1 - loud[0]
    states_T[loud[0] : loud[-1] + 1] = sounds[np.arange(frames) * len(sounds) // frames]
    return states_T


def _batches(utterances: Sequence[Utterance]) -> Iterator[list[int]]:
    order = iter(sorted(range(len(utterances)), key=lambda number: -len(utterances[number].x_TD)))
    for first in order:
        cells = len(utterances[first].x_TD) * len(utterances[first].states_N)
        yield [first, *itertools.islice(order, _BATCH_CELLS // cells)]


def viterbi(scores: Sequence[np.ndarray], optional: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The best left-to-right path through each (frames, states) table. Optional states are never adjacent.

    >>> scores = np.log(np.array([[0.9, 0.1, 0.1], [0.6, 0.1, 0.3], [0.1, 0.1, 0.8]]))
    >>> viterbi([scores], [np.array([False, True, False])])[0].tolist()
    [0, 0, 2]
    """
    batch, rows = len(scores), np.arange(len(scores))
    frames_B, states_B = np.array([table.shape for table in scores]).T
    scores_TBN = np.zeros((frames_B.max(), batch, states_B.max()), np.float32)
    optional_BN = np.zeros((batch, states_B.max()), bool)
    for row, table in enumerate(scores):
        scores_TBN[: len(table), row, : table.shape[1]] = table
        optional_BN[row, : table.shape[1]] = optional[row]
    enter_BN = np.where(optional_BN, -_PAUSE_COST, 0).astype(np.float32)
    skip_BN = np.where(np.roll(optional_BN, 1, axis=1), 0, -np.inf).astype(np.float32)

    # Two columns stand before the first state; the path starts in the nearer one.
    best_BN = np.full((batch, states_B.max() + 2), -np.inf, np.float32)
    best_BN[:, 1], skip_BN[:, 0] = 0, -np.inf
    moves_TBN = np.empty(scores_TBN.shape, np.int8)
    last_BN = np.empty_like(enter_BN)
    for frame, scores_BN in enumerate(scores_TBN):
        stay, step, skip = best_BN[:, 2:], best_BN[:, 1:-1] + enter_BN, best_BN[:, :-2] + skip_BN
        near = np.maximum(stay, step)
        moves_TBN[frame] = np.maximum(step > stay, 2 * (skip > near).view(np.int8))
        best_BN[:, 2:], best_BN[:, 1] = np.maximum(near, skip) + scores_BN, -np.inf
        last_BN[frames_B == frame + 1] = best_BN[frames_B == frame + 1, 2:]

    state_B = states_B - 1
    state_B -= optional_BN[rows, state_B] & (last_BN[rows, state_B - 1] > last_BN[rows, state_B])
    paths_BT = np.empty((batch, frames_B.max()), np.int64)
    for frame in reversed(range(frames_B.max())):
        paths_BT[:, frame] = state_B
        state_B = state_B - moves_TBN[frame, rows, state_B] * (frame < frames_B)
    return [path[:frames] for path, frames in zip(paths_BT, frames_B, strict=True)]
