"""Three ways to run clips of any lengths through programs of a few fixed shapes, in lanes."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sonax import lanes
from sonax.decoding.shapes import padded

Clips = list[np.ndarray]
Program = Callable[..., Any]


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


def by_length(run: Program, clips: Clips, *, batch_frames: int) -> Clips:
    """For a program of rows and their lengths, whose steps cost little more for four rows than for one.

    Clips go in fours where that fills half of every row and stays within `batch_frames`, and else alone.
    """
    waiting, batches = sorted(range(len(clips)), key=lambda number: len(clips[number])), []
    while waiting:
        length = bucket(len(clips[waiting[-1]]))
        alike = len(waiting) >= 4 and 2 * bucket(len(clips[waiting[-4]])) >= length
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


def bucket(frames: int) -> int:
    """Rounds up to a multiple of 32 or, from 512 on, to one of eight lengths in an octave.

    >>> [bucket(frames) for frames in (0, 65, 512, 513)]
    [32, 96, 512, 576]
    """
    step = max(32, (1 << (frames - 1).bit_length()) // 16)
    return max(-(-frames // step), 1) * step
