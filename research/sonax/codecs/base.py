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
    vectors: list[np.ndarray]  # for each quantizer, its (codebooks, size, width) code vectors

    @property
    def frame_rate(self) -> float:
        return self.rate / self.hop

    @abc.abstractmethod
    def encode_clips(self, clips: list[np.ndarray]) -> list[np.ndarray]:
        """The codes of mono clips at `rate`."""

    @abc.abstractmethod
    def decode_latents(self, latents: list[np.ndarray]) -> list[np.ndarray]:
        """The samples of each clip."""

    def approximate(self, *, rounded: bool = True, distilled: bool = True) -> "Codec":
        """The same codec with a faster decoder, where it has one: in bfloat16 products, with distilled last layers."""
        return self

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
        """A clip's mean latent, which mostly says who speaks and where."""
        return self.latent(codes_TK).mean(0) / self.voice_unit_E

    def latent(self, frames_TK: np.ndarray) -> np.ndarray:
        """Each quantizer's sum of code vectors, side by side: (frames, `space.width`). It also undoes `split`."""
        frames_TK = np.asarray(frames_TK)
        coded = frames_TK.shape[-1] - self.space.width if frames_TK.ndim == 2 else -1
        if frames_TK.dtype.kind == "f" and 0 <= coded <= self.codebooks:
            return self._summed(frames_TK[:, :coded].astype(int), 0) + frames_TK[:, coded:].astype(np.float32)
        if frames_TK.shape[1:] != (self.codebooks,) or frames_TK.dtype.kind not in "iu":
            raise InputError(
                f"codes must be integers of shape (frames, {self.codebooks}), got {frames_TK.dtype} {frames_TK.shape}"
            )
        return self._summed(frames_TK, 0)

    def split(self, codes_TK: np.ndarray, coded: int) -> np.ndarray:
        """The first `coded` codes of each frame, as floats, and then the latent of the others."""
        return np.concatenate([codes_TK[:, :coded], self._summed(codes_TK[:, coded:], coded)], axis=1, dtype=np.float32)

    def _summed(self, codes_TK: np.ndarray, first: int) -> np.ndarray:
        """The latent of consecutive codebooks, from the `first` on."""
        if codes_TK.size and not 0 <= codes_TK.min() <= codes_TK.max() < self.size:
            raise InputError(f"codes must lie in 0..{self.size - 1}, got {codes_TK.min()}..{codes_TK.max()}")
        sums, books_K = [], first + np.arange(codes_TK.shape[1])
        for vectors_KVD in self.vectors:
            own_K = (books_K >= 0) & (books_K < len(vectors_KVD))
            sums.append(vectors_KVD[books_K[own_K, None], codes_TK.T[own_K]].sum(0))
            books_K = books_K - len(vectors_KVD)
        return np.concatenate(sums, axis=1)

    @overload
    def encode(self, samples: np.ndarray, rate: int) -> np.ndarray: ...
    @overload
    def encode(self, samples: Sequence[np.ndarray], rate: int) -> list[np.ndarray]: ...
    def encode(self, samples: Any, rate: int) -> Any:
        """Encodes a clip at any rate, or a list of them. N samples give ceil(N / hop) frames."""
        if not isinstance(samples, list | tuple):
            return self.encode([samples], rate)[0]
        return self.encode_clips([mono(clip, rate).resample(self.rate).samples for clip in samples])

    @overload
    def decode(self, codes: np.ndarray) -> Audio: ...
    @overload
    def decode(self, codes: Sequence[np.ndarray]) -> list[Audio]: ...
    def decode(self, codes: Any) -> Any:
        """Decodes (frames, codebooks) codes or their `latent`, or a list of either, to `hop` samples a frame."""
        if not isinstance(codes, list | tuple):
            return self.decode([codes])[0]
        return [Audio(samples, self.rate) for samples in self.decode_latents(list(map(self.latent, codes)))]

    def stream(self, chunks: Iterable[np.ndarray]) -> Iterator[Audio]:
        """Decodes one clip as its codes arrive. A codec that looks ahead has to wait for them all."""
        yield self.decode(np.concatenate([np.zeros((0, self.space.width), np.float32), *map(self.latent, chunks)]))


def chosen_codebooks(asked: int | None, available: int, default: int) -> int:
    if asked is not None and not 1 <= asked <= available:
        raise InputError(f"this codec has 1 to {available} codebooks, not {asked}")
    return asked or min(default, available)
