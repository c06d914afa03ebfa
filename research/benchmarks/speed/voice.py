"""The starter voice through Python, warm, codec included."""

import time

import sonax
from sonax import resources
from speed.timing import REAL_TIME, Row, speed, timed


def rows(_data):
    model, lines = sonax.load(), (resources.DATA / "sample" / "sentences.txt").read_text().splitlines()
    for job, text in (("One sentence", lines[0]), ("A text of 16 sentences", " ".join(lines[:16]))):
        yield Row(job, REAL_TIME, speed(lambda text=text: model.generate(text).seconds))

    text, leads = " ".join(lines[:6]), []

    def stream():
        start, heard = time.perf_counter(), 0.0
        for chunk in model.stream(text):
            heard += chunk.seconds
            leads.append(heard / (time.perf_counter() - start))
        return heard

    overall = speed(stream, 1)
    yield Row(
        "Stream of 6 sentences", REAL_TIME, overall, note=f"never less than {min(leads[len(leads) // 2 :]):.1f}x ahead"
    )
    yield Row("First chunk of that stream", "ms", 1e3 * timed(lambda: next(model.stream(text)), 5)[0])
