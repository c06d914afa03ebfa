"""Training a recogniser."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from sonax import config as recipes
from sonax.corpus.store import Prepared
from sonax.corpus.survey import Survey
from sonax.decoding.ctc import steps_needed
from sonax.errors import InputError
from sonax.layers.positions import Span
from sonax.layers.weights import Weights
from sonax.models.recogniser import Recogniser
from sonax.pipeline.inputs import fit_normaliser, open_inputs
from sonax.pipeline.speech import SpeechPipeline
from sonax.progress import log
from sonax.tasks.base import Preprocessor, StoredModel, Task, required
from sonax.tasks.speech_to_text import preparing
from sonax.tasks.speech_to_text.prompts import Prompts, normaliser_of
from sonax.tasks.speech_to_text.recipe import SpeechToTextRecipe
from sonax.tasks.speech_to_text.transcriber import Transcriber
from sonax.text.letters import LetterTokenizer
from sonax.training.job import Batch, Loss

_INHERITED = ("start_id", "end_id", "vocabulary", "languages", "controls", "imported", "mean", "std")


class SpeechToText(Task[SpeechToTextRecipe]):
    RECIPE = SpeechToTextRecipe
    NEEDS = ("audio", "features")
    PREPARED = ("data", "text", "features", "store", "trim_db")
    INHERITED = ("model", "text", "features", "normalise", "trim_db")

    @property
    def model_type(self) -> str | None:
        """transformers' name for the model, if it can be exported to that library."""
        if self.config.model and self.config.model.encoder.waveform:
            return "wav2vec2"
        return "whisper" if "controls" in self.metadata else None

    def build(self, rngs: nnx.Rngs) -> Recogniser:
        ids = (self.metadata[name] for name in ("vocabulary", "start_id", "end_id"))
        return Recogniser(required(self.config.model), self.config.features.width, *ids, rngs=rngs)

    def batches(self, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int) -> SpeechPipeline:
        config, common = self.config, (self.config.features, normaliser_of(self))
        options: dict[str, Any] = {"train": train, "seed": config.train.seed, "row_multiple": row_multiple}
        if config.model is None:
            return SpeechPipeline(
                data, examples, *common, config.batching, tokenizer=self.tokenizers["text"], **options
            )
        if config.batching.layout != "sonax":
            raise InputError("a model reads batching.layout=sonax; the other layouts are for models of your own")
        tokens = Prompts(self).targets(data, examples)
        failures = self._unfit(data, examples, tokens, max(config.batching.speeds) if train else 1)
        fitting = examples[~np.any(list(failures.values()), axis=0)]
        batching = dataclasses.replace(config.batching, language_tags=False, pad_seconds=config.padded_seconds or None)
        pipeline = SpeechPipeline(data, fitting, *common, batching, tokens=tokens, **options)
        dropped = {reason: int(fails.sum()) for reason, fails in failures.items() if fails.any()} | pipeline.dropped
        for reason, count in dropped.items():
            log.warning(f"Left out {count} of {len(examples)} {'training' if train else 'dev'} examples: {reason}.")
        return pipeline

    def _unfit(
        self, data: Prepared, examples: np.ndarray, tokens: list[np.ndarray], speed: float
    ) -> dict[str, np.ndarray]:
        """By reason, which examples have more tokens than the model can write, even at the fastest `speed`."""
        model, targets, failures = required(self.config.model), [tokens[number] for number in examples.tolist()], {}
        if model.ctc:
            needed_N = np.array([steps_needed(ids[self.config.batching.language_tags :]) for ids in targets])
            frames_N = open_inputs(data, self.config.features).frames(examples, speed)
            failures["too long for CTC"] = needed_N > model.encoder.steps(frames_N)
        if model.decoder:
            failures["too long for the decoder"] = np.array(list(map(len, targets))) >= model.decoder.context
        return failures

    def loss(self, module: Recogniser, batch: Batch) -> Loss:
        tokens_BU, counts_B, real_B = batch["tokens"], batch["token_counts"], batch["frames"] > 0
        (memory, ctc_BSV), logits = module(batch["features"], batch["frames"], tokens_BU, counts_B)
        terms = {}
        if ctc_BSV is not None:
            tag = int(self.config.batching.language_tags)
            text_BU = Span.padded(counts_B - tag, tokens_BU.shape[1] - tag).segments_BT
            losses_B = optax.ctc_loss(
                ctc_BSV, 1.0 - memory.real_BS, tokens_BU[:, tag:], 1.0 - text_BU, blank_id=module.end_id
            )
            terms["ctc_loss"] = losses_B.sum(where=real_B)
        if logits is not None:
            real_BU, places_BU = Span.padded(counts_B + real_B, tokens_BU.shape[1] + 1)
            targets_BU = jnp.where(places_BU == counts_B[:, None], module.end_id, jnp.pad(tokens_BU, ((0, 0), (0, 1))))
            terms["decoder_loss"] = logits.cross_entropy(targets_BU, real_BU, self.config.loss.label_smoothing)
        weight = self.config.loss.ctc_weight if len(terms) == 2 else float(ctc_BSV is not None)
        total = weight * terms.get("ctc_loss", 0) + (1 - weight) * terms.get("decoder_loss", 0)
        return Loss(jnp.asarray(total), (counts_B + real_B).sum(), terms)

    def check_data(self, data: Prepared) -> None:
        super().check_data(data)
        stored = data.index["recipe"]
        usable = ("rate",) if stored["store"] == "audio" else stored["features"]
        theirs, ours = ({key: side["features"][key] for key in usable} for side in (stored, self.recipe))
        if changes := recipes.differences(theirs, ours):
            raise InputError(f"{data.folder} has other features than the model ({recipes.describe(changes)})")

    def fit(self, data: Prepared, init: Task[Any] | None) -> None:
        """A tokenizer without an end id gets one after its own."""
        super().fit(data, init)
        data = data.sample()
        config, train, tokenizer = self.config, data.split("train"), self.tokenizers["text"]
        if init:
            self.metadata = {key: init.metadata[key] for key in _INHERITED if key in init.metadata}
            if isinstance(tokenizer, LetterTokenizer) and self.metadata.get("imported"):
                self.tokenizers["text"] = tokenizer = tokenizer.extended(data.tokenizers["text"])
                self.metadata["vocabulary"] = tokenizer.size
            return
        end_id = tokenizer.size if (found := tokenizer.find("</s>")) is None else found
        self.metadata = {"start_id": end_id, "end_id": end_id, "vocabulary": max(tokenizer.size, end_id + 1)}
        self.metadata["languages"] = sorted({data.labels[n].language for n in train if config.batching.language_tags})
        normaliser = fit_normaliser(config.normalise, data, train, config.features, seed=config.train.seed)
        if normaliser.mean is not None and normaliser.std is not None:
            self.metadata |= {"mean": normaliser.mean.tolist(), "std": normaliser.std.tolist()}

    def starting_weights(self, data: Prepared, init: StoredModel | None) -> Weights:
        """A letter that is new to the CTC head starts as its average symbol."""
        weights = super().starting_weights(data, init)
        if init and (new := self.metadata["vocabulary"] - init.task.metadata["vocabulary"]):
            weights["ctc.kernel"] = np.pad(weights["ctc.kernel"], ((0, 0), (0, new)), "mean")
            weights["ctc.bias"] = np.pad(weights["ctc.bias"], (0, new), "mean")
        return weights

    def dev_metrics(self, data: Prepared, examples: np.ndarray) -> Callable[[Any], dict[str, float]] | None:
        from sonax.tasks.speech_to_text.scoring import scorer

        return scorer(self, data, examples) if self.config.metrics else None

    def frozen(self) -> Sequence[str]:
        return ["encoder.place.*"] if required(self.config.model).encoder.hears_padding else []

    def preprocessor(self, survey: Survey, folder: Path) -> Preprocessor:
        return preparing.preprocessor(self.config, survey)

    def predictor(self, module: Recogniser) -> Transcriber:
        return Transcriber(self, module)
