"""Speech-to-text batches from a prepared folder."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from sonax.audio import specaugment
from sonax.audio.features import FeatureConfig
from sonax.audio.normalise import Normaliser
from sonax.corpus.store import Prepared
from sonax.errors import InputError
from sonax.pipeline import layouts, plan
from sonax.pipeline.batching import BatchingConfig
from sonax.pipeline.dataset import Arrays, Batches
from sonax.pipeline.inputs import StoredFeatures, open_inputs
from sonax.tensorflow import tensorflow
from sonax.text import Tokenizer

_RAW = ("stored", "mask", "hidden_frames", "hidden_bins")  # what features are made from
_MASK_STREAM = 1  # keeps the seeds of masks apart from those of the plan


class SpeechPipeline(Batches):
    """Filters `examples`, plans their batches, and reads, normalises and augments them in tf.data.

    A batch in the "sonax" layout holds `features` (B, T, F), `frames` (B), `tokens` (B, U),
    `token_counts` (B) and `example` (B). Padding is 0; a filler row has no frames and example -1. With
    `pad_seconds`, the features past `frames` are those of the added silence.

    Args:
        tokens: Replaces the stored tokens: an array for every example of `prepared`, by its number.
        tokenizer: Supplies the ids of `language_tags`.
        train: Shuffle, mix and augment, without end. Otherwise make one pass, from short to long.
        row_multiple: Divides every batch's rows; usually the number of devices.

    Attributes:
        plan: Numbers example e at the i-th speed as e + i * len(prepared).
        dropped: How many examples each filter removed, for those that removed any.
        kept: The numbers of the other examples.
    """

    def __init__(
        self,
        prepared: Prepared,
        examples: Sequence[int] | np.ndarray,
        features: FeatureConfig,
        normaliser: Normaliser,
        batching: BatchingConfig,
        *,
        tokens: Sequence[np.ndarray] | None = None,
        tokenizer: Tokenizer | None = None,
        train: bool,
        seed: int = 0,
        row_multiple: int = 1,
    ):
        normaliser.check_width(features.width)
        self._prepared, self._normaliser, self._batching = prepared, normaliser, batching
        self._width, self._train, self._seed = features.width, train, seed
        self._speeds = batching.speeds if train else (1.0,)
        self._specaugment = specaugment.policy(batching.specaugment) if train else None
        pad_samples = round((batching.pad_seconds or 0) * features.rate)
        self._padded_frames = features.frames(pad_samples)
        self._inputs = open_inputs(prepared, features, pad_samples)
        if isinstance(self._inputs, StoredFeatures) and (pad_samples or set(self._speeds) != {1}):
            raise InputError(f"speeds and pad_seconds need stored audio, but {prepared.folder} holds features")

        if tokens is not None and len(tokens) != len(prepared):
            raise ValueError(f"got tokens for {len(tokens)} of the {len(prepared)} prepared examples")
        self._tokens = functools.partial(prepared.get, "tokens") if tokens is None else tokens.__getitem__
        counts_N = prepared.lengths["tokens"] if tokens is None else np.array([len(ids) for ids in tokens])
        self.kept, self.dropped = self._filter(np.asarray(examples, np.int64), counts_N)
        self._tags = self._language_tags(tokenizer) if batching.language_tags else {}
        planned = self._plan(counts_N + batching.language_tags, row_multiple)
        super().__init__(planned, self._gather, endless=train, transform=self._in_tensorflow)
        self.numpy_transform = self._in_numpy if batching.layout == "sonax" else None

    def _filter(self, examples: np.ndarray, counts_N: np.ndarray) -> tuple[np.ndarray, dict[str, int]]:
        """The examples that pass, by ascending duration; and the rest, counted under their first failure."""
        config = self._batching
        frames = self._inputs.frames(examples)
        seconds = np.array([self._prepared.labels[example].seconds for example in examples.tolist()])
        failures = {
            "empty text": counts_N[examples] == 0,
            f"under {config.min_frames} frames": frames < config.min_frames,
            f"under {config.min_seconds:g} seconds": seconds < config.min_seconds,
        }
        if self._train:
            failures[f"over {config.max_frames} frames"] = frames > config.max_frames
        if self._train and config.max_seconds is not None:
            failures[f"over {config.max_seconds:g} seconds"] = seconds > config.max_seconds
        if self._padded_frames:
            failures[f"over the padded {config.pad_seconds:g} seconds"] = frames > self._padded_frames
        keep, dropped = np.ones(len(examples), bool), {}
        for reason, fails in failures.items():
            if count := int((keep & fails).sum()):
                dropped[reason] = count
            keep &= ~fails
        if not keep.any():
            raise InputError(f"{self._prepared.folder}: no examples are left to batch (dropped: {dropped})")
        return examples[keep][np.argsort(seconds[keep], kind="stable")], dropped

    def _language_tags(self, tokenizer: Tokenizer | None) -> dict[str, int]:
        if tokenizer is None:
            raise InputError("language_tags needs the tokenizer that holds the <lang:xx> symbols")
        labels = {label.language: label for label in map(self._prepared.labels.__getitem__, self.kept)}
        if "" in labels:
            raise InputError(f"language_tags is set, but example {labels[''].id!r} has no language")
        return {language: tokenizer.token_id(f"<lang:{language}>") for language in labels}

    def _plan(self, counts_N: np.ndarray, row_multiple: int) -> plan.Plan:
        config, labels = self._batching, self._prepared.labels
        numbers = np.concatenate([self.kept + i * len(labels) for i in range(len(self._speeds))])
        frames = np.concatenate([self._inputs.frames(self.kept, speed) for speed in self._speeds])
        fits = (frames > 0) & (frames <= (self._padded_frames or np.inf))  # a speed may push a clip out
        numbers, frames = numbers[fits], frames[fits]
        examples = numbers % len(labels)
        if config.padding_to not in (None, -1) and frames.max() > config.padding_to:
            raise InputError(
                f"padding_to is {config.padding_to}, but example {labels[examples[frames.argmax()]].id!r} "
                f"has {frames.max()} frames; raise padding_to or lower max_frames"
            )
        options: dict[str, Any] = {
            "row_multiple": row_multiple,
            "seed": self._seed,
            "shuffle": self._train and config.shuffle,
            "sortagrad": config.sortagrad,
            "padding_to": self._padded_frames or config.padding_to or 1,
        }
        if self._train and config.alpha != 1:
            groups: dict[tuple[str, ...], int] = {}
            keys = [(label.corpus, label.source_language, label.language) for label in labels]
            group_N = np.array([groups.setdefault(key, len(groups)) for key in keys])
            options |= {"groups": group_N[examples], "alpha": config.alpha}
        lengths = np.stack([frames, counts_N[examples]], 1)
        if config.batch_size is None:
            options |= {"frames_per_batch": config.frames_per_batch, "max_shapes": config.max_shapes}
            planned = plan.bucketed(numbers, lengths, **options)
        else:
            planned = plan.consecutive(numbers, lengths, batch_size=config.batch_size, **options)
        return planned.longest_first() if config.layout == "fairseq" else planned

    def _gather(self, rows: list[np.ndarray], shape: tuple[int, ...], step: int) -> Arrays:
        """Copies the stored arrays into place, and draws each row's masks from (seed, step, example)."""
        size, (time, places) = len(rows), shape
        batch = {
            "stored": self._inputs.empty(size, time),
            "mask": np.zeros((size, time, 1), np.float32),
            "hidden_frames": np.zeros((size, time, 1), bool),
            "hidden_bins": np.zeros((size, 1, self._width), bool),
            "frames": np.zeros(size, np.int32),
            "tokens": np.zeros((size, places), np.int32),
            "token_counts": np.zeros(size, np.int32),
            "example": np.full(size, -1, np.int32),
        }
        for row, number in ((row, int(numbers[0])) for row, numbers in enumerate(rows) if len(numbers)):
            variant, example = divmod(number, len(self._prepared))
            stored = self._inputs.read(example, self._speeds[variant])
            frames = self._inputs.frames(example, self._speeds[variant])
            tokens = self._tokens(example)
            if self._tags:
                tokens = np.append(self._tags[self._prepared.labels[example].language], tokens)
            batch["stored"][row, : len(stored)] = stored
            batch["mask"][row, : self._padded_frames or frames] = 1
            batch["tokens"][row, : len(tokens)] = tokens
            batch["frames"][row] = frames
            batch["token_counts"][row] = len(tokens)
            batch["example"][row] = self._prepared.numbers[example]
            if self._specaugment:
                rng = np.random.default_rng([self._seed, step, number, _MASK_STREAM])
                spans, bands = self._specaugment.draw(rng, frames, self._width)
                for span in spans:
                    batch["hidden_frames"][row, span] = True
                for band in bands:
                    batch["hidden_bins"][row, 0, band] = True
        return batch

    def _features(self, xp: Any, stored: Any, mask_BT1: Any, hidden_BT1: Any, hidden_B1F: Any) -> Any:
        features_BTF = self._inputs.decode(stored, mask_BT1, xp)
        if xp is not np:
            features_BTF = tensorflow().ensure_shape(features_BTF, [None, None, self._width])
        features_BTF = self._normaliser.apply(features_BTF, mask_BT1, xp)
        if self._specaugment:
            return self._specaugment.apply(features_BTF, mask_BT1, hidden_BT1, hidden_B1F, xp)
        return features_BTF

    def _in_numpy(self, batch: Arrays) -> Arrays:
        """A row at a time, which stays in the processor's cache."""
        raw = list(map(batch.pop, _RAW))
        features_BTF = np.zeros((*raw[1].shape[:2], self._width), np.float32)
        for row in np.flatnonzero(batch["frames"]):
            features_BTF[row] = self._features(np, *(array[row] for array in raw))
        return batch | {"features": features_BTF}

    def _in_tensorflow(self, batch: dict[str, Any]) -> dict[str, Any]:
        batch["features"] = self._features(tensorflow().experimental.numpy, *map(batch.pop, _RAW))
        if self._batching.layout == "deepspeech2":
            return layouts.deepspeech2(batch, self._batching.flatten)
        return layouts.fairseq(batch) if self._batching.layout == "fairseq" else batch
