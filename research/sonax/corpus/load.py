"""From rows to their audio or stored features."""

import collections
import functools
import io
import math
import os
import shutil
import tempfile
import tokenize
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from sonax import threads
from sonax.audio.io import Recording, TooLongError, decode_audio, naming, open_file, read_audio, read_seconds
from sonax.audio.wave import Audio
from sonax.corpus.readers import read
from sonax.corpus.report import seconds_off
from sonax.corpus.rows import AudioRef, Clip, Reader, Rejected, Row
from sonax.errors import InputError
from sonax.files import PathLike

MAX_SLICE_BYTES = 1 << 30

_THREADS = min(16, os.cpu_count() or 1)
_LOOK_AHEAD = 4 * _THREADS
_OPEN_RECORDINGS = 192
_SPOOL_BYTES = 32 << 30
_AUDIO_MAGIC = (b"RIFF", b"fLaC", b"OggS")


def load(items: Iterable[Row | Rejected], max_seconds: float = math.inf, ahead: int = 0) -> Iterator[Clip | Rejected]:
    """Decodes rows on a few threads, in order, and a few rows or so many `ahead`.

    A bad file costs only its row. A row that lasts over `max_seconds` is rejected without being decoded to its end.
    """
    return _mapped(functools.partial(_load, max_seconds=max_seconds), items, ahead)


def inspect(source: PathLike, reader: str | Reader = "") -> Iterator[dict[str, Any]]:
    """Each row's id, text, speaker and true seconds; or its id and, under `rejected`, origin and cause.

    A row whose manifest gives a wrong duration also has that, as `stated_seconds`.
    """
    for item in _mapped(_describe, read(source, reader)):
        yield {"id": item.id, "rejected": str(item)} if isinstance(item, Rejected) else item


def _mapped[T](
    work: Callable[[Row, Recording | None], T], items: Iterable[Row | Rejected], ahead: int = 0
) -> Iterator[T | Rejected]:
    def attempt(item: Row | Rejected, recording: Recording | None) -> T | Rejected:
        try:
            return item if isinstance(item, Rejected) else work(item, recording)
        except InputError as error:
            return Rejected(item.id, item.origin, str(error))

    return threads.ahead(lambda pair: attempt(*pair), _with_recordings(items), _THREADS, max(ahead, _LOOK_AHEAD))


def _with_recordings(items: Iterable[Row | Rejected]) -> Iterator[tuple[Row | Rejected, Recording | None]]:
    """Pairs each segment with its recording. The latest are kept open for their other segments."""
    recent: collections.OrderedDict[tuple[str, int | None], Recording] = collections.OrderedDict()
    budget = min(_SPOOL_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2)
    for item in items:
        if isinstance(item, Rejected) or isinstance(item.audio, Audio) or item.audio.start is None:
            yield item, None
            continue
        if (key := (item.audio.path, item.audio.channel)) not in recent:
            while len(recent) >= _OPEN_RECORDINGS or sum(each.spooled_bytes for each in recent.values()) > budget:
                recent.popitem(last=False)
            recent[key] = Recording(*key)
        recent.move_to_end(key)
        yield item, recent[key]


def _load(row: Row, recording: Recording | None, max_seconds: float) -> Clip:
    try:
        content = row.audio if isinstance(row.audio, Audio) else _content(row.audio, recording, max_seconds)
        clip = Clip(row, audio=content) if isinstance(content, Audio) else Clip(row, features=content)
        if clip.seconds > max_seconds:
            raise TooLongError(clip.seconds)
        return clip
    except TooLongError as error:
        raise InputError(
            f"it lasts {f'{error.seconds:.1f}' if error.seconds else f'over {max_seconds:g}'} s; give each sentence "
            "a row with its start and end (`sonax transcribe --timestamps --json` finds them), "
            f"or raise data.max_seconds ({max_seconds:g})"
        ) from error


def _describe(row: Row, recording: Recording | None) -> dict[str, Any]:
    ref = row.audio
    if isinstance(ref, AudioRef) and not (recording or ref.byte_range or _holds_features(ref)):
        seconds = read_seconds(ref.path, ref.channel)
    else:
        seconds = _load(row, recording, math.inf).seconds
    described = {"id": row.id, "text": row.text, "speaker": row.speaker, "seconds": round(seconds, 4)}
    return described | ({"stated_seconds": row.seconds} if seconds_off(row, seconds) else {})


def _content(ref: AudioRef, recording: Recording | None, max_seconds: float) -> Audio | np.ndarray:
    if recording:
        return recording.cut(ref.start or 0, ref.duration, max_seconds)
    if ref.byte_range:
        return _zip_member(ref.path, *ref.byte_range, max_seconds)
    if _holds_features(ref):
        with naming(ref.path), open_file(ref.path) as file:
            return _features(file.read())
    return read_audio(ref.path, ref.channel, max_seconds)


def _holds_features(ref: AudioRef) -> bool:
    return ref.path.lower().endswith(".npy")


def _zip_member(path: str, offset: int, size: int, max_seconds: float) -> Audio | np.ndarray:
    with naming(f"{path}:{offset}:{size}"), open_file(path) as file:
        if size > MAX_SLICE_BYTES:
            raise InputError(f"a zip member may hold at most {MAX_SLICE_BYTES:,} bytes")
        if offset + size > (total := file.seek(0, os.SEEK_END)):
            raise InputError(f"the slice ends at byte {offset + size} but the zip has only {total}")
        file.seek(offset)
        content = file.read(size)
        if content.startswith(np.lib.format.MAGIC_PREFIX):
            return _features(content)
        if content.startswith(_AUDIO_MAGIC):
            return decode_audio(content, max_seconds)
        raise InputError("no .npy, WAV, FLAC or Ogg starts here; the offset is wrong or the zip compressed")


def read_npy(content: bytes) -> np.ndarray:
    try:
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, OverflowError, MemoryError, tokenize.TokenError) as error:
        raise InputError(f"not a whole .npy array of numbers ({error})") from error


def _features(content: bytes) -> np.ndarray:
    array = read_npy(content)
    if array.ndim != 2 or array.dtype.kind != "f" or not array.size:
        raise InputError(f"features must be floats of shape (frames, bins); got {array.dtype} {array.shape}")
    features_TF = array.astype(np.float32, copy=False)
    if not np.isfinite(features_TF).all():
        raise InputError("the features hold non-finite values (NaN or infinity)")
    return features_TF
