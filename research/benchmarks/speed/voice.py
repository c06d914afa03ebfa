"""The starter voice beside Piper's `john`, codec included. Piper has no batches, so a list is a loop for it."""

import functools
import tempfile
import time

import numpy as np
from quality import teachers

import sonax
from speed.commands import run
from speed.timing import REAL_TIME, Row, in_turn, speed, timed


def against_piper(model, lines):
    piper = teachers.piper()
    runs = [
        lambda: sum(piper(line).seconds for line in lines),
        lambda: sum(model.generate(line).seconds for line in lines),
        lambda: sum(speech.seconds for speech in model.generate(lines)),
    ]
    theirs, singly, together = (audio / seconds for seconds, audio in in_turn(runs, 7))
    yield Row("A sentence at a time", REAL_TIME, singly, {"Piper": theirs})
    yield Row(f"A list of {len(lines)} sentences", REAL_TIME, together, {"Piper": theirs})


def streaming(model, text):
    leads = []

    def stream():
        start, heard = time.perf_counter(), 0.0
        for chunk in model.stream(text):
            heard += chunk.seconds
            leads.append(heard / (time.perf_counter() - start))
        return heard

    overall = speed(stream, 1)
    note = f"never less than {min(leads[len(leads) // 2 :]):.1f}x ahead"
    yield Row("Stream of 6 sentences", REAL_TIME, overall, note=note)
    yield Row("First chunk of that stream", "ms", 1e3 * timed(lambda: next(model.stream(text)), 5)[0])


def cold_start():
    with tempfile.TemporaryDirectory() as folder:
        command = ["-m", "sonax", "generate", "Hello there.", "-o", "hello.wav"]
        generate = functools.partial(run, command, folder, JAX_COMPILATION_CACHE_DIR=folder)
        first, _ = generate()
        later, bare = np.median([(generate()[0], run(["-c", "import jax"])[0]) for _ in range(5)], axis=0)
    note = f"{later / bare:.1f} times a bare `import jax`; {first:.1f} s with an empty compile cache"
    return Row('`sonax generate "Hello there."`', "s", later, note=note)


def rows(data):
    sonax.setup()  # Its allocator setting applies to both sides.
    model, lines = sonax.load(), (data / "speech" / "sentences.txt").read_text().splitlines()[-24:]
    yield from against_piper(model, lines)
    yield from streaming(model, " ".join(lines[:6]))
    yield cold_start()
