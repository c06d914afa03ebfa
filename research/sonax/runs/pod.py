"""What all launches share, and the simplest of them: processes on this machine."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import sonax
from sonax.hosts import HEARTBEAT_SECONDS

STOPPED = 75  # EX_TEMPFAIL: the job saved its state, and may be run again


def shell_words(words: Sequence[str]) -> str:
    """Words quoted for a shell, but for a leading `~/`, which is left to mean the home folder where they are run.

    >>> print(shell_words(["~/my bin/sonax", "~draft", "a;b"]))
    ~/'my bin/sonax' '~draft' 'a;b'
    """
    return " ".join(f"~/{shlex.quote(word[2:])}" if word.startswith("~/") else shlex.quote(word) for word in words)


def this_sonax() -> tuple[list[str], str]:
    """The command that starts this very sonax, and the PYTHONPATH that it needs."""
    path = os.pathsep.join(filter(None, [str(Path(sonax.__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    return [sys.executable, "-P", "-m", "sonax"], path


def local_environments(count: int, devices: int) -> list[dict[str, str]]:
    """What each of `count` CPU processes on the loopback interface adds to the environment."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    shared = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    return [shared | {"SONAX_CLUSTER": f"{address},{count},{number}"} for number in range(count)]


def run_locally(arguments: Sequence[str], environments: Sequence[dict[str, str]]) -> int:
    """Passes signals on, and returns the first failure's status. Survivors of a failure are ended soon after."""
    prefix, path = this_sonax()
    workers = [
        subprocess.Popen([*prefix, *arguments], env=os.environ | added | {"PYTHONPATH": path}, process_group=0)
        for added in environments
    ]

    def pass_on(*_: object) -> None:
        for worker in workers:
            worker.terminate()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, pass_on)
    try:
        while not (status := next(filter(None, (worker.poll() for worker in workers)), 0)):
            if all(worker.returncode == 0 for worker in workers):
                return 0
            time.sleep(0.1)
        deadline = time.monotonic() + HEARTBEAT_SECONDS
        while time.monotonic() < deadline and any(worker.poll() is None for worker in workers):
            time.sleep(0.1)
        return status if status > 0 else 128 - status
    finally:
        for worker in workers:
            worker.kill()
