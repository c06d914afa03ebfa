"""Training state on disk, through Orbax: written in the background, restored onto any mesh."""

import math
import re
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from orbax.checkpoint import checkpoint_managers as policies

from sonax import files, hosts, remote, sharding
from sonax.checkpoints import CHECKPOINTS, FROZEN, migrations
from sonax.checkpoints.tensors import Tensors, save_tensors
from sonax.errors import InputError
from sonax.progress import log


class Checkpoints:
    """Keeps the `keep` latest steps, and the one with the lowest dev loss. Frozen weights are written once, apart."""

    def __init__(self, run: Path, keep: int):
        self._run, self._folder, self._frozen_saved = run, run.resolve() / CHECKPOINTS, False
        best = policies.BestN(get_metric_fn=_dev_loss, reverse=True, n=1, keep_checkpoints_without_metrics=False)
        options = ocp.CheckpointManagerOptions(
            preservation_policy=policies.AnyPreservationPolicy([policies.LatestN(keep), best]),
            best_fn=_dev_loss,
            best_mode="min",
            cleanup_tmp_directories=True,
            todelete_subdir=None,
        )
        self._manager = ocp.CheckpointManager(str(self._folder), options=options)

    def restore(self, abstract: Any) -> tuple[int, Any]:
        """The newest state that reads whole, and its step; (0, None) if none was ever saved."""
        steps = sorted(self._manager.all_steps(), reverse=True)
        for step in steps:
            try:
                state = self._restore(step, abstract)
            except Exception as error:  # Orbax and TensorStore report damage as many types
                state, problem = None, error
            if all(hosts.gather(state is not None)):
                for damaged in steps[: steps.index(step)]:
                    log.warning(f"Checkpoint {damaged} is damaged; resuming from {step}.")
                    self._manager.delete(damaged)
                return step, state
        if steps:
            cause = f": {str(problem)[:200]}" if state is None else ""
            raise InputError(f"no checkpoint in {self._folder} can be read{cause}")
        return 0, None

    def _restore(self, step: int, abstract: Any) -> Any:
        if "frozen" in _layout(self._run, step):
            old = ocp.args.StandardRestore(migrations.as_in_format_1(abstract))
            return migrations.upgraded(self._manager.restore(step, args=old))
        state = self._manager.restore(step, args=ocp.args.StandardRestore(_without_frozen(abstract)))
        stored, slots = _frozen(self._run), abstract["frozen"]
        frozen = sharding.from_host({n: stored[n] for n in slots}, {n: slot.sharding for n, slot in slots.items()})
        self._frozen_saved = True
        return state | {"frozen": frozen}

    def save(self, step: int, state: Any, dev_loss: float | None) -> None:
        self.wait()
        if not self._frozen_saved:
            frozen, self._frozen_saved = sharding.to_host(state["frozen"]), True
            with hosts.together() as leading:
                if leading:
                    self._guarded(save_tensors, self._run / FROZEN, frozen)
        metrics = {"dev_loss": dev_loss} if dev_loss is not None and math.isfinite(dev_loss) else None
        trained = ocp.args.StandardSave(_without_frozen(state))
        self._guarded(self._manager.save, step, args=trained, metrics=metrics, force=True)

    def wait(self) -> None:
        self._guarded(self._manager.wait_until_finished)

    def _guarded(self, action: Any, *args: Any, **kwargs: Any) -> None:
        try:
            action(*args, **kwargs)
        except (ValueError, *remote.errors()) as error:  # type: ignore[misc]
            raise InputError(
                f"cannot write a checkpoint to {self._folder} ({str(error)[:200]}); "
                "the earlier ones are intact, so make room and run the same command again"
            ) from error


def _dev_loss(metrics: dict[str, float]) -> float:
    return metrics["dev_loss"]


def saved_steps(run: Path) -> list[int]:
    """In a bucket a step has its name from the start, and only Orbax's mark says that it is whole."""
    folder = run / CHECKPOINTS
    whole = (
        (mark.parent for mark in folder.glob("*/commit_success.txt")) if files.in_bucket(folder) else folder.glob("*")
    )
    return sorted(int(path.name) for path in whole if re.fullmatch(r"\d+", path.name))


def read_weights(run: Path, step: int) -> dict[str, np.ndarray]:
    """The weights that a model would use at this step: the moving average, if one was kept."""
    stored = _layout(run, step)
    parts = ("frozen", "variables", "average" if stored.get("average") else "weights")
    wanted = {part: stored[part] for part in parts if stored.get(part)}
    arguments = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), wanted)
    request = ocp.args.PyTreeRestore(wanted, arguments, partial_restore=True)
    restored = ocp.PyTreeCheckpointer().restore(_path(run, step), request)
    weights = {name: value for part in restored.values() for name, value in part.items()}
    return migrations.upgraded(weights) if "frozen" in stored else weights | _frozen(run)


def _path(run: Path, step: int) -> str:
    return str(run.resolve() / CHECKPOINTS / str(step) / "default")


def _layout(run: Path, step: int) -> dict[str, Any]:
    """A checkpoint of format 1 has a part called "frozen"."""
    return ocp.PyTreeCheckpointer().metadata(_path(run, step)).item_metadata.tree


def _frozen(run: Path) -> dict[str, np.ndarray]:
    return dict(Tensors(files.local(run / FROZEN)))


def _without_frozen(state: dict[str, Any]) -> dict[str, Any]:
    return {part: tree for part, tree in state.items() if part != "frozen"}
