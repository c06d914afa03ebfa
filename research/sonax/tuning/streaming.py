"""Runs a streaming codec over clips of any lengths, in chunks of a few sizes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from sonax.layers.positions import Span
from sonax.tuning import layouts, target
from sonax.tuning.compiled import compiled
from sonax.tuning.convolution import PiecewiseSeanet
from sonax.tuning.flipped import with_flipped_kernels

_CPU_CHUNKS, _ACCELERATOR_CHUNKS = (4, 16, 24, 32, 40, 48, 64), (4, 16, 64, 256)  # frames
_step = compiled(lambda model, *given: model(*given), donate=(3,))


class Streamer:
    """For a `model(chunk, span, state)` that gives its output and its next state. Its SEANet is causal."""

    def __init__(self, model: Any, initial_state: Callable[..., Any]):
        self._model, self._sizes = model, _CPU_CHUNKS if target.on_cpu() else _ACCELERATOR_CHUNKS
        self._start = compiled(initial_state, static=("rows", "most_frames"))
        if target.on_cpu():
            model.seanet = PiecewiseSeanet(model.seanet)
            with_flipped_kernels(model)

    def __call__(self, clips: layouts.Clips) -> layouts.Clips:
        """Gives each clip the output that it would get alone, in one chunk."""

        def run(x_BF: np.ndarray, span: Span) -> np.ndarray:
            alone = x_BF.shape[1] <= self._sizes[-1] and target.on_cpu()  # so there is no cache to attend to
            state = self._start(self._model, rows=len(x_BF), most_frames=None if alone else self._sizes[-1])
            return self._run(x_BF, span, state)[0]

        return layouts.packed(run, clips, gap=self._model.config.gap)

    def stream(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """The output for one clip, as its frames arrive."""
        state, done, waiting = self._start(self._model, rows=1, most_frames=self._sizes[-1]), 0, list[np.ndarray]()

        def run(frames: int) -> np.ndarray:
            nonlocal state, done, waiting
            span = Span(np.ones((1, frames), np.int32), np.arange(done, done + frames, dtype=np.int32)[None])
            y_1F, state = self._run(np.array([waiting[:frames]]), span, state)
            done, waiting = done + frames, waiting[frames:]
            return y_1F[0]

        for chunk in chunks:
            waiting += list(chunk)
            # Only the last chunk may be padded, since padding would enter the state.
            while sizes := [size for size in self._sizes if size <= len(waiting)]:
                yield run(sizes[-1])
        if waiting:
            yield run(len(waiting))

    def _run(self, x_BF: np.ndarray, span: Span, state: Any) -> tuple[np.ndarray, Any]:
        outputs: list[Any] = []
        for start in range(0, frames := x_BF.shape[1], self._sizes[-1]):
            # Each chunk reads all the weights, so one that is padded costs less than two.
            size = next((size for size in self._sizes if size >= frames - start), self._sizes[-1])
            widths = [(0, 0), (0, max(start + size - frames, 0)), (0, 0)]
            chunk, *parts = (np.pad(x[:, start : start + size], widths[: x.ndim]) for x in (x_BF, *span))
            output, state = _step(self._model, chunk, Span(*parts), state)
            outputs.append(output)
            if len(outputs) > 1:  # Run one chunk ahead of the device, and no further.
                outputs[-2] = np.asarray(outputs[-2])
        return np.concatenate(outputs, axis=1)[:, :frames], state
