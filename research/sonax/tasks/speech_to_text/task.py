"""Training a recogniser."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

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
from sonax.training.job import Batch, Loss

_FACTS = ("start_id", "end_id", "vocabulary", "languages", "controls", "imported", "mean", "std")


class SpeechToText(Task[SpeechToTextRecipe]):
    RECIPE = SpeechToTextRecipe
    PREPARED = ("data", "text", "features", "store")
    INHERITED = ("model", "text", "features", "normalise")

    @property
    def _model(self) -> RecogniserConfig:
        return required(self.config.model)

    def preparer(self, survey: Survey, folder: Path) -> Preparer:
        return preparing.preparer(self.config, survey)

    def untrained(self, data: Prepared, init: Bundle | None = None) -> Bundle:
        recipe, stored = recipes.plain(self.config), data.index["recipe"]
        usable = ("rate",) if stored["store"] == "audio" else recipe["features"]
        if changes := recipes.differences(
            *({key: r["features"][key] for key in usable} for r in (stored, recipe))
        ):
            raise InputError(f"{data.folder} has other features than the model ({recipes.describe(changes)})")
        if init:
            return Bundle(
                recipe, init.tokenizers, {name: init.facts[name] for name in _FACTS if name in init.facts}
            )
        tokenizer, train = vocabularies.data_tokenizers(data)["text"], data.split("train")
        end_id = tokenizer.size if (found := tokenizer.find("</s>")) is None else found
        normaliser = fit_normaliser(
            self.config.normalise, data, train, self.config.features, seed=self.config.train.seed
        )
        facts = {"start_id": end_id, "end_id": end_id, "vocabulary": max(tokenizer.size, end_id + 1)}
        return Bundle(
            recipe,
            {"text": tokenizer},
            facts
            | {
                "languages": sorted({data.labels[n].language for n in train})
                if self.config.batching.language_tags
                else []
            }
            | {
                name: value.tolist()
                for name in ("mean", "std")
                if (value := getattr(normaliser, name)) is not None
            },
        )

    def skeleton(self, bundle: Bundle) -> Recogniser:
        ids = (bundle.facts[name] for name in ("vocabulary", "start_id", "end_id"))
        return Recogniser(self._model, self.config.features.width, *ids)

    def frozen(self) -> Sequence[str]:
        return ["encoder.place.*"] if self._model.encoder.hears_padding else []

    def feed(
        self, bundle: Bundle, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int
    ) -> SpeechPipeline:
        config, model = self.config, self._model
        if config.batching.layout != "sonax":
            raise InputError("training reads batching.layout=sonax; the other layouts are for sonax.batches")
        tokens = Prompts(config, bundle).targets(data, examples)
        inputs, speed = open_inputs(data, config.features), max(config.batching.speeds) if train else 1
        failures = {}
        if model.ctc:
            needed_N = np.array(
                [steps_needed(tokens[n][config.batching.language_tags :]) for n in examples.tolist()]
            )
            failures["too long for CTC"] = needed_N > model.encoder.steps(inputs.frames(examples, speed))
        if model.decoder:
            failures["too long for the decoder"] = (
                np.array([len(tokens[n]) for n in examples.tolist()]) >= model.decoder.context
            )
        window = model.encoder.context * np.prod(model.encoder.strides) * config.features.stride_ms / 1000
        pipeline = SpeechPipeline(
            data,
            examples[~np.any(list(failures.values()), axis=0)],
            config.features,
            normaliser_of(config, bundle),
            dataclasses.replace(
                config.batching,
                language_tags=False,
                pad_seconds=window if model.encoder.hears_padding else None,
            ),
            tokens=tokens,
            train=train,
            seed=config.train.seed,
            row_multiple=row_multiple,
        )
        for reason, count in (
            {name: int(fails.sum()) for name, fails in failures.items()} | pipeline.dropped
        ).items():
            if count:
                log.warning(
                    f"Left out {count} of {len(examples)} {'training' if train else 'dev'} examples: {reason}."
                )
        return pipeline

    def loss(self, model: Recogniser, batch: Batch, drop: Dropout) -> Loss:
        config, tokens_BU, counts_B, real_B = (
            self.config.loss,
            batch["tokens"],
            batch["token_counts"],
            batch["frames"] > 0,
        )
        memory, parts = model.encoder(batch["features"], batch["frames"], drop), {}
        if model.ctc is not None:
            tag = int(self.config.batching.language_tags)
            logits_BTV = model.ctc(memory.states_BSD).astype(jnp.float32)
            padding_BT = (
                jnp.zeros(logits_BTV.shape[:2]) if memory.segments_BS is None else 1.0 - memory.segments_BS
            )
            padding_BU = 1.0 - Span.padded(counts_B, tokens_BU.shape[1]).segments_BT
            losses_B = optax.ctc_loss(
                logits_BTV, padding_BT, tokens_BU[:, tag:], padding_BU[:, tag:], blank_id=model.end_id
            )
            parts["ctc_loss"] = losses_B.sum(where=real_B)
        if model.decoder is not None:
            inputs_BU = jnp.pad(tokens_BU, ((0, 0), (1, 0)), constant_values=model.start_id)
            span = Span.padded(counts_B + real_B, inputs_BU.shape[1])
            targets_BU = jnp.where(
                span.positions_BT == counts_B[:, None], model.end_id, jnp.roll(inputs_BU, -1, axis=1)
            )
            x_BUD, _ = model.decoder(inputs_BU, span, memory, drop=drop)
            parts["decoder_loss"] = model.decoder.loss(
                x_BUD, targets_BU, span.segments_BT > 0, config.label_smoothing
            )
        shares = [config.ctc_weight, 1 - config.ctc_weight] if len(parts) == 2 else [1.0]
        return Loss(jnp.array(shares) @ jnp.array(list(parts.values())), (counts_B + real_B).sum(), parts)

    def predictor(self, bundle: Bundle) -> Any:
        return Transcriber(self.config, bundle, self.skeleton(bundle))
