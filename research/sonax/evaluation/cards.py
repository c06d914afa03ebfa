"""One utterance on a page: its systems side by side, each with a player and with its errors marked."""

import contextlib
import dataclasses
import itertools
import os
import urllib.parse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sonax import corpus, files, pages
from sonax.audio.wave import Audio
from sonax.corpus import AudioRef, Clip, Row
from sonax.evaluation import edits, metrics
from sonax.evaluation.systems import RECORDING

SHOWN, EMBEDDED, FIRST = 1000, 20, 5
"""A page shows so many utterances. It holds the audio of its first few and of the corpus's, and links to the rest."""

_SHOWN_WORDS = 300
_PLAYABLE = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".webm")


def chosen(badness: Mapping[str, float], ids: Sequence[str]) -> dict[str, bool]:
    """The ids to show, worst first, each with whether its audio goes into the page."""
    worst = sorted(ids, key=lambda id: -badness.get(id, -float("inf")))
    shown = worst[: SHOWN - FIRST if len(worst) > SHOWN else None]
    return {id: rank < EMBEDDED for rank, id in enumerate(shown)} | dict.fromkeys(ids[:FIRST], True)


def column(line: Mapping[str, Any], system: str, name: str, sound: "Player | None") -> dict[str, Any]:
    """What a card shows of one system."""
    pairs = None
    if system in line["hypotheses"]:
        said, heard = (edits.words(line["normalised"][key]) for key in ("reference", system))
        pairs = list(itertools.islice(edits.aligned(said, heard), _SHOWN_WORDS))
    own = system == next(iter(line["scores"]))
    return {
        "name": name,
        "scores": line["scores"].get(system, {}),
        "text": line["hypotheses"].get(system, ""),
        "pairs": pairs,
        "wrong": (pairs is not None and said != heard) or (own and "failed" in line),
        "note": line.get("failed") or _stopped(line.get("stop_reason")) if own else None,
        "player": sound,
    }


def card(line: Mapping[str, Any], number: int, columns: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "id": line["id"],
        "number": number,
        "speaker": line.get("speaker", ""),
        "reference": line["reference"],
        "words": len(edits.words(line["normalised"]["reference"])),
        "columns": [column for column in columns if column["player"] or column["scores"] or column["pairs"]],
    }


def systems_of(line: Mapping[str, Any]) -> list[str]:
    """A recogniser's line also has the recording, to listen to."""
    return list(dict.fromkeys([*line["scores"], RECORDING]))


Player = dict[str, str | None]  # the addresses of a sound and of its picture


def player(place: Mapping[str, Any] | Audio | None, folder: Path, page_folder: Path, *, embed: bool) -> Player | None:
    """`place` is that of a line in `folder`. Audio that has since gone gets no player."""
    if not isinstance(place, Mapping):
        return _embedded(place) if place and embed else None
    if "://" in (path := place["path"]) and not (files.in_bucket(path) and files.in_bucket(folder)):
        return None
    path = path if "://" in path or Path(path).is_absolute() else str(folder / path)
    fields: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value for name, value in place.items()}
    ref = dataclasses.replace(AudioRef(**fields), path=path)
    if embed:
        (clip,) = corpus.load([Row("", "", "", ref)])
        return _embedded(clip.audio) if isinstance(clip, Clip) and clip.audio else None
    whole = fields.keys() <= {"path", "start", "duration"} and path.lower().endswith(_PLAYABLE)
    if whole and files.in_bucket(path) == files.in_bucket(page_folder):
        with contextlib.suppress(ValueError, OSError):  # such as another drive
            if files.in_bucket(path) or Path(path).is_file():
                link = urllib.parse.quote(os.fsencode(os.path.relpath(path, str(page_folder)).replace(os.sep, "/")))
                end = f",{(ref.start or 0) + ref.duration:.3f}" if ref.duration else ""
                return {"sound": link + ("" if ref.start is None else f"#t={ref.start:.3f}{end}"), "picture": None}
    return None


def _embedded(audio: Audio) -> Player | None:
    audio = Audio(audio.samples[: pages.PLAYED_SECONDS * audio.rate], audio.rate)
    logs_TF = metrics.log_mel(audio)
    return {"sound": audio.preview_uri(), "picture": pages.spectrogram_uri(logs_TF)} if len(logs_TF) else None


def _stopped(reason: str | None) -> str | None:
    return f"stopped by: {reason}" if reason and reason != "end" else None
