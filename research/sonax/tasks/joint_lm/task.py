"""Training the joint language model."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from sonax.corpus.store import Prepared
from sonax.corpus.survey import Survey
from sonax.layers.basic import Dropout
from sonax.layers.positions import Span
from sonax.models.token_lm import TokenLm, TokenLmConfig
from sonax.pipeline import plan
from sonax.tasks import vocabularies
from sonax.tasks.audio import facts, preparing
from sonax.tasks.audio.recipe import AudioRecipe
from sonax.tasks.base import Gathered, Preparer, Task, required
from sonax.tasks.bundle import Bundle
from sonax.tasks.joint_lm.sampler import JointSynthesiser, joint_tokenizer
from sonax.tokens.joint import IGNORED
from sonax.training.job import Batch, Loss

_CONTROL_INPUTS = 2  # <BOS> and <AUDIO_START>; <EOS> is only ever a target


@dataclasses.dataclass(frozen=True, kw_only=True)
class JointLmRecipe(AudioRecipe):
    model: TokenLmConfig | None = None


class JointLm(Task[JointLmRecipe]):
    RECIPE = JointLmRecipe
    PREPARED = ("data", "text", "codec", "audio")

    def preparer(self, survey: Survey, folder: Path) -> Preparer:
        return preparing.preparer(self.config, survey, folder, align=False)

    def untrained(self, data: Prepared, init: Bundle | None = None) -> Bundle:
        tokenizers = vocabularies.starting_tokenizers(data, init)
        if init:
            facts.check_codes(data, init)
        _, counts_N = vocabularies.token_reader(data, tokenizers["text"])
        return Bundle(self.written, tokenizers, facts.gather_facts(data, counts_N, voices=False))

    def first_weights(self, bundle: Bundle, data: Prepared, init: Bundle | None) -> dict[str, Any]:
        weights = super().first_weights(bundle, data, init)
        if init:
            size, known = joint_tokenizer(bundle).input_size, init.tokenizers["text"].size
            weights["embed.table"] = vocabularies.grown(weights["embed.table"], size, known)
        return weights

    def skeleton(self, bundle: Bundle) -> TokenLm:
        joint = joint_tokenizer(bundle)
        return TokenLm(required(self.config.model), joint.input_size, joint.output_size)

    def feed(self, bundle: Bundle, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int) -> Gathered:
        joint, context = joint_tokenizer(bundle), required(self.config.model).context
        read, counts_N = vocabularies.token_reader(data, bundle.tokenizers["text"])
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

        sizes = dataclasses.asdict(self.config.batching)
        return Gathered(
            plan.packed(examples, lengths_N[examples], **sizes, row_multiple=row_multiple, seed=self.config.train.seed),
            gather,
        )

    def loss(self, model: TokenLm, batch: Batch, drop: Dropout) -> Loss:
        x_BTD, _ = model(batch["inputs"], Span.of(batch["segments"]), drop=drop)
        audio_BT = batch["targets"] != IGNORED
        return Loss(model.loss(x_BTD, batch["targets"], audio_BT), audio_BT.sum(), {})

    def predictor(self, bundle: Bundle) -> JointSynthesiser:
        return JointSynthesiser(self.config, bundle, self.skeleton(bundle), required(self.config.model).context)
