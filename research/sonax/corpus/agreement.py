"""Whether a text is what is said in its clip, judged by how letters sound in the rest of the same corpus.

It needs no trained model, so it serves any language. A text is wrong if it fits its clip hardly better than the same
letters out of place do, and incomplete if much speech is left over. A corpus from which this cannot be told surely
gets no judge.
"""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from anyascii import anyascii

from sonax.corpus.sketch import FRAMES_PER_SECOND
from sonax.models.aligner import PARTS, SILENCE, Aligner, Utterance, best_paths, with_differences

WRONG, INCOMPLETE, TOO_MUCH = "other words are said", "more is said", "the text is too long for the audio"

_SYMBOLS = 28  # the space, the letters, and last a digit, which may sound like anything
_STATES = 1 + _SYMBOLS * PARTS
_SILENT = [True] + [False] * (_SYMBOLS - 1)
_CONTEXT, _DIMENSIONS, _PRIOR_FRAMES = 3, 18, 50
_WORST, _ANY_SOUND, _AUDIBLE = 12.0, 2.0, 2.0  # nats a frame: the cap, the cost of a digit, and that of false silence
_DECOYS = (0.26, 0.42, 0.58, 0.74)  # how far round the letters are moved

_LEARNED_BY_HEART = 8_000  # frames; on so few, unrelated texts come to a misfit of a half
_FLAT_START_FRAMES, _CALIBRATION_FRAMES = 25_000, 15_000
_LEAST_ROWS, _LEAST_FRAMES, _LEAST_LETTERS = 30, 120 * FRAMES_PER_SECOND, 12
_CHANCE, _UNFITTING, _SURELY_UNFITTING = (
    0.72,
    0.85,
    0.92,
)  # misfits that wrong texts almost always, mostly and often pass
_SPREAD = 1.7  # a wrong text of n letters seldom has a misfit further than this over the root of n below 1
_UNEXPLAINED = 0.5  # the share of speech that is left over, plus the excess of misfit
_DOUBT = 0.045  # for each deviation by which a clip is unclear


class Verdict(NamedTuple):
    reason: str
    misfit: float  # near 0 for a text that fits well, and about 1 for one that fits no better than chance


class Judge:
    """What the letters of one language sound like in one corpus, and how well its texts usually fit."""

    def __init__(self, sample: Sequence[Utterance]):
        self._sounds, frames = _learn(sample), sum(len(each.x_TD) for each in sample)
        sample = _thinned(sample, _CALIBRATION_FRAMES)
        fits = _fits(sample, costs := [self._sounds.costs(each.x_TD) for each in sample])
        misfit_N = _misfit(sample, costs, fits)
        good = np.flatnonzero(misfit_N <= max(_UNFITTING, misfit_N.min()))
        self._cost, self._pace = (_Usual.of([getattr(fits[n], name) for n in good]) for name in ("cost", "pace"))
        self._misfit = _Usual.of(misfit_N[good])
        self._clarity = list(map(_Usual.of, np.transpose([self._sounds.clarity(each.x_TD) for each in sample])))
        by_heart = frames / (frames + _LEARNED_BY_HEART)  # the misfit that it would reach on any texts at all
        clear = self._misfit.above(3) < _UNFITTING and self._misfit.middle < 0.7 * by_heart
        self.sure = clear and 2 * len(good) >= len(sample)

    @classmethod
    def of(cls, sample: Sequence[Utterance]) -> "Judge | None":
        """None if the sample is too small, or if its right texts cannot be told from wrong ones."""
        sample = [each for each in sample if each.fits and not _digits(each) and _letters(each) >= _LEAST_LETTERS]
        if len(sample) < _LEAST_ROWS or sum(len(each.x_TD) for each in sample) < _LEAST_FRAMES:
            return None
        return judge if (judge := cls(sample)).sure else None

    def verdicts(self, utterances: Sequence[Utterance]) -> dict[int, Verdict]:
        """By number, those whose text is not what is said. Only rows that stand out get the closer look."""
        found = {n: Verdict(TOO_MUCH, 1.0) for n, each in enumerate(utterances) if _letters(each) and not each.fits}
        numbers = [n for n, each in enumerate(utterances) if each.fits and 2 * _digits(each) < _letters(each)]
        costs = {n: self._sounds.costs(utterances[n].x_TD) for n in numbers}
        fits = dict(zip(numbers, _fits([utterances[n] for n in numbers], list(costs.values())), strict=True))
        slow = {n for n in numbers if fits[n].pace < self._pace.above(-2)}
        odd = [n for n in numbers if n in slow or fits[n].cost > self._cost.above(2)]
        suspects = [utterances[n] for n in odd], [costs[n] for n in odd]
        misfits = _misfit(*suspects, [fits[n] for n in odd]).round(2).tolist()
        for n, misfit, over in zip(odd, misfits, _left_over(*suspects, 1.3 * self._cost.middle), strict=True):
            letters, doubt = _letters(utterances[n]), self._doubt(utterances[n])
            chance = max(_CHANCE, 1 - _SPREAD / letters**0.5, min(self._misfit.above(4), _SURELY_UNFITTING))
            unexplained = over + min(misfit - self._misfit.middle, 3 * over)
            if n in slow and 2 * letters >= _LEAST_LETTERS and unexplained > _UNEXPLAINED + 2 * doubt:
                found[n] = Verdict(INCOMPLETE, misfit)
            elif letters >= _LEAST_LETTERS and misfit > max(chance, _CHANCE + doubt):
                found[n] = Verdict(WRONG, misfit)
        return found

    def _doubt(self, each: Utterance) -> float:
        """The benefit of it goes to a clip that sounds unlike the rest, since even its right text will fit badly."""
        pairs = zip(self._clarity, self._sounds.clarity(each.x_TD), strict=True)
        return _DOUBT * max(0, *((usual.above(-1) - value) / (usual.spread + 1e-6) for usual, value in pairs))


def spelled(text: str) -> list[int]:
    """The ids of a text's letters in the Latin alphabet, without notes such as `[noise]`.

    >>> spelled("Да, [laughs] 7")
    [0, 4, 1, 0, 27, 27, 0]
    """
    plain = re.sub(r"\[[^\[\]]*\]|<[^<>]*>|'", "", anyascii(text).lower())
    plain = re.sub(r"[0-9]", "{{", re.sub(r"[^a-z0-9]+", "`", f" {plain} "))  # the neighbours of a and z
    return [ord(character) - ord("`") for character in plain]


def utterance(cepstra_TC: np.ndarray, text: str) -> Utterance:
    """Standardised over its louder frames. Speech that is too quick to give each state a frame is slowed down."""
    x_TC = cepstra_TC.astype(np.float32)
    loud_TC = x_TC[~_quiet(x_TC, 0.25)]
    spoken = Utterance.of((x_TC - loud_TC.mean(0)) / (loud_TC.std(0) + 1), spelled(text), _SILENT)
    frames = min(max(len(x_TC), round(1.1 * np.count_nonzero(spoken.states_N))), 4 * len(x_TC))
    return dataclasses.replace(spoken, x_TD=spoken.x_TD[np.arange(frames) * len(x_TC) // frames])


def _quiet(cepstra_TC: np.ndarray, share: float) -> np.ndarray:
    """The frames that rise less than this share of the way from the clip's noise to its loudest sounds."""
    floor, top = np.sort(cepstra_TC[:, 0])[[len(cepstra_TC) // 12, -1 - len(cepstra_TC) // 25]]
    return cepstra_TC[:, 0] < floor + share * (top - floor)


class _Sounds:
    """A Gaussian for each part of each letter, over those directions of a few frames that tell them apart."""

    def __init__(self, utterances: Sequence[Utterance], paths: Sequence[np.ndarray]):
        x_TD = np.concatenate([_spliced(each.x_TD) for each in utterances])
        states_T = np.concatenate([each.states_N[path] for each, path in zip(utterances, paths, strict=True)])
        members = np.split(np.argsort(states_T, kind="stable"), np.bincount(states_T, minlength=_STATES).cumsum()[:-1])
        means_VD = np.stack([x_TD[own].sum(0) / (len(own) + 10) for own in members])
        between_DD = (np.array([[len(own)] for own in members]) * means_VD).T @ means_VD / len(x_TD)
        within_DD = x_TD.T @ x_TD / len(x_TD) - between_DD + 0.01 * np.eye(len(between_DD))
        whiten_DD = np.linalg.inv(np.linalg.cholesky(within_DD)).T
        directions_DE = np.linalg.eigh(whiten_DD.T @ between_DD @ whiten_DD)[1][:, -_DIMENSIONS:]
        self._project_DE = (whiten_DD @ directions_DE).astype(np.float32)

        y_TE, means_VE, prior_EE = x_TD @ self._project_DE, means_VD @ self._project_DE, np.eye(_DIMENSIONS)
        offsets = (y_TE[own] - mean_E for own, mean_E in zip(members, means_VE, strict=True))
        precisions_VEE = np.linalg.inv(
            [(y.T @ y + _PRIOR_FRAMES * prior_EE) / (len(y) + _PRIOR_FRAMES) for y in offsets]
        )
        linear_VE = np.einsum("vde,ve->vd", precisions_VEE, means_VE)
        self._constant_V = np.float32(np.linalg.slogdet(precisions_VEE)[1] - (linear_VE * means_VE).sum(1)) / 2
        self._weights_FV = np.float32(np.hstack([linear_VE, -precisions_VEE.reshape(_STATES, -1) / 2]).T)

    def scores(self, cepstra_TC: np.ndarray) -> np.ndarray:
        y_TE = _spliced(cepstra_TC) @ self._project_DE
        terms_TF = np.hstack([y_TE, (y_TE[:, :, None] * y_TE[:, None]).reshape(len(y_TE), -1)])
        return terms_TF @ self._weights_FV + self._constant_V

    def clarity(self, cepstra_TC: np.ndarray) -> tuple[float, float]:
        """Whatever a clip's text: how well its sounds are known, and how clearly each is one letter and no other."""
        scores_TV = self.scores(cepstra_TC)[~_quiet(cepstra_TC, 0.25)]
        return scores_TV.max(1).mean(), np.minimum(scores_TV.max(1, keepdims=True) - scores_TV, _WORST).mean()

    def costs(self, cepstra_TC: np.ndarray) -> np.ndarray:
        """How much less likely each state is than the likeliest at each frame, in nats."""
        scores_TV = self.scores(cepstra_TC)
        costs_TV = np.minimum(scores_TV.max(1, keepdims=True) - scores_TV, _WORST)
        costs_TV[:, -PARTS:] = _ANY_SOUND
        costs_TV[_quiet(cepstra_TC, 0.15), SILENCE] = 0  # whatever this clip's own noise sounds like
        return costs_TV


class _Fit(NamedTuple):
    path_T: np.ndarray
    cost: float  # for a frame of speech
    total: float
    pace: float  # the log of the states in a frame of speech


def _fits(utterances: Sequence[Utterance], costs: Sequence[np.ndarray]) -> list[_Fit]:
    fits = []
    paths = best_paths(utterances, lambda number: -costs[number][:, utterances[number].states_N])
    for each, costs_TV, path_T in zip(utterances, costs, paths, strict=True):
        states_T = each.states_N[path_T]
        speech = np.count_nonzero((states_T != SILENCE) | (costs_TV[:, SILENCE] > _AUDIBLE))
        total = float(costs_TV[np.arange(len(path_T)), states_T].sum())
        fits.append(_Fit(path_T, total / speech, total, np.log(np.count_nonzero(each.states_N) / speech)))
    return fits


def _misfit(utterances: Sequence[Utterance], costs: Sequence[np.ndarray], fits: Sequence[_Fit]) -> np.ndarray:
    """Each text's cost as a share of what its letters cost out of place: about 1 if it is not what is said."""
    decoys = []
    for each in utterances:
        inner_N = each.states_N[1:-1]
        for share in _DECOYS:
            moved_N = np.roll(inner_N, round(share * len(inner_N)))
            decoys.append(dataclasses.replace(each, states_N=np.pad(np.trim_zeros(moved_N), 1)))
    totals_NK = np.reshape(
        [fit.total for fit in _fits(decoys, [c for c in costs for _ in _DECOYS])], (-1, len(_DECOYS))
    )
    return np.array([fit.total for fit in fits]) / (totals_NK.mean(1) + 1e-6)


def _left_over(utterances: Sequence[Utterance], costs: Sequence[np.ndarray], price: float) -> np.ndarray:
    """The share of each clip's speech that is better left before or after the text, at `price` for a frame."""

    def scores(number: int) -> np.ndarray:
        costs_TN = costs[number][:, utterances[number].states_N]
        costs_TN[:, [0, -1]] = np.minimum(costs_TN[:, [0, -1]], price)
        return -costs_TN

    shares = []
    for each, costs_TV, path_T in zip(utterances, costs, best_paths(utterances, scores), strict=True):
        over = np.count_nonzero(np.isin(path_T, (0, len(each.states_N) - 1)) & (costs_TV[:, SILENCE] > 2 * price))
        shares.append(over / (over + np.count_nonzero(each.states_N[path_T])))
    return np.array(shares)


def _spliced(cepstra_TC: np.ndarray) -> np.ndarray:
    around_TK = np.arange(len(cepstra_TC))[:, None] + np.arange(-_CONTEXT, _CONTEXT + 1)
    return cepstra_TC.take(around_TK, axis=0, mode="clip").reshape(len(cepstra_TC), -1)


class _Usual(NamedTuple):
    """A mean and a deviation that outliers do not move."""

    middle: float
    spread: float

    @classmethod
    def of(cls, values: Sequence[float] | np.ndarray) -> "_Usual":
        middle = float(np.median(values))
        return cls(middle, 1.48 * float(np.median(np.abs(np.subtract(values, middle)))))

    def above(self, deviations: float) -> float:
        return self.middle + deviations * self.spread


def _digits(each: Utterance) -> int:
    return int(np.count_nonzero(each.states_N == _STATES - 1))


def _letters(each: Utterance) -> int:
    return int(np.count_nonzero(each.states_N)) // PARTS - _digits(each)


def _thinned(sample: Sequence[Utterance], frames: int) -> Sequence[Utterance]:
    return sample[:: max(min(sum(len(each.x_TD) for each in sample) // frames, len(sample) // _LEAST_ROWS), 1)]


def _learn(sample: Sequence[Utterance]) -> _Sounds:
    """From a flat start on some of the rows, to all of those that then fit well."""
    some = _thinned(sample, _FLAT_START_FRAMES)
    first = [dataclasses.replace(each, x_TD=with_differences(each.x_TD)) for each in some]
    sounds = _Sounds(some, Aligner.fit(first, _SYMBOLS).paths(first))
    fits = _fits(sample, [sounds.costs(each.x_TD) for each in sample])
    worst = _Usual.of([fit.cost for fit in fits]).above(2)
    good = [number for number, fit in enumerate(fits) if fit.cost <= worst]
    return _Sounds([sample[number] for number in good], [fits[number].path_T for number in good])
