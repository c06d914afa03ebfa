"""`sonax.export`: a small folder that `sonax.load` reads from disk or from the hub."""

import dataclasses
import math
import re
from pathlib import Path

import numpy as np
import yaml

from sonax import files, outputs, resources
from sonax.checkpoints.tensors import save_tensors
from sonax.errors import InputError, unknown
from sonax.files import PathLike
from sonax.progress import log
from sonax.runs.load import CHECKPOINTS, read_bundle
from sonax.tasks.bundle import DESCRIPTION, WEIGHTS, Bundle
from sonax.training.metrics import FILE as METRICS
from sonax.training.metrics import read_metrics

_DTYPES = ("float32", "float16", "bfloat16")
_CARD = "README.md"
_UNEDITED_CARD = re.compile(
    rb"---\nlibrary_name: sonax\n.*\n---\n\n# .*\n\nA sonax model of .*\n\n"
    rb"```python\n.*\n```\n\n## Recipe\n\n(    .*\n)*"
)


def export(
    run: PathLike, out: PathLike, *, dtype: str = "float32", average: int = 1, best: bool = False, force: bool = False
) -> Path:
    """Writes weights, recipe, tokenizers and a model card.

    `average` takes the mean of the last so many checkpoints, and `best` the one with the lowest dev loss.
    """
    folder = files.path(out)
    if dtype not in _DTYPES:
        raise unknown("dtype", dtype, _DTYPES)
    with outputs.claim(folder):
        if (folder / CHECKPOINTS).exists() or (folder / METRICS).exists():
            raise InputError(f"{folder} is a run; export to another folder")
        if not force:  # `staged` lets these names pass only if they hold what it would write, as after a kill
            outputs.check_empty(folder, "choose another folder, or add --force", but=(WEIGHTS, _CARD, "text", "tags"))
        ours = [WEIGHTS, *Bundle.described_in(folder).file_names()] if (folder / DESCRIPTION).exists() else []
        if (folder / _CARD).is_file() and _UNEDITED_CARD.fullmatch((folder / _CARD).read_bytes()):
            ours.append(_CARD)
        bundle = _exported(run, dtype, average, best)
        with outputs.staged(folder, DESCRIPTION, ours) as scratch:
            save_tensors(scratch / WEIGHTS, bundle.weights)
            bundle.describe(scratch)
            if force and _CARD not in ours and (folder / _CARD).exists():
                log.info(f"{folder / _CARD} is not sonax's own, so it stays as it is.")
            else:
                files.write_text(scratch / _CARD, _card(folder.resolve().name, bundle))
    return folder


def _exported(run: PathLike, dtype: str, average: int, best: bool) -> Bundle:
    bundle = read_bundle(run)
    if best or average != 1:
        bundle = dataclasses.replace(bundle, weights=_chosen_weights(files.path(run), average, best))
    with np.errstate(over="ignore"):
        weights = {name: np.asarray(value).astype(dtype) for name, value in bundle.weights.items()}
    if overflown := [name for name, value in weights.items() if not np.isfinite(value).all()]:
        raise InputError(f"{overflown[0]} does not fit in {dtype}; use float32")
    revisions = bundle.facts.get("revisions", {}) | resources.revisions(run)
    return dataclasses.replace(bundle, weights=weights, facts=bundle.facts | {"revisions": revisions})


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
