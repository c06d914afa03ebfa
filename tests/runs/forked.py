"""Runs `sonax` commands in processes of their own, which are forked from one that has done the importing."""

import multiprocessing
import time

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["sonax.cli", "sonax.runs.train", "sonax.tasks.joint_lm.task", "tensorboardX"])
_PROGRAM = """
import atexit, jax, os, sys
from sonax import cli, hosts, outputs

os.environ.update(environment)
os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
os.dup2(2, 1)
sys.argv[1:] = arguments
atexit.register(jax.distributed.shutdown)  # as importing JAX did, which a forked process forgets
exec(prelude)
try:
    cli.main()
finally:
    atexit._run_exitfuncs()  # which a forked process would skip
"""


def start(arguments, log, environment=None, prelude=""):
    """Returns a `multiprocessing.Process`, whose output goes to the file `log`. `prelude` is code to run first."""
    given = {"arguments": list(map(str, arguments)), "log": str(log), "environment": environment or {}}
    process = _CONTEXT.Process(target=exec, args=[_PROGRAM, given | {"prelude": prelude}], daemon=True)
    process.start()
    return process


def statuses(*processes, seconds=200):
    for process in processes:
        process.join(seconds)
    return [process.exitcode for process in processes]


def wait_for(condition, *processes, pause=0.002):
    deadline = time.monotonic() + 200
    while not condition():
        assert all(process.is_alive() for process in processes) and time.monotonic() < deadline
        time.sleep(pause)
