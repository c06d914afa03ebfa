"""WavTokenizer and EnCodec as codecs. Parts of them see a whole clip, so neither can stream."""

import dataclasses
import functools
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from sonax.codecs import layouts
from sonax.codecs.base import Codec, chosen_codebooks
from sonax.codecs.layouts import Clips, Program
from sonax.decoding.shapes import padded
from sonax.errors import InputError
from sonax.layers import target
from sonax.layers.seanet import Seanet
from sonax.layers.weights import compiled
from sonax.models import vocos
from sonax.models.mirror_codec import MirrorCodec
from sonax.pretrained import encodec, wavtokenizer

MAX_SECONDS = 300
_BATCH_SECONDS = 64
_CPU_BLOCKS, _ACCELERATOR_BLOCKS = (12_000, 36_000), (36_000, 288_000)  # samples
_TAPE_FRAMES = 1024


class _WholeClipCodec(Codec):
    importer: ModuleType

    def __init__(self, raw: Mapping[str, Any], tensors: Mapping[str, np.ndarray], codebooks: int | None):
        config = self.importer.translate(raw, tensors)
        self.codebooks = chosen_codebooks(codebooks, config.codebooks, default=8)
        self.rate, self.hop, self.size = config.rate, config.seanet.hop, config.codebook_size
        self._model = MirrorCodec(dataclasses.replace(config, codebooks=self.codebooks))
        self._weights = self.importer.load(self._model, tensors)
        self._program = functools.cache(functools.partial(compiled, skeleton=self._model, weights=self._weights))

    @functools.cached_property
    def vectors(self) -> list[np.ndarray]:
        return [np.asarray(self._weights["quantizer.vectors"])]

    def _encode(self, clips: Clips) -> Clips:
        self._check_length(clips, self.rate)
        frames = self._in_windows(MirrorCodec.downsample, clips, self._model.encoder, (self.hop, 1))
        return self._by_length(MirrorCodec.quantise, frames)

    def _check_length(self, clips: Clips, rate: float) -> None:
        if (seconds := max(map(len, clips), default=0) / rate) > MAX_SECONDS:
            raise InputError(f"this codec takes at most {MAX_SECONDS} s at once, not {seconds:.0f}; cut the clip")

    def _in_windows(self, stage: Program, clips: Clips, seanet: Seanet, steps: tuple[int, int]) -> Clips:
        samples = _CPU_BLOCKS if target.on_cpu() else _ACCELERATOR_BLOCKS
        sizes, margin = [-(-count // self.hop) for count in samples], seanet.reach(self._model.causal)
        return layouts.in_windows(self._program(stage), clips, steps=steps, sizes=sizes, margin=margin)

    def _by_length(self, stage: Program, clips: Clips) -> Clips:
        return layouts.by_length(self._program(stage), clips, batch_frames=round(_BATCH_SECONDS * self.frame_rate))


class WavTokenizer(_WholeClipCodec):
    importer = wavtokenizer

    def _decode(self, clips: Clips) -> Clips:
        self._check_length(clips, self.frame_rate)
        vocode = self._program(MirrorCodec.vocode)

        def play(codes_FK: np.ndarray, segments_F: np.ndarray, _: np.ndarray) -> np.ndarray:
            length = layouts.bucket(len(codes_FK))
            return np.asarray(vocode(padded([codes_FK], length), padded([segments_F], length)))[0]

        return [samples_FS.ravel() for samples_FS in layouts.on_tapes(play, clips, gap=vocos.GAP, frames=_TAPE_FRAMES)]


class Encodec(_WholeClipCodec):
    importer = encodec

    def _decode(self, clips: Clips) -> Clips:
        self._check_length(clips, self.frame_rate)
        assert isinstance(self._model.decoder, Seanet)
        frames = self._by_length(MirrorCodec.dequantise, clips)
        return self._in_windows(MirrorCodec.upsample, frames, self._model.decoder, (1, self.hop))
