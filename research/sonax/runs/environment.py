"""What a run was trained with: git commits and package versions."""

import contextlib
import importlib.metadata
import json
import platform
import subprocess
from pathlib import Path

from sonax import files, resources

FILE = "environment.jsonl"


def record(run: Path, step: int) -> None:
    """Adds a line for training that starts, or resumes, at `step`."""
    home = resources.CONFIGS.parent  # a checkout, unless sonax was installed from a wheel
    found = {
        "step": step,
        "git": {"working_directory": _commit(Path()), "sonax": _commit(home) if (home / ".git").exists() else None},
        "python": platform.python_version(),
        "packages": {package.name: package.version for package in reversed([*importlib.metadata.distributions()])},
    }
    earlier = (run / FILE).read_text(encoding="utf-8") if step and (run / FILE).exists() else ""
    files.write_text(run / FILE, f"{earlier}{json.dumps(found, sort_keys=True)}\n")


def _commit(folder: Path) -> str | None:
    """The commit, followed by `-dirty` if tracked files have changed since."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL, text=True, timeout=30).strip()
    return None
