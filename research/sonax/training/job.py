"""What a task hands to the train loop."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
from flax import nnx

from sonax.layers.weights import Weights
from sonax.pipeline.dataset import Batches

Batch = dict[str, Any]


class Loss(NamedTuple):
    """Sums over a batch, with the number of tokens to divide them by, so that parts of a batch add up exactly."""

    total: jax.Array
    tokens: jax.Array
    parts: dict[str, jax.Array]  # other sums to log, such as the terms of the total

    def means(self) -> dict[str, jax.Array]:
        return {name: value / self.tokens.clip(1) for name, value in {"loss": self.total, **self.parts}.items()}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job:
    build: Callable[..., nnx.Module]  # from `rngs=`
    given: Mapping[str, Any]  # starting weights; the others are drawn
    is_frozen: Callable[[str], bool]  # by a weight's name
    loss: Callable[[Any, Batch], Loss]
    train: Batches
    dev: Batches | None = None
    dev_metrics: Callable[[Weights], dict[str, float]] | None = None
