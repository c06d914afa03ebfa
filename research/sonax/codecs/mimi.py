"""Mimi as a codec. Clips run through it in chunks, so an hour takes no more working memory than a second."""

import copy
import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from sonax.audio.wave import Audio
from sonax.codecs.base import Codec, chosen_codebooks
from sonax.layers.weights import skeleton
from sonax.models import mimi
from sonax.pretrained import mimi as importer
from sonax.tuning import rounding
from sonax.tuning.streaming import Streamer


class Mimi(Codec):
    def __init__(self, raw: Mapping[str, Any], tensors: Mapping[str, np.ndarray], codebooks: int | None):
        self.codebooks = chosen_codebooks(codebooks, raw.get("num_quantizers", 32), default=8)
        self._config, self._tensors = importer.translate(raw, self.codebooks), tensors
        self.rate, self.hop, self.size = self._config.rate, self._config.hop, self._config.codebook_size
        self.vectors = importer.vectors(self._config, tensors)
        self._twins: dict[tuple[bool, bool], Mimi] = {(False, False): self}

    def approximate(self, *, rounded: bool = True, distilled: bool = True) -> Codec:
        if (key := (rounded := rounded and rounding.pays(), distilled)) not in self._twins:
            decoder, twin = self._load(mimi.Decoder), copy.copy(self)
            decoder = importer.with_tail(decoder) if distilled else decoder
            twin._decoder = Streamer(rounding.with_rounded_kernels(decoder) if rounded else decoder, mimi.initial_state)
            self._twins[key] = twin
        return self._twins[key]

    def _load(self, half: Any) -> Any:
        return importer.load(skeleton(half, self._config), self._tensors)

    @functools.cached_property
    def _encoder(self) -> Streamer:
        return Streamer(self._load(mimi.Encoder), mimi.initial_state)

    @functools.cached_property
    def _decoder(self) -> Streamer:
        return Streamer(self._load(mimi.Decoder), mimi.initial_state)

    def encode_clips(self, clips: list[np.ndarray]) -> list[np.ndarray]:
        return self._encoder([np.pad(clip, (0, -len(clip) % self.hop)).reshape(-1, self.hop) for clip in clips])

    def decode_latents(self, latents: list[np.ndarray]) -> list[np.ndarray]:
        return [samples_FS.ravel() for samples_FS in self._decoder(latents)]

    def stream(self, chunks: Iterable[np.ndarray]) -> Iterator[Audio]:
        return (Audio(samples_FS.ravel(), self.rate) for samples_FS in self._decoder.stream(map(self.latent, chunks)))
