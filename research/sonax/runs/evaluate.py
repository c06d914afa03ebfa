"""`sonax.evaluate`: scores a recogniser, a voice, a codec or another system's outputs on a corpus."""

import itertools
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonax import files, hosts, outputs, progress, resources
from sonax.audio.io import read_audio
from sonax.audio.wave import Audio
from sonax.corpus import Clip, Row
from sonax.errors import InputError
from sonax.evaluation import normalisers, references, report, systems
from sonax.evaluation.cache import AUDIO, Cache
from sonax.evaluation.comparison import listed
from sonax.evaluation.measuring import Measurer
from sonax.evaluation.metrics import Metric, metric
from sonax.evaluation.references import Rows
from sonax.evaluation.scoreboard import Scoreboard
from sonax.evaluation.systems import System
from sonax.evaluation.texts import NO_AUDIO
from sonax.files import PathLike
from sonax.runs import environment
from sonax.text import languages

_CLIPS_A_DEVICE, _TEXTS = 64, 4096  # rows that a host works on at a time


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
    prompt: PathLike | None = None,
    ceilings: bool = True,
    in_order: bool = False,
    options: Mapping[str, Any] | None = None,
    trust: Collection[str] = (),
) -> dict[str, Any] | None:
    """Writes `summary.json`, `utterances.jsonl` and `index.html`, and returns the summary, on the first host.

    `model` may also be a folder of audio or a file of hypotheses, matched to the rows by id or else `in_order`.
    `source` may also be a file of references by id, or a `.txt` file of sentences. Of a corpus with splits it scores
    `split`, which may be "all"; by default test, or else dev. `metrics`, a list or a comma-separated string, replaces
    those that are usual for this kind of model. `prompt` is a clip of the voice to speak in, or a folder with one for
    each row. `options` go to `generate`, `transcribe` or `load_codec`, and those under "judge" to the judge.

    Without `out`, results go to a new folder under `evaluations/`. Work that `out` already holds is not done again.
    """
    hosts.connect()
    numbered = (Path("evaluations", f"{Path(model).name}-{number}") for number in itertools.count(1))
    folder = files.path(hosts.gather(str(out or next(path for path in numbered if not path.exists())))[0])
    settings = {"ids": ids, "options": json.loads(json.dumps(dict(options or {}), default=str))}
    given = {"reader": reader, "prompt": prompt and str(prompt), "in_order": in_order}
    settings |= {key: value for key, value in given.items() if value} | ({} if ceilings else {"ceilings": False})
    options = dict(options or {})
    judging = options.pop("judge", {})
    with outputs.claim(folder):
        with hosts.together() as leading:
            if leading:
                _check_apart(folder, model, source, prompt)
                report.check_folder(folder)
        submitted = systems.submitted(model, ids=not in_order)
        known = submitted.ids if submitted and not in_order else ()
        everything = references.read(source, reader, known, audio=not submitted or submitted.speaks)
        split, rows = references.chosen(everything, ids, split)
        good = [row for row in rows if isinstance(row, Row)]
        if submitted:
            if options:
                raise InputError(
                    f"{model} holds finished outputs, so it takes no options such as {next(iter(options))}"
                )
            submitted.match_in_order(rows) if in_order else submitted.match(everything)
        elif in_order:
            raise InputError("--in-order is for a folder of audio or a file of hypotheses")

        language = languages.code(good[0].language) if good and good[0].language else ""
        normalising = normalisers.normaliser(normaliser, language)
        names = metrics.replace(",", " ").split() if isinstance(metrics, str) else metrics
        chosen = {name: metric(name, normaliser, language) for name in names}
        system = submitted or _scorers().load_system(model, options, trust)
        chosen = chosen or {name: metric(name, normaliser, language) for name in system.metrics}
        if any(each.needs == "voice" for each in chosen.values()):
            prompt = prompt or options.get("voice")
        _check_metrics(chosen, system, good, prompted=bool(prompt))
        listener = None
        if system.speaks and not all(each.on_audio for each in chosen.values()):
            listener, settings["judge"] = _scorers().Judge(judge, judging, trust, good, system.language), str(judge)
        elif judging:
            raise InputError("no judge listens in this evaluation, so it takes no judge options")

        cache, board = Cache(folder), Scoreboard({name: each.score for name, each in chosen.items()})
        measurer = Measurer(
            system=system,
            metrics=chosen,
            normaliser=normalising,
            judge=listener,
            prompt=_prompts(prompt, good, cache),
            ceilings=ceilings,
            cache=cache,
        )
        _record(board, rows, measurer)
        if hosts.index():
            return None

        summary: dict[str, Any] = {"format": report.FORMAT, "model": str(model), "source": str(source), "split": split}
        summary |= board.summary()
        summary["fingerprints"] |= system.fingerprints
        summary |= {
            "missing": [row["id"] for row in summary["failed"] if row["reason"] == systems.MISSING],
            "surplus": submitted.surplus if submitted else [],
            "metrics": {name: _described(each) for name, each in chosen.items()},
            "normaliser": normalising.name,
            "judge": listener and listener.description,
            "decoding": dict(system.decoding),
            "seed": system.decoding.get("seed"),
            "settings": settings,
            "revisions": resources.revisions(model, system.recipe, *([judge] if listener else [])),
            "versions": environment.versions(),
        }
        _warn(summary, system.name)
        unfiled = {row.id: row.audio for row in good if isinstance(row.audio, Audio) and row.audio is not NO_AUDIO}
        page = report.write_evaluation(folder, summary, board, unfiled)
        cache.tidy()
        return summary | {"page": str(page)}


def _scorers() -> Any:
    """Scoring a file of hypotheses does without JAX, which is slow to import."""
    from sonax.runs import scorers

    return scorers


def _record(board: Scoreboard, rows: Rows, measurer: Measurer) -> None:
    """Each host measures its share of a group of rows, and the first one records them all, in order."""
    group = _TEXTS
    if measurer.system.speaks or measurer.system.listens:
        import jax

        group = _CLIPS_A_DEVICE * jax.device_count()
    with progress.bar("Scoring", len(rows), shown=not hosts.index()) as advance:
        for start in range(0, len(rows), group):
            shares = hosts.collect(measurer(rows[start : start + group][hosts.index() :: hosts.count()]))
            with hosts.together():
                for line in filter(None, itertools.chain(*itertools.zip_longest(*shares))):
                    board.record(line)
            advance(min(group, len(rows) - start))


def _prompts(prompt: Any, rows: list[Row], cache: Cache) -> Callable[[Row], Audio | None]:
    """From one clip, from several of one voice, or from a folder with a clip for each row."""
    if not prompt:
        return lambda _: None
    if isinstance(prompt, list | tuple | Audio) or not files.path(prompt).is_dir():
        clips = [clip if isinstance(clip, Audio) else read_audio(clip) for clip in _several(prompt)]
        joined = Audio(np.concatenate([clip.resample(clips[0].rate).samples for clip in clips]), clips[0].rate)
        return lambda _: joined
    if not (folder := systems.Recordings(files.path(prompt))).ids:
        raise InputError(f"{prompt} holds no audio files")
    folder.match(rows)

    def of_row(row: Row) -> Audio | None:
        (take,) = folder.takes([Clip(row)], [None], cache)
        if take.failure:
            cause = "there is none" if take.failure == systems.MISSING else take.failure
            raise InputError(f"{row.origin}: cannot read the prompt for {row.id!r} from {prompt}: {cause}")
        return take.audio

    return of_row


def _several(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _check_apart(folder: Path, *inputs: PathLike | None) -> None:
    def whole(name: PathLike) -> Path:
        return Path(str(name)) if files.in_bucket(name) else files.path(name).resolve()

    for name in filter(None, inputs):
        if whole(name).is_relative_to(whole(folder) / AUDIO):
            raise InputError(f"{name} would be replaced by this evaluation; choose another --out")


def _check_metrics(chosen: Mapping[str, Metric], system: System, rows: list[Row], *, prompted: bool) -> None:
    recorded = not rows or any(row.audio is not NO_AUDIO for row in rows)
    if prompted and not system.speaks:
        raise InputError(
            "--prompt is a voice's clip, and this model makes no audio; Whisper's text goes in prompt=TEXT"
        )
    for name, each in chosen.items():
        if each.on_audio and not system.speaks:
            raise InputError(f"{name} scores audio, and this model makes none")
        if each.needs and not (recorded or (prompted and each.needs == "voice")):
            other = ", or a clip of the voice as --prompt" if each.needs == "voice" else ""
            raise InputError(f"{name} needs audio to compare with; give a corpus with recordings{other}")


def _described(metric: Metric) -> dict[str, Any]:
    return {key: getattr(metric, key) for key in ("label", "signature", "higher_is_better", "on_audio", "needs")}


def _warn(summary: Mapping[str, Any], system: str) -> None:
    failed = [row["id"] for row in summary["failed"] if row["reason"] != systems.MISSING]
    notes = {
        "Missing from the system's outputs, and counted against it": summary["missing"],
        "Failed, and counted against the system": failed,
        "Surplus outputs, which fit no row and are not scored": summary["surplus"],
        "Rejected rows, which are not scored": [row["id"] for row in summary["rejected"]],
        "Metrics that could score no row": [
            n for n in summary["metrics"] if n not in summary["systems"].get(system, ())
        ],
    }
    for note, names in notes.items():
        if names:
            progress.log.warning(f"{note}: {listed(names)}.")
