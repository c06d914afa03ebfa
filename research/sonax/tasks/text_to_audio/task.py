"""Training the codec language model."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax

from sonax import config as recipes
from sonax.codecs import load_codec
from sonax.corpus.store import Prepared
from sonax.corpus.survey import Survey
from sonax.errors import InputError
from sonax.layers.basic import Dropout
from sonax.layers.positions import Span
from sonax.models.codec_lm import CodecLm, CodecLmConfig, Words
from sonax.pretrained import t5
from sonax.tasks import vocabularies
from sonax.tasks.audio import facts, preparing
from sonax.tasks.base import Gathered, Preparer, Task, required
from sonax.tasks.bundle import Bundle
from sonax.tasks.text_to_audio import codebooks
from sonax.tasks.text_to_audio.batches import Layout
from sonax.tasks.text_to_audio.recipe import TextToAudioRecipe
from sonax.tasks.text_to_audio.sampler import CodecLmSynthesiser
from sonax.training.job import Batch, Loss


class TextToAudio(Task[TextToAudioRecipe]):
    RECIPE = TextToAudioRecipe
    PREPARED = ("data", "text", "tags", "codec", "audio")

    @property
    def _model(self) -> CodecLmConfig:
        return required(self.config.model)

    def resolved(self) -> recipes.Tree:
        encoders: dict[str, Any] = {name: t5.resolve(encoder) for name, encoder in self._model.encoders.items()}
        return recipes.plain(dataclasses.replace(self.config, model=dataclasses.replace(self._model, **encoders)))

    def preparer(self, survey: Survey, folder: Path) -> Preparer:
        aligned = self.config.model is not None and self.config.model.aligned
        return preparing.preparer(self.config, survey, folder, align=aligned)

    def untrained(self, data: Prepared, init: Bundle | None = None) -> Bundle:
        model, tokenizers = self._model, vocabularies.starting_tokenizers(data, init)
        if model.aligned and "durations" not in data.lengths:
            raise InputError(f"{data.folder} holds no alignments; prepare it with model.aligned=true")
        if model.tags and "tags" not in tokenizers:
            raise InputError("model.tags needs data that was prepared with a `tags` tokenizer")
        if model.channels != 1:
            raise InputError("prepared audio is mono, so a stereo model cannot be trained on it")
        if init:
            facts.check_codes(data, init, any_depth=model.head == "depth")
        _, counts_N = vocabularies.token_reader(data, tokenizers["text"])
        return Bundle(self.written, tokenizers, facts.gather_facts(data, counts_N, voices=model.voices))

    def first_weights(self, bundle: Bundle, data: Prepared, init: Bundle | None) -> dict[str, Any]:
        weights = super().first_weights(bundle, data, init)
        for name, encoder in self._model.encoders.items():
            if init:
                table = f"{name}.embed.table"
                weights[table] = vocabularies.grown(weights[table], bundle.tokenizers[name].size)
            elif encoder.pretrained:
                weights |= {f"{name}.{key}": value for key, value in t5.load(encoder).items()}
        if self._model.head == "depth" and not (init and facts.code_space(init) == facts.code_space(bundle)):
            codec = facts.matching_codec(self.config.codec, bundle.facts)
            if init:
                weights |= codebooks.resized(
                    weights, data, codec, load_codec(self.config.codec.name, facts.code_space(init).codebooks)
                )
            else:
                weights |= codebooks.fitted(data, codec, self._model.vector_width)
        return weights

    def skeleton(self, bundle: Bundle) -> CodecLm:
        sizes = {name: tokenizer.size for name, tokenizer in bundle.tokenizers.items()}
        return CodecLm(self._model, sizes, facts.code_space(bundle))

    def frozen(self) -> Sequence[str]:
        return ["head.vectors.*", *(f"{name}.*" for name, encoder in self._model.encoders.items() if encoder.frozen)]

    def feed(self, bundle: Bundle, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int) -> Gathered:
        layout = Layout(self.config, self._model, bundle, data, examples, train=train, row_multiple=row_multiple)
        return Gathered(layout.plan, layout.gather)

    def loss(self, model: CodecLm, batch: Batch, drop: Dropout) -> Loss:
        span, codes_BTK = Span.of(batch["segments"]), batch["codes"]
        real_BT = span.segments_BT > 0
        words = {
            name: Words(model.encode(name, batch[name], batch[f"{name}_segments"], drop=drop), batch[f"{name}_shown"])
            for name in model.config.encoders
        }
        parts, added_BTD = {}, model.manner(words, batch.get("voices"), span.segments_BT)
        if model.timing is not None:
            states_BSD = words["text"].states_BSD + model.manner(words, batch.get("voices"), batch["text_segments"])
            deviance_BS = _poisson_deviance(model.timing.log_durations(states_BSD, drop), batch["durations"])
            parts["duration_loss"] = deviance_BS.sum(where=batch["text_segments"] > 0)
            added_BTD += model.timing(words["text"], batch["moments"], batch["clock"])

        previous_BTK = jnp.where(span.positions_BT[..., None] > 0, jnp.roll(codes_BTK, 1, axis=1), model.size)
        x_BTD, _ = model(previous_BTK, span, added_BTD, model.memory(words), drop=drop)
        shares_K = self.config.loss.codebook_decay ** np.arange(codes_BTK.shape[-1], dtype=np.float32)
        parts["code_loss"] = model.head.loss(x_BTD, codes_BTK, shares_K / shares_K.sum(), drop)
        if model.end is not None:
            # Up to the first step that has no first code, which is the end.
            asked_BT = real_BT & ((previous_BTK[..., 0] < model.size) | (span.positions_BT == 0))
            logits_BT = model.end(x_BTD)[..., 0].astype(jnp.float32)
            ended_BT = codes_BTK[..., 0] == model.size
            parts["end_loss"] = optax.sigmoid_binary_cross_entropy(logits_BT, ended_BT).sum(where=asked_BT)
        return Loss(jnp.array(list(parts.values())).sum(), (codes_BTK[..., 0] < model.size).sum(), parts)

    def predictor(self, bundle: Bundle) -> CodecLmSynthesiser:
        return CodecLmSynthesiser(self.config, bundle, self.skeleton(bundle))


def _poisson_deviance(log_predicted: Any, true: Any) -> Any:
    """Least where the prediction is the mean, so that a sentence's durations add up without bias."""
    return jnp.exp(log_predicted) - true * (1 + log_predicted - jnp.log(jnp.maximum(true, 1e-6)))
