"""`sonax.prepare`: corpora to a prepared folder and its report."""

import contextlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonax import config as recipes
from sonax import corpus, files, hosts, outputs, parts, resources, tasks
from sonax.audio.features import FeatureConfig, extract
from sonax.corpus import catalogue, checks, report, sketch, store
from sonax.corpus.prepare import made_of, shard_count, shard_notes, write_shards
from sonax.corpus.shards import Shard, remove_leftovers, shard_paths
from sonax.corpus.survey import DataConfig, Survey
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.pipeline.windows import split_batches, window_shards
from sonax.progress import log
from sonax.runs.request import read_request
from sonax.tasks.base import Preprocessor, Task

Sources = PathLike | Sequence[PathLike]

_REQUEST = "request.json"
_REPORTS = ("report.json", "report.html")
_LISTED = 20
_PICTURED = 4
_COMPARED = 16
_SPELLED = ("characters", "phonemes")
_METHOD = 2  # raise it when the same rows and recipe come to give other shards


def prepare(
    config: PathLike,
    source: Sources,
    out: PathLike,
    overrides: recipes.Overrides = (),
    *,
    dev: Sources = (),
    part: tuple[int, int] | None = None,
) -> Path:
    """Prepares one or more corpora for a recipe. Run again, it redoes only what is missing or has changed.

    With `part=(i, n)`, it is the i-th of n separate jobs, counted from 0. The last one to end finishes the folder.
    """
    return prepare_recipe(recipes.merge(*read_request(config, overrides)), source, files.path(out), dev, part)


def prepare_recipe(
    recipe: recipes.Tree, source: Sources, folder: Path, dev: Sources = (), part: tuple[int, int] | None = None
) -> Path:
    if part and not 0 <= part[0] < part[1]:
        raise InputError(f"there is no part {part[0]} of {part[1]}; parts are counted from 0")
    hosts.connect()
    if part and hosts.count() > 1:
        raise InputError("a job's hosts share the work by themselves, so it takes no part")
    task, survey, recipe = _request(recipe, source, dev, folder)
    if part and not _write_part(task, survey, recipe, folder, part):
        log.info(f"Part {part[0]} is done. The last part to end finishes {folder}.")
        return folder
    with contextlib.suppress(*[outputs.BusyError] * bool(part)), outputs.claim(folder):  # another part may be at it
        with hosts.together() as leading:
            if leading:
                _record_request(folder, recipe, survey)
        preprocessor = task.preprocessor(survey, folder)
        made = _made(recipe, preprocessor)
        if hosts.gather(not hosts.index() and _is_done(folder, survey, made))[0]:
            if not hosts.index():
                catalogue.write_catalogue(folder, store.read_index(folder))
            log.info(f"Nothing has changed. Report: {folder / 'report.html'}")
            return folder
        with hosts.together() as leading:
            if leading:
                (folder / store.INDEX).unlink(missing_ok=True)
        with hosts.together():
            if not part:
                share = hosts.index(), hosts.count()
                write_shards(survey, folder, preprocessor.encode, _settings(made), share, sketched=_is_checked(recipe))
        with hosts.together() as leading:
            if leading:
                _finish(task, survey, folder, preprocessor, made)
    return folder


def _write_part(task: Task, survey: Survey, recipe: recipes.Tree, folder: Path, part: tuple[int, int]) -> bool:
    """Needs no lock, since no two parts write the same shard. Returns whether all the shards are now there."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; the output needs a folder")
    try:
        _record_request(folder, recipe, survey)
    except InputError:  # another part's request may have appeared in a folder that had none a moment before
        _record_request(folder, recipe, survey)
    preprocessor = task.preprocessor(survey, folder)
    settings, shards = _settings(_made(recipe, preprocessor)), shard_count(survey)
    write_shards(survey, folder, preprocessor.encode, settings, part, sketched=_is_checked(recipe))
    return len(shard_paths(folder)) >= shards and made_of(survey, folder, shards, settings)


def _made(recipe: recipes.Tree, preprocessor: Preprocessor) -> recipes.Tree:
    fingerprints = {name: tokenizer.fingerprint for name, tokenizer in preprocessor.tokenizers.items()}
    return {"recipe": recipe, "tokenizers": fingerprints, "facts": preprocessor.metadata | {"method": _METHOD}}


def _finish(task: Task, survey: Survey, folder: Path, preprocessor: Preprocessor, made: recipes.Tree) -> None:
    _list_rejected(folder, shards := shard_count(survey), survey)
    for name, tokenizer in preprocessor.tokenizers.items():
        tokenizer.save(folder / name)
    for stale in _REPORTS:
        (folder / stale).unlink(missing_ok=True)
    remove_leftovers(folder / sketch.FOLDER, shards)
    checked = checks.check(folder, shards) if _is_checked(made["recipe"]) else {}
    left_out = checks.left_out(checked, drop=task.config.data.mismatched == "drop")
    store.write_index(folder, shards, **made, left_out=left_out, revisions=resources.revisions(made["recipe"]))
    _report(task, survey, folder, shards, checked)


def _record_request(folder: Path, recipe: recipes.Tree, survey: Survey) -> None:
    _check_request(folder, recipe, survey)
    request = {"sources": survey.names, "recipe": recipe}
    with contextlib.suppress(FileNotFoundError, ValueError):
        if json.loads((folder / _REQUEST).read_bytes()) == json.loads(json.dumps(request)):
            return
    files.write_json(folder / _REQUEST, request)


def is_current(recipe: recipes.Tree, source: PathLike, folder: Path) -> bool:
    """Whether `folder` is finished and holds `source` as it now is. Other settings are refused. It writes nothing."""
    _, survey, recipe = _request(recipe, source, (), folder)
    _check_request(folder, recipe)
    return _holds(folder, survey)


def _request(recipe: recipes.Tree, source: Sources, dev: Sources, folder: Path) -> tuple[Task, Survey, recipes.Tree]:
    """The task, its rows, and the sections of its recipe that preparing settles."""
    task = tasks.task_for(recipe)
    survey = Survey(files.several(source), files.several(dev), task.config.data)
    settled = {name: task.recipe[name] for name in ("task", *task.PREPARED)}
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        if "mismatched" not in json.loads((folder / _REQUEST).read_bytes())["recipe"]["data"]:
            del settled["data"]["mismatched"]  # a folder from before the checks stays as its runs know it
    return task, survey, settled


def _is_checked(recipe: recipes.Tree) -> bool:
    return recipes.values_at(recipe, ["data.mismatched"])[0] in ("drop", "keep")


def _as_for_shards(recipe: recipes.Tree) -> recipes.Tree:
    """Shards are the same whether mismatched rows are dropped or kept."""
    return recipes.merge(recipe, {"data": {"mismatched": "drop"}}) if _is_checked(recipe) else recipe


def _check_request(folder: Path, recipe: recipes.Tree, survey: Survey | None = None) -> None:
    """Refuses a folder that is someone else's, or whose shards are of other settings or of another corpus."""
    try:
        stored = json.loads((folder / _REQUEST).read_bytes())
        defaults = {"data": recipes.plain(DataConfig())}  # for missing keys
        asked, now = (_as_for_shards(recipes.merge(defaults, side)) for side in (stored["recipe"], recipe))
        sources, changes = stored["sources"], recipes.differences(asked, now)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return outputs.check_empty(folder, "prepared data needs a folder of its own")
    store.read_index(folder)  # refuses a newer format
    if any(map(_labels, shards := shard_paths(folder))):
        if survey and not changes and sources != survey.names and not _has_moved(shards, survey):
            changes["sources"] = (sources, survey.names)
        if changes:
            raise InputError(f"{folder} holds other data ({recipes.describe(changes)}); choose another --out")
        if survey and not any(
            isinstance(clip, corpus.Clip) for clip in corpus.load(survey.rows(None), survey.max_seconds)
        ):
            raise InputError(f"no row can be read now, so {folder} stays as it is; `sonax inspect` gives every cause")
    return None


def _labels(shard: Path) -> list[store.Label]:
    with contextlib.suppress(InputError):  # a damaged shard is made again
        return Shard(shard).labels()
    return []


def _has_moved(shards: list[Path], survey: Survey) -> bool:
    """Whether the survey has every stored row. Some are timed, since another speaker may read the same prompts."""
    seconds = {(label.id, label.text): label.seconds for shard in shards for label in _labels(shard)}
    if seconds.keys() - {(row.id, row.text) for row in survey.rows(None)}:
        return False
    stored = (row for row in survey.rows(None) if (row.id, row.text) in seconds)
    return all(
        isinstance(clip, corpus.Clip) and abs(clip.seconds - seconds[clip.row.id, clip.row.text]) < 0.01
        for clip in corpus.load(itertools.islice(stored, _COMPARED), survey.max_seconds)
    )


def _settings(made: recipes.Tree) -> str:
    return json.dumps([_as_for_shards(made["recipe"]), made["tokenizers"], made["facts"]])


def _holds(folder: Path, survey: Survey) -> bool:
    index = store.read_index(folder)
    return bool(index) and made_of(survey, folder, index["shards"], _settings(index))


def _is_done(folder: Path, survey: Survey, made: recipes.Tree) -> bool:
    """A finished folder stays as it is, so that its runs can resume, unless a rejected row deserves another try."""
    if not (index := store.read_index(folder)):
        return False
    # A table of letters or phonemes that is made from the same rows differs only if another release read them.
    text = made["recipe"].get("text", {})
    kept = {"text": index["tokenizers"].get("text")} if text.get("kind") in _SPELLED and not text["vocab"] else {}
    same = index["tokenizers"] == made["tokenizers"] | kept and index["facts"].get("codes") == made["facts"].get(
        "codes"
    )
    same &= len({recipes.values_at(side, ["recipe.data.mismatched"])[0] for side in (index, made)}) == 1
    whole = all((folder / name).exists() for name in (*_REPORTS, *made["tokenizers"]))
    return same and whole and _holds(folder, survey) and not any(shard_notes(folder, index["shards"], "rejected"))


def _list_rejected(folder: Path, shards: int, survey: Survey) -> None:
    count = 0
    for count, rejected in enumerate(shard_notes(folder, shards, "rejected"), start=1):
        if count <= _LISTED:
            log.warning(f"Rejected {corpus.Rejected(**rejected)}")
    if count == survey.size:
        last = f" (the last is {corpus.Rejected(**rejected)})" if count else ""
        raise InputError(f"none of the {survey.size} rows can be used{last}; `sonax inspect` lists them all")
    if count:
        log.warning(f"{count} of {survey.size} rows were rejected; the report lists them all.")


def _report(task: Task, survey: Survey, folder: Path, shards: int, checked: recipes.Tree) -> None:
    samples = []
    for clip in itertools.islice(corpus.load(survey.rows(None, most=2 * _PICTURED), survey.max_seconds), _PICTURED):
        if isinstance(clip, corpus.Clip) and clip.seconds > 0.05:
            picture = clip.features
            if clip.audio is not None:
                (picture,) = extract(FeatureConfig(), [clip.audio.resample(FeatureConfig.rate).samples])
            samples.append((f"{clip.row.id}: {clip.row.text}", np.asarray(picture), clip.audio))
    found = report.write_report(
        folder,
        shard_notes(folder, shards, "facts"),
        (corpus.Rejected(**rejected) for rejected in shard_notes(folder, shards, "rejected")),
        samples,
        _planned(task, folder),
        lambda wanted: corpus.load((row for row in survey.rows(None) if wanted(row)), survey.max_seconds),
        checked,
    )
    log.info(f"Prepared {found['clips']} clips, {60 * found['hours']:.1f} minutes. Report: {folder / 'report.html'}")


def _planned(task: Task, folder: Path) -> recipes.Tree:
    try:
        task.fit(data := store.Prepared(folder, parts.packages(recipes.values_at(task.recipe, parts.DATA_KEYS))), None)
        rows = (config := task.config.train).rows_for(1)
        shards = window_shards(data, config.window_shards, rows)
        plan = split_batches(task.batches, data, "train", shards=shards, row_multiple=rows, seed=config.seed).plan
        return {"padding_share": plan.padding_share, "shapes": plan.shapes}
    except InputError as error:
        log.info(f"The report has no batch plan: {error}")
        return {}
