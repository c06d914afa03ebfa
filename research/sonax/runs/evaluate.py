"""`sonax.evaluate`: scores a recogniser, a voice or a codec on a corpus."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sonax import corpus, hosts, progress
from sonax.audio.wave import Audio
from sonax.codecs import CODECS, Codec, load_codec
from sonax.errors import InputError
from sonax.evaluation.report import write_evaluation
from sonax.evaluation.scoreboard import RECONSTRUCTION, RECORDING, TRANSCRIPTION, TRANSLATION, Scoreboard
from sonax.files import PathLike
from sonax.pretrained.loader import read_json
from sonax.runs import folders
from sonax.runs.listen import load_recogniser
from sonax.runs.load import load, model_folder
from sonax.runs.speak import read_lines
from sonax.tasks.audio.preparing import levelled
from sonax.tasks.audio.synthesiser import Synthesiser
from sonax.tasks.speech_to_text.transcriber import Transcriber

_GROUP = 64
_SUMMARY = "summary.json"
# For each clip, the keywords of `Scoreboard.add` after its id and reference, or why it cannot be scored.
Results = list[dict[str, Any] | str]
Scorer = Callable[[list[corpus.Clip]], Results]


def evaluate(
    model: PathLike,
    source: PathLike,
    out: PathLike | None = None,
    *,
    ids: str = "",
    normaliser: str = "basic",
    judge: PathLike = "openai/whisper-base",
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any] | None:
    """Writes `summary.json`, `utterances.jsonl` and `index.html`, and returns the summary, on the first host.

    For a voice, `source` may also be a `.txt` file of sentences. `options` go to `generate`, `transcribe` or
    `load_codec`. Without `out`, results go to a new folder under `evaluations/`.
    """
    hosts.connect()
    numbered = (Path("evaluations", f"{Path(model).name}-{number}") for number in itertools.count(1))
    folder = folders.local(out) if out else next(path for path in numbered if not path.exists())
    folders.check_ours(folder, _SUMMARY, "folder of scores")
    rows = _rows(source, ids)
    score, metrics, language = _scorer(model, judge, dict(options or {}), rows)
    board, others = Scoreboard(metrics, normaliser=normaliser, language=language), []

    mine = rows[hosts.index() :: hosts.count()]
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
    if hosts.index():
        return None
    summary = {"model": str(model), "source": str(source)} | board.summary()
    if summary["rejected"]:
        progress.log.warning(f"{len(summary['rejected'])} rows could not be scored; the summary says why.")
    return summary | {"page": str(write_evaluation(folder, summary, board.utterances()))}


def _rows(source: PathLike, ids: str) -> list[corpus.Row | corpus.Rejected]:
    try:
        wanted = re.compile(ids)
    except re.error as error:
        raise InputError(f"--ids is not a regular expression: {error}") from error
    rows: Iterator[corpus.Row | corpus.Rejected]
    if Path(source).suffix.lower() == ".txt" and not any("|" in text for text, _ in read_lines(Path(source))):
        nothing = Audio(np.zeros(0, np.float32), 16_000)
        rows = (
            corpus.Row(f"{n:04}", *line, nothing) for n, line in enumerate(read_lines(Path(source)), start=1)
        )
    else:
        rows = corpus.read(source)
    return [row for row in rows if wanted.search(row.id)]


def _scored(
    rows: list[corpus.Row | corpus.Rejected], score: Scorer
) -> Iterator[dict[str, Any] | corpus.Rejected]:
    loaded = list(corpus.load(rows))
    yield from (item for item in loaded if isinstance(item, corpus.Rejected))
    clips = [item for item in loaded if isinstance(item, corpus.Clip)]
    for clip, result in zip(clips, score(clips), strict=True):
        row = clip.row
        yield (
            corpus.Rejected(row.id, row.origin, result)
            if isinstance(result, str)
            else {"id": row.id, "reference": row.text, **result}
        )


def _scorer(
    model: PathLike, judge: PathLike, options: dict[str, Any], rows: list[Any]
) -> tuple[Scorer, tuple[str, ...], str]:
    folder, good = model_folder(model), [row for row in rows if isinstance(row, corpus.Row)]
    language = good[0].language if good else ""
    if folder.is_file() or (
        (folder / "config.json").exists() and read_json(folder).get("model_type") in CODECS
    ):
        codec = load_codec(model, options.pop("codebooks", None))
        if options:
            raise InputError(f"a codec's only option is codebooks, not {', '.join(options)}")
        return lambda clips: _round_trips(codec, clips), RECONSTRUCTION, language
    if isinstance(loaded := load(model, precision=options.pop("precision", "float32")), Synthesiser):
        listener = load_recogniser(judge)
        return lambda clips: _spoken(loaded, listener, clips, options), TRANSCRIPTION, language
    translating = loaded.translates or options.get("task") == "translate"
    return lambda clips: _heard(loaded, clips, options), TRANSLATION * translating + TRANSCRIPTION, language


def _recording(clip: corpus.Clip) -> Audio | None:
    return clip.audio if clip.audio and len(clip.audio.samples) else None


def _each_kind(
    clips: list[corpus.Clip],
    kind: Callable[[corpus.Row], Any],
    run: Callable[[Any, list[corpus.Clip]], list[Any]],
) -> list[Any]:
    """Runs on the clips of each kind together, and puts the results back in order."""
    groups, results = collections.defaultdict(list), {}
    for clip in clips:
        groups[kind(clip.row)].append(clip)
    for key, group in groups.items():
        results |= dict(zip(group, run(key, group), strict=True))
    return [results[clip] for clip in clips]


def _heard(model: Transcriber, clips: list[corpus.Clip], options: dict[str, Any]) -> Results:
    def language(row: corpus.Row) -> str | None:
        stated = row.language if model.translates else row.source_language or row.language
        return stated if stated in model.languages else None

    def run(stated: str | None, group: list[corpus.Clip]) -> Results:
        sources = [clip.features if clip.audio is None else clip.audio for clip in group]
        found = model.transcripts(sources, **({"language": stated} if stated else {}) | options)
        return [
            text.error
            or {"hypotheses": {"model": text.text}, "audio": {RECORDING: clip.audio} if clip.audio else {}}
            if clip.seconds
            else "the row has no audio"
            for clip, text in zip(group, found, strict=True)
        ]

    return _each_kind(clips, language, run)


def _round_trips(codec: Codec, clips: list[corpus.Clip]) -> Results:
    sound = {clip: audio.resample(codec.rate) for clip in clips if (audio := _recording(clip))}
    decoded = dict(
        zip(sound, codec.decode(codec.encode([a.samples for a in sound.values()], codec.rate)), strict=True)
    )
    return [
        {"audio": {"codec": decoded[clip], RECORDING: sound[clip]}}
        if clip in sound
        else "the row has no audio"
        for clip in clips
    ]


def _spoken(
    model: Synthesiser, judge: Transcriber, clips: list[corpus.Clip], options: dict[str, Any]
) -> Results:
    chosen = "speaker" in options or "voice" in options

    def kind(row: corpus.Row) -> tuple[str | None, str, str | None]:
        speaker = row.speaker if row.speaker in model.speakers and not chosen else None
        language = (
            row.language if row.language in judge.languages else getattr(model.tokenizer, "language", None)
        )
        return (
            speaker,
            row.tags if "tags" in model.bundle.tokenizers else "",
            language if language in judge.languages else None,
        )

    def run(key: tuple[str | None, str, str | None], group: list[corpus.Clip]) -> Results:
        settings, codec = {"speaker": key[0], "tags": key[1]} | options, model.codec
        style, results = model.style(**settings), {}
        for clip in group:
            try:
                model.pieces(clip.row.text, style)
            except InputError as error:
                results[clip] = str(error)
        sayable = [clip for clip in group if clip not in results]
        speeches = model.generate([clip.row.text for clip in sayable], **settings)
        audio: dict[corpus.Clip, dict[str, Audio]] = {
            clip: {"model": s} for clip, s in zip(sayable, speeches, strict=True)
        }
        real = {clip: recording for clip in sayable if (recording := _recording(clip))}
        codes = codec.encode(
            [levelled(recording, model.config.audio, codec.rate) for recording in real.values()], codec.rate
        )
        for clip, round_trip in zip(real, codec.decode(codes), strict=True):
            audio[clip] |= {RECORDING: real[clip], "round trip": round_trip}
        texts = judge.transcripts(
            [sound for sounds in audio.values() for sound in sounds.values()], language=key[2]
        )
        for clip, speech in zip(sayable, speeches, strict=True):
            hypotheses = {system: next(texts).text for system in audio[clip]}
            results[clip] = {
                "hypotheses": hypotheses,
                "audio": audio[clip],
                "stop_reason": speech.stop_reason,
            }  # type: ignore[assignment]
        return [results[clip] for clip in group]

    return _each_kind(clips, kind, run)
