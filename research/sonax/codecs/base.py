"""What every codec offers."""

import abc
import functools
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

import numpy as np

from sonax.audio.wave import Audio, mono
from sonax.errors import InputError
from sonax.tokens.codes import CodeSpace


class Codec(abc.ABC):
    """Turns audio into (frames, codebooks) integer codes and back. Loudness is left alone."""

    rate: int
    hop: int
    codebooks: int
    size: int

    @property
    def frame_rate(self) -> float:
        return self.rate / self.hop

    @functools.cached_property
    @abc.abstractmethod
    def vectors(self) -> list[np.ndarray]:
        """For each quantizer, its (codebooks, size, width) code vectors, which add up to its latent."""

    @functools.cached_property
    def space(self) -> CodeSpace:
        digest = hashlib.sha256(f"{self.rate} {self.hop} {self.codebooks}".encode())
        for vectors_KVD in self.vectors:
            digest.update(vectors_KVD[:, ::16].tobytes())
        return CodeSpace(
            size=self.size,
            spaces=tuple(map(len, self.vectors)),
            width=sum(vectors_KVD.shape[-1] for vectors_KVD in self.vectors),
            frame_rate=self.frame_rate,
            fingerprint=digest.hexdigest()[:16],
        )

    @functools.cached_property
    def voice_unit_E(self) -> np.ndarray:
        """What `voice` divides by, so that its scale suits a model's input."""
        return np.concatenate([np.full(book.shape[-1], np.median(abs(book[:, :16])) or 1) for book in self.vectors])

    def voice(self, codes_TK: np.ndarray) -> np.ndarray:
        """A clip's mean code vector, which mostly says who speaks and where."""
        parts = np.split(codes_TK, np.cumsum(self.space.spaces)[:-1], axis=1)
        means = [
            vectors_KVD[np.arange(len(vectors_KVD)), part_TK].sum(1).mean(0)
            for vectors_KVD, part_TK in zip(self.vectors, parts, strict=True)
        ]
        return np.concatenate(means) / self.voice_unit_E

    @overload
    def encode(self, samples: np.ndarray, rate: int) -> np.ndarray: ...
    @overload
    def encode(self, samples: Sequence[np.ndarray], rate: int) -> list[np.ndarray]: ...
    def encode(self, samples: Any, rate: int) -> Any:
        """Encodes a clip at any rate, or a list of them. N samples give ceil(N / hop) frames."""
        if not isinstance(samples, list | tuple):
            return self.encode([samples], rate)[0]
        return self._encode([mono(clip, rate).resample(self.rate).samples for clip in samples])

    @overload
    def decode(self, codes: np.ndarray) -> Audio: ...
    @overload
    def decode(self, codes: Sequence[np.ndarray]) -> list[Audio]: ...
    def decode(self, codes: Any) -> Any:
        """Decodes (frames, codebooks) codes, or a list of them, to `hop` samples a frame."""
        if not isinstance(codes, list | tuple):
            return self.decode([codes])[0]
        return [Audio(samples, self.rate) for samples in self._decode([self._checked(clip) for clip in codes])]

    def stream(self, chunks: Iterable[np.ndarray]) -> Iterator[Audio]:
        """Decodes one clip as its codes arrive. A codec that looks ahead has to wait for them all."""
        yield self.decode(np.concatenate([np.zeros((0, self.codebooks), np.int32), *chunks]))

    def _checked(self, codes_TK: np.ndarray) -> np.ndarray:
        codes_TK = np.asarray(codes_TK)
        if codes_TK.ndim != 2 or codes_TK.shape[1] != self.codebooks or codes_TK.dtype.kind not in "iu":
            raise InputError(
                f"codes must be integers of shape (frames, {self.codebooks}), got {codes_TK.dtype} {codes_TK.shape}"
            )
        if codes_TK.size and not 0 <= codes_TK.min() <= codes_TK.max() < self.size:
            raise InputError(f"codes must lie in 0..{self.size - 1}, got {codes_TK.min()}..{codes_TK.max()}")
        return codes_TK.astype(np.int32)

    @abc.abstractmethod
    def _encode(self, clips: list[np.ndarray]) -> list[np.ndarray]: ...

    @abc.abstractmethod
    def _decode(self, clips: list[np.ndarray]) -> list[np.ndarray]: ...


def chosen_codebooks(asked: int | None, available: int, default: int) -> int:
    if asked is not None and not 1 <= asked <= available:
        raise InputError(f"this codec has 1 to {available} codebooks, not {asked}")
    return asked or min(default, available)
