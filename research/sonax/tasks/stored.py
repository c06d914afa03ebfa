"""A task on disk. A run and an exported folder store one in the same way."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from sonax import config as recipes
from sonax import files, parts, tasks
from sonax.checkpoints import migrations
from sonax.errors import InputError
from sonax.layers import lora
from sonax.tasks.base import StoredModel, Task
from sonax.text.kinds import load_tokenizers
from sonax.text.tokenizer import KIND_FILE

FORMAT = 5
DESCRIPTION = "sonax.json"
WEIGHTS = "model.safetensors"


def write_task(task: Task[Any], folder: Path) -> None:
    for name, tokenizer in task.tokenizers.items():
        tokenizer.save(folder / name)
    fingerprints = {name: tokenizer.fingerprint for name, tokenizer in task.tokenizers.items()}
    description = {"format": FORMAT, "recipe": task.recipe, "tokenizers": fingerprints, "metadata": task.metadata}
    files.write_text(folder / DESCRIPTION, json.dumps(description, ensure_ascii=False) + "\n")


def file_names(task: Task[Any]) -> list[str]:
    """What `write_task` writes."""
    inner = (f"{name}/{file}" for name, kept in task.tokenizers.items() for file in (*kept.files(), KIND_FILE))
    return [DESCRIPTION, *inner]


def read_task(folder: Path, trust: Collection[str], also: Sequence[str] = ()) -> Task[Any]:
    """Refuses untrusted code in the model's parts, and under the keys in `also`."""
    try:
        stored = json.loads((folder / DESCRIPTION).read_bytes())
        if (version := stored["format"]) > FORMAT:
            raise InputError(f"it has format {version}; upgrade sonax to read it")
        stored = migrations.upgraded_description(stored)
        recipe, fingerprints, metadata = stored["recipe"], stored["tokenizers"], stored["metadata"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {folder / DESCRIPTION}: {error}") from error
    parts.check_trust(folder, recipes.values_at(recipe, (*parts.MODEL_KEYS, *also)), trust)
    return tasks.task_for(recipe, load_tokenizers(folder, fingerprints, trust), metadata)


def merged(model: StoredModel) -> StoredModel:
    """The same model, with any adapters added into the weights that they adapt."""
    metadata = dict(model.task.metadata)
    layers = metadata.pop("lora", {}).get("layers", ())
    return StoredModel(
        type(model.task)(model.task.recipe, model.task.tokenizers, metadata), lora.merged(model.weights, layers)
    )
