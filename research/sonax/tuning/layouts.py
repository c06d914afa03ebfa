"""Ways to run clips of any lengths through programs of a few fixed shapes, in lanes."""

import collections
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from sonax.layers.positions import Span
from sonax.tuning import lanes, target
from sonax.tuning.shapes import full_batch, padded

Clips = list[np.ndarray]
Program = Callable[..., Any]

_ACCELERATOR_ROWS = 16
_CPU_BATCH_FRAMES = 4096


def in_windows(run: Program, clips: Clips, *, steps: tuple[int, int], sizes: Sequence[int], margin: int) -> Clips:
    """For a program of rows and their lengths that sees only `margin` frames to either side.

    Blocks of these `sizes`, each in a window with its margins, have few shapes, stay in the processor's cache, and
    spread even one clip over the lanes. `steps` are those in a frame, before and after `run`.
    """
    inputs, outputs = steps

    def run_window(job: tuple[np.ndarray, int, int, int]) -> np.ndarray:
        clip, frames, first, size = job
        width, stop = size + 2 * margin, min(first + size, frames)
        start = max(min(first - margin, frames - width), 0)  # The last is kept full, as a reflection reaches far back.
        window = clip[start * inputs : (start + width) * inputs]
        rows = run(padded([window], width * inputs, clip.dtype.type), np.array([max(len(window), 1)], np.int32))
        return np.asarray(rows)[0, (first - start) * outputs : (stop - start) * outputs]

    counts = [-(-len(clip) // inputs) for clip in clips]
    plans = [
        [(clip, frames, *block) for block in lanes.blocks(max(frames, 1), sizes)]
        for clip, frames in zip(clips, counts, strict=True)
    ]
    parts = iter(lanes.side_by_side(run_window, list(itertools.chain(*plans))))
    return [np.concatenate(list(itertools.islice(parts, len(plan)))) for plan in plans]


def by_length(run: Program, clips: Clips, *, batch_frames: int, hop: int = 1) -> Clips:
    """For a program of rows and their lengths, whose steps cost little more for four rows than for one.

    Clips go in fours, or on an accelerator in sixteens, where that fills half of every row and four of them stay within
    `batch_frames`. Others go alone. A frame is `hop` steps of the input.
    """
    frames, sizes = [-(-len(clip) // hop) for clip in clips], (4,) if target.on_cpu() else (4, _ACCELERATOR_ROWS)
    waiting, batches = sorted(range(len(clips)), key=frames.__getitem__), []
    while waiting:
        length = bucket(frames[waiting[-1]])
        alike = [n for n in sizes if len(waiting) >= n and 2 * bucket(frames[waiting[-n]]) >= length]
        rows = max(alike, default=1) if 4 * length <= batch_frames else 1
        batches.append((length, [waiting.pop() for _ in range(rows)]))

    def run_batch(job: tuple[int, list[int]]) -> dict[int, np.ndarray]:
        length, numbers = job
        rows = [clips[number] for number in numbers]
        lengths_B = np.array([max(len(row), 1) for row in rows], np.int32)
        return dict(
            zip(numbers, np.asarray(run(padded(rows, length * hop, rows[0].dtype.type), lengths_B)), strict=True)
        )

    results = {number: row for rows in lanes.side_by_side(run_batch, batches) for number, row in rows.items()}
    return [results[number][:count] for number, count in enumerate(frames)]


def packed(run: Program, clips: Clips, *, gap: int, frames: int | None = None) -> Clips:
    """For a function of rows of frames and their `Span`. Clips lie end to end, with `gap` frames of padding between.

    A CPU gives each lane one row or, with `frames`, as many as it takes to keep them to about that length.
    An accelerator takes several rows as one batch.
    """

    def run_rows(rows: list[list[int]]) -> dict[int, np.ndarray]:
        rows, places = full_batch(rows, _ACCELERATOR_ROWS), {}
        shape = (len(rows), max(1, *(sum(sizes[number] for number in row) - gap for row in rows)))
        x_BF, span = np.zeros((*shape, *clips[0].shape[1:]), clips[0].dtype), Span(*np.zeros((2, *shape), np.int32))
        for row, numbers in enumerate(rows):
            ends = np.cumsum([sizes[number] for number in numbers])
            for segment, (number, end) in enumerate(zip(numbers, ends, strict=True), start=1):
                at = places[number] = row, slice(end - sizes[number], end - gap)
                x_BF[at], span.segments_BT[at], span.positions_BT[at] = (
                    clips[number],
                    segment,
                    range(len(clips[number])),
                )
        y_BF = run(x_BF, span)
        return {number: y_BF[at] for number, at in places.items()}

    sizes, size = [len(clip) + gap for clip in clips], 1 if target.on_cpu() else _ACCELERATOR_ROWS
    rows = lanes.partition(sizes, -(-sum(sizes) // (frames * lanes.count())) if frames else size)
    batches = lanes.side_by_side(run_rows, [rows[start : start + size] for start in range(0, len(rows), size)])
    results = {number: clip for batch in batches for number, clip in batch.items()}
    return [results[number] for number in range(len(clips))]


def each_row(run: Program, rows: Sequence[tuple[Any, ...]], batch: int) -> list[Any]:
    """`run` on batches of rows of one shape, cut into batches of one. A CPU's batches are kept within its cache."""

    def size(number: int) -> int:
        return min(max(_CPU_BATCH_FRAMES // len(rows[number][0]), 1), batch) if target.on_cpu() else batch

    def run_batch(numbers: list[int]) -> dict[int, Any]:
        full = full_batch(numbers, size(numbers[0]))
        found = jax.block_until_ready(run(*map(np.stack, zip(*(rows[number] for number in full), strict=True))))
        if len(full) == 1:
            return {numbers[0]: found}
        return {number: jax.tree.map(lambda x, row=row: x[row, None], found) for row, number in enumerate(numbers)}

    alike = collections.defaultdict(list)
    for number, row in enumerate(rows):
        alike[np.shape(row[0])].append(number)
    batches = [each[at : at + size(each[0])] for each in alike.values() for at in range(0, len(each), size(each[0]))]
    results = {number: row for found in lanes.side_by_side(run_batch, batches) for number, row in found.items()}
    return [results[number] for number in range(len(rows))]


def bucket(frames: int) -> int:
    """Rounds up to a multiple of 32 or, from 512 on, to one of eight lengths in an octave.

    >>> [bucket(frames) for frames in (0, 65, 512, 513)]
    [32, 96, 512, 576]
    """
    step = max(32, (1 << (frames - 1).bit_length()) // 16)
    return max(-(-frames // step), 1) * step
