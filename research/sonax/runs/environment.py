"""What a run was trained with, or a result was made with: git commits and package versions."""

import contextlib
import functools
import hashlib
import importlib.metadata
import json
import platform
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sonax import files, resources

FILE = "environment.jsonl"


def record(run: Path, step: int) -> None:
    """Adds a line for training that starts, or resumes, at `step`."""
    earlier = (run / FILE).read_text(encoding="utf-8") if step and (run / FILE).exists() else ""
    files.write_text(run / FILE, f"{earlier}{json.dumps({'step': step} | versions(), sort_keys=True)}\n")


def versions() -> dict[str, Any]:
    home = resources.CONFIGS.parent  # a checkout, unless sonax was installed from a wheel
    return {
        "git": {"working_directory": _commit(Path()), "sonax": _commit(home) if (home / ".git").exists() else None},
        "python": platform.python_version(),
        "packages": dict(_packages(tuple(sys.path))),
    }


@functools.cache
def _packages(search_path: tuple[str, ...]) -> dict[str, str]:
    found = [package.metadata for package in importlib.metadata.distributions(path=list(search_path))]
    return {package["Name"]: package["Version"] for package in reversed(found)}


def code(packages: Iterable[str] = ()) -> str:
    """A hash of the source of sonax, and of those of these packages that have been imported."""
    sources: list[Path] = []
    for module in filter(None, map(sys.modules.get, sorted({"sonax", *packages}))):
        folders = getattr(module, "__path__", None)
        sources += (
            sorted(f for at in folders for f in Path(at).rglob("*.py")) if folders else [Path(str(module.__file__))]
        )
    return hashlib.sha256("".join(map(files.digest, filter(Path.is_file, sources))).encode()).hexdigest()[:16]


def _commit(folder: Path) -> str | None:
    """The commit, followed by `-dirty` if tracked files have changed since."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL, text=True, timeout=30).strip()
    return None
