"""The names that manifests give their fields, and the one way that fields become a `Row`."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sonax.corpus.readers.paths import stem_of
from sonax.corpus.readers.splits import split_in
from sonax.corpus.rows import AudioRef, Rejected, Row
from sonax.errors import InputError

Item = Row | Rejected
Record = tuple[str, dict[str, Any]]  # a row's origin and fields

NAMES = {  # field: its spellings, the preferred first
    "id": ("id", "utt_id", "utterance_id"),
    "audio": (
        *("audio_filepath", "audio", "file_name", "audio_path", "audio_file", "wav_filename", "wav_path"),
        *("wav", "path", "file_path", "filepath", "filename", "file", "src"),
    ),
    "text": (
        *("tgt_text", "trg", "text", "transcription", "transcript", "sentence", "caption"),
        *("text_original", "original_text", "raw_text", "translation"),
    ),
    "normalized": ("normalized_text", "text_normalized", "normalized_transcription"),
    "start": ("offset", "start", "start_time", "begin", "begin_time"),
    "end": ("end", "end_time", "stop", "stop_time"),
    "duration": ("duration", "seconds"),
    "frames": ("n_frames",),
    "speaker": ("speaker", "speaker_id", "speaker_name", "client_id"),
    "language": ("tgt_lang", "target_lang", "language", "lang", "locale"),
    "source_text": ("src_text", "source_text"),
    "source_language": ("src_lang", "source_lang", "source_language"),
    "tags": ("tags",),
    "split": ("split",),
}
TIMES = ("start", "end", "duration")
NUMBER = re.compile(r"[0-9][0-9.,:]*")

_TRANSLATIONS = ("tgt_text", "trg", "translation")
_LABELS = ("id", "speaker", "language", "source_text", "source_language", "tags")
_MAX_SECONDS = 1e7
_INFINITIES = (float("inf"), float("-inf"))


def plain(name: str) -> str:
    """A column's name, without case, spacing or a unit that goes without saying.

    >>> plain(" Audio Filepath"), plain("startTime"), plain("End (s)")
    ('audio_filepath', 'start_time', 'end')
    """
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower())
    return re.sub(r"_(s|secs?|seconds)$", "", "_".join(words))


@functools.lru_cache(256)
def columns(names: tuple[str, ...]) -> dict[str, int]:
    """Where each known field stands among column or key names.

    >>> columns(("Notes", " Audio Filepath", "TEXT"))
    {'audio': 1, 'text': 2}
    """
    given = list(map(plain, names))
    found = {field: [name for name in spellings if name in given] for field, spellings in NAMES.items()}
    if found["text"][:1] == ["sentence"] and "translation" in given:  # CoVoST
        found |= {"text": ["translation"], "source_text": ["sentence"]}
    if found["text"][:1] and found["text"][0] in _TRANSLATIONS:  # A normalized text would be the source's.
        found["normalized"] = []
    found["text"] = found["text"] or found["normalized"]
    return {field: given.index(spellings[0]) for field, spellings in found.items() if spellings}


def of_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """The known fields of a JSON object or a table's row, by their names in `NAMES`."""
    values = list(record.values())
    found = {field: values[index] for field, index in columns(tuple(record)).items()}
    if isinstance(found.get("audio"), dict):
        found["audio"] = found["audio"].get("path")
    if isinstance(found.get("tags"), list):
        found["tags"] = ", ".join(map(str, found["tags"]))
    return found


def of_clip(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Less any times. Stored with a clip, they say where it was cut from, and must not cut it again."""
    return {name: value for name, value in fields.items() if name not in ("start", "end")}


def describe(names: Sequence[str], found: Mapping[str, int]) -> str:
    """Says which column each field comes from, and which columns are not used."""
    taken = ", ".join(f"{field.replace('_', ' ')} from {names[index]!r}" for field, index in found.items())
    ignored = ", ".join(repr(name) for index, name in enumerate(names) if name and index not in found.values())
    return taken + (f"; ignoring {ignored:.300}" if ignored else "")


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def make_row(origin: str, fields: Mapping[str, Any], locate: Callable[[str], str], **where: Any) -> Item:
    """Checks fields, named as in `NAMES`. `where` holds any `channel` or `byte_range` of the audio.

    A `duration` cuts the audio only beside a `start`; alone, it is a claim about the whole file. A normalized
    text wins over the one as written.
    """
    try:
        path, text = _string(fields, "audio"), _string(fields, "normalized") or _string(fields, "text")
        if not path:
            raise InputError("no audio path")
        if not text:
            raise InputError("empty transcript")
        start, end, duration = (_seconds(fields, name) for name in TIMES)
        if start is None and (end is not None or (duration is not None and "start" in fields)):
            raise InputError("the segment has no start; write 0 for the beginning of the recording")
        if start is not None and end is not None:
            duration = end - start
        if start is not None and duration is not None and duration <= 0:
            raise InputError(f"the segment starts at {start:g} s and ends at {start + duration:g} s")
        audio = AudioRef(locate(path), start, None if start is None else duration, **where)
        labels = {name: _string(fields, name) for name in _LABELS}
        return Row(text=text, origin=origin, audio=audio, seconds=duration, split=_split(fields), **labels)
    except InputError as error:
        return reject(origin, fields, error)


def reject(origin: str, fields: Mapping[str, Any], reason: str | Exception) -> Rejected:
    """A rejection, named after the row's id or else its audio file, and safe to print."""
    name = str(fields.get("id") or stem_of(str(fields.get("audio") or "")))
    parts = name, origin, str(reason), split_in(str(fields.get("split", "")))
    return Rejected(*(part.encode(errors="replace").decode() for part in parts))


def _string(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return ""
    if name != "text" and isinstance(value, float) and value.is_integer():  # and 7.0 for 7 in that column
        value = int(value)
    if type(value) not in (str, int, float) or value in _INFINITIES:
        raise InputError(f"{name} must be text, not {value!r:.60}")
    text = str(value)
    if not text.isprintable() and re.search("[\0\ud800-\udfff]", text):
        raise InputError(f"{name} holds a NUL or invalid Unicode: {text!r:.60}")
    return text.strip()


def _seconds(fields: Mapping[str, Any], name: str) -> float | None:
    value: Any = fields.get(name)
    if is_blank(value):
        return None
    try:
        if not isinstance(value, bool) and 0 <= float(value) < _MAX_SECONDS:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be a number of seconds such as 1.5, not {value!r:.60}")


def _split(fields: Mapping[str, Any]) -> str:
    name = _string(fields, "split")
    split = name and split_in(name)
    if name and not split:
        raise InputError(f"split must be train, dev or test, not {name!r:.60}")
    return split
