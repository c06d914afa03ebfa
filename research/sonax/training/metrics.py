"""A run's curves: `metrics.jsonl` and TensorBoard."""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

from sonax import files

FILE = "metrics.jsonl"
BOARD = "tensorboard"


def read_metrics(run: Path) -> list[dict[str, Any]]:
    """The logged steps. A last line that a kill cut short is left out."""
    text = (run / FILE).read_text(encoding="utf-8") if (run / FILE).exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


class MetricsLog:
    """Appends to the curves, after dropping whatever was logged past the step being resumed."""

    def __init__(self, run: Path, resumed_at: int):
        from tensorboardX import SummaryWriter

        self._path = run / FILE
        kept = [row for row in read_metrics(run) if row["step"] <= resumed_at]
        files.write_text(self._path, "".join(json.dumps(row) + "\n" for row in kept))
        self._folder, self._scratch = run / BOARD, tempfile.TemporaryDirectory() if files.in_bucket(run) else None
        events = self._scratch.name if self._scratch else str(self._folder)
        self._board = SummaryWriter(events, purge_step=resumed_at + 1, flush_secs=10)

    def write(self, step: int, values: dict[str, float]) -> None:
        row = {name: value if math.isfinite(value) else None for name, value in values.items()}
        files.append_text(self._path, json.dumps({"step": step, **row}) + "\n")
        for name, value in row.items():
            if value is not None:
                self._board.add_scalar(name, value, step)
        self._upload()

    def close(self) -> None:
        self._board.close()
        self._upload()

    def _upload(self) -> None:
        for events in Path(self._scratch.name).iterdir() if self._scratch else ():
            (self._folder / events.name).write_bytes(events.read_bytes())
