"""Times sonax beside its peers, and rewrites the speed table of docs/benchmarks.md.

    python research/benchmarks/run.py REFERENCE_DATA [--only codec whisper ...]

Needs the `bench` extra and an idle machine. REFERENCE_DATA holds speech/librispeech and golden/.
Each part runs in a process of its own. Only the rows of the parts that were run are replaced.
"""

import argparse
import importlib
import multiprocessing
import re
from concurrent import futures
from pathlib import Path

from sonax import runtime

PARTS = (
    "machine",
    "commands",
    "voice",
    "codec",
    "whisper",
    "wav2vec2",
    "scoring",
    "musicgen",
    "training",
    "features",
    "tokenizing",
)
PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"
HEADER = "| Part | Job | Unit | sonax | Fastest peer | Ratio | Notes |\n|---|---|---|---|---|---|---|\n"


def measure(part, data):
    with runtime.variable("MALLOC_ARENA_MAX", "0"):  # unless a part changes it, both sides keep glibc's allocator
        runtime.setup()
    lines = []
    for row in importlib.import_module(f"speed.{part}").rows(data):
        lines.append(f"| {part} | {' | '.join(row.cells())} |\n")
        print(lines[-1], end="", flush=True)
    return lines


def rewrite(part, lines):
    before, _, rest = PAGE.read_text().partition(HEADER)
    table = re.match(r"(\|.*\n)*", rest)[0]
    rows = [line for line in table.splitlines(keepends=True) if not line.startswith(f"| {part} |")] + lines
    rows.sort(key=lambda line: PARTS.index(line.split()[1]))
    PAGE.write_text(before + HEADER + "".join(rows) + rest.removeprefix(table))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    for name in arguments.only:
        with futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            rewrite(name, fresh.submit(measure, name, arguments.data.resolve()).result())
