"""A run's curves: `metrics.jsonl` and TensorBoard."""

import json
import math
import tempfile
import time
from concurrent import futures
from pathlib import Path
from typing import Any

from sonax import files, remote
from sonax.progress import log

FILE = "metrics.jsonl"
BOARD = "tensorboard"
_UPLOAD_SECONDS = 30


def read_metrics(run: Path) -> list[dict[str, Any]]:
    """The logged steps. A last line that a kill cut short is left out."""
    text = (run / FILE).read_text(encoding="utf-8") if (run / FILE).exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


class MetricsLog:
    """Appends to the curves, after dropping whatever was logged past the step being resumed.

    An object in a bucket cannot grow, nor be rewritten at every step. So there the curves are kept in local files,
    which are uploaded in the background now and then, and by `flush`.
    """

    def __init__(self, run: Path, resumed_at: int):
        from tensorboardX import SummaryWriter

        self._run, self._scratch = run, tempfile.TemporaryDirectory() if files.in_bucket(run) else None
        self._folder = Path(self._scratch.name) if self._scratch else run
        kept = [row for row in read_metrics(run) if row["step"] <= resumed_at]
        files.write_text(self._folder / FILE, "".join(json.dumps(row) + "\n" for row in kept))
        self._board = SummaryWriter(str(self._folder / BOARD), purge_step=resumed_at + 1, flush_secs=10)
        self._uploader, self._sizes = futures.ThreadPoolExecutor(1, "sonax-curves"), dict[Path, int]()
        self._uploading, self._started = self._uploader.submit(self._upload), time.monotonic()

    def write(self, step: int, values: dict[str, float]) -> None:
        row = {name: value if math.isfinite(value) else None for name, value in values.items()}
        with (self._folder / FILE).open("a", encoding="utf-8") as file:
            file.write(json.dumps({"step": step, **row}) + "\n")
        for name, value in row.items():
            if value is not None:
                self._board.add_scalar(name, value, step)
        if self._uploading.done() and time.monotonic() > self._started + _UPLOAD_SECONDS:
            self._uploading, self._started = self._uploader.submit(self._upload), time.monotonic()

    def flush(self) -> None:
        """Call it before a checkpoint is saved, since a run that resumes there does not log these steps again."""
        self._uploader.submit(self._upload).result()

    def close(self) -> None:
        self._board.close()
        self.flush()
        self._uploader.shutdown()

    def _upload(self) -> None:
        for file in (self._folder / FILE, *(self._folder / BOARD).iterdir()) if self._scratch else ():
            if len(content := file.read_bytes()) != self._sizes.get(file):
                try:
                    with files.atomic(self._run / file.relative_to(self._folder).as_posix()) as scratch:
                        scratch.write_bytes(content)
                    self._sizes[file] = len(content)
                except remote.errors() as error:
                    log.warning(f"Cannot write {file.name} to {self._run} ({error}); training goes on.")
