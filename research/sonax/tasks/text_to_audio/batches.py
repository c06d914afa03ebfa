"""Packs examples into rows. A row's examples are numbered from 1, alike in its frames, text and tags."""

import functools
from typing import Any

import numpy as np

from sonax.corpus.store import Prepared
from sonax.models.heads import Head
from sonax.pipeline import plan
from sonax.tasks.audio import metadata
from sonax.tasks.base import Task
from sonax.tasks.vocabularies import token_reader
from sonax.tokens.delay import delay, extra_steps
from sonax.tokens.timeline import CLOCK_WIDTH, MOMENTS, timeline


class Layout:
    """Gives what the task's model and `head` need. Without a model it gives plain codes, and all that is stored."""

    def __init__(
        self, task: Task, head: Head | None, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int
    ):
        config, model, codes = task.config, task.config.model, metadata.code_space(task.metadata)
        self._data, self._train, self._seed = data, train, config.train.seed
        self._hide, self._aligned = config.loss.hide * train, model.aligned if model else "durations" in data.lengths
        self._delays = head.delays if head else (0,) * codes.codebooks
        self._blank: Any = head.blank if head else np.int32(codes.size)
        self._frames: Any = np.asarray
        if head and head.continuous:
            self._frames = functools.partial(metadata.matching_codec(task).split, coded=head.coded)
        self._voices = {name: np.array(voice, np.float32) for name, voice in task.metadata["speakers"].items()}
        self._homes_N, self._voice_width = data.homes, codes.width
        self._peers = functools.cache(lambda home: metadata.by_speaker(data, examples[self._homes_N[examples] == home]))
        streams = model.encoders if model else task.tokenizers
        readers = {name: token_reader(data, task.tokenizers[name], name) for name in streams}
        self._tokens = {name: read for name, (read, _) in readers.items()}

        columns = [data.lengths["codes"] + extra_steps(self._delays), *(counts for _, counts in readers.values())]
        self.plan = plan.packed(
            examples,
            np.stack(columns, axis=1)[examples],
            frames_per_batch=config.batching.frames_per_batch,
            row_frames=config.batching.row_frames,
            row_multiple=row_multiple,
            seed=self._seed,
        )

    def gather(self, rows: list[np.ndarray], shape: tuple[int, ...], step: int) -> dict[str, np.ndarray]:
        batch = self._empty(len(rows), shape)
        for row, examples in enumerate(rows):
            filled = dict.fromkeys(["targets", *self._tokens], 0)
            for segment, example in enumerate(examples.tolist(), start=1):
                self._place({name: array[row] for name, array in batch.items()}, filled, segment, example, step)
        return batch

    def _empty(self, rows: int, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
        frames = (rows, shape[0])
        batch = {
            "targets": np.full((*frames, len(self._delays)), self._blank),
            "real": np.zeros(frames, bool),
            "segments": np.zeros(frames, np.int32),
        }
        for name, length in zip(self._tokens, shape[1:], strict=True):
            batch |= {name + part: np.zeros((rows, length), np.int32) for part in ("", "_segments", "_shown")}
        if self._aligned:
            batch["durations"] = np.zeros((rows, shape[1]), np.float32)
            batch["moments"] = np.zeros((*frames, len(MOMENTS)), np.int32)
            batch["clock"] = np.zeros((*frames, len(MOMENTS), CLOCK_WIDTH), np.float32)
        if self._voices:
            batch["voices"] = np.zeros((rows, self.plan.places, self._voice_width), np.float32)
        return batch

    def _place(self, row: dict[str, np.ndarray], filled: dict[str, int], segment: int, example: int, step: int) -> None:
        rng = np.random.default_rng([self._seed, step, example])
        frames_TK = self._frames(self._data.get("codes", example))
        values = {"targets": delay(frames_TK, self._delays, self._blank)}
        values |= {name: read(example) for name, read in self._tokens.items()}
        at = {name: slice(filled[name], filled[name] + len(value)) for name, value in values.items()}
        for name, value in values.items():
            row[name][at[name]], filled[name] = value, at[name].stop

        row["segments"][at["targets"]] = segment
        row["real"][at["targets"]][: len(frames_TK)] = True
        for name in self._tokens:
            row[f"{name}_segments"][at[name]] = segment
            row[f"{name}_shown"][at[name]] = segment * (rng.random() >= self._hide)
        if self._aligned:
            row["durations"][at["text"]] = durations_S = self._data.get("durations", example)
            tokens_TQ, row["clock"][at["targets"]] = timeline(durations_S, len(values["targets"]))
            row["moments"][at["targets"]] = tokens_TQ + at["text"].start
        if self._voices:
            row["voices"][segment - 1] = self._voice(example, rng)

    def _voice(self, example: int, rng: np.random.Generator) -> np.ndarray:
        """The speaker's mean voice or, half the time, that of one of their clips, as a prompt would give."""
        speaker = self._data.labels[example].speaker
        if speaker in self._voices and not (self._train and rng.random() < 0.5):
            return self._voices[speaker]
        peers = self._peers(self._homes_N[example])[speaker]
        return self._data.get("voice", peers[rng.integers(len(peers))])[0]
