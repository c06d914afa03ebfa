"""The command that starts a job on many hosts, and looks after it."""

import functools
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from sonax.errors import InputError

ACTIONS = ("status", "logs", "stop")


def _option(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, **settings)


class _Request(NamedTuple):
    action: str  # "start", or one of ACTIONS
    lines: int
    follow: bool
    force: bool
    dry_run: bool


def pod(
    arguments: Annotated[
        list[str], typer.Argument(metavar="status | logs | stop | -- COMMAND...", help="A command is such as train ...")
    ],
    tpu: Annotated[str | None, _option("A TPU VM slice, reached through gcloud.")] = None,
    zone: str | None = None,
    project: str | None = None,
    multislice: Annotated[bool, _option("--tpu names a queued resource of several slices.", "--multislice")] = False,
    slurm: Annotated[Path | None, _option("Write a Slurm job to this file.")] = None,
    submit: Annotated[bool, _option("Also submit the Slurm job, unless it is in the queue.", "--submit")] = False,
    nodes: Annotated[int, typer.Option(min=1)] = 1,
    gpus: Annotated[int, _option("On each node.", min=0, max=64)] = 8,
    cpus: Annotated[int | None, _option("On each node. By default, four for each GPU.", min=1)] = None,
    memory: Annotated[str | None, _option("On each node, such as 500G.")] = None,
    time: Annotated[str | None, _option("The limit after which a Slurm job is requeued, such as 24:00:00.")] = None,
    array: Annotated[int | None, _option("Split prepare into an array of this many Slurm jobs.", min=1)] = None,
    local: Annotated[int | None, _option("Run this many CPU processes here.", min=1, max=64)] = None,
    devices: Annotated[int, _option("For each local process.", min=1)] = 1,
    detach: Annotated[bool, _option("Run the local processes in the background.", "--detach")] = False,
    program: Annotated[str, _option("Where sonax is on the workers.")] = "sonax",
    env: Annotated[list[str] | None, _option("A variable for the job.", metavar="NAME=VALUE")] = None,
    option: Annotated[list[str] | None, _option("Pass this on to gcloud or sbatch, as in --option=--qos=high.")] = None,
    worker: Annotated[str, _option("Whose logs to show on a TPU: a number, or all.")] = "0",
    lines: Annotated[int, _option("How many lines of the logs to show.", min=0)] = 40,
    follow: Annotated[bool, _option("Keep showing the logs as they grow.", "--follow")] = False,
    force: Annotated[bool, _option("Stop at once, without saving.", "--force")] = False,
    dry_run: Annotated[bool, _option("Only print what would be run.", "--dry-run")] = False,
) -> None:
    """Run prepare, train, evaluate or generate --file on many hosts; or give a job's status or logs, or stop it."""
    from sonax.runs import detached
    from sonax.runs.slurm import Resources

    request = _Request(arguments[0] if arguments[0] in ACTIONS else "start", lines, follow, force, dry_run)
    targets = sum(target is not None for target in (tpu, slurm, local))
    if targets > 1 or (not targets and request.action == "start") or bool(tpu) != bool(zone):
        raise InputError("choose one of --tpu NAME --zone ZONE, --slurm FILE or --local N")
    if request.action != "start" and arguments[1:]:
        raise InputError(f"{request.action} takes no command, but got {shlex.join(arguments[1:])}")
    if not slurm and (submit or cpus or memory or time or array):
        raise InputError("--submit, --cpus, --memory, --time and --array are for --slurm")
    if malformed := [word for word in env or () if not re.match(r"[A-Za-z_]\w*=", word, re.ASCII)]:
        raise InputError(f"--env is written like NAME=VALUE, not {malformed[0]!r}")
    command, environment = [program, *arguments], env or []
    if tpu:
        where = [f"--zone={zone}", *([f"--project={project}"] if project else []), *(option or ())]
        chosen = worker if request.action == "logs" else "all"
        carry = functools.partial(detached.gcloud, tpu=tpu, options=where, multislice=multislice, worker=chosen)
        _detached(request, "tpu", carry, command, ["SONAX_CLUSTER=auto", *environment])
    elif slurm:
        asked = Resources(
            nodes=nodes, gpus=gpus, cpus=cpus, memory=memory, time=time, array=array, options=option or ()
        )
        _slurm(request, slurm, command, environment, asked, submit)
    elif local and request.action == "start" and not detach:
        _local(command, environment, local, devices, dry_run)
    else:
        from sonax.runs.pod import this_sonax

        prefix, path = this_sonax()
        command = [*prefix, "pod", f"--local={local}", f"--devices={devices}", "--", *arguments]
        _detached(request, "local", lambda script: ["sh", "-c", script], command, [f"PYTHONPATH={path}", *environment])


def _detached(
    request: _Request, kind: str, carry: Callable[[str], list[str]], command: list[str], environment: list[str]
) -> None:
    from sonax.runs import detached

    scripts = {
        "start": detached.start(kind, command, environment),
        "status": detached.status(kind),
        "logs": detached.logs(kind, request.lines, request.follow),
        "stop": detached.stop(kind, request.force),
    }
    carried = carry(scripts[request.action])
    if request.dry_run:
        return print(shlex.join(carried))
    if not shutil.which(needed := "flock" if kind == "local" else carried[0]):
        raise InputError(f"{needed} is not installed here")
    if request.action == "start":  # a job on some hosts must keep the others from starting too
        asked = subprocess.run(carry(scripts["status"]), stdout=subprocess.PIPE, text=True, errors="replace")
        if busy := [line for line in asked.stdout.splitlines() if re.match(rf"\S+{detached.RUNNING}", line)]:
            raise InputError(f"a job is already there, so nothing was started; `sonax pod stop` ends it\n{busy[0]}")
        if asked.returncode:
            raise InputError("not every host can be reached, so nothing was started")
    raise typer.Exit(subprocess.call(carried))


def _slurm(request: _Request, file: Path, command: list[str], environment: list[str], asked: Any, submit: bool) -> None:
    from sonax import files
    from sonax.runs import slurm

    if request.action == "logs":
        if not (logs := slurm.log_files(file)):
            raise InputError(f"{file} has written no log yet")
        raise typer.Exit(subprocess.call(["tail", "-n", str(request.lines), *["-f"] * request.follow, *map(str, logs)]))
    if request.action == "stop" and not request.dry_run:
        return print(*slurm.stop(file, request.force), sep="\n")
    if request.action != "start":
        return print(*slurm.status(file), sep="\n")
    script = slurm.script(file, command, environment, asked)
    if request.dry_run:
        return print(script, end="")
    if file.exists() and file.read_bytes() != script.encode():
        raise InputError(f"{file} exists; choose another name")
    files.write_text(file, script)
    return print(slurm.submit(file) if submit else shlex.join(["sbatch", str(file)]))


def _local(command: list[str], environment: list[str], count: int, devices: int, dry_run: bool) -> None:
    from sonax.runs import pod

    given = dict(word.split("=", 1) for word in environment)
    environments = [added | given for added in pod.local_environments(count, devices)]
    if not dry_run:
        raise typer.Exit(pod.run_locally(command[1:], environments))
    for added in environments:
        print(*(f"{name}={shlex.quote(value)}" for name, value in added.items()), shlex.join(command), "&")
