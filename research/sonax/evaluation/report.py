"""An evaluation on disk: `summary.json`, `utterances.jsonl` and a self-contained `index.html`."""

import difflib
import heapq
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from sonax import files, outputs, pages
from sonax.audio.wave import Audio
from sonax.evaluation import metrics
from sonax.evaluation.scoreboard import KEPT_FIRST, KEPT_SECONDS, Utterance

SHOWN = 100
"""How many of the worst utterances the page shows, whatever the size of the corpus."""

_SHOWN_CHARACTERS = 1500
_PLAYER_RATE = 24_000
_PAGE, _SUMMARY, _ROWS = "index.html", "summary.json", "utterances.jsonl"
_MARKS = {  # what shows that sonax wrote each file
    _PAGE: (" · sonax</title>".encode(),),
    _SUMMARY: (b'"systems": {', b'"normaliser": ', b'"bootstrap": {'),
    _ROWS: (b'"reference": ', b'"hypotheses": {', b'"scores": {'),
}


def earlier_evaluation(folder: Path) -> list[str]:
    """The files in `folder` that a new evaluation will replace. It refuses if one is someone else's."""
    found = {name: (folder / name).read_bytes() for name in _MARKS if (folder / name).is_file()}
    ours = [name for name, content in found.items() if all(mark in content for mark in _MARKS[name])]
    outputs.check_ours(folder, _MARKS, ours)
    return ours


def write_evaluation(folder: files.PathLike, summary: Mapping[str, Any], utterances: Iterable[Utterance]) -> Path:
    """Writes a `Scoreboard`'s results and returns the page's path.

    Strings and numbers added to the summary, such as the model's name, are shown under the title.
    """
    folder = files.path(folder)
    first: list[Utterance] = []

    def written(rows: Path) -> Iterator[Utterance]:
        with rows.open("w", encoding="utf-8") as file:
            for utterance in utterances:
                file.write(json.dumps(utterance.row, ensure_ascii=False) + "\n")
                if len(first) < KEPT_FIRST:
                    first.append(utterance)
                yield utterance

    with outputs.staged(folder, _SUMMARY, earlier_evaluation(folder)) as scratch:
        worst = heapq.nlargest(SHOWN, written(scratch / _ROWS), key=lambda utterance: utterance.badness)
        files.write_json(scratch / _SUMMARY, summary)
        shown = {utterance.row["id"] for utterance in worst}
        page = pages.render(
            "evaluation.html",
            summary=summary,
            seconds=KEPT_SECONDS,
            worst=[_card(utterance) for utterance in worst],
            first=[_card(utterance) for utterance in first if utterance.row["id"] not in shown],
        )
        files.write_text(scratch / _PAGE, page)
    return folder / _PAGE


def _card(utterance: Utterance) -> dict[str, Any]:
    row = utterance.row
    systems = [
        {
            "name": name,
            "scores": row["scores"].get(name, {}),
            "words": _marked(row["reference"], row["hypotheses"][name]) if name in row["hypotheses"] else None,
            "player": _player(utterance.audio[name]) if name in utterance.audio else None,
        }
        for name in dict.fromkeys([*row["hypotheses"], *utterance.audio, *row["scores"]])
    ]
    return row | {"reference": row["reference"][:_SHOWN_CHARACTERS], "systems": systems}


def _marked(reference: str, hypothesis: str) -> list[tuple[str, bool]]:
    """The words of the hypothesis, each with whether it departs from the reference."""
    said, heard = (text[:_SHOWN_CHARACTERS].split() for text in (reference, hypothesis))
    plain_said, plain_heard = ([metrics.basic(word) for word in words] for words in (said, heard))
    edits = difflib.SequenceMatcher(None, plain_said, plain_heard, autojunk=False).get_opcodes()
    return [(word, tag != "equal") for tag, _, _, start, end in edits for word in heard[start:end]]


def _player(audio: Audio) -> dict[str, str] | None:
    logs_TF = metrics.log_mel(audio)
    if not len(logs_TF):
        return None
    sound = pages.data_uri("audio/mpeg", audio.resample(_PLAYER_RATE).encode(".mp3"))
    return {"sound": sound, "picture": pages.spectrogram_uri(logs_TF)}
