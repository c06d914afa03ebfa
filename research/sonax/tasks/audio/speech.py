"""What generation takes and gives."""

import dataclasses
import zlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from sonax.audio.wave import Audio
from sonax.decoding.sampling import Noise, SamplingConfig, SamplingParams
from sonax.text.subtitles import Segment
from sonax.text.user_lexicon import UserLexicon

# "end": the model ended it. "length": it reached its limit. "loop": it was stuck repeating itself.
StopReason = Literal["end", "length", "loop"]


class Word(NamedTuple):
    text: str
    start: float  # seconds
    end: float


class Pronunciation(NamedTuple):
    text: str  # as it is spoken
    phonemes: list[str]  # in ARPAbet; none for a word that the model reads letter by letter


@dataclasses.dataclass(frozen=True, eq=False)
class Speech(Audio):
    """Generated audio. A chunk of a stream has a `stop_reason` and `words` only if it ends a sentence."""

    stop_reason: StopReason | None = None
    words: tuple[Word, ...] = ()
    unknown: tuple[str, ...] = ()  # characters that were replaced or left out
    codes: np.ndarray | None = dataclasses.field(default=None, repr=False)  # the frames that the codec decoded
    written: tuple[Segment, ...] = dataclasses.field(default=(), repr=False)  # the text's own words, for subtitles
    synthetic: bool = dataclasses.field(default=True, kw_only=True, repr=False)

    @classmethod
    def join(cls, parts: Sequence["Speech"]) -> "Speech":
        reasons = [part.stop_reason for part in parts if part.stop_reason]
        codes = [part.codes for part in parts if part.codes is not None]
        return cls(
            np.concatenate([part.samples for part in parts]),
            parts[0].rate,
            next((reason for reason in reasons if reason != "end"), "end"),
            tuple(word for part in parts for word in part.words),
            tuple(dict.fromkeys(character for part in parts for character in part.unknown)),
            np.concatenate(codes) if codes else None,
            tuple(word for part in parts for word in part.written),
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """All that the sentences of one call share."""

    sampling: SamplingConfig
    seed: int
    voice: np.ndarray | None
    tags: str
    negative: str
    seconds: float | None
    lexicon: UserLexicon | None = None
    language: str | None = None
    module: Any = None  # in place of the model's own, for a cloned voice

    def params(self, codebooks: int, scales: Sequence[float] = ()) -> SamplingParams:
        floats = (self.sampling.temperatures(codebooks), self.sampling.top_p, scales)
        temperatures_K, top_p, scales_G = jax.device_put([np.array(values, np.float32) for values in floats])
        return SamplingParams(temperatures_K, top_p, scales_G, self.sampling.top_k, self.sampling.drawn_codebooks)

    def noise(self, rows: Sequence["Request"], least_B: np.ndarray, frames: int, codebooks: int) -> Noise:
        """A row's random numbers depend on nothing but the seed, its text and its attempt."""
        seeds = ([self.seed, zlib.crc32(row.text.encode(errors="replace")), row.attempt] for row in rows)
        uniforms = [np.random.default_rng(seed).random((frames, codebooks), np.float32) for seed in seeds]
        return Noise(*jax.device_put((np.stack(uniforms), least_B)))


class Request(NamedTuple):
    text: str
    attempt: int = 0


class Sample(NamedTuple):
    """One try at a sentence, so far."""

    codes_TK: np.ndarray
    ended: bool
    words: tuple[Word, ...] = ()


def looping(codes_T: np.ndarray, frame_rate: float, *, seconds: float = 3.0) -> bool:
    """Whether the codes hold a cycle of at most a second, or one unchanging code, for `seconds` on end.

    >>> looping(np.array([5, 1, 2, 1, 2, 1, 2, 1, 2]), 2), looping(np.arange(20), 2)
    (True, False)
    """
    run = max(round(seconds * frame_rate), 2)
    for period in range(1, round(frame_rate) + 1):
        repeats_T = np.cumsum(np.append(0, codes_T[period:] == codes_T[:-period]))
        if (repeats_T[run:] - repeats_T[:-run] == run).any():
            return True
    return False
