"""What a task is: a model, its batches and its loss. It may also say what to store of a clip, and how to predict."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from flax import nnx

from sonax import config as recipes
from sonax.checkpoints import migrations
from sonax.corpus.prepare import Encode
from sonax.corpus.store import Prepared
from sonax.corpus.survey import DataConfig, Survey
from sonax.errors import InputError
from sonax.layers import lora
from sonax.layers.weights import Weights, skeleton, weights_of
from sonax.pipeline.dataset import Batches
from sonax.text import TextConfig, Tokenizer
from sonax.training.config import TrainConfig
from sonax.training.job import Batch, Loss


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """The sections that every recipe has."""

    task: str
    data: DataConfig = DataConfig()
    text: TextConfig = TextConfig()
    train: TrainConfig = TrainConfig()


class Preprocessor(NamedTuple):
    encode: Encode
    tokenizers: dict[str, Tokenizer]
    metadata: recipes.Tree


class StoredModel(NamedTuple):
    task: "Task[Any]"
    weights: Weights


class Task[R: Recipe](abc.ABC):
    """A recipe, with the tokenizers and the metadata (any JSON) that it took from its data. Runs store all three."""

    RECIPE: ClassVar[type] = Recipe
    NEEDS: ClassVar[tuple[str, ...]] = ()  # prepared data must hold one of these arrays
    PREPARED: ClassVar[tuple[str, ...]] = ("data", "text")  # the sections that `prepare` settles
    INHERITED: ClassVar[tuple[str, ...]] = ("model",)  # those that the model given to `--init` settles

    def __init__(self, recipe: recipes.Tree, tokenizers: dict[str, Tokenizer] | None = None, metadata: Any = None):
        self.config: R = recipes.parse(self.RECIPE, recipe)
        self.tokenizers = dict(tokenizers or {})
        self.metadata: recipes.Tree = dict(metadata or {})

    @property
    def recipe(self) -> recipes.Tree:
        """With every default written out."""
        return recipes.plain(self.config)

    @abc.abstractmethod
    def build(self, rngs: nnx.Rngs) -> nnx.Module: ...

    @abc.abstractmethod
    def batches(self, data: Prepared, examples: np.ndarray, *, train: bool, row_multiple: int) -> Batches: ...

    @abc.abstractmethod
    def loss(self, module: Any, batch: Batch) -> Loss: ...

    def fit(self, data: Prepared, init: "Task[Any] | None") -> None:
        """Sets `tokenizers` and `metadata` for a new run, which may start from the model of the task `init`."""
        self.tokenizers = dict((init or data).tokenizers)

    def check_data(self, data: Prepared) -> None:
        """Refuses data that this task's model cannot read."""
        if self.NEEDS and not data.lengths.keys() & self.NEEDS:
            needs, holds = " or ".join(self.NEEDS), ", ".join(data.lengths)
            raise InputError(f"{self.config.task} needs prepared {needs}, but {data.folder} holds {holds}")

    def starting_weights(self, data: Prepared, init: StoredModel | None) -> Weights:
        """Those that must not be drawn at random."""
        return dict(init.weights) if init else {}

    def frozen(self) -> Sequence[str]:
        """Patterns of the names of weights that never train, whatever the recipe says."""
        return ()

    def preprocessor(self, survey: Survey, folder: Path) -> Preprocessor:
        raise InputError(f"{self.config.task} prepares no data itself; give it a folder that another recipe prepared")

    def predictor(self, module: Any) -> "Model":
        """What `sonax.load` returns."""
        return Model(self, module)

    def dev_metrics(self, data: Prepared, examples: np.ndarray) -> Callable[[Any], dict[str, float]] | None:
        """A function that scores a `predictor` on these examples. Training logs its results at each save."""
        return None

    def build_with_adapters(self, rngs: nnx.Rngs) -> nnx.Module:
        layers = self.metadata.get("lora", {}).get("layers", ())
        return lora.attach(self.build(rngs), layers, self.config.train.lora.rank, rngs=rngs)

    @functools.cached_property
    def skeleton(self) -> Any:
        return skeleton(self.build_with_adapters)

    def is_frozen(self, name: str) -> bool:
        if name in self.metadata.get("lora", {}).get("base", ()):
            return True
        (known_as,) = migrations.as_in_format_1({name: 0}) if self.metadata.get("format_1_patterns") else (name,)
        return any(fnmatchcase(known_as, pattern) for pattern in (*self.frozen(), *self.config.train.freeze))


class Model:
    """A module with its task. Predictions use the module as it is at that moment, so it may be trained in place."""

    def __init__(self, task: Any, module: Any):
        self.task, self.module = task, module
        self.config, self.tokenizer = task.config, task.tokenizers.get("text")
        self.precision = "float32"
        self.float32_weights: Callable[[], Weights] = lambda: weights_of(self.module)

    def loss(self, module: nnx.Module, batch: Batch) -> jax.Array:
        """The task's mean loss: a plain function, for `nnx.grad`."""
        return self.task.loss(module, batch).means()["loss"]


def required[T](model: T | None) -> T:
    if model is None:
        raise InputError("this recipe has no `model` section: it is for fine-tuning, so give --init MODEL")
    return model
