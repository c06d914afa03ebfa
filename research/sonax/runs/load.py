"""`sonax.load`: a model from a run, an exported folder, the hub, or the starter voice."""

import pkgutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax

from sonax import files, resources
from sonax.checkpoints import CHECKPOINTS, migrations
from sonax.checkpoints.tensors import Tensors
from sonax.errors import InputError, unknown
from sonax.files import PathLike
from sonax.layers.weights import assemble, check_fit, weights_of
from sonax.pretrained.loader import locate, read_json
from sonax.tasks.base import StoredModel
from sonax.tasks.stored import DESCRIPTION, WEIGHTS, read_task
from sonax.tuning.precision import with_precision

STARTER = "starter"

# transformers' model type: the function that imports such a model
IMPORTERS = {
    "csm": "sonax.tasks.csm.imports:csm",
    "musicgen": "sonax.tasks.text_to_audio.imports:musicgen",
    "speech_to_text": "sonax.tasks.speech_to_text.imports:speech2text",
    "wav2vec2": "sonax.tasks.speech_to_text.imports:wav2vec2",
    "whisper": "sonax.tasks.speech_to_text.imports:whisper",
}


def load(model: PathLike = STARTER, *, precision: str = "float32", trust: Collection[str] = ()) -> Any:
    """Returns a model with `generate` and `stream`, or one with `transcribe`, as its task has it.

    `precision` may also be "bfloat16", which suits accelerators, or "int8". A model that names code outside sonax
    loads only if `trust` lists that package.
    """
    task, weights = read_model(model, trust)
    module = with_precision(assemble(task.skeleton, jax.device_put(weights)), precision)
    module.eval()
    loaded = task.predictor(module)
    if precision != "float32":
        loaded.precision, loaded.float32_weights = precision, lambda: read_model(model, trust).weights
    return loaded


def model_folder(model: PathLike) -> Path:
    if str(model) == STARTER and not Path(model, DESCRIPTION).exists():
        return resources.DATA / STARTER
    return locate(model)


def read_model(model: PathLike, trust: Collection[str] = ()) -> StoredModel:
    """An unfinished run gives its newest checkpoint."""
    folder = model_folder(model)
    if not (folder / DESCRIPTION).exists():
        if not (folder / "config.json").exists():
            raise InputError(f"{model} is not a model: it has neither {DESCRIPTION} nor config.json")
        if (kind := str(read_json(folder).get("model_type"))) not in IMPORTERS:
            raise unknown("model type", kind, IMPORTERS)
        return pkgutil.resolve_name(IMPORTERS[kind])(str(model))
    task, run = read_task(folder, trust), files.path(model)
    shapes = weights_of(task.skeleton)
    if (folder / WEIGHTS).exists() or not (run / CHECKPOINTS).exists():
        weights = dict(Tensors(folder))
    else:
        from sonax.checkpoints import manager

        if not (steps := manager.saved_steps(run)):
            raise InputError(f"{model} has saved no checkpoint yet")
        weights = manager.read_weights(run, steps[-1])
    weights = weights if weights.keys() <= shapes.keys() else migrations.upgraded(weights)
    check_fit(shapes, weights, f"{model} does not fit the model that its recipe describes", whole=True)
    return StoredModel(task, {name: x.astype(shapes[name].dtype, copy=False) for name, x in weights.items()})
