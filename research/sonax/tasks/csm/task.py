"""Fine-tuning CSM."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from sonax.corpus.store import Prepared
from sonax.corpus.survey import Survey
from sonax.errors import InputError
from sonax.layers.positions import Span
from sonax.models.csm import AUDIO, Csm, CsmConfig
from sonax.pipeline import plan
from sonax.pipeline.dataset import Batches
from sonax.tasks.audio import metadata, preparing
from sonax.tasks.audio.recipe import AudioRecipe
from sonax.tasks.base import Preprocessor, Task, required
from sonax.tasks.csm import turns
from sonax.tasks.csm.sampler import CsmSynthesiser
from sonax.training.job import Batch, Loss

_ADDED_STEPS = 3  # the start and end of a turn's text, and the frame that ends it


@dataclasses.dataclass(frozen=True, kw_only=True)
class CsmRecipe(AudioRecipe):
    model: CsmConfig | None = None
    depth_share: float = 1 / 16  # of each row's steps, on which the depth decoder trains

    def __post_init__(self) -> None:
        if not 0 < self.depth_share <= 1:
            raise ValueError(f"depth_share must be in (0, 1], got {self.depth_share}")


class CsmTask(Task[CsmRecipe]):
    RECIPE = CsmRecipe
    NEEDS = ("codes",)
    PREPARED = ("data", "text", "codec", "audio")

    def build(self, rngs: nnx.Rngs) -> Csm:
        return Csm(required(self.config.model), rngs=rngs)

    def batches(self, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int) -> Batches:
        """Each clip is a turn of its own."""
        model, seed, known = required(self.config.model), self.config.train.seed, self.metadata["speakers"]
        labels = {example: data.labels[example] for example in examples.tolist()}
        said = ((turns.number_of(label.speaker, known), label.text) for label in labels.values())
        ids = dict(zip(labels, turns.encode(self.tokenizers["text"], said), strict=True))
        lengths_N = data.lengths["codes"][examples] + [len(ids[n]) + _ADDED_STEPS for n in examples.tolist()]

        def gather(rows: list[np.ndarray], shape: tuple[int, ...], step: int) -> dict[str, np.ndarray]:
            size, picks = (len(rows), shape[0]), (len(rows), math.ceil(shape[0] * self.config.depth_share))
            batch = {"tokens": np.zeros(size, np.int32), "codes": np.zeros((*size, model.codebooks), np.int32)}
            batch |= {"segments": np.zeros(size, np.int32), "chosen": np.ones(picks, np.int32)}
            weights_BN = np.zeros(picks, np.float32)
            for row, numbers in ((row, numbers.tolist()) for row, numbers in enumerate(rows) if len(numbers)):
                clips = [turns.Steps.of(model, ids[number], data.get("codes", number)) for number in numbers]
                tokens_T, codes_TK = turns.Steps.join(clips)
                at = row, slice(len(tokens_T))
                batch["tokens"][at], batch["codes"][at] = tokens_T, codes_TK
                batch["segments"][at] = np.repeat(np.arange(len(clips)) + 1, [len(clip.tokens_T) for clip in clips])
                frames = np.flatnonzero(tokens_T == AUDIO)
                chosen = np.random.default_rng([seed, step * train, numbers[0]]).permutation(frames)[: picks[1]]
                batch["chosen"][row, : len(chosen)], weights_BN[row, : len(chosen)] = chosen, len(frames) / len(chosen)
            return batch | {"weights": weights_BN}

        sizes = dataclasses.asdict(self.config.batching) | {"row_multiple": row_multiple}
        return Batches(plan.packed(examples, lengths_N, **sizes, seed=seed), gather, endless=train)

    def loss(self, module: Csm, batch: Batch) -> Loss:
        """The first code's loss plus the mean of the others'. A chosen frame's weight is how many it stands for."""
        codes_BTK, chosen_BN, frames_BT = batch["codes"], batch["chosen"], batch["tokens"][:, 1:] == AUDIO
        first_BTV, rest_BNKV = module(batch["tokens"], codes_BTK, Span.of(batch["segments"]), chosen_BN)
        first = _losses(first_BTV[:, :-1], codes_BTK[:, 1:, 0]).sum(where=frames_BT)
        rest_BNK = _losses(rest_BNKV, jnp.take_along_axis(codes_BTK[..., 1:], chosen_BN[..., None], axis=1))
        rest = (rest_BNK.mean(-1) * batch["weights"]).sum()
        return Loss(first + rest, frames_BT.sum(), {"backbone_loss": first, "depth_loss": rest})

    def check_data(self, data: Prepared) -> None:
        super().check_data(data)
        if self.metadata:
            metadata.check_codes(data, self)

    def fit(self, data: Prepared, init: Task[Any] | None) -> None:
        if init is None:
            raise InputError("CSM is only fine-tuned, so give --init sesame/csm-1b, or another model of its kind")
        metadata.check_codes(data, init)
        if not len(train := (data := data.sample()).split("train")):
            raise InputError(f"{data.folder} has no training rows")
        earlier = {} if init.metadata.get("imported") else init.metadata["speakers"]
        speakers = turns.numbered([*metadata.by_speaker(data, train), *earlier], earlier)
        self.tokenizers = dict(init.tokenizers)
        self.metadata = {name: init.metadata[name] for name in ("codes", "frames_per_token", "files")}
        self.metadata["speakers"] = speakers

    def preprocessor(self, survey: Survey, folder: Path) -> Preprocessor:
        return preparing.preprocessor(self.config, survey, folder, align=False)

    def predictor(self, module: Csm) -> CsmSynthesiser:
        return CsmSynthesiser(self, module)


def _losses(logits: jax.Array, codes: jax.Array) -> jax.Array:
    return optax.softmax_cross_entropy_with_integer_labels(logits.astype(jnp.float32), codes)
