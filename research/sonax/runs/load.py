"""`sonax.load`: a model from a run, an exported folder, the hub, or the starter voice."""

import dataclasses
import pkgutil
from pathlib import Path
from typing import Any

import numpy as np

from sonax import files, resources, tasks
from sonax.checkpoints.tensors import Tensors
from sonax.errors import InputError, unknown
from sonax.files import PathLike
from sonax.layers.precision import with_precision
from sonax.pretrained.loader import locate, read_json
from sonax.tasks.bundle import DESCRIPTION, WEIGHTS, Bundle

STARTER = "starter"
CHECKPOINTS = "checkpoints"

# transformers' model type: the function that makes a bundle of such a model
IMPORTERS = {
    "musicgen": "sonax.tasks.text_to_audio.imports:musicgen",
    "speech_to_text": "sonax.tasks.speech_to_text.imports:speech2text",
    "whisper": "sonax.tasks.speech_to_text.imports:whisper",
}


def load(model: PathLike = STARTER, *, precision: str = "float32") -> Any:
    """Returns a model with `generate` and `stream`, or one with `transcribe`, as its task has it.

    `precision` may also be "bfloat16", which suits accelerators, or "int8".
    """
    bundle = read_bundle(model)
    bundle = dataclasses.replace(bundle, weights=with_precision(bundle.weights, precision))
    return tasks.task_for(bundle.recipe).predictor(bundle)


def model_folder(model: PathLike) -> Path:
    if str(model) == STARTER and not Path(model, DESCRIPTION).exists():
        return resources.DATA / STARTER
    return locate(model)


def read_bundle(model: PathLike) -> Bundle:
    """An unfinished run gives its newest checkpoint."""
    folder = model_folder(model)
    if not (folder / DESCRIPTION).exists():
        if not (folder / "config.json").exists():
            raise InputError(f"{model} is not a model: it has neither {DESCRIPTION} nor config.json")
        if (kind := str(read_json(folder).get("model_type"))) not in IMPORTERS:
            raise unknown("model type", kind, IMPORTERS)
        return pkgutil.resolve_name(IMPORTERS[kind])(str(model))
    bundle = Bundle.described_in(folder)
    saves = files.path(model) / CHECKPOINTS
    if (folder / WEIGHTS).exists() or not saves.exists():
        weights = {name: value.astype(np.float32, copy=False) for name, value in Tensors(folder).items()}
    else:
        from sonax.checkpoints import manager

        if not (steps := manager.saved_steps(saves)):
            raise InputError(f"{model} has saved no checkpoint yet")
        weights = manager.read_weights(saves, steps[-1])
    return dataclasses.replace(bundle, weights=weights)
