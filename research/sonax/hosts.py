"""One job on several hosts. With a single process, everything here is a no-op that imports nothing."""

import contextlib
import itertools
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sonax.errors import InputError

HEARTBEAT_SECONDS = 30
_PATIENCE_MS = 24 * 3600 * 1000
_exchanges = itertools.count(1)


def connect() -> None:
    """Joins the job that `sonax pod` describes in SONAX_CLUSTER: "auto", or "HOST:PORT,COUNT,INDEX"."""
    if not (cluster := os.environ.get("SONAX_CLUSTER")):
        return
    import jax

    if jax.distributed.is_initialized():
        return
    options: dict[str, Any] = {"local_device_ids": slurm_devices()}
    if cluster != "auto":
        address, processes, number = cluster.split(",")
        options = {
            "coordinator_address": address,
            "coordinator_bind_address": address,
            "num_processes": int(processes),
            "process_id": int(number),
            "cluster_detection_method": "deactivate",
        }
    # The train loop answers SIGTERM itself, which JAX's own handler would swallow.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(heartbeat_timeout_seconds=HEARTBEAT_SECONDS, **options)
    jax.devices()  # starting the backend takes every host, so it cannot wait for one host's first use


def slurm_devices() -> list[int] | None:
    """Under Slurm JAX takes one GPU for each process. One that has a node to itself should take them all."""
    nodes, tasks, gpus = (os.environ.get(f"SLURM_{name}") for name in ("STEP_NUM_NODES", "NTASKS", "GPUS_ON_NODE"))
    return list(range(int(gpus))) if gpus and nodes == tasks and "JAX_LOCAL_DEVICE_IDS" not in os.environ else None


def _job() -> Any:
    return sys.modules["jax._src.distributed"].global_state if "jax" in sys.modules else None


def count() -> int:
    return _job().num_processes if _job() else 1


def index() -> int:
    return _job().process_id if _job() else 0


def gather(value: Any) -> list[Any]:
    """Every host's JSON value, in order. It waits for the slowest, so it is also the barrier."""
    if count() == 1:
        return [value]
    _post(key := _next_key(), value)
    return _read(key, range(count()))


def collect(value: Any) -> list[Any]:
    """Like `gather`, for values that are large: only the first host gets them, and they are not kept."""
    if count() == 1:
        return [value]
    key = _next_key()
    if index():
        _post(key, value)
        return []
    others = _read(key, range(1, count()))
    _job().client.key_value_delete(key)
    return [value, *others]


def _next_key() -> str:
    return f"sonax/{next(_exchanges)}/"


def _post(key: str, value: Any) -> None:
    _job().client.key_value_set(f"{key}{index()}", json.dumps(value))


def _read(key: str, senders: range) -> list[Any]:
    return [json.loads(_job().client.blocking_key_value_get(f"{key}{n}", _PATIENCE_MS)) for n in senders]


def map(function: Callable[[Sequence[Any]], Sequence[Any]], items: Sequence[Any]) -> list[Any]:
    """Gives each host's share of `items` to `function`, and returns a JSON result for every item, in order."""
    with together():
        own = list(function(items[index() :: count()]))
    shares = gather(own)
    return [shares[number % count()][number // count()] for number in range(len(items))]


@contextlib.contextmanager
def together() -> Iterator[bool]:
    """Yields whether this host leads. All leave the block together, and share any `InputError` from it."""
    problem = None
    try:
        yield index() == 0
    except InputError as error:
        problem = error
    for message in gather(problem and str(problem)):
        if message:
            raise problem or InputError(message)
