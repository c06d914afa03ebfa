"""A job that outlives the connection which started it: shell scripts for each host, and gcloud to carry them.

A host keeps its job's files in ~/.sonax/jobs. The job holds a lock there, which ends with it, however it ends.
"""

import shlex
import uuid
from collections.abc import Sequence

from sonax.runs.pod import STOPPED, shell_words

RUNNING = ": running "  # in a host's line of status
_STOP_SECONDS = 600

# Keeps the job's process id and its exit status. It leads a session of its own, so no hang-up reaches it.
_KEEPER = 'job=$1; shift; echo $$ >"$job/session"; "$@" & echo $! >"$job/pid"; wait $!; echo $? >"$job/exit"'
_PRELUDE = """\
host=$(uname -n); job="$HOME/.sonax/jobs/{kind}-$host"
mkdir -p "$job" && exec 8>"$job/turn" 9>"$job/lock" && flock 8 || exit 1
running() {{ ! flock -n 9; }}
status() {{
  if running; then state=running
  elif [ ! -s "$job/id" ]; then echo "$host: no job has been started"; return
  else case $(cat "$job/exit" 2>/dev/null) in
    0) state=finished ;; {stopped}) state='stopped and saved' ;; '') state=killed ;;
    *) state="failed with status $(cat "$job/exit")" ;;
  esac; fi
  printf '%s: %s (%s)\\n' "$host" "$state" "$(cat "$job/command")"
}}
"""


def _script(kind: str, *lines: str) -> str:
    return _PRELUDE.format(kind=kind, stopped=STOPPED) + "\n".join(lines)


def start(kind: str, command: Sequence[str], environment: Sequence[str]) -> str:
    """gcloud runs a script again if its connection drops. The launch's id makes that harmless, even after the job."""
    launch, shown = uuid.uuid4().hex, shlex.quote(" ".join(shlex.join(command).split()))
    return _script(
        kind,
        "trap '' HUP",
        f'if [ "$(cat "$job/id" 2>/dev/null)" = {launch} ]; then status; exit 0; fi',
        "if running; then status; exit 1; fi",
        f"set -- {shell_words(command)}",
        'command -v "$1" >/dev/null || { echo "$host: $1 is not installed; give its path to --program"; exit 1; }',
        f'rm -f "$job/exit" "$job/pid" && echo {launch} >"$job/id" && printf %s {shown} >"$job/command" || exit 1',
        'printf "== %s: %s\\n" "$(date)" "$(cat "$job/command")" >>"$job/log"',
        f"env {shell_words(['PYTHONUNBUFFERED=1', *environment])} setsid sh -c {shlex.quote(_KEEPER)} keeper "
        '"$job" "$@" >>"$job/log" 2>&1 </dev/null 8>&- &',
        'for try in $(seq 100); do [ -s "$job/pid" ] && { echo "$host: started"; exit 0; }; sleep 0.1; done',
        'echo "$host: cannot start the job: $(tail -n 1 "$job/log")"; exit 1',
    )


def status(kind: str) -> str:
    return _script(kind, "status")


def logs(kind: str, lines: int, follow: bool) -> str:
    tail = f'tail -n {lines} {"-f " * follow}"$job/log"'
    return _script(
        kind,
        '[ -e "$job/log" ] || { status; exit 0; }',
        "exec 8>&- 9>&-",
        f"""{tail} | while IFS= read -r line || [ -n "$line" ]; do printf '%s: %s\\n' "$host" "$line"; done""",
    )


def stop(kind: str, force: bool) -> str:
    """Waits for the job to save its state and end. `force` kills it, with all the processes that it has started."""
    signal = 'pkill -KILL -s "$(cat "$job/session")"' if force else 'kill -TERM "$(cat "$job/pid")"'
    wait = f"flock -w {_STOP_SECONDS} 9"
    return _script(kind, f"if running; then {signal}; flock -u 8; {wait}; fi", "status", "! running")


def gcloud(script: str, tpu: str, options: Sequence[str], *, multislice: bool, worker: str = "all") -> list[str]:
    """The command that runs `script` on a slice's workers, or on those of all the slices of a queued resource."""
    kind, nodes = ("queued-resources", ["--node=all"]) if multislice else ("tpu-vm", [])
    return [
        "gcloud",
        "compute",
        "tpus",
        kind,
        "ssh",
        tpu,
        *options,
        *nodes,
        f"--worker={worker}",
        f"--command={script}",
    ]
