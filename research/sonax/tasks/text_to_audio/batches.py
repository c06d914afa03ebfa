"""Packs examples into rows. A row's examples are numbered from 1, alike in its frames, text and tags."""

import numpy as np

from sonax.corpus.store import Prepared
from sonax.models.codec_lm import CodecLmConfig
from sonax.pipeline import plan
from sonax.tasks.audio import facts
from sonax.tasks.bundle import Bundle
from sonax.tasks.text_to_audio.recipe import TextToAudioRecipe
from sonax.tasks.vocabularies import token_reader
from sonax.tokens.delay import delay, extra_steps
from sonax.tokens.timeline import CLOCK_WIDTH, MOMENTS, timeline


class Layout:
    def __init__(
        self,
        config: TextToAudioRecipe,
        model: CodecLmConfig,
        bundle: Bundle,
        data: Prepared,
        examples: np.ndarray,
        *,
        train: bool,
        row_multiple: int,
    ):
        self._model, self._data, self._train, self._seed = model, data, train, config.train.seed
        self._hide = config.loss.hide if train else 0.0
        self._codes = facts.code_space(bundle)
        self._delays = model.delays(self._codes.codebooks)
        self._voices = {name: np.array(voice, np.float32) for name, voice in bundle.facts["speakers"].items()}
        self._peers = facts.by_speaker(data, examples)
        readers = {name: token_reader(data, bundle.tokenizers[name], name) for name in model.encoders}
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
        self._most = max(len(row) for step in range(self.plan.steps_per_epoch) for row in self.plan.batch(step).rows)

    def gather(self, rows: list[np.ndarray], shape: tuple[int, ...], step: int) -> dict[str, np.ndarray]:
        batch = self._empty(len(rows), shape)
        for row, examples in enumerate(rows):
            filled = dict.fromkeys(["codes", *self._tokens], 0)
            for segment, example in enumerate(examples.tolist(), start=1):
                self._place({name: array[row] for name, array in batch.items()}, filled, segment, example, step)
        return batch

    def _empty(self, rows: int, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
        frames = (rows, shape[0])
        batch = {
            "codes": np.full((*frames, len(self._delays)), self._codes.size, np.int32),
            "segments": np.zeros(frames, np.int32),
        }
        for name, length in zip(self._tokens, shape[1:], strict=True):
            batch |= {name + part: np.zeros((rows, length), np.int32) for part in ("", "_segments", "_shown")}
        if self._model.aligned:
            batch["durations"] = np.zeros((rows, shape[1]), np.float32)
            batch["moments"] = np.zeros((*frames, len(MOMENTS)), np.int32)
            batch["clock"] = np.zeros((*frames, len(MOMENTS), CLOCK_WIDTH), np.float32)
        if self._model.voices:
            batch["voices"] = np.zeros((rows, self._most, self._codes.width), np.float32)
        return batch

    def _place(self, row: dict[str, np.ndarray], filled: dict[str, int], segment: int, example: int, step: int) -> None:
        rng = np.random.default_rng([self._seed, step, example])
        values = {"codes": delay(self._data.get("codes", example), self._delays, self._codes.size)}
        values |= {name: read(example) for name, read in self._tokens.items()}
        at = {name: slice(filled[name], filled[name] + len(value)) for name, value in values.items()}
        for name, value in values.items():
            row[name][at[name]], filled[name] = value, at[name].stop

        row["segments"][at["codes"]] = segment
        for name in self._tokens:
            row[f"{name}_segments"][at[name]] = segment
            row[f"{name}_shown"][at[name]] = segment * (rng.random() >= self._hide)
        if self._model.aligned:
            row["durations"][at["text"]] = durations_S = self._data.get("durations", example)
            tokens_TQ, row["clock"][at["codes"]] = timeline(durations_S, len(values["codes"]))
            row["moments"][at["codes"]] = tokens_TQ + at["text"].start
        if self._model.voices:
            row["voices"][segment - 1] = self._voice(self._data.labels[example].speaker, rng)

    def _voice(self, speaker: str, rng: np.random.Generator) -> np.ndarray:
        """The speaker's mean voice or, half the time, that of one of their clips, as a prompt would give."""
        if speaker in self._voices and not (self._train and rng.random() < 0.5):
            return self._voices[speaker]
        peers = self._peers[speaker]
        return self._data.get("voice", peers[rng.integers(len(peers))])[0]
