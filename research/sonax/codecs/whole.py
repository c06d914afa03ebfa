"""WavTokenizer and EnCodec as codecs. Parts of them see a whole clip, so neither can stream."""

import dataclasses
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from sonax.codecs.base import Codec, chosen_codebooks
from sonax.errors import InputError
from sonax.layers.weights import skeleton
from sonax.models import vocos
from sonax.models.mirror_codec import MirrorCodec
from sonax.pretrained import encodec, wavtokenizer
from sonax.tuning import whole_clips

MAX_SECONDS = 300


class _WholeClipCodec(Codec):
    importer: ModuleType

    def __init__(self, raw: Mapping[str, Any], tensors: Mapping[str, np.ndarray], codebooks: int | None):
        config = self.importer.translate(raw, tensors)
        self.codebooks = chosen_codebooks(codebooks, config.codebooks, default=8)
        self.rate, self.hop, self.size = config.rate, config.seanet.hop, config.codebook_size
        shapes = skeleton(MirrorCodec, dataclasses.replace(config, codebooks=self.codebooks))
        self._model = whole_clips.tuned(self.importer.load(shapes, tensors))
        self.vectors = [np.asarray(self._model.quantizer.vectors[...])]

    def encode_clips(self, clips: list[np.ndarray]) -> list[np.ndarray]:
        _check_length(clips, self.rate)
        return whole_clips.encode(self._model, [clip[:, None] for clip in clips])

    def decode_latents(self, latents: list[np.ndarray]) -> list[np.ndarray]:
        _check_length(latents, self.frame_rate)
        return [samples.ravel() for samples in whole_clips.decode(self._model, latents, gap=vocos.GAP)]


class WavTokenizer(_WholeClipCodec):
    importer = wavtokenizer


class Encodec(_WholeClipCodec):
    importer = encodec


def _check_length(clips: list[np.ndarray], rate: float) -> None:
    if (seconds := max(map(len, clips), default=0) / rate) > MAX_SECONDS:
        raise InputError(f"this codec takes at most {MAX_SECONDS} s at once, not {seconds:.0f}; cut the clip")
