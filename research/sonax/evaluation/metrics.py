"""Scores for text and audio.

A metric turns one utterance into a few numbers that add up over a corpus, and their sum into a score.
"""

import dataclasses
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from sonax import parts
from sonax.audio.wave import Audio
from sonax.errors import InputError
from sonax.evaluation import edits, judges, normalisers
from sonax.evaluation.normalisers import basic as basic

Score = Callable[[Any], float]  # from the sums of a metric's statistics

ERROR_RATES = ("wer", "cer")
TRANSLATION = ("chrf", "bleu")
RECONSTRUCTION = ("stoi", "mel_distance")

_RATE = 16_000
_DECIBELS_PER_UNIT = 40  # of the `logmel` features
_BLEU_TOKENIZERS = {"zh": "zh", "ja": "char", "ko": "char", "th": "char"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Metric:
    """A metric of your own is a class with `statistics` and `score`, and any of the other fields as attributes."""

    label: str
    statistics: Callable[[Any, Any], Sequence[float] | None]
    """Of a reference and a hypothesis; None if they cannot be scored."""
    score: Score
    signature: str
    """All that is needed to get the same number elsewhere."""
    higher_is_better: bool = False
    on_audio: bool = False
    needs: Literal["", "recording", "voice"] = ""
    """What audio is compared with. "voice" is the row's prompt, or else its recording.

    Rows that lack it are left out. With "", the reference is the recording, or None where there is none.
    """


@dataclasses.dataclass(frozen=True)
class Ratio:
    """A score that divides the sum of the other totals by the last."""

    scale: float = 1

    def __call__(self, totals: Any) -> float:
        return float(self.scale * sum(totals[:-1]) / max(totals[-1], 1))


def scores(score: Score, totals_RS: np.ndarray) -> np.ndarray:
    """`score` of each row of totals."""
    if isinstance(score, Ratio):
        return score.scale * totals_RS[:, :-1].sum(axis=1) / np.maximum(totals_RS[:, -1], 1)
    return np.array([score(totals) for totals in totals_RS])


def metric(name: str, normaliser: str = "basic", language: str = "") -> Metric:
    """A built-in metric, or `package.module:Name`. Error rates, BLEU and chrF are out of 100.

    Only error rates are normalised, since sacreBLEU expects text as written. `language` picks BLEU's
    tokenizer for scripts without spaces.
    """
    makers = {
        "wer": lambda: _error_rate("WER", edits.words, normalisers.normaliser(normaliser, language)),
        "cer": lambda: _error_rate("CER", edits.characters, normalisers.normaliser(normaliser, language)),
        "bleu": lambda: _sacrebleu("BLEU", "BLEU", tokenize=_BLEU_TOKENIZERS.get(language[:2].lower())),
        "chrf": lambda: _sacrebleu("chrF", "CHRF"),
        "stoi": lambda: _mean("STOI", stoi, "pystoi, not extended", higher_is_better=True, needs="recording"),
        "mel_distance": lambda: _mean(
            "Mel distance", mel_distance, "mean absolute dB, 80 mels, 16 kHz", needs="recording"
        ),
        "mos": _mos,
        "similarity": _similarity,
    }
    return (
        makers[name]() if name in makers else _outside(name, parts.resolve("metric", name, dict.fromkeys(makers, "")))
    )


def score_of(name: str) -> Score:
    """A metric's `score` alone, for which no judge has to be installed."""
    return Ratio() if name in ("mos", "similarity") else metric(name).score


def stoi(reference: Audio, degraded: Audio) -> float | None:
    """Short-time objective intelligibility, up to 1. None with under about 0.4 s of speech."""
    import pystoi

    clean, other = _aligned(reference, degraded)
    if len(clean) < 0.4 * _RATE:
        return None
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Not enough STFT frames")  # pystoi would go on to return 1e-5
        try:
            return float(pystoi.stoi(clean, other, _RATE))
        except RuntimeWarning:
            return None


def mel_distance(reference: Audio, degraded: Audio) -> float | None:
    """The mean absolute difference of the log-mel spectrograms, in dB. None for under one frame."""
    first_TF, second_TF = (log_mel(Audio(samples, _RATE)) for samples in _aligned(reference, degraded))
    return float(np.abs(first_TF - second_TF).mean() * _DECIBELS_PER_UNIT) if len(first_TF) else None


def log_mel(audio: Audio) -> np.ndarray:
    """Whisper's features, (frames, 80); no frames if the audio is too short for one."""
    from sonax.audio.features import FeatureConfig, extract

    config, samples = FeatureConfig(kind="logmel", rate=_RATE), audio.resample(_RATE).samples
    return extract(config, [samples])[0] if config.frames(len(samples)) else np.zeros((0, config.width))


def _aligned(reference: Audio, degraded: Audio) -> tuple[np.ndarray, np.ndarray]:
    """Both at one rate and at the reference's length: a codec's padding is cut, and a lost end is silence."""
    clean, other = reference.resample(_RATE).samples, degraded.resample(_RATE).samples
    return clean, np.pad(other, (0, max(0, len(clean) - len(other))))[: len(clean)]


def _error_rate(label: str, units: Callable[[str], Sequence[str]], normaliser: normalisers.Normaliser) -> Metric:
    def statistics(reference: str, hypothesis: str) -> edits.Counts:
        return edits.count(units(normaliser.apply(reference)), units(normaliser.apply(hypothesis)))

    signature = f"edit distance in {units.__name__}, after {normaliser.signature}"
    return Metric(label=label, statistics=statistics, score=Ratio(100), signature=signature)


def _sacrebleu(label: str, kind: str, **options: Any) -> Metric:
    """Uses the two methods on which sacreBLEU builds its own bootstrap; it has no public ones for this."""
    import sacrebleu

    scorer = getattr(sacrebleu, kind)(**options)

    def statistics(reference: str, hypothesis: str) -> list[int]:
        return scorer._extract_corpus_statistics([hypothesis], [[reference]])[0]

    def score(totals: Any) -> float:
        return scorer._compute_score_from_stats(np.asarray(totals).tolist()).score

    statistics("", "")  # The signature counts the references, so it needs to have seen one.
    signature = str(scorer.get_signature())
    return Metric(label=label, statistics=statistics, score=score, signature=signature, higher_is_better=True)


def _mos() -> Metric:
    signature = judges.signature("mos", "Distill-MOS", "distillmos")
    return _mean("MOS", lambda _, audio: judges.mos(audio), signature, higher_is_better=True)


def _similarity() -> Metric:
    signature = judges.signature("similarity", "cosine of GE2E speaker embeddings", "resemblyzer")
    return _mean("Similarity", judges.similarity, signature, higher_is_better=True, needs="voice")


def _mean(label: str, measure: Callable[[Audio, Audio], float | None], signature: str, **others: Any) -> Metric:
    def statistics(reference: Audio, audio: Audio) -> tuple[float, int] | None:
        return None if (value := measure(reference, audio)) is None else (value, 1)

    return Metric(label=label, statistics=statistics, score=Ratio(), signature=signature, on_audio=True, **others)


def _outside(name: str, kind: Any) -> Metric:
    if not (isinstance(kind, type) and hasattr(kind, "statistics") and hasattr(kind, "score")):
        raise InputError(f"{name} must be a class with the methods statistics(reference, hypothesis) and score(totals)")
    made = kind()

    def statistics(reference: Any, hypothesis: Any) -> list[float] | None:
        if (found := made.statistics(reference, hypothesis)) is None:
            return None
        if not np.isfinite(found_S := np.array(found, np.float64).ravel()).all():
            raise InputError(f"{name} gave {found_S.tolist()}; where it has no finite score, let it return None")
        return found_S.tolist()

    given = {field.name: getattr(made, field.name) for field in dataclasses.fields(Metric) if hasattr(made, field.name)}
    given |= {"statistics": statistics, "score": lambda totals: float(made.score(np.asarray(totals, np.float64)))}
    return Metric(label=given.pop("label", name), signature=given.pop("signature", name), **given)
