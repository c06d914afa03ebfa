"""Training state on disk, through Orbax: written in the background, restored onto any mesh."""

import logging
import math
import re
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from orbax.checkpoint import checkpoint_managers as policies

from sonax import files, hosts
from sonax.errors import InputError
from sonax.progress import log

logging.getLogger("absl").setLevel(logging.CRITICAL)


class Checkpoints:
    """Keeps the `keep` latest steps, and the one with the lowest dev loss."""

    def __init__(self, folder: Path, keep: int):
        self._folder = folder.resolve()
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
                state = self._manager.restore(step, args=ocp.args.StandardRestore(abstract))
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

    def save(self, step: int, state: Any, dev_loss: float | None) -> None:
        self.wait()
        metrics = {"dev_loss": dev_loss} if dev_loss is not None and math.isfinite(dev_loss) else None
        self._guarded(self._manager.save, step, args=ocp.args.StandardSave(state), metrics=metrics, force=True)

    def wait(self) -> None:
        self._guarded(self._manager.wait_until_finished)

    def _guarded(self, action: Any, *args: Any, **kwargs: Any) -> None:
        try:
            action(*args, **kwargs)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot write a checkpoint to {self._folder} ({str(error)[:200]}); "
                "the earlier ones are intact, so make room and run the same command again"
            ) from error


def _dev_loss(metrics: dict[str, float]) -> float:
    return metrics["dev_loss"]


def saved_steps(folder: Path) -> list[int]:
    """In a bucket a step has its name from the start, and only Orbax's mark says that it is whole."""
    whole = (
        (mark.parent for mark in folder.glob("*/commit_success.txt")) if files.in_bucket(folder) else folder.glob("*")
    )
    return sorted(int(path.name) for path in whole if re.fullmatch(r"\d+", path.name))


def read_weights(folder: Path, step: int) -> dict[str, np.ndarray]:
    """The weights that a model would use at this step: the moving average, if one was kept."""
    checkpointer, path = ocp.PyTreeCheckpointer(), str(folder.resolve() / str(step) / "default")
    stored = checkpointer.metadata(path).item_metadata.tree
    wanted = {part: stored[part] for part in ("frozen", "average" if stored.get("average") else "weights")}
    wanted = {part: tree for part, tree in wanted.items() if tree}
    arguments = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), wanted)
    restored = checkpointer.restore(path, ocp.args.PyTreeRestore(wanted, arguments, partial_restore=True))
    return {name: value for part in restored.values() for name, value in part.items()}
