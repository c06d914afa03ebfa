"""WavTokenizer and EnCodec as codecs. They see a whole clip, so clips are batched by length."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from sonax import lanes
from sonax.codecs.base import Codec, chosen_codebooks
from sonax.decoding.shapes import padded
from sonax.errors import InputError
from sonax.layers.weights import compiled
from sonax.models.mirror_codec import MirrorCodec
from sonax.pretrained import encodec, wavtokenizer

MAX_SECONDS = 300
_BATCH_SECONDS = 24


class _WholeClipCodec(Codec):
    importer: ModuleType

    def __init__(self, raw: Mapping[str, Any], tensors: Mapping[str, np.ndarray], codebooks: int | None):
        config = self.importer.translate(raw, tensors)
        self.codebooks = chosen_codebooks(codebooks, config.codebooks, default=8)
        self.rate, self.hop, self.size = config.rate, config.seanet.hop, config.codebook_size
        skeleton = MirrorCodec(dataclasses.replace(config, codebooks=self.codebooks))
        self._weights = self.importer.load(skeleton, tensors)
        self._encoder = compiled(MirrorCodec.encode, skeleton, self._weights)
        self._decoder = compiled(MirrorCodec.decode, skeleton, self._weights)

    @functools.cached_property
    def vectors(self) -> list[np.ndarray]:
        return [np.asarray(self._weights["quantizer.vectors"])]

    def _encode(self, clips: list[np.ndarray]) -> list[np.ndarray]:
        return self._batched(self._encoder, clips, self.hop, 1)

    def _decode(self, clips: list[np.ndarray]) -> list[np.ndarray]:
        return self._batched(self._decoder, clips, 1, self.hop)

    def _batched(self, run: Callable[..., Any], clips: list[np.ndarray], inputs: int, outputs: int) -> list[np.ndarray]:
        """`inputs` and `outputs` are the steps in a frame, on either side of `run`."""
        frames, buckets = [-(-len(clip) // inputs) for clip in clips], collections.defaultdict(list)
        if (seconds := max(frames, default=0) / self.frame_rate) > MAX_SECONDS:
            raise InputError(f"this codec takes at most {MAX_SECONDS} s at once, not {seconds:.0f}; cut the clip")
        for number, count in enumerate(frames):
            buckets[_bucket(count)].append(number)
        batches = [
            (length, batch)
            for length in sorted(buckets, reverse=True)
            for batch in self._grouped(buckets[length], length)
        ]

        def run_batch(job: tuple[int, list[int]]) -> dict[int, np.ndarray]:
            length, numbers = job
            rows = [clips[number] for number in numbers]
            lengths_B = np.array([max(len(row), 1) for row in rows], np.int32)
            outputs_B = np.asarray(run(padded(rows, length * inputs, rows[0].dtype.type), lengths_B))
            return dict(zip(numbers, outputs_B, strict=True))

        results = {number: row for rows in lanes.side_by_side(run_batch, batches) for number, row in rows.items()}
        return [results[number][: count * outputs] for number, count in enumerate(frames)]

    def _grouped(self, numbers: list[int], frames: int) -> list[list[int]]:
        """Short clips go in fours, and the others alone."""
        fours = len(numbers) // 4 * 4 if 4 * frames <= _BATCH_SECONDS * self.frame_rate else 0
        return [numbers[first : first + 4] for first in range(0, fours, 4)] + [[number] for number in numbers[fours:]]


class WavTokenizer(_WholeClipCodec):
    importer = wavtokenizer


class Encodec(_WholeClipCodec):
    importer = encodec


def _bucket(frames: int) -> int:
    """Four lengths to the octave.

    >>> [_bucket(frames) for frames in (0, 65, 129, 256)]
    [32, 80, 160, 256]
    """
    step = max(16, 1 << max((frames - 1).bit_length() - 3, 0))
    return max(32, -(-frames // step) * step)
