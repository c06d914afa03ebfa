"""The memory that one host needs to train from a simulated corpus of ten million rows.

    python research/benchmarks/speed/large_corpus.py SCRATCH [--rows 10000000] [--windows 6]

A sample of the bundled corpus is prepared for a voice and for a recogniser, and grown into 128 shards of random
lengths, which are linked over and over. A fresh process then does what a host does: it opens the folder, fits the
task, and reads batches of the train and dev splits. It builds no model. Linux only.
"""

import argparse
import dataclasses
import multiprocessing
import re
import shutil
import time
from concurrent import futures
from pathlib import Path

import numpy as np

DISTINCT, ROWS, SPEAKERS = 128, 256, 8
RECIPES = {  # each with its changes and its number of hosts
    "packed": ("voice-300m", ["train.row_multiple=8"], 1),
    "bucketed": ("asr-small", ["store=features", "batching.speeds=[1]", "train.row_multiple=8", "normalise=global"], 1),
}


def simulate(recipe, changes, folder, rows):
    import sonax
    from sonax import resources
    from sonax.corpus import store

    small = store.Prepared(sonax.prepare(recipe, resources.DATA / "sample", folder.with_suffix(".small"), changes))
    shutil.copytree(small.folder, folder, ignore=shutil.ignore_patterns("*.safetensors", "prepared.json"))
    rng, shards = np.random.default_rng(0), -(-rows // ROWS)
    for shard in range(DISTINCT + 1):
        examples = []
        for row, (source, share) in enumerate(
            zip(rng.integers(len(small), size=ROWS), rng.uniform(0.3, 1, ROWS), strict=True)
        ):
            arrays = {name: small.get(name, source) for name in small.lengths}
            arrays = {name: array[: int(np.ceil(share * len(array)))] for name, array in arrays.items()}
            if "durations" in arrays:
                arrays["durations"] *= len(arrays["codes"]) / arrays["durations"].sum()
            label = dataclasses.replace(
                small.labels[source],
                id=f"{shard}-{row}",
                seconds=share * small.labels[source].seconds,
                speaker=f"{shard}-{row * SPEAKERS // ROWS}",
                split="train" if shard else "dev",
            )
            examples.append(store.Example(label, arrays))
        store.write_shard(store.shard_path(folder, shard), examples)
    for shard in range(DISTINCT + 1, shards):
        store.shard_path(folder, shard).hardlink_to(store.shard_path(folder, 1 + shard % DISTINCT))
    store.write_index(folder, shards, **{key: small.index[key] for key in ("recipe", "tokenizers", "facts")})


def peak_gigabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def host(recipe, changes, folder, hosts, windows):
    import sonax
    from sonax.corpus.store import Prepared
    from sonax.pipeline.windows import window_shards
    from sonax.runs import setup

    sonax.setup()
    started, data = time.process_time(), Prepared(folder)
    model = setup.starting_point(recipe, changes, data, None)
    rows = model.task.config.train.row_multiple
    shards = model.task.metadata["window_shards"] = window_shards(data, None, rows)
    job = setup.make_job(model, data, rows)
    plan, shapes = job.train.plan, set()
    next(job.dev.numpy(hosts=hosts))
    print(f"{len(data):,} rows in windows of {shards} shards; {time.process_time() - started:.0f} CPU-seconds to start")
    each = plan.steps_per_epoch * shards // data.catalogue.shards
    for window in range(windows):  # a few steps from the middle of each window
        start = int((window + 0.5) * each)
        for batch in job.train.numpy(start=start, stop=start + 12, hosts=hosts):
            shapes.add(tuple(array.shape for array in batch.values()))
        print(f"  window {window}: peak {peak_gigabytes():.2f} GB, {len(shapes)} shapes", flush=True)
    print(f"  {plan.padding_share:.1%} padding, about {plan.steps_per_epoch:,} steps an epoch")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--windows", type=int, default=6)
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=RECIPES)
    arguments = parser.parse_args()
    for name in arguments.only:
        (recipe, changes, hosts), folder = RECIPES[name], arguments.scratch / f"{name}-{arguments.rows}"
        print(f"{name}, {recipe}:", flush=True)
        with futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
            if not (folder / "prepared.json").exists():
                fresh.submit(simulate, recipe, changes, folder, arguments.rows).result()
            fresh.submit(host, recipe, changes, folder, hosts, arguments.windows).result()
