"""lhotse manifests: cuts, Shar, or supervisions beside their recordings. Each supervision is a row."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from sonax import archives
from sonax.archives.base import member_name
from sonax.config import parse
from sonax.corpus.readers import jsonl, lines
from sonax.corpus.readers.fields import Item, columns, make_row, reject
from sonax.corpus.readers.paths import COMMAND_REFUSAL, Locator
from sonax.corpus.rows import AudioRef, Row
from sonax.errors import InputError

_LENIENT = ConfigDict(extra="ignore")
_SHAR = re.compile(r"cuts(\.\d+)?\.jsonl(\.gz)?")


@dataclass(frozen=True, slots=True, config=_LENIENT)
class _Source:
    type: str
    channels: list[int]
    source: str


@dataclass(frozen=True, slots=True, config=_LENIENT)
class _Recording:
    id: str
    sources: list[_Source]
    transforms: list[dict[str, Any]] | None = None
    duration: float | None = None


@dataclass(frozen=True, slots=True, config=_LENIENT)
class _Supervision:
    id: str
    recording_id: str
    start: float
    duration: float
    channel: int | list[int] = 0
    text: str | None = None
    speaker: str | int | None = None
    language: str | None = None
    custom: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True, config=_LENIENT)
class _Cut:
    start: float
    supervisions: list[_Supervision]
    recording: _Recording
    id: str | int = ""


def find(files: list[Path]) -> list[Path]:
    """Cuts if there are any, since they repeat the supervisions; else supervisions; else recordings."""
    kinds = {path: _kind(path) for path in files if lines.suffix(path) in (".jsonl", ".json")}
    for wanted in "cuts", "supervisions", "recordings":
        if found := [path for path, kind in kinds.items() if kind == wanted]:
            return found
    return []


def find_shar(entries: list[Path]) -> list[Path]:
    cuts = [path for path in entries if _SHAR.fullmatch(path.name)]
    return cuts if cuts and re.search(r'"type":\s*"shar"', lines.head(cuts[0])) else []


def describe(path: Path) -> str:
    kind = _kind(path) or "recordings"
    return kind if kind == "cuts" else f"{kind}, with {_partner(path).name}"


def read(path: Path) -> Iterator[Item]:
    if (kind := _kind(path)) == "cuts":
        return _read_cuts(path)
    supervisions, recordings = (path, _partner(path)) if kind == "supervisions" else (_partner(path), path)
    return _read_supervisions(supervisions, recordings)


def _kind(path: Path) -> str | None:
    keys = set(jsonl.keys(path))
    if "supervisions" in keys:
        return "cuts"
    if {"sources", "sampling_rate"} <= keys:
        return "recordings"
    return "supervisions" if "recording_id" in keys and "audio" not in columns(tuple(keys)) else None


def _partner(path: Path) -> Path:
    kind, other = ("supervisions", "recordings") if _kind(path) == "supervisions" else ("recordings", "supervisions")
    partner = path.with_name(path.name.replace(kind, other))
    if partner == path or not archives.is_file(partner):
        raise InputError(f"{path}: lhotse {kind} need their {other} beside them, in a file named alike")
    return partner


def _parse[T](kind: type[T], record: dict[str, Any] | InputError) -> T:
    if isinstance(record, InputError):
        raise record
    return parse(kind, record)


def _read_cuts(path: Path) -> Iterator[Item]:
    locate, in_shar = Locator(path), _shar_locator(path)
    for origin, record in lines.objects(path):
        try:
            if isinstance(record, dict) and "tracks" in record:
                raise InputError("mixed cuts are not read; save their audio with lhotse first")
            cut = _parse(_Cut, record)
            if not cut.supervisions:
                raise InputError("no transcript: the cut has no supervisions")
        except InputError as error:
            yield reject(origin, record if isinstance(record, dict) else {}, error)
        else:
            if any(source.type == "shar" for source in cut.recording.sources):
                yield from (_shar_row(origin, each, cut, in_shar) for each in cut.supervisions)
            else:
                yield from (_row(origin, each, cut.recording, locate, cut.start) for each in cut.supervisions)


def _shar_locator(cuts: Path) -> Callable[[str], str]:
    """From a cut's id to its audio, which is in the tar that is numbered as the cuts are."""
    tar = cuts.absolute().with_name(re.sub(r"cuts(.*?)\.jsonl?(\.gz)?$", r"recording\1.tar", cuts.name))

    @functools.cache
    def members() -> dict[str, str]:
        if not archives.is_archive(tar):
            raise InputError(f"no such file: {tar}")
        names = (name for name in archives.index(tar).members if not name.endswith((".json", ".nodata", ".nometa")))
        return {name.rpartition(".")[0]: name for name in names}

    def locate(cut: str) -> str:
        if (name := members().get(member_name(cut))) is None:
            raise InputError(f"no such file: {tar} holds no audio for the cut {cut}")
        return f"{tar}/{name}"

    return locate


def _shar_row(origin: str, supervision: _Supervision, cut: _Cut, locate: Callable[[str], str]) -> Item:
    """Shar stores just the audio of each cut, so most rows are a whole file."""
    sources = [_Source("file", source.channels, str(cut.id)) for source in cut.recording.sources]
    row = _row(origin, supervision, _Recording(cut.recording.id, sources), locate)
    is_whole = not supervision.start and supervision.duration == cut.recording.duration
    if is_whole and isinstance(row, Row) and isinstance(row.audio, AudioRef):
        row.audio = AudioRef(row.audio.path, channel=row.audio.channel)
    return row


def _read_supervisions(path: Path, recordings_path: Path) -> Iterator[Item]:
    locate = Locator(recordings_path)
    recordings = {}
    for origin, record in lines.objects(recordings_path):
        try:
            recording = _parse(_Recording, record)
            recordings[recording.id] = recording
        except InputError as error:
            yield reject(origin, record if isinstance(record, dict) else {}, error)
    for origin, record in lines.objects(path):
        try:
            supervision = _parse(_Supervision, record)
            if supervision.recording_id not in recordings:
                raise InputError(f"recording {supervision.recording_id} is not in {recordings_path.name}")
        except InputError as error:
            yield reject(origin, record if isinstance(record, dict) else {}, error)
        else:
            yield _row(origin, supervision, recordings[supervision.recording_id], locate)


def _row(
    origin: str, supervision: _Supervision, recording: _Recording, locate: Callable[[str], str], at: float = 0
) -> Item:
    fields = {name: getattr(supervision, name) for name in ("id", "text", "speaker", "language", "duration")}
    if not supervision.text and isinstance(texts := (supervision.custom or {}).get("texts"), list) and texts:
        fields["text"] = texts[0]  # Libriheavy has the book's text, and then what a recogniser heard
    channels = supervision.channel if isinstance(supervision.channel, list) else [supervision.channel]
    source = next((s for s in recording.sources if channels == s.channels or _holds(s, channels)), None)
    if source is None:
        return reject(origin, fields, f"channels {channels} are not one, or all, of a source of {recording.id}")
    if source.type == "command":
        return reject(origin, fields, f"{COMMAND_REFUSAL}: {source.source}")
    if source.type != "file":
        return reject(origin, fields, f"the audio source has type {source.type!r}; only files are read")
    if any(transform.get("name") != "Resample" for transform in recording.transforms or ()):
        return reject(origin, fields, "the recording has transforms; save its audio with lhotse first")
    channel = None if channels == source.channels else source.channels.index(channels[0])
    fields |= {"audio": source.source, "start": at + supervision.start}
    return make_row(origin, fields, locate, channel=channel)


def _holds(source: _Source, channels: list[int]) -> bool:
    return len(channels) == 1 and channels[0] in source.channels
