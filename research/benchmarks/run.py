"""Times sonax beside its peers, and through each interface, and rewrites the speed tables of docs/benchmarks.md.

    python research/benchmarks/run.py REFERENCE_DATA [--only codec whisper ...]

Needs the `bench` extra and an idle machine. REFERENCE_DATA holds speech/ and golden/.
Each part runs in a process of its own. Only the rows of the parts that were run are replaced.
"""

import argparse
import importlib
import re
from pathlib import Path

from speed import commands

from sonax import runtime

PARTS = (
    "machine",
    "voice",
    "codec",
    "whisper",
    "wav2vec2",
    "scoring",
    "musicgen",
    "csm",
    "training",
    "features",
    "tokenizing",
)
PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"
HEADER = "| Part | Job | Unit | sonax | Fastest peer | Ratio | Notes |\n|---|---|---|---|---|---|---|\n"


def printed(rows):
    for cells in rows:
        print(line := f"| {' | '.join(cells)} |", flush=True)
        yield f"{line}\n"


def measure(part, data):
    with runtime.variable("MALLOC_ARENA_MAX", "0"):  # unless a part changes it, both sides keep glibc's allocator
        runtime.setup()
    return list(printed((part, *row.cells()) for row in importlib.import_module(f"speed.{part}").rows(data)))


def rewrite(header, change):
    before, _, rest = PAGE.read_text().partition(header)
    table = re.match(r"(\|.*\n)*", rest)[0]
    PAGE.write_text(before + header + "".join(change(table.splitlines(keepends=True))) + rest.removeprefix(table))


def run(part, data):
    if part == "commands":
        runtime.setup()  # so that every process shares one compile cache
        new = list(printed(commands.table(data)))
        return rewrite(commands.HEADER, lambda _: new)
    new = commands.apart(measure, part, data)

    def replaced(lines):
        kept = [line for line in lines if line.split()[1] != part]
        return sorted(kept + new, key=lambda line: PARTS.index(line.split()[1]))

    return rewrite(HEADER, replaced)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=(*PARTS, "commands"), default=(*PARTS, "commands"))
    arguments = parser.parse_args()
    for name in arguments.only:
        run(name, arguments.data.resolve())
