"""Checks sonax on the accelerator at hand against the CPU, and then times it. It stops within ten minutes.

    python research/benchmarks/accelerator.py [--peers REFERENCE_DATA/tools/torch_baselines.py] [--only checks]

It needs JAX, Flax, Optax and NumPy, and no data: all weights are random. The timings are of MusicGen-small's shape.
On a CPU everything runs at toy size, and the kernels are interpreted. The exit status is 1 if a check fails.
"""

import argparse
import os
import sys
import threading
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the peers need the GPU's memory too

import jax  # noqa: E402
from device import checks, timings  # noqa: E402

SECONDS = 585
DEADLINE = time.monotonic() + SECONDS


def passes(name, check):
    try:
        error, limit = check()
    except Exception:
        print(f"FAILED {name}: {traceback.format_exc()}", flush=True)
        return False
    print(f"{'ok    ' if error <= limit else 'FAILED'} {name}: error {error:.1e}, limit {limit:.0e}", flush=True)
    return error <= limit


def give_up():
    print(f"Stopped after {SECONDS} s; run the rest with --only.", flush=True)
    os._exit(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", type=Path, help="a script that times PyTorch on the same shapes")
    parts = ("checks", "decoding", "training")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    watchdog = threading.Timer(SECONDS, give_up)
    watchdog.daemon = True
    watchdog.start()

    print(f"JAX {jax.__version__} on {jax.local_device_count()} x {jax.devices()[0].device_kind}", flush=True)
    passed = [passes(*check) for check in checks.every() if "checks" in arguments.only]
    for part in (name for name in parts[1:] if name in arguments.only):
        for line in getattr(timings, part)(timings.Peers(arguments.peers, DEADLINE - 5)):
            print(line, flush=True)
    sys.exit(not all(passed))
