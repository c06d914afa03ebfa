"""An evaluation on disk: `summary.json`, `utterances.jsonl` and `index.html`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sonax import files, outputs, pages
from sonax.audio.wave import Audio
from sonax.evaluation import cache, cards
from sonax.evaluation.cache import SUMMARY
from sonax.evaluation.scoreboard import Scoreboard
from sonax.evaluation.systems import RECORDING

FORMAT = 1
PAGE, UTTERANCES = "index.html", "utterances.jsonl"

_MARKS = {  # what shows that sonax wrote each file
    PAGE: ("<title>Evaluation · sonax</title>".encode(),),
    SUMMARY: (b'"systems": {', b'"normaliser": ', b'"bootstrap": {'),
    UTTERANCES: (b'"reference":', b'"hypotheses":', b'"scores":'),
}


def check_folder(folder: Path) -> None:
    """Refuses a folder that is neither empty nor an evaluation's."""
    if not outputs.marked(folder, _MARKS) and not cache.begun(folder):
        outputs.check_empty(folder, "scores need a folder of their own")


def write_evaluation(folder: Path, summary: Mapping[str, Any], board: Scoreboard, unfiled: Mapping[str, Audio]) -> Path:
    """Returns the page's path. `unfiled` has the recordings, by id, that are in no file of their own."""
    system, results = next(iter(summary["systems"].items()))
    first = next(iter(results))
    sign = -1 if summary["metrics"][first]["higher_is_better"] else 1
    badness = {id: sign * value for id, value in board.row_scores(system, first).items()}
    numbers, shown = {id: number for number, id in enumerate(board.lines)}, []
    for id, embed in cards.chosen(badness, list(numbers)).items():
        line = json.loads(board.lines[id])
        places = {RECORDING: unfiled.get(id)} | line.get("audio", {})
        columns = [
            cards.column(line, name, name, cards.player(places.get(name), folder, folder, embed=embed))
            for name in cards.systems_of(line)
        ]
        shown.append(cards.card(line, numbers[id], columns))
    with outputs.staged(folder, SUMMARY, outputs.marked(folder, _MARKS)) as scratch:
        with (scratch / UTTERANCES).open("wb") as file:
            file.writelines(line + b"\n" for line in board.lines.values())
        files.write_json(scratch / SUMMARY, summary)
        files.write_text(scratch / PAGE, pages.render("evaluation.html", summary=summary, cards=shown))
    return folder / PAGE
