"""Scores for text and audio, with bootstrap intervals.

A metric turns one utterance into a few numbers that add up over a corpus, and their sum into a score.
"""

import dataclasses
import functools
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jiwer
import numpy as np
import regex
import sacrebleu

from sonax import parts
from sonax.audio.wave import Audio
from sonax.errors import InputError, unknown
from sonax.text.normalise import normalise as spoken

RESAMPLES = 1000

_RATE = 16_000
_DECIBELS_PER_UNIT = 40  # of the `logmel` features
_BLEU_TOKENIZERS = {"zh": "zh", "ja": "char", "ko": "char", "th": "char"}


def basic(text: str) -> str:
    """NFKC and lower case; all but letters, marks, digits and apostrophes becomes a space.

    >>> basic("It’s 9 o'clock -- Ещё раз!")
    "it's 9 o'clock ещё раз"
    """
    text = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    return " ".join(regex.findall(r"[\p{L}\p{M}\p{N}']+", text))


def english(text: str) -> str:
    """`basic`, after numbers, money and abbreviations are written as they are said.

    >>> english("Mr. Lee paid $5.")
    'mister lee paid five dollars'
    """
    return basic(spoken(text))


def verbatim(text: str) -> str:
    """Only runs of white space are collapsed."""
    return " ".join(text.split())


NORMALISERS = {"basic": basic, "english": english, "verbatim": verbatim}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Metric:
    """A metric of your own is a class with `statistics` and `score`, and any of the other fields as attributes."""

    label: str
    statistics: Callable[[Any, Any], Sequence[float] | None]
    """Of a reference and a hypothesis; None if they cannot be scored. Audio may have None for a reference."""
    score: Callable[[np.ndarray], float]
    signature: str
    """All that is needed to get the same number elsewhere."""
    higher_is_better: bool = False
    on_audio: bool = False


def metric(name: str, normaliser: str = "basic", language: str = "") -> Metric:
    """`wer`, `cer`, `bleu`, `chrf` (all out of 100), `stoi`, `mel_distance` (dB) or `package.module:Name`.

    Only error rates are normalised, since sacreBLEU expects text as written. `language` picks BLEU's
    tokenizer for scripts without spaces.
    """
    if normaliser not in NORMALISERS:
        raise unknown("normaliser", normaliser, NORMALISERS)
    tokenize = _BLEU_TOKENIZERS.get(language[:2].lower())
    makers = {
        "wer": lambda: _error_rate("WER", jiwer.process_words, normaliser),
        "cer": lambda: _error_rate("CER", jiwer.process_characters, normaliser),
        "bleu": lambda: _sacrebleu("BLEU", sacrebleu.BLEU(tokenize=tokenize)),
        "chrf": lambda: _sacrebleu("chrF", sacrebleu.CHRF()),
        "stoi": lambda: _mean("STOI", stoi, "pystoi, not extended", higher_is_better=True),
        "mel_distance": lambda: _mean("Mel distance", mel_distance, "mean absolute dB, 80 mels, 16 kHz"),
    }
    if name in makers:
        return makers[name]()
    outside = parts.resolve("metric", name, dict.fromkeys(makers, ""))
    if not (isinstance(outside, type) and hasattr(outside, "statistics") and hasattr(outside, "score")):
        raise InputError(f"{name} must be a class with the methods statistics(reference, hypothesis) and score(totals)")
    made = outside()
    given = {field.name: getattr(made, field.name) for field in dataclasses.fields(Metric) if hasattr(made, field.name)}
    return Metric(label=given.pop("label", name), signature=given.pop("signature", name), **given)


def interval(metric: Metric, statistics_NS: np.ndarray, seed: int = 0) -> tuple[float, float]:
    """The central 95% of the scores of corpora drawn, with replacement, from these N utterances."""
    generator, count = np.random.default_rng(seed), len(statistics_NS)
    draws = (np.bincount(generator.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    low, high = np.percentile([metric.score(times_N @ statistics_NS) for times_N in draws], [2.5, 97.5])
    return float(low), float(high)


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


def _ratio(totals: np.ndarray, scale: float = 1) -> float:
    return float(scale * totals[0] / max(totals[1], 1))


def _error_rate(label: str, align: Callable[[str, str], Any], normaliser: str) -> Metric:
    normalise = NORMALISERS[normaliser]

    def statistics(reference: str, hypothesis: str) -> tuple[int, int]:
        found = align(normalise(reference), normalise(hypothesis))
        missed = found.substitutions + found.deletions
        return missed + found.insertions, missed + found.hits

    score = functools.partial(_ratio, scale=100)
    return Metric(label=label, statistics=statistics, score=score, signature=f"jiwer, {normaliser} normaliser")


def _sacrebleu(label: str, scorer: Any) -> Metric:
    """Uses the two methods on which sacreBLEU builds its own bootstrap; it has no public ones for this."""

    def statistics(reference: str, hypothesis: str) -> list[int]:
        return scorer._extract_corpus_statistics([hypothesis], [[reference]])[0]

    def score(totals: np.ndarray) -> float:
        return scorer._compute_score_from_stats(totals.tolist()).score

    statistics("", "")  # The signature counts the references, so it needs to have seen one.
    signature = str(scorer.get_signature())
    return Metric(label=label, statistics=statistics, score=score, signature=signature, higher_is_better=True)


def _mean(
    label: str,
    measure: Callable[[Audio, Audio], float | None],
    signature: str,
    higher_is_better: bool = False,
) -> Metric:
    def statistics(reference: Audio | None, degraded: Audio) -> tuple[float, int] | None:
        value = None if reference is None else measure(reference, degraded)
        return None if value is None else (value, 1)

    return Metric(
        label=label,
        statistics=statistics,
        score=_ratio,
        signature=signature,
        higher_is_better=higher_is_better,
        on_audio=True,
    )
