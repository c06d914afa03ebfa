"""A job under Slurm: its script, and its submission, status, logs and stop, which all go by that script's file."""

import dataclasses
import glob
import hashlib
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from sonax.errors import InputError
from sonax.runs.pod import STOPPED, shell_words

_CPUS_A_GPU = 4
_WARNING_SECONDS = 180
_MOST_REQUEUES = 200
_TERMINATED = 128 + 15


@dataclasses.dataclass(frozen=True, kw_only=True)
class Resources:
    nodes: int = 1
    gpus: int = 8  # these three are for each node
    cpus: int | None = None
    memory: str | None = None
    time: str | None = None
    array: int | None = None  # the number of separate jobs that share a `prepare`
    options: Sequence[str] = ()  # more of sbatch's

    def __post_init__(self) -> None:
        if self.memory and not re.fullmatch(r"\d+[KMGT]?B?", self.memory, re.IGNORECASE):
            raise InputError(f"--memory is written like 500G, not {self.memory!r}")
        if self.time and not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", self.time):
            raise InputError(f"--time is written like 24:00:00 or 2-00:00:00, not {self.time!r}")
        if self.array and self.nodes > 1:
            raise InputError("each job of an --array takes one node")


def script(file: Path, command: Sequence[str], environment: Sequence[str], asked: Resources) -> str:
    """One process on each node, with all its GPUs. A job that was preempted, or ran out of time, is requeued."""
    if asked.array and command[1] != "prepare":
        raise InputError("only prepare can be split with --array")
    cpus, name = asked.cpus or _CPUS_A_GPU * max(asked.gpus, 1), re.sub(r"[^\w.-]", "-", file.stem, flags=re.ASCII)
    log = str(file).replace("%", "%%") + (".%a.log" if asked.array else ".log")
    options = {
        "job-name": f"sonax-{name}-{hashlib.sha256(ascii([file.absolute(), *command]).encode()).hexdigest()[:6]}",
        "nodes": asked.nodes,
        "ntasks-per-node": 1,
        "gpus-per-node": asked.gpus,
        "cpus-per-task": cpus,
        "mem": asked.memory and asked.memory.upper().removesuffix("B"),
        "time": asked.time,
        "array": asked.array and f"0-{asked.array - 1}",
        "dependency": None if asked.array else "singleton",
        "signal": f"TERM@{_WARNING_SECONDS}",
        "output": log,
        "open-mode": "append",
    }
    directives = [*(f"--{key}={value}" for key, value in options.items() if value), "--requeue", *asked.options]
    variables = ["PYTHONUNBUFFERED=1", *([] if asked.array else ["SONAX_CLUSTER=auto"])]
    variables += [
        f"JAX_LOCAL_DEVICE_IDS={','.join(map(str, range(asked.gpus)))}" if asked.gpus else "JAX_PLATFORMS=cpu"
    ]
    part = f' --part "$SLURM_ARRAY_TASK_ID/{asked.array}"' if asked.array else ""
    job = "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" if asked.array else "$SLURM_JOB_ID"
    resumable = f"{STOPPED}|{_TERMINATED}" if command[1] in ("prepare", "train") else STOPPED
    lines = [
        "#!/bin/bash",
        *map(_directive, directives),
        f"export {shell_words([*variables, *environment])}",
        "trap : TERM  # stay until the processes have saved their state",
        f"srun --cpus-per-task={cpus} --kill-on-bad-exit=0 --label {shell_words(command)}{part}",
        "status=$?",
        'echo "The job ended with status $status."',
        "# Requeue a job that was preempted or is out of time, but not one that was cancelled or told to stop.",
        f"case $status in {resumable})",
        f'  job=$(scontrol --oneliner show job "{job}")',
        "  if [[ $job =~ JobState=RUNNING|PreemptTime=[0-9] && $job = *Requeue=1* ]] &&",
        f'    [ "${{SLURM_RESTART_COUNT:-0}}" -lt {_MOST_REQUEUES} ]; then',
        f'    scontrol requeue "{job}"',
        "  fi",
        "esac",
        "exit $status",
    ]
    return "\n".join([*lines, ""])


def _directive(option: str) -> str:
    if not option.startswith("-") or re.search(r'["\\\x00-\x1f]', option):
        raise InputError(f"a Slurm script cannot hold the option {option!r}")
    flag, equals, value = option.partition("=")
    return f'#SBATCH {flag}{equals}"{value}"' if re.search(r"[\s#']", value) else f"#SBATCH {option}"


def submit(file: Path) -> str:
    if jobs := _queued(file):
        raise InputError(f"{file} is already in the queue as job {jobs[0][0]}; see `sonax pod status --slurm {file}`")
    return f"Submitted job {_run('sbatch', '--parsable', str(file.absolute())).strip().partition(';')[0]}."


def status(file: Path) -> list[str]:
    if jobs := _queued(file):
        return [f"job {job}: {state.lower()} {rest}" for job, state, rest in jobs]
    ends = [line for log in log_files(file) for line in _run("tail", "-n", "1", str(log)).splitlines()]
    return [f"{file} is not in the queue.", *ends]


def log_files(file: Path) -> list[Path]:
    _job_name(file)
    whole = glob.escape(str(file.absolute()))
    return [Path(log) for pattern in (".log", ".*[0-9].log") for log in sorted(glob.glob(whole + pattern))]  # noqa: PTH207


def stop(file: Path, force: bool) -> list[str]:
    """A running job is signalled and not cancelled, since that would leave it only half a minute to save."""
    said = []
    for job, state, _ in _queued(file):
        if saving := state == "RUNNING" and not force:
            _run("scontrol", "update", f"JobId={job}", "Requeue=0")
        _run("scancel", *["--signal=TERM"] * saving, job)
        said.append(f"job {job}: {'told to save and stop' if saving else 'cancelled'}")
    return said or [f"{file} is not in the queue."]


def _job_name(file: Path) -> str:
    if not (
        found := file.is_file() and re.search(r"^#SBATCH --job-name=(\S+)", file.read_text("utf-8", "replace"), re.M)
    ):
        raise InputError(f"{file} is not a job that `sonax pod --slurm` wrote")
    return found[1]


def _queued(file: Path) -> list[list[str]]:
    listed = _run("squeue", "--me", "--noheader", f"--name={_job_name(file)}", "--format=%i|%T|for %M, %R")
    return [line.strip().split("|", 2) for line in listed.splitlines() if line.strip()]


def _run(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError:
        raise InputError(f"{command[0]} is not installed here; run this on the cluster's login node") from None
    if done.returncode:
        raise InputError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout
