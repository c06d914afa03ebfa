"""The names that manifests give their fields, and the one way that fields become a `Row`."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

from sonax.corpus.readers.paths import stem_of
from sonax.corpus.rows import AudioRef, Rejected, Row
from sonax.errors import InputError

Item = Row | Rejected

NAMES = {  # field: its spellings, the preferred first
    "id": ("id", "utt_id", "utterance_id"),
    "audio": (
        *("audio_filepath", "audio", "file_name", "audio_path", "audio_file", "wav_filename", "wav_path"),
        *("wav", "path", "file_path", "filepath", "filename", "file", "src"),
    ),
    "text": ("tgt_text", "trg", "text", "transcription", "transcript", "sentence", "caption"),
    "normalized": ("normalized_text", "text_normalized", "normalized_transcription"),
    "start": ("offset", "start", "start_time"),
    "end": ("end", "end_time"),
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

_LABELS = ("id", "speaker", "language", "source_text", "source_language", "tags")
_MAX_SECONDS = 1e7
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "tst", "eval"), "test"),
}


@functools.lru_cache(256)
def columns(names: tuple[str, ...]) -> dict[str, int]:
    """Where each known field stands among column or key names, whatever their case and spacing.

    >>> columns(("Notes", " Audio Filepath", "TEXT"))
    {'audio': 1, 'text': 2}
    """
    plain = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in names]
    found = {field: [name for name in spellings if name in plain] for field, spellings in NAMES.items()}
    return {field: plain.index(spellings[0]) for field, spellings in found.items() if spellings}


def split_in(name: str) -> str:
    """The split that a name or relative path speaks of, if any; its last such word decides.

    >>> split_in("dev-clean/84"), split_in("manifests/valid_st.tsv"), split_in("validated.tsv")
    ('dev', 'dev', '')
    """
    words = re.findall(r"[^\W\d_]+", name.lower())
    return next((_SPLITS[word] for word in reversed(words) if word in _SPLITS), "")


def make_row(origin: str, fields: Mapping[str, Any], locate: Callable[[str], str], **where: Any) -> Item:
    """Checks fields, named as in `NAMES`. `where` holds any `channel` or `byte_range` of the audio.

    A `duration` cuts the audio only beside a `start`; alone, it is a claim about the whole file.
    """
    try:
        path, text = _string(fields, "audio"), _string(fields, "text")
        if not path:
            raise InputError("no audio path")
        if not text:
            raise InputError("empty transcript")
        start, end, duration = (_seconds(fields, name) for name in TIMES)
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
    return Rejected(*(part.encode(errors="replace").decode() for part in (name, origin, str(reason))))


def _string(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    if value is None:
        return ""
    if type(value) not in (str, int, float):
        raise InputError(f"{name} must be text, not {value!r:.60}")
    text = str(value)
    if not text.isprintable() and re.search("[\0\ud800-\udfff]", text):
        raise InputError(f"{name} holds a NUL or invalid Unicode: {text!r:.60}")
    return text.strip()


def _seconds(fields: Mapping[str, Any], name: str) -> float | None:
    value = fields.get(name)
    if value is None or value == "":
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
