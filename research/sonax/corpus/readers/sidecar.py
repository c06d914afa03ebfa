"""Audio files, each with its transcript in a text file or a JSON object of the same name."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sonax import archives
from sonax.corpus.readers import lines
from sonax.corpus.readers.fields import Item, make_row, of_clip, of_record, reject
from sonax.corpus.readers.paths import audio_among
from sonax.errors import InputError

_SUFFIXES = (".txt", ".TXT", ".lab", ".normalized.txt")
_TIMIT = re.compile(r"0 [1-9][0-9]{4,6} (?=[^0-9])")  # the first and last sample
_TIMED = re.compile(r"[0-9.]+\s+[0-9.]+\s+\S")


def key(path: Path) -> str:
    return path.name.partition(".")[0]


def count(files: list[Path]) -> int:
    """How many of these files are recordings that have a transcript among them."""
    stems = {path.name.removesuffix(suffix) for path in files for suffix in _SUFFIXES if path.name.endswith(suffix)}
    stems |= {path.stem for path in descriptions(files)}
    return sum(path.stem in stems for path in audio_among(files)) if stems else 0


def descriptions(files: list[Path]) -> list[Path]:
    """The JSON files that each describe the clip of their name, and are thus no manifests. The first one decides."""
    found = [path for path in files if path.suffix == ".json"]
    keys = set(map(key, audio_among(files))) if found else ()
    if not (found := [path for path in found if key(path) in keys]):
        return []
    try:
        fields = of_record(lines.one_object(found[0]))
    except InputError:
        return []
    is_segment = {"audio", "start"} <= fields.keys() and not archives.is_inside(found[0])
    return found if "text" in fields and not is_segment else []


def read(audio: Path) -> Iterator[Item]:
    transcript = next(filter(archives.is_file, map(audio.with_suffix, _SUFFIXES)), None)
    described = not transcript and archives.is_file(audio.with_suffix(".json"))
    yield row(audio, transcript, audio.with_suffix(".json") if described else None)


def row(audio: Path, transcript: Path | None, description: Path | None) -> Item:
    fields: dict[str, Any] = {"audio": str(audio.absolute())}
    if not (transcript or description):
        return reject(str(audio), fields, f"no transcript: {audio.stem}.txt is missing")
    origin = f"{transcript or description}:1"
    try:
        if description:
            fields = of_clip(of_record(lines.one_object(description))) | fields
        if transcript:
            fields |= _said(transcript)
        elif "text" not in fields:
            raise InputError("no transcript: the JSON has no 'text' key")
    except InputError as error:
        return reject(origin, fields, error)
    return make_row(origin, fields, str)


def _said(transcript: Path) -> dict[str, str]:
    """The lines of a transcript are joined by spaces. TIMIT's lose their sample numbers, and gain a speaker."""
    said = [line.strip() for _, line in lines.lines(transcript) if line.strip()]
    if len(said) > 1 and all(map(_TIMED.match, said)):
        raise InputError("each line starts with two times, so this is an alignment and not a transcript")
    fields = {"text": " ".join(said)}
    if samples := _TIMIT.match(fields["text"]):
        fields["text"] = fields["text"][samples.end() :]
        if re.fullmatch(r"(?i)[fm][a-z]{3}[0-9]", transcript.parent.name):
            fields["speaker"] = transcript.parent.name
    return fields
