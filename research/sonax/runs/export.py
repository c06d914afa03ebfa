"""`sonax.export`: a small folder that `sonax.load` reads from disk or from the hub."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import yaml

from sonax import files
from sonax.checkpoints.tensors import save_tensors
from sonax.errors import InputError, unknown
from sonax.files import PathLike
from sonax.runs.load import CHECKPOINTS, read_bundle
from sonax.tasks.bundle import WEIGHTS, Bundle
from sonax.training.metrics import read_metrics

_DTYPES = ("float32", "float16", "bfloat16")


def export(
    run: PathLike, out: PathLike, *, dtype: str = "float32", average: int = 1, best: bool = False, force: bool = False
) -> Path:
    """Writes weights, recipe, tokenizers and a model card.

    `average` takes the mean of the last so many checkpoints, and `best` the one with the lowest dev loss.
    """
    folder = files.path(out)
    if dtype not in _DTYPES:
        raise unknown("dtype", dtype, _DTYPES)
    if (folder / CHECKPOINTS).exists():
        raise InputError(f"{folder} is a run; export to another folder")
    if not force and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise InputError(f"{folder} is not empty; choose another folder, or add --force")
    bundle = read_bundle(run)
    if best or average != 1:
        bundle = dataclasses.replace(bundle, weights=_chosen_weights(files.path(run), average, best))
    with np.errstate(over="ignore"):
        weights = {name: np.asarray(value).astype(dtype) for name, value in bundle.weights.items()}
    if overflown := [name for name, value in weights.items() if not np.isfinite(value).all()]:
        raise InputError(f"{overflown[0]} does not fit in {dtype}; use float32")
    save_tensors(folder / WEIGHTS, weights)
    files.write_text(folder / "README.md", _card(folder.resolve().name, bundle))
    bundle.describe(folder)
    return folder


def _chosen_weights(run: Path, average: int, best: bool) -> dict[str, np.ndarray]:
    from sonax.checkpoints import manager

    steps = manager.saved_steps(run / CHECKPOINTS)
    if best:
        losses = {row["step"]: row["dev_loss"] for row in read_metrics(run) if row.get("dev_loss") is not None}
        steps = sorted(losses.keys() & steps, key=losses.__getitem__, reverse=True)
    if not 1 <= average <= len(steps):
        raise InputError(
            f"{run} has {len(steps)} {'scored ' * best}checkpoints, so {average} cannot be taken; see train.keep"
        )
    total: dict[str, np.ndarray] = {}
    for step in steps[-average:]:
        total = {
            name: total.get(name, 0) + value / average
            for name, value in manager.read_weights(run / CHECKPOINTS, step).items()
        }
    return total


def _card(name: str, bundle: Bundle) -> str:
    hears = bundle.recipe["task"] == "speech_to_text"
    tag = "automatic-speech-recognition" if hears else "text-to-speech"
    use = 'transcribe("clip.wav").text' if hears else 'generate("Hello.").save("hello.wav")'
    parameters = sum(math.prod(value.shape) for value in bundle.weights.values())
    described = {"speakers": speakers} if (speakers := list(bundle.facts.get("speakers", ()))) else {}
    listing = yaml.safe_dump(described | bundle.recipe, sort_keys=False, default_flow_style=None, allow_unicode=True)
    indented = "".join(f"    {line}\n" for line in listing.splitlines())
    return (
        f"---\nlibrary_name: sonax\npipeline_tag: {tag}\n---\n\n"
        f"# {name}\n\nA sonax model of {parameters / 1e6:.1f}M parameters.\n\n"
        f'```python\nsonax.load("{name}").{use}\n```\n\n## Recipe\n\n{indented}'
    )
