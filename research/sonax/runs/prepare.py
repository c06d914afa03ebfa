"""`sonax.prepare`: corpora to a prepared folder and its report."""

import itertools
import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonax import config as recipes
from sonax import corpus, files, hosts, runtime, tasks
from sonax.audio.features import FeatureConfig, extract
from sonax.corpus import report, store
from sonax.corpus.prepare import shard_notes, write_shards
from sonax.corpus.survey import Survey
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.progress import log
from sonax.runs import folders
from sonax.runs.request import read_request
from sonax.tasks.base import Task

_REQUEST = "request.json"
_LISTED = 20
_PICTURED = 4


def prepare(
    config: PathLike,
    source: PathLike | Sequence[PathLike],
    out: PathLike,
    overrides: recipes.Overrides = (),
    *,
    dev: PathLike | Sequence[PathLike] = (),
) -> Path:
    """Prepares one or more corpora for a recipe. Run again, it redoes only what is missing or has changed."""
    recipe = recipes.merge(*read_request(config, overrides))
    task, folder = tasks.task_for(recipe), files.path(out)
    hosts.connect()
    runtime.use_compile_cache()
    survey = Survey(_several(source), _several(dev), task.config.data)
    request = {"sources": survey.names, "recipe": {name: task.written[name] for name in ("task", *task.PREPARED)}}

    with folders.claim(folder, _REQUEST, "prepared folder"):
        with hosts.together() as leading:
            if (folder / _REQUEST).exists():
                if changes := recipes.differences(json.loads((folder / _REQUEST).read_bytes()), request):
                    raise InputError(f"{folder} holds other data ({recipes.describe(changes)}); choose another --out")
            elif leading:
                files.write_json(folder / _REQUEST, request)
        encode, tokenizers, facts = task.preparer(survey, folder)
        fingerprints = {name: tokenizer.fingerprint for name, tokenizer in tokenizers.items()}
        with hosts.together() as leading:
            if leading:
                (folder / store.INDEX).unlink(missing_ok=True)
        settings = json.dumps([request["recipe"], fingerprints, facts])
        with hosts.together():
            shards = write_shards(survey, folder, encode, settings=settings, max_seconds=task.config.data.max_seconds)
        with hosts.together() as leading:
            if leading:
                _list_rejected(folder, shards, survey)
                for name, tokenizer in tokenizers.items():
                    tokenizer.save(folder / name)
                store.write_index(folder, shards, recipe=request["recipe"], tokenizers=fingerprints, facts=facts)
                _report(task, survey, folder, shards)
    return folder


def _several(sources: PathLike | Sequence[PathLike]) -> list[PathLike]:
    return [sources] if isinstance(sources, str | os.PathLike) else list(sources)


def _list_rejected(folder: Path, shards: int, survey: Survey) -> None:
    count = 0
    for count, rejected in enumerate(shard_notes(folder, shards, "rejected"), start=1):
        if count <= _LISTED:
            log.warning(f"Rejected {corpus.Rejected(**rejected)}")
    if count == survey.size:
        raise InputError(f"none of the {survey.size} rows can be used; `sonax inspect` gives every cause")
    if count:
        log.warning(f"{count} of {survey.size} rows were rejected; the report lists them all.")


def _report(task: Task, survey: Survey, folder: Path, shards: int) -> None:
    samples = []
    for clip in itertools.islice(corpus.load(survey.rows(None, most=2 * _PICTURED)), _PICTURED):
        if isinstance(clip, corpus.Clip) and 0.05 < clip.seconds <= task.config.data.max_seconds:
            picture = clip.features
            if clip.audio is not None:
                (picture,) = extract(FeatureConfig(), [clip.audio.resample(FeatureConfig.rate).samples])
            samples.append((f"{clip.row.id}: {clip.row.text}", np.asarray(picture)))
    found = report.write_report(
        folder,
        shard_notes(folder, shards, "facts"),
        (corpus.Rejected(**rejected) for rejected in shard_notes(folder, shards, "rejected")),
        samples,
        _planned(task, store.Prepared(folder)),
    )
    log.info(f"Prepared {found['clips']} clips, {60 * found['hours']:.1f} minutes. Report: {folder / 'report.html'}")


def _planned(task: Task, data: store.Prepared) -> recipes.Tree:
    try:
        plan = task.feed(
            task.untrained(data), data, data.split("train"), train=True, row_multiple=task.config.train.rows_for(1)
        ).plan
    except InputError as error:
        log.info(f"The report has no batch plan: {error}")
        return {}
    return {"padding_share": plan.padding_share, "shapes": plan.shapes}
