"""Training the joint language model."""

import dataclasses
import sys
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from sonax.corpus.store import Prepared
from sonax.corpus.survey import Survey
from sonax.layers.positions import Span
from sonax.layers.weights import Weights
from sonax.models.token_lm import TokenLm, TokenLmConfig
from sonax.pipeline import plan
from sonax.pipeline.dataset import Batches
from sonax.tasks import vocabularies
from sonax.tasks.audio import metadata, preparing
from sonax.tasks.audio.recipe import AudioRecipe
from sonax.tasks.base import Preprocessor, StoredModel, Task, required
from sonax.tasks.joint_lm.sampler import JointSynthesiser, joint_tokenizer
from sonax.tokens.joint import IGNORED
from sonax.training.job import Batch, Loss

_CONTROL_INPUTS = 2  # <BOS> and <AUDIO_START>; <EOS> is only ever a target


@dataclasses.dataclass(frozen=True, kw_only=True)
class JointLmRecipe(AudioRecipe):
    model: TokenLmConfig | None = None


class JointLm(Task[JointLmRecipe]):
    RECIPE = JointLmRecipe
    NEEDS = ("codes",)
    PREPARED = ("data", "text", "codec", "audio")

    def build(self, rngs: nnx.Rngs) -> TokenLm:
        joint = joint_tokenizer(self)
        return TokenLm(required(self.config.model), joint.input_size, joint.output_size, rngs=rngs)

    def batches(self, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int) -> Batches:
        joint, context = joint_tokenizer(self), self.config.model.context if self.config.model else sys.maxsize
        read, counts_N = vocabularies.token_reader(data, self.tokenizers["text"])
        lengths_N = np.minimum(counts_N + _CONTROL_INPUTS + joint.codebooks * data.lengths["codes"], context)

        def gather(rows: list[np.ndarray], shape: tuple[int, ...], step: int) -> dict[str, np.ndarray]:
            fills = {"inputs": joint.pad_id, "targets": IGNORED, "segments": 0}
            batch = {name: np.full((len(rows), shape[0]), fill, np.int32) for name, fill in fills.items()}
            for row, numbers in enumerate(rows):
                ends = np.cumsum(lengths_N[numbers])
                for segment, (number, end) in enumerate(zip(numbers, ends, strict=True), start=1):
                    at = row, slice(end - lengths_N[number], end)
                    batch["inputs"][at], batch["targets"][at] = joint.example(
                        read(number), data.get("codes", number), context
                    )
                    batch["segments"][at] = segment
            return batch

        sizes = dataclasses.asdict(self.config.batching) | {"row_multiple": row_multiple}
        planned = plan.packed(examples, lengths_N[examples], **sizes, seed=self.config.train.seed)
        return Batches(planned, gather, endless=train)

    def loss(self, module: TokenLm, batch: Batch) -> Loss:
        logits, _ = module(batch["inputs"], Span.of(batch["segments"]))
        audio_BT = batch["targets"] != IGNORED
        return Loss(logits.cross_entropy(batch["targets"], audio_BT), audio_BT.sum(), {})

    def check_data(self, data: Prepared) -> None:
        super().check_data(data)
        if self.metadata:
            metadata.check_codes(data, self)

    def fit(self, data: Prepared, init: Task[Any] | None) -> None:
        self.tokenizers = vocabularies.starting_tokenizers(data, init)
        if init:
            metadata.check_codes(data, init)
        self.metadata = metadata.gather(data.sample(), self.tokenizers["text"], voices=False)

    def starting_weights(self, data: Prepared, init: StoredModel | None) -> Weights:
        if init is None:
            return {}
        size, known = joint_tokenizer(self).input_size, init.task.tokenizers["text"].size
        return init.weights | {"embed.embedding": vocabularies.grown(init.weights["embed.embedding"], size, known)}

    def preprocessor(self, survey: Survey, folder: Path) -> Preprocessor:
        return preparing.preprocessor(self.config, survey, folder, align=False)

    def predictor(self, module: TokenLm) -> JointSynthesiser:
        return JointSynthesiser(self, module)
