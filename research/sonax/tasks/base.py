"""What a task is: a way to store a clip, a batch layout, a loss and a way to predict."""

import abc
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from flax import nnx

from sonax import config as recipes
from sonax.corpus.prepare import Encode
from sonax.corpus.store import Prepared
from sonax.corpus.survey import DataConfig, Survey
from sonax.errors import InputError
from sonax.layers.basic import Dropout
from sonax.pipeline import dataset
from sonax.pipeline.plan import Plan
from sonax.tasks.bundle import Bundle
from sonax.text import TextConfig, Tokenizer
from sonax.training.config import TrainConfig
from sonax.training.job import Batch, Feed, Loss


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """The sections that every recipe has."""

    task: str
    data: DataConfig = DataConfig()
    text: TextConfig = TextConfig()
    train: TrainConfig = TrainConfig()


class Preparer(NamedTuple):
    encode: Encode
    tokenizers: dict[str, Tokenizer]
    facts: recipes.Tree


@dataclasses.dataclass(frozen=True)
class Gathered:
    """The feed of a task that lays out its batches in NumPy."""

    plan: Plan
    gather: dataset.Gather

    def numpy(self, *, start: int, stop: int | None, host: int, hosts: int) -> Iterator[dict[str, np.ndarray]]:
        return dataset.batches(self.plan, self.gather, start=start, stop=stop, host=host, hosts=hosts)


C = TypeVar("C", bound=Recipe)
M = TypeVar("M")


class Task(abc.ABC, Generic[C]):
    RECIPE: ClassVar[type]
    PREPARED: ClassVar[tuple[str, ...]]  # the sections that `prepare` settles
    INHERITED: ClassVar[tuple[str, ...]] = ("model",)  # those that the model given to `--init` settles

    def __init__(self, recipe: recipes.Tree):
        self.config: C = recipes.parse(self.RECIPE, recipe)
        self.written = recipes.plain(self.config)  # with every default

    def resolved(self) -> recipes.Tree:
        """The recipe, with all that names in it stand for written out too."""
        return self.written

    @abc.abstractmethod
    def preparer(self, survey: Survey, folder: Path) -> Preparer: ...

    @abc.abstractmethod
    def untrained(self, data: Prepared, init: Bundle | None = None) -> Bundle:
        """The model that would be trained on `data`, without weights."""

    def first_weights(self, bundle: Bundle, data: Prepared, init: Bundle | None) -> dict[str, Any]:
        """The weights that must not be drawn at random."""
        return dict(init.weights) if init else {}

    @abc.abstractmethod
    def skeleton(self, bundle: Bundle) -> nnx.Module: ...

    def frozen(self) -> Sequence[str]:
        return ()

    @abc.abstractmethod
    def feed(self, bundle: Bundle, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int) -> Feed: ...

    @abc.abstractmethod
    def loss(self, model: Any, batch: Batch, drop: Dropout) -> Loss: ...

    @abc.abstractmethod
    def predictor(self, bundle: Bundle) -> Any:
        """What `sonax.load` returns."""


def required(model: M | None) -> M:
    if model is None:
        raise InputError("this recipe has no `model` section: it is for fine-tuning, so give --init MODEL")
    return model
