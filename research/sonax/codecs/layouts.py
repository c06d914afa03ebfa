"""Three ways to run clips of any lengths through programs of a few fixed shapes, in lanes."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from sonax import lanes
from sonax.decoding.shapes import padded

Clips = list[np.ndarray]
Program = Callable[..., Any]


def in_windows(run: Program, clips: Clips, *, steps: tuple[int, int], size: int, margin: int) -> Clips:
    """For a program of rows and their lengths that sees only `margin` frames to either side.

    Overlapping windows of `size` frames share one shape, stay in the processor's cache, and spread even one clip over
    the lanes. `steps` are those in a frame, before and after `run`.
    """
    inputs, outputs = steps

    def run_window(job: tuple[np.ndarray, tuple[int, int, int]]) -> np.ndarray:
        clip, (start, first, stop) = job
        window = clip[start * inputs : (start + size) * inputs]
        rows = run(padded([window], size * inputs, clip.dtype.type), np.array([max(len(window), 1)], np.int32))
        return np.asarray(rows)[0, (first - start) * outputs : (stop - start) * outputs]

    plans = [_windows(-(-len(clip) // inputs), size, margin) for clip in clips]
    jobs = [(clip, window) for clip, plan in zip(clips, plans, strict=True) for window in plan]
    parts = iter(lanes.side_by_side(run_window, jobs))
    return [np.concatenate(list(itertools.islice(parts, len(plan)))) for plan in plans]


def _windows(frames: int, size: int, margin: int) -> list[tuple[int, int, int]]:
    """Where each starts, and the frames that it supplies. The last is full, as a reflection reaches far back.

    >>> _windows(20, 8, 1), _windows(3, 8, 1)
    ([(0, 0, 7), (6, 7, 13), (12, 13, 20)], [(0, 0, 3)])
    """
    last = max(frames - size, 0)
    starts = [*range(0, last, size - 2 * margin), last]
    cuts = [0, *(start + margin for start in starts[1:]), frames]
    return list(zip(starts, cuts, cuts[1:], strict=False))


def by_length(run: Program, clips: Clips, *, batch_frames: int) -> Clips:
    """For a program of rows and their lengths, whose steps cost little more for four rows than for one.

    Clips go in fours where that fills half of every row and stays within `batch_frames`, and else alone.
    """
    waiting, batches = sorted(range(len(clips)), key=lambda number: len(clips[number])), []
    while waiting:
        length = bucket(len(clips[waiting[-1]]), 4)
        alike = len(waiting) >= 4 and 2 * bucket(len(clips[waiting[-4]]), 4) >= length
        batches.append((length, [waiting.pop() for _ in range(4 if alike and 4 * length <= batch_frames else 1)]))

    def run_batch(job: tuple[int, list[int]]) -> dict[int, np.ndarray]:
        length, numbers = job
        rows = [clips[number] for number in numbers]
        lengths_B = np.array([max(len(row), 1) for row in rows], np.int32)
        return dict(zip(numbers, np.asarray(run(padded(rows, length, rows[0].dtype.type), lengths_B)), strict=True))

    results = {number: row for rows in lanes.side_by_side(run_batch, batches) for number, row in rows.items()}
    return [results[number][: len(clip)] for number, clip in enumerate(clips)]


def on_tapes(play: Program, clips: Clips, *, gap: int, frames: int | None = None) -> Clips:
    """For a function of frames, their segment ids and their positions. Clips lie end to end, `gap` dead frames apart.

    Each lane gets one tape or, with `frames`, as many as it takes to keep them to about that length.
    """

    def run_tape(numbers: list[int]) -> dict[int, np.ndarray]:
        starts = np.cumsum([0] + [len(clips[number]) + gap for number in numbers])
        places = {
            number: slice(start, start + len(clips[number])) for number, start in zip(numbers, starts, strict=False)
        }
        tape = np.zeros((max(starts[-1] - gap, 1), *clips[0].shape[1:]), clips[0].dtype)
        segments_F, positions_F = np.zeros((2, len(tape)), np.int32)
        for segment, (number, place) in enumerate(places.items(), start=1):
            tape[place], segments_F[place], positions_F[place] = clips[number], segment, np.arange(len(clips[number]))
        played = play(tape, segments_F, positions_F)
        return {number: played[place] for number, place in places.items()}

    sizes = [len(clip) + gap for clip in clips]
    hands = lanes.dealt(sizes, -(-sum(sizes) // (frames * lanes.count())) if frames else 1)
    results = {number: clip for tape in lanes.side_by_side(run_tape, hands) for number, clip in tape.items()}
    return [results[number] for number in range(len(clips))]


def bucket(frames: int, per_octave: int) -> int:
    """Rounds up to a multiple of 32, or to one of so many lengths in its octave if those are further apart.

    >>> [bucket(frames, 4) for frames in (0, 65, 257, 512)], bucket(257, 8)
    ([32, 96, 320, 512], 288)
    """
    step = max(32, (1 << (frames - 1).bit_length()) // (2 * per_octave))
    return max(-(-frames // step), 1) * step
