"""`sonax.export`: a small folder that `sonax.load` reads from disk or from the hub, or one for transformers."""

import pkgutil
from collections.abc import Collection
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from sonax import files, outputs, resources
from sonax.checkpoints import CHECKPOINTS
from sonax.checkpoints.tensors import save_tensors
from sonax.errors import InputError, unknown
from sonax.files import PathLike
from sonax.layers import lora
from sonax.layers.weights import check_fit, weights_of
from sonax.pretrained.loader import read_json
from sonax.progress import log
from sonax.runs import cards
from sonax.runs.load import read_model
from sonax.tasks.base import Model, StoredModel
from sonax.tasks.stored import DESCRIPTION, WEIGHTS, file_names, merged, read_task, write_task
from sonax.training.metrics import FILE as METRICS
from sonax.training.metrics import read_metrics

_DTYPES = ("float32", "float16", "bfloat16")
_LIBRARIES = ("sonax", "transformers")
_CONFIG, _WRITTEN = "config.json", "sonax_files"  # the key under which an export for transformers lists its files

# A task's `model_type`, or else its name: the function that writes such a model into a folder, as transformers has it
EXPORTERS = {
    "csm": "sonax.tasks.csm.imports:to_transformers",
    "wav2vec2": "sonax.tasks.speech_to_text.exports:wav2vec2",
    "whisper": "sonax.tasks.speech_to_text.exports:whisper",
}


def export(
    run: PathLike | Model,
    out: PathLike,
    *,
    format: str = "sonax",
    license: str | None = None,
    dtype: str = "float32",
    average: int = 1,
    best: bool = False,
    force: bool = False,
    trust: Collection[str] = (),
) -> Path:
    """Writes the weights, with any adapters merged in, the recipe, the tokenizers and a model card.

    `run` may also be a loaded model. `average` takes the mean of the last so many checkpoints, and `best` the one
    with the lowest dev loss. With `format="transformers"`, a model that came from that library goes back to it. The
    card gives `license`, or else the base model's.
    """
    folder = files.path(out)
    if dtype not in _DTYPES:
        raise unknown("dtype", dtype, _DTYPES)
    if format not in _LIBRARIES:
        raise unknown("format", format, _LIBRARIES)
    with outputs.claim(folder):
        if (folder / CHECKPOINTS).exists() or (folder / METRICS).exists():
            raise InputError(f"{folder} is a run; export to another folder")
        if not force:  # `staged` lets these names pass only if they hold what it would write, as after a kill
            remedy = "choose another folder, or add --force"
            outputs.check_empty(folder, remedy, but=(WEIGHTS, cards.FILE, "text", "tags"))
        ours = [*_earlier_files(folder, trust), *[cards.FILE] * cards.is_unedited(folder / cards.FILE)]
        model = _exported(run, dtype, average, best, trust)
        with outputs.staged(folder, DESCRIPTION if format == "sonax" else _CONFIG, ours) as scratch:
            if format == "sonax":
                save_tensors(scratch / WEIGHTS, model.weights)
                write_task(model.task, scratch)
            else:
                _write_for_transformers(model, scratch, dtype)
            if force and cards.FILE not in ours and (folder / cards.FILE).exists():
                log.info(f"{folder / cards.FILE} may have been edited, so it stays as it is.")
            else:
                files.write_text(scratch / cards.FILE, cards.card(folder.resolve().name, model, format, license))
    return folder


def _earlier_files(folder: Path, trust: Collection[str]) -> list[str]:
    if (folder / DESCRIPTION).exists():
        return [WEIGHTS, *file_names(read_task(folder, trust))]
    return read_json(folder).get(_WRITTEN, []) if (folder / _CONFIG).exists() else []


def _write_for_transformers(model: StoredModel, folder: Path, dtype: str) -> None:
    if (kind := getattr(model.task, "model_type", None) or model.task.recipe["task"]) not in EXPORTERS:
        raise InputError(f"of sonax's models, only those that began as {' or '.join(EXPORTERS)} can go to transformers")
    pkgutil.resolve_name(EXPORTERS[kind])(model, folder)
    written = sorted(path.name for path in folder.iterdir())
    files.write_json(folder / _CONFIG, read_json(folder) | {"torch_dtype": dtype, _WRITTEN: written})


def _exported(run: PathLike | Model, dtype: str, average: int, best: bool, trust: Collection[str]) -> StoredModel:
    if isinstance(run, Model):
        task, weights = run.task, jax.device_get(weights_of(run.module))
        check_fit(weights_of(task.skeleton), weights, "the module is no longer what its recipe describes", whole=True)
    else:
        task, weights = read_model(run, trust)
    adapted = task.metadata.get("lora", {}).get("layers", ())
    task, weights = merged(StoredModel(task, weights))
    if best or average != 1:
        weights = _chosen_weights(files.path(str(run)), average, best, adapted)
    floats = (name for name, value in weights.items() if jnp.issubdtype(value.dtype, jnp.floating))
    with np.errstate(over="ignore"):
        weights |= {name: np.asarray(weights[name]).astype(dtype) for name in floats}
    if overflown := [name for name, value in weights.items() if not np.isfinite(value).all()]:
        raise InputError(f"{overflown[0]} does not fit in {dtype}; use float32")
    task.metadata["revisions"] = task.metadata.get("revisions", {}) | resources.revisions(run)
    return StoredModel(task, weights)


def _chosen_weights(run: Path, average: int, best: bool, adapted: Collection[str]) -> dict[str, np.ndarray]:
    from sonax.checkpoints import manager

    steps = manager.saved_steps(run)
    if best:
        losses = {row["step"]: row["dev_loss"] for row in read_metrics(run) if row.get("dev_loss") is not None}
        steps = sorted(losses.keys() & steps, key=losses.__getitem__, reverse=True)
    if not 1 <= average <= len(steps):
        raise InputError(
            f"{run} has {len(steps)} {'scored ' * best}checkpoints, so {average} cannot be taken; see train.keep"
        )
    total: dict[str, np.ndarray] = {}
    for step in steps[-average:]:  # Adapters are merged first, since the mean of their products is what counts.
        weights = lora.merged(manager.read_weights(run, step), adapted)
        total = {name: total.get(name, 0) + value.astype(np.float64) for name, value in weights.items()}
    return {name: (value / average).astype(weights[name].dtype) for name, value in total.items()}
