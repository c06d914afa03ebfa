"""A new task on data that a voice recipe prepared: tell from a clip's codes who is speaking.

Shapes: B rows, T frames, K codebooks, D width, N speakers.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from sonax.corpus.store import Prepared
from sonax.layers.config import StackConfig
from sonax.layers.positions import Span
from sonax.layers.transformer import Stack
from sonax.pipeline import plan
from sonax.pipeline.dataset import Batches
from sonax.tasks.base import Recipe, Task
from sonax.training.job import Batch, Loss


@dataclasses.dataclass(frozen=True, kw_only=True)
class SpeakerIdRecipe(Recipe):
    model: StackConfig
    frames_per_batch: int = 2048


class Classifier(nnx.Module):
    def __init__(self, config: StackConfig, codebooks: int, size: int, speakers: int, *, rngs: nnx.Rngs):
        self.size = size
        self.embed = nnx.Embed(codebooks * size, config.width, rngs=rngs)
        self.stack = Stack(config, rngs=rngs)
        self.out = nnx.Linear(config.width, speakers, rngs=rngs)

    def __call__(self, codes_BTK: jax.Array, frames_B: jax.Array) -> jax.Array:
        span = Span.padded(frames_B, codes_BTK.shape[1])
        x_BTD = self.embed(codes_BTK + self.size * jnp.arange(codes_BTK.shape[-1])).sum(-2)
        x_BTD, _ = self.stack(x_BTD, span)
        return self.out(x_BTD.sum(1, where=span.segments_BT[..., None] > 0) / jnp.maximum(frames_B, 1)[:, None])


class SpeakerId(Task[SpeakerIdRecipe]):
    RECIPE = SpeakerIdRecipe
    NEEDS = ("codes",)

    def fit(self, data: Prepared, init: Task | None) -> None:
        super().fit(data, init)
        codes, speakers = data.metadata["codes"], sorted({label.speaker for label in data.labels})
        self.metadata = {"speakers": speakers, "codebooks": sum(codes["spaces"]), "size": codes["size"]}

    def build(self, rngs: nnx.Rngs) -> Classifier:
        sizes = self.metadata["codebooks"], self.metadata["size"], len(self.metadata["speakers"])
        return Classifier(self.config.model, *sizes, rngs=rngs)

    def batches(self, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int) -> Batches:
        def gather(rows: list[np.ndarray], shape: tuple[int, ...], step: int) -> dict[str, np.ndarray]:
            codes_BTK = np.zeros((len(rows), shape[0], self.metadata["codebooks"]), np.int32)
            frames_B, speakers_B = np.zeros((2, len(rows)), np.int32)
            for row, numbers in enumerate(rows):
                for example in numbers:  # one, or none in a row that only fills the batch up
                    frames_B[row] = data.lengths["codes"][example]
                    codes_BTK[row, : frames_B[row]] = data.get("codes", example)
                    speakers_B[row] = self.metadata["speakers"].index(data.labels[example].speaker)
            return {"codes": codes_BTK, "frames": frames_B, "speakers": speakers_B}

        sizes = {"frames_per_batch": self.config.frames_per_batch, "max_shapes": 2, "row_multiple": row_multiple}
        planned = plan.bucketed(examples, data.lengths["codes"][examples], seed=self.config.train.seed, **sizes)
        return Batches(planned, gather, endless=train)

    def loss(self, module: Classifier, batch: Batch) -> Loss:
        logits_BN, real_B = module(batch["codes"], batch["frames"]), batch["frames"] > 0
        losses_B = optax.softmax_cross_entropy_with_integer_labels(logits_BN.astype(jnp.float32), batch["speakers"])
        right_B = logits_BN.argmax(-1) == batch["speakers"]
        return Loss(losses_B.sum(where=real_B), real_B.sum(), {"accuracy": right_B.sum(where=real_B)})
