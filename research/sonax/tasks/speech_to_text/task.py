"""Training a recogniser."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import optax

from sonax import config as recipes
from sonax.corpus.store import Prepared
from sonax.corpus.survey import Survey
from sonax.decoding.ctc import steps_needed
from sonax.errors import InputError
from sonax.layers.basic import Dropout
from sonax.layers.positions import Span
from sonax.models.recogniser import Recogniser, RecogniserConfig
from sonax.pipeline.inputs import fit_normaliser, open_inputs
from sonax.pipeline.speech import SpeechPipeline
from sonax.progress import log
from sonax.tasks import vocabularies
from sonax.tasks.base import Preparer, Task, required
from sonax.tasks.bundle import Bundle
from sonax.tasks.speech_to_text import preparing
from sonax.tasks.speech_to_text.prompts import Prompts, normaliser_of
from sonax.tasks.speech_to_text.recipe import SpeechToTextRecipe
from sonax.tasks.speech_to_text.transcriber import Transcriber
from sonax.text import Tokenizer
from sonax.training.job import Batch, Loss

_FACTS = ("start_id", "end_id", "vocabulary", "languages", "controls", "imported", "mean", "std")


class SpeechToText(Task[SpeechToTextRecipe]):
    RECIPE = SpeechToTextRecipe
    PREPARED = ("data", "text", "features", "store", "trim_db")
    INHERITED = ("model", "text", "features", "normalise", "trim_db")

    @property
    def _model(self) -> RecogniserConfig:
        return required(self.config.model)

    def preparer(self, survey: Survey, folder: Path) -> Preparer:
        return preparing.preparer(self.config, survey)

    def untrained(self, data: Prepared, init: Bundle | None = None) -> Bundle:
        recipe, stored = self.written, data.index["recipe"]
        usable = ("rate",) if stored["store"] == "audio" else recipe["features"]
        theirs, ours = ({key: side["features"][key] for key in usable} for side in (stored, recipe))
        if changes := recipes.differences(theirs, ours):
            raise InputError(f"{data.folder} has other features than the model ({recipes.describe(changes)})")
        if init:
            return Bundle(recipe, init.tokenizers, {key: init.facts[key] for key in _FACTS if key in init.facts})
        tokenizers = vocabularies.data_tokenizers(data)
        return Bundle(recipe, tokenizers, self._facts(data, tokenizers["text"]))

    def _facts(self, data: Prepared, tokenizer: Tokenizer) -> recipes.Tree:
        """A tokenizer without an end id gets one after its own."""
        config, train = self.config, data.split("train")
        end_id = tokenizer.size if (found := tokenizer.find("</s>")) is None else found
        facts: recipes.Tree = {"start_id": end_id, "end_id": end_id, "vocabulary": max(tokenizer.size, end_id + 1)}
        facts["languages"] = sorted({data.labels[n].language for n in train if config.batching.language_tags})
        normaliser = fit_normaliser(config.normalise, data, train, config.features, seed=config.train.seed)
        if normaliser.mean is not None and normaliser.std is not None:
            facts |= {"mean": normaliser.mean.tolist(), "std": normaliser.std.tolist()}
        return facts

    def skeleton(self, bundle: Bundle) -> Recogniser:
        ids = (bundle.facts[name] for name in ("vocabulary", "start_id", "end_id"))
        return Recogniser(self._model, self.config.features.width, *ids)

    def frozen(self) -> Sequence[str]:
        return ["encoder.place.*"] if self._model.encoder.hears_padding else []

    def feed(
        self, bundle: Bundle, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int
    ) -> SpeechPipeline:
        config = self.config
        if config.batching.layout != "sonax":
            raise InputError("training reads batching.layout=sonax; the other layouts are for sonax.batches")
        tokens = Prompts(config, bundle).targets(data, examples)
        failures = self._unfit(data, examples, tokens, max(config.batching.speeds) if train else 1)
        pipeline = SpeechPipeline(
            data,
            examples[~np.any(list(failures.values()), axis=0)],
            config.features,
            normaliser_of(config, bundle),
            dataclasses.replace(config.batching, language_tags=False, pad_seconds=config.padded_seconds or None),
            tokens=tokens,
            train=train,
            seed=config.train.seed,
            row_multiple=row_multiple,
        )
        dropped = {reason: int(fails.sum()) for reason, fails in failures.items() if fails.any()} | pipeline.dropped
        for reason, count in dropped.items():
            log.warning(f"Left out {count} of {len(examples)} {'training' if train else 'dev'} examples: {reason}.")
        return pipeline

    def _unfit(
        self, data: Prepared, examples: np.ndarray, tokens: list[np.ndarray], speed: float
    ) -> dict[str, np.ndarray]:
        """By reason, which examples have more tokens than the model can write, even at the fastest `speed`."""
        model, targets, failures = self._model, [tokens[number] for number in examples.tolist()], {}
        if model.ctc:
            needed_N = np.array([steps_needed(ids[self.config.batching.language_tags :]) for ids in targets])
            frames_N = open_inputs(data, self.config.features).frames(examples, speed)
            failures["too long for CTC"] = needed_N > model.encoder.steps(frames_N)
        if model.decoder:
            failures["too long for the decoder"] = np.array(list(map(len, targets))) >= model.decoder.context
        return failures

    def loss(self, model: Recogniser, batch: Batch, drop: Dropout) -> Loss:
        tokens_BU, counts_B, real_B = batch["tokens"], batch["token_counts"], batch["frames"] > 0
        memory, parts = model.encoder(batch["features"], batch["frames"], drop), {}
        if model.ctc is not None:
            tag = int(self.config.batching.language_tags)
            text = Span.padded(counts_B - tag, tokens_BU.shape[1] - tag)
            losses_B = optax.ctc_loss(
                model.ctc(memory.states_BSD).astype(jnp.float32),
                1.0 - memory.real_BS,
                tokens_BU[:, tag:],
                1.0 - text.segments_BT,
                blank_id=model.end_id,
            )
            parts["ctc_loss"] = losses_B.sum(where=real_B)
        if model.decoder is not None:
            inputs_BU = jnp.pad(tokens_BU, ((0, 0), (1, 0)), constant_values=model.start_id)
            span = Span.padded(counts_B + real_B, inputs_BU.shape[1])
            last_BU = span.positions_BT == counts_B[:, None]
            targets_BU = jnp.where(last_BU, model.end_id, jnp.roll(inputs_BU, -1, axis=1))
            x_BUD, _ = model.decoder(inputs_BU, span, memory, drop=drop)
            smoothing = self.config.loss.label_smoothing
            parts["decoder_loss"] = model.decoder.loss(x_BUD, targets_BU, span.segments_BT > 0, smoothing)
        weight = self.config.loss.ctc_weight if len(parts) == 2 else float(model.ctc is not None)
        total = weight * parts.get("ctc_loss", 0) + (1 - weight) * parts.get("decoder_loss", 0)
        return Loss(jnp.asarray(total), (counts_B + real_B).sum(), parts)

    def predictor(self, bundle: Bundle) -> Transcriber:
        return Transcriber(self.config, bundle, self.skeleton(bundle))
