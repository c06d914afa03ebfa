"""Training the codec language model."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from sonax import parts
from sonax.codecs import load_codec
from sonax.corpus.store import Prepared
from sonax.corpus.survey import Survey
from sonax.errors import InputError
from sonax.layers.weights import Weights, skeleton, weights_of
from sonax.models.codec_lm import CodecLm
from sonax.models.heads import HEADS, Head, HeadConfig
from sonax.pipeline.dataset import Batches
from sonax.pretrained import t5
from sonax.progress import log
from sonax.tasks import vocabularies
from sonax.tasks.audio import metadata, preparing
from sonax.tasks.base import Preprocessor, StoredModel, Task, required
from sonax.tasks.text_to_audio import objective
from sonax.tasks.text_to_audio.batches import Layout
from sonax.tasks.text_to_audio.recipe import TextToAudioRecipe
from sonax.tasks.text_to_audio.sampler import CodecLmSynthesiser
from sonax.training.job import Batch, Loss

_FITTED_EXAMPLES = 5000


class TextToAudio(Task[TextToAudioRecipe]):
    RECIPE = TextToAudioRecipe
    NEEDS = ("codes",)
    PREPARED = ("data", "text", "tags", "codec", "audio")

    def build(self, rngs: nnx.Rngs) -> CodecLm:
        sizes = {name: tokenizer.size for name, tokenizer in self.tokenizers.items()}
        return CodecLm(required(self.config.model), sizes, self._head(rngs), rngs=rngs)

    def _head(self, rngs: nnx.Rngs) -> Head:
        model = required(self.config.model)
        config = HeadConfig(
            width=model.decoder.width,
            codes=metadata.code_space(self.metadata),
            channels=model.channels,
            hidden=model.head_hidden,
            vector_width=model.vector_width,
            input_dropout=model.input_dropout,
            dropout=model.decoder.dropout,
            codebook_decay=self.config.loss.codebook_decay,
        )
        return parts.call("head", model.head, HEADS, config, rngs=rngs, **model.head_options)

    def batches(self, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int) -> Batches:
        head = skeleton(self._head) if self.config.model else None
        layout = Layout(self, head, data, examples, train=train, row_multiple=row_multiple)
        return Batches(layout.plan, layout.gather, endless=train)

    def loss(self, module: CodecLm, batch: Batch) -> Loss:
        return objective.loss(module, batch)

    def check_data(self, data: Prepared) -> None:
        super().check_data(data)
        if self.metadata:
            metadata.check_codes(data, self)
        if model := self.config.model:
            if model.aligned and "durations" not in data.lengths:
                raise InputError(f"{data.folder} holds no alignments; prepare it with model.aligned=true")
            if model.channels != 1:
                raise InputError("prepared audio is mono, so a stereo model cannot be trained on it")

    def fit(self, data: Prepared, init: Task[Any] | None) -> None:
        self.tokenizers = vocabularies.starting_tokenizers(data, init)
        if model := self.config.model:
            if model.tags and "tags" not in self.tokenizers:
                raise InputError("model.tags needs data that was prepared with a `tags` tokenizer")
            encoders: dict[str, Any] = {name: t5.resolve(encoder) for name, encoder in model.encoders.items()}
            self.config = dataclasses.replace(self.config, model=dataclasses.replace(model, **encoders))
        if init:
            metadata.check_codes(data, init, any_depth=True)
        self.metadata = metadata.gather(data.sample(), self.tokenizers["text"], voices=not model or model.voices)

    def starting_weights(self, data: Prepared, init: StoredModel | None) -> Weights:
        weights = super().starting_weights(data, init)
        for name, encoder in required(self.config.model).encoders.items():
            if init:
                table = f"{name}.embed.embedding"
                weights[table] = vocabularies.grown(weights[table], self.tokenizers[name].size)
            elif encoder.pretrained:
                weights |= {f"{name}.{key}": value for key, value in t5.load(encoder).items()}
        trained = {name.removeprefix("head."): weights.pop(name) for name in list(weights) if name.startswith("head.")}
        head, before = skeleton(self._head), init and metadata.code_space(init.task.metadata)
        same_head = init and init.task.config.model.head == required(self.config.model).head
        if not (same_head and before == head.config.codes):
            codec, train = metadata.matching_codec(self), (data := data.sample()).split("train")
            clips = (data.get("codes", example) for example in train[:: -(-len(train) // _FITTED_EXAMPLES)])
            frames_NK = np.concatenate([codec.split(x, head.coded) if head.continuous else x for x in clips])
            old = load_codec(self.config.codec.name, before.codebooks) if before else codec
            if same_head:
                trained |= head.resize(trained, frames_NK, codec.vectors, old.vectors)
            else:
                trained = head.fit(frames_NK, codec.vectors) | _that_fit(trained, weights_of(head))
            if "voice.kernel" in weights:
                weights["voice.kernel"] = weights["voice.kernel"] * (codec.voice_unit_E / old.voice_unit_E)[:, None]
        return weights | {f"head.{name}": value for name, value in trained.items()}

    def frozen(self) -> Sequence[str]:
        return [f"{name}.*" for name, encoder in required(self.config.model).encoders.items() if encoder.frozen]

    def preprocessor(self, survey: Survey, folder: Path) -> Preprocessor:
        aligned = self.config.model is not None and self.config.model.aligned
        return preparing.preprocessor(self.config, survey, folder, align=aligned)

    def predictor(self, module: CodecLm) -> CodecLmSynthesiser:
        return CodecLmSynthesiser(self, module)


def _that_fit(weights: Weights, shapes: Weights) -> Weights:
    kept = {name: value for name, value in weights.items() if name in shapes and shapes[name].shape == value.shape}
    if left := sorted(weights.keys() - kept.keys()):
        log.info(f"The new head does not take the initial head's {', '.join(left)}.")
    return kept
