"""What a task hands to the train loop."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from flax import nnx

from sonax.layers.basic import Dropout

Batch = dict[str, Any]


class Loss(NamedTuple):
    """Sums over a batch, with the number of tokens to divide them by, so that parts of a batch add up exactly."""

    total: jax.Array
    tokens: jax.Array
    parts: dict[str, jax.Array]


class Planned(Protocol):
    steps_per_epoch: int
    shapes: list[tuple[int, ...]]
    padding_share: float

    def batch(self, step: int) -> Any: ...


class Feed(Protocol):
    """Batches as a function of the step."""

    @property
    def plan(self) -> Planned: ...

    def numpy(self, *, start: int, stop: int | None, host: int, hosts: int) -> Iterator[dict[str, np.ndarray]]:
        """This host's rows of each batch from step `start` up to `stop`."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job:
    skeleton: nnx.Module
    given: Mapping[str, Any]  # starting weights; the others are drawn
    frozen: Sequence[str]  # patterns of the names of weights that never change
    loss: Callable[[Any, Batch, Dropout], Loss]
    train: Feed
    dev: Feed | None
