"""The two tables of a segmented corpus: its clips, and what was left out."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonax.decoding.ctc import collapse
from sonax.segmenting.cutting import Cut
from sonax.segmenting.script import Script
from sonax.segmenting.words import MISREAD, RETAKE, UNWRITTEN, Said
from sonax.tasks.speech_to_text.activity import runs
from sonax.text.letters import LetterTokenizer

CLIPS, LEFT_OUT = "metadata.csv", "left_out.csv"
COLUMNS = {
    CLIPS: ("file_name", "text", "speaker", "language", "labels", "source", "source_from", "source_to"),
    LEFT_OUT: ("source", "source_from", "source_to", "reason", "written", "heard"),
}
UNCUT, UNSPOKEN = "too short, or no pause to cut at", "not spoken"

Line = dict[str, Any]


def write(path: Path, lines: Iterable[Line]) -> None:
    """The byte-order mark tells a spreadsheet the encoding, and an apostrophe that a cell is no formula."""
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS[path.name])
        writer.writeheader()
        for line in lines:
            writer.writerow({name: re.sub(r"^(?='*[=+@-])", "'", str(cell).strip()) for name, cell in line.items()})


def speech_left_out(
    items: Sequence[Said], cuts: Sequence[Cut], script: Script, guesses_T: np.ndarray, tokenizer: LetterTokenizer
) -> Iterator[tuple[int, int, Line]]:
    """The first and last steps of each stretch of speech that no clip holds, and why."""
    edges = [0, *(edge for cut in cuts for edge in cut[:2]), len(items)]
    for first, stop in zip(edges[::2], edges[1::2], strict=True):
        for flaw, run in itertools.groupby(
            items[first:stop], lambda item: item.flaw in (UNWRITTEN, RETAKE) and item.flaw
        ):
            stretch = list(run)
            reason = flaw or (MISREAD if any(item.flaw for item in stretch) else UNCUT)
            written = "".join(script.words[item.word] for item in stretch if flaw != UNWRITTEN)
            heard = tokenizer.decode(collapse(guesses_T[stretch[0].start : stretch[-1].stop], -1)).lower()
            yield stretch[0].start, stretch[-1].stop, {"reason": reason, "written": written, "heard": heard}


def text_left_out(script: Script, spoken_W: np.ndarray) -> Iterator[Line]:
    """Each passage that is in no recording. A long one is shown by its ends, since a cell holds only so much."""
    for first, stop in runs(~spoken_W).tolist():
        text = script.text(first, stop)
        yield {"reason": UNSPOKEN, "written": text if len(text) < 5000 else f"{text[:2000]} [...] {text[-2000:]}"}
