"""Mimi as a codec. Clips are laid end to end on a tape, which runs through in chunks of fixed sizes.

So a batch pads almost nothing, an hour takes no more working memory than a second, and streaming
is the same code fed more slowly.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from sonax import lanes
from sonax.audio.wave import Audio
from sonax.codecs.base import Codec, chosen_codebooks
from sonax.codecs.layouts import on_tapes
from sonax.decoding.shapes import padded
from sonax.layers import target
from sonax.layers.positions import Span
from sonax.layers.weights import compiled
from sonax.models import mimi
from sonax.pretrained import mimi as importer

# In frames: the sizes of chunks, and of the pieces in which the fast layers take them.
_CPU_CHUNKS, _CPU_PIECE = (4, 16, 64), 8
_ACCELERATOR_CHUNKS = (4, 16, 256)


class Mimi(Codec):
    def __init__(self, raw: Mapping[str, Any], tensors: Mapping[str, np.ndarray], codebooks: int | None):
        self.codebooks = chosen_codebooks(codebooks, raw.get("num_quantizers", 32), default=8)
        self._config, self._tensors = importer.translate(raw, self.codebooks), tensors
        self.rate, self.hop, self.size = self._config.rate, self._config.hop, self._config.codebook_size

    @functools.cached_property
    def vectors(self) -> list[np.ndarray]:
        sources = importer.codebooks(self._config)
        return [convert(*(self._tensors[name] for name in names)) for names, convert in sources]

    @functools.cached_property
    def _encoder(self) -> "_Deck":
        return _Deck(mimi.Encoder(self._config, _piece()), self._tensors)

    @functools.cached_property
    def _decoder(self) -> "_Deck":
        return _Deck(mimi.Decoder(self._config, _piece()), self._tensors)

    def _encode(self, clips: list[np.ndarray]) -> list[np.ndarray]:
        framed = [np.pad(clip, (0, -len(clip) % self.hop)).reshape(-1, self.hop) for clip in clips]
        return self._encoder.run(framed, self.codebooks, np.int32)

    def _decode(self, clips: list[np.ndarray]) -> list[np.ndarray]:
        return [samples_FS.ravel() for samples_FS in self._decoder.run(clips, self.hop, np.float32)]

    def stream(self, chunks: Iterable[np.ndarray]) -> Iterator[Audio]:
        state, done = self._decoder.start(), 0
        waiting_FK = np.zeros((0, self.codebooks), np.int32)

        def play(frames: int) -> Audio:
            nonlocal state, done, waiting_FK
            positions_F = np.arange(done, done + frames, dtype=np.int32)
            parts, state = self._decoder.play(waiting_FK[:frames], np.ones_like(positions_F), positions_F, state)
            done, waiting_FK = done + frames, waiting_FK[frames:]
            return Audio(np.concatenate(parts)[:frames].ravel(), self.rate)

        for codes_FK in chunks:
            waiting_FK = np.concatenate([waiting_FK, self._checked(codes_FK)])
            # Only the last chunk may be padded: dead frames would enter the state.
            while sizes := [size for size in self._decoder.sizes if size <= len(waiting_FK)]:
                yield play(sizes[-1])
        if len(waiting_FK):
            yield play(len(waiting_FK))


class _Deck:
    """Plays tapes through one half of Mimi."""

    def __init__(self, half: mimi.Half, tensors: Mapping[str, np.ndarray]):
        self._gap = half.gap
        self._step = compiled(type(half).__call__, half, importer.load(half, tensors), donate=(2,))
        self.sizes = _CPU_CHUNKS if target.on_cpu() else _ACCELERATOR_CHUNKS
        self.start = jax.jit(lambda: half.start(self.sizes[-1]))

    def run(self, clips: list[np.ndarray], width: int, dtype: type) -> list[np.ndarray]:
        """Maps clips of (frames, anything) to clips of (frames, width)."""
        if not any(map(len, clips)):
            return [np.zeros((0, width), dtype) for _ in clips]
        return on_tapes(self._play_whole, clips, gap=self._gap)

    def _play_whole(self, tape: np.ndarray, segments_F: np.ndarray, positions_F: np.ndarray) -> np.ndarray:
        return np.concatenate(self.play(tape, segments_F, positions_F, self.start())[0])

    def play(
        self, tape: np.ndarray, segments_F: np.ndarray, positions_F: np.ndarray, state: mimi.State
    ) -> tuple[list[np.ndarray], mimi.State]:
        outputs: list[Any] = []
        for start, size in lanes.blocks(len(tape), self.sizes):
            parts = [part[start : start + size] for part in (tape, segments_F, positions_F)]
            chunk, *span = (padded([part], size, part.dtype.type) for part in parts)
            output, state = self._step(chunk[0], Span._make(span), state)
            outputs.append(output)
            if len(outputs) > 1:  # Run one chunk ahead of the device, and no further.
                outputs[-2] = np.asarray(outputs[-2])
        return [np.asarray(output) for output in outputs], state


def _piece() -> int:
    return _CPU_PIECE if target.on_cpu() else _ACCELERATOR_CHUNKS[-1]
