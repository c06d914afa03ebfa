"""`sonax.export`: a small folder that `sonax.load` reads from disk or from the hub."""

import re
from collections.abc import Collection
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import yaml

from sonax import config as recipes
from sonax import files, outputs, parts, resources
from sonax.checkpoints import CHECKPOINTS
from sonax.checkpoints.tensors import save_tensors
from sonax.errors import InputError, unknown
from sonax.files import PathLike
from sonax.layers import lora
from sonax.layers.weights import check_fit, weights_of
from sonax.progress import log
from sonax.runs.load import read_model
from sonax.tasks.base import Model, StoredModel
from sonax.tasks.stored import DESCRIPTION, WEIGHTS, file_names, merged, read_task, write_task
from sonax.training.metrics import FILE as METRICS
from sonax.training.metrics import read_metrics

_DTYPES = ("float32", "float16", "bfloat16")
_USES = {  # by a section of the recipe: the hub's name for the task, and a call
    "decoding": ("automatic-speech-recognition", 'transcribe("clip.wav").text'),
    "sampling": ("text-to-speech", 'generate("Hello.").save("hello.wav")'),
}
_CARD = "README.md"
_UNEDITED_CARD = re.compile(
    rb"---\nlibrary_name: sonax\n.*\n---\n\n# .*\n\nA sonax model of .*\n\n"
    rb"```python\n.*\n```\n\n## Recipe\n\n(    .*\n)*"
)


def export(
    run: PathLike | Model,
    out: PathLike,
    *,
    dtype: str = "float32",
    average: int = 1,
    best: bool = False,
    force: bool = False,
    trust: Collection[str] = (),
) -> Path:
    """Writes the weights, with any adapters merged in, the recipe, the tokenizers and a model card.

    `run` may also be a loaded model. `average` takes the mean of the last so many checkpoints, and `best` the one
    with the lowest dev loss.
    """
    folder = files.path(out)
    if dtype not in _DTYPES:
        raise unknown("dtype", dtype, _DTYPES)
    with outputs.claim(folder):
        if (folder / CHECKPOINTS).exists() or (folder / METRICS).exists():
            raise InputError(f"{folder} is a run; export to another folder")
        if not force:  # `staged` lets these names pass only if they hold what it would write, as after a kill
            outputs.check_empty(folder, "choose another folder, or add --force", but=(WEIGHTS, _CARD, "text", "tags"))
        ours = [WEIGHTS, *file_names(read_task(folder, trust))] if (folder / DESCRIPTION).exists() else []
        if (folder / _CARD).is_file() and _UNEDITED_CARD.fullmatch((folder / _CARD).read_bytes()):
            ours.append(_CARD)
        model = _exported(run, dtype, average, best, trust)
        with outputs.staged(folder, DESCRIPTION, ours) as scratch:
            save_tensors(scratch / WEIGHTS, model.weights)
            write_task(model.task, scratch)
            if force and _CARD not in ours and (folder / _CARD).exists():
                log.info(f"{folder / _CARD} is not sonax's own, so it stays as it is.")
            else:
                files.write_text(scratch / _CARD, _card(folder.resolve().name, model))
    return folder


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


def _card(name: str, model: StoredModel) -> str:
    recipe = model.task.recipe
    tag, use = next((use for section, use in _USES.items() if section in recipe), ("other", "module"))
    needed = sorted(parts.packages(recipes.values_at(recipe, parts.MODEL_KEYS)))
    arguments = f'"{name}"' + f", trust={needed}" * bool(needed)
    parameters = sum(value.size for value in model.weights.values())
    described = {"speakers": speakers} if (speakers := list(model.task.metadata.get("speakers", ()))) else {}
    listing = yaml.safe_dump(described | recipe, sort_keys=False, default_flow_style=None, allow_unicode=True)
    indented = "".join(f"    {line}\n" for line in listing.splitlines())
    return (
        f"---\nlibrary_name: sonax\npipeline_tag: {tag}\n---\n\n"
        f"# {name}\n\nA sonax model of {parameters / 1e6:.1f}M parameters.\n\n"
        f"```python\nsonax.load({arguments}).{use}\n```\n\n## Recipe\n\n{indented}"
    )
