"""`sonax.evaluate`: scores a recogniser, a voice or a codec on a corpus."""

import collections
import dataclasses
import functools
import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonax import corpus, files, hosts, outputs, parts, progress, resources
from sonax.audio.wave import Audio
from sonax.codecs import CODECS, load_codec
from sonax.corpus.readers import count_splits
from sonax.corpus.readers.splits import split_in
from sonax.errors import InputError
from sonax.evaluation.report import earlier_evaluation, write_evaluation
from sonax.evaluation.scoreboard import RECONSTRUCTION, TRANSCRIPTION, TRANSLATION, Scoreboard
from sonax.files import PathLike
from sonax.pretrained.loader import read_json
from sonax.runs import scorers
from sonax.runs.listen import load_recogniser
from sonax.runs.load import load, model_folder
from sonax.runs.speak import spoken_lines
from sonax.tasks.audio.synthesiser import Synthesiser
from sonax.tasks.speech_to_text.transcriber import Transcriber
from sonax.text import languages

_GROUP = 64
Scorer = functools.partial[scorers.Results]  # from a list of clips


def evaluate(
    model: PathLike,
    source: PathLike,
    out: PathLike | None = None,
    *,
    ids: str = "",
    split: str = "",
    reader: str = "",
    metrics: Sequence[str] = (),
    normaliser: str = "basic",
    judge: PathLike = "openai/whisper-base",
    options: Mapping[str, Any] | None = None,
    trust: Collection[str] = (),
) -> dict[str, Any] | None:
    """Writes `summary.json`, `utterances.jsonl` and `index.html`, and returns the summary, on the first host.

    Of a corpus with splits it scores `split`, which may be "all"; by default test, or else dev.
    For a voice, `source` may also be a `.txt` file of sentences. `options` go to `generate`, `transcribe` or
    `load_codec`. Without `out`, results go to a new folder under `evaluations/`.
    `metrics`, a list or a comma-separated string, replaces those that are usual for this kind of model.
    """
    hosts.connect()
    numbered = (Path("evaluations", f"{Path(model).name}-{number}") for number in itertools.count(1))
    folder = files.path(out) if out else next(path for path in numbered if not path.exists())
    with outputs.claim(folder):
        with hosts.together() as leading:
            if leading and not earlier_evaluation(folder):
                outputs.check_empty(folder, "scores need a folder of their own")
        split, rows = _of_split(_rows(source, ids, reader), split)
        score, usual = _scorer(model, judge, dict(options or {}), trust)
        language = next((languages.code(row.language) for row in rows if isinstance(row, corpus.Row)), "")
        names = metrics.replace(",", " ").split() if isinstance(metrics, str) else metrics
        _record(board := Scoreboard(names or usual, normaliser=normaliser, language=language), rows, score)
        if hosts.index():
            return None
        settings = {"ids": ids, "options": json.loads(json.dumps(dict(options or {}), default=str))}
        settings, revisions = settings | ({"reader": reader} if reader else {}), resources.revisions(model)
        if score.func is scorers.spoken:
            settings["judge"] = str(judge)
            revisions |= resources.revisions(judge, score.args[0].task.recipe)
        summary = {"model": str(model), "source": str(source), "split": split, **board.summary()}
        summary |= {"settings": settings, "revisions": revisions}
        if summary["rejected"]:
            progress.log.warning(f"{len(summary['rejected'])} rows could not be scored; the summary says why.")
        return summary | {"page": str(write_evaluation(folder, summary, board.utterances()))}


def _record(board: Scoreboard, rows: list[corpus.Row | corpus.Rejected], score: Scorer) -> None:
    """Each host scores its share of the rows, and the first one collects them all."""
    mine, others = rows[hosts.index() :: hosts.count()], []
    with hosts.together() as leading, progress.bar("Scoring", len(mine)) as advance:
        for start in range(0, len(mine), _GROUP):
            for entry in _scored(mine[start : start + _GROUP], score):
                measured = board.measure(**entry) if isinstance(entry, dict) else dataclasses.asdict(entry)
                if leading:
                    board.record(measured, entry.get("audio") if isinstance(entry, dict) else None)
                else:
                    others.append(measured)
                advance()
    for measured in itertools.chain(*hosts.gather(others)):
        board.record(measured)


def _rows(source: PathLike, ids: str, reader: str) -> list[corpus.Row | corpus.Rejected]:
    try:
        wanted = re.compile(ids)
    except re.error as error:
        raise InputError(f"--ids is not a regular expression: {error}") from error
    rows: Iterator[corpus.Row | corpus.Rejected]
    lines = spoken_lines(source) if str(source).lower().endswith(".txt") and not reader else []
    if lines and not any("|" in text for text, _ in lines):
        nothing = Audio(np.zeros(0, np.float32), 16_000)
        rows = (corpus.Row(f"{n:04}", *line, nothing) for n, line in enumerate(lines, start=1))
    else:
        rows = corpus.read(source, reader)
    return [row for row in rows if wanted.search(row.id)]


def _of_split(rows: list[corpus.Row | corpus.Rejected], split: str) -> tuple[str, list[corpus.Row | corpus.Rejected]]:
    """A rejected row whose split is not known may belong to any."""
    counts = collections.Counter(row.split for row in rows if row.split or isinstance(row, corpus.Row))
    chosen = split_in(split) or split or next((name for name in ("test", "dev") if name in counts), "all")
    if chosen != "all":
        if chosen not in counts and not (chosen == "train" and "" in counts):
            raise InputError(f"there is no split {split!r} to score; the rows are {count_splits(counts) or 'none'}")
        rows = [row for row in rows if (row.split or ("train" if isinstance(row, corpus.Row) else chosen)) == chosen]
    what = "every row" if chosen == "all" else f"the {chosen} split"
    other = " Choose another with --split." if len(counts) > 1 else ""
    progress.log.info(f"Scoring {what}. Rows: {count_splits(counts) or 'none'}.{other}")
    return chosen, rows


def _scored(rows: list[corpus.Row | corpus.Rejected], score: Scorer) -> Iterator[dict[str, Any] | corpus.Rejected]:
    loaded = list(corpus.load(rows))
    yield from (item for item in loaded if isinstance(item, corpus.Rejected))
    clips = [item for item in loaded if isinstance(item, corpus.Clip)]
    results = score(clips)
    for clip in clips:
        row, result = clip.row, results[clip]
        if isinstance(result, str):
            yield corpus.Rejected(row.id, row.origin, result)
        else:
            yield {"id": row.id, "reference": row.text, **result}


def _scorer(
    model: PathLike, judge: PathLike, options: dict[str, Any], trust: Collection[str]
) -> tuple[Scorer, tuple[str, ...]]:
    """How to score this kind of model, and by which metrics."""
    folder = None if parts.packages([model]) else model_folder(model)
    if (
        not folder
        or folder.is_file()
        or ((folder / "config.json").exists() and read_json(folder).get("model_type") in CODECS)
    ):
        codec = load_codec(model, options.pop("codebooks", None))
        if options:
            raise InputError(f"a codec's only option is codebooks, not {', '.join(options)}")
        return functools.partial(scorers.round_trips, codec), RECONSTRUCTION
    loaded = load(model, precision=options.pop("precision", "float32"), trust=trust)
    if isinstance(loaded, Synthesiser):
        return functools.partial(scorers.spoken, loaded, load_recogniser(judge, trust=trust), options), TRANSCRIPTION
    if not isinstance(loaded, Transcriber):
        raise InputError(f"{model} is neither a voice, a recogniser nor a codec; its run logs its own dev scores")
    translating = loaded.translates or options.get("task") == "translate"
    return functools.partial(scorers.transcribed, loaded, options), TRANSLATION * translating + TRANSCRIPTION
