"""From rows to their audio or stored features."""

import collections
import io
import os
import shutil
import tempfile
import tokenize
from collections.abc import Iterable, Iterator
from concurrent import futures
from typing import Any

import numpy as np

from sonax.audio.io import Recording, decode_audio, naming, open_file, read_audio
from sonax.audio.wave import Audio
from sonax.corpus.readers import read
from sonax.corpus.rows import AudioRef, Clip, Rejected, Row
from sonax.errors import InputError
from sonax.files import PathLike

MAX_SLICE_BYTES = 1 << 30

_THREADS = min(4, os.cpu_count() or 1)
_LOOK_AHEAD = 4 * _THREADS
_OPEN_RECORDINGS = 192
_SPOOL_BYTES = 32 << 30
_NPY_MAGIC = b"\x93NUMPY"
_AUDIO_MAGIC = (b"RIFF", b"fLaC", b"OggS")


def load(items: Iterable[Row | Rejected]) -> Iterator[Clip | Rejected]:
    """Decodes rows on a few threads, in order and only a few rows ahead. A bad file costs only its row."""
    recordings = _Recordings()
    pending: collections.deque[futures.Future[Clip | Rejected]] = collections.deque()
    with futures.ThreadPoolExecutor(_THREADS, "sonax-load") as pool:
        for item in items:
            pending.append(pool.submit(_load, item, recordings.of(item)))
            if len(pending) > _LOOK_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def inspect(source: PathLike) -> Iterator[dict[str, Any]]:
    """Each row's id, text, speaker and true seconds; or its id and, under `rejected`, origin and cause."""
    for item in load(read(source)):
        if isinstance(item, Rejected):
            yield {"id": item.id, "rejected": str(item)}
        else:
            row = item.row
            yield {"id": row.id, "text": row.text, "speaker": row.speaker, "seconds": round(item.seconds, 4)}


class _Recordings:
    """The recordings that segments were last cut from, kept open for their other segments."""

    def __init__(self) -> None:
        self._recent: collections.OrderedDict[tuple[str, int | None], Recording] = collections.OrderedDict()
        self._budget = min(_SPOOL_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 2)

    def of(self, item: Row | Rejected) -> Recording | None:
        if isinstance(item, Rejected) or isinstance(item.audio, Audio) or item.audio.start is None:
            return None
        key = item.audio.path, item.audio.channel
        if key not in self._recent:
            while len(self._recent) >= _OPEN_RECORDINGS or self._spooled_bytes() > self._budget:
                self._recent.popitem(last=False)
            self._recent[key] = Recording(*key)
        self._recent.move_to_end(key)
        return self._recent[key]

    def _spooled_bytes(self) -> int:
        return sum(recording.spooled_bytes for recording in self._recent.values())


def _load(item: Row | Rejected, recording: Recording | None) -> Clip | Rejected:
    if isinstance(item, Rejected):
        return item
    try:
        content = item.audio if isinstance(item.audio, Audio) else _content(item.audio, recording)
    except InputError as error:
        return Rejected(item.id, item.origin, str(error))
    return Clip(item, audio=content) if isinstance(content, Audio) else Clip(item, features=content)


def _content(ref: AudioRef, recording: Recording | None) -> Audio | np.ndarray:
    if recording:
        return recording.cut(ref.start or 0, ref.duration)
    if ref.byte_range:
        return _zip_member(ref.path, *ref.byte_range)
    if ref.path.lower().endswith(".npy"):
        with naming(ref.path), open_file(ref.path) as file:
            return _features(file.read())
    return read_audio(ref.path, ref.channel)


def _zip_member(path: str, offset: int, size: int) -> Audio | np.ndarray:
    with naming(f"{path}:{offset}:{size}"), open_file(path) as file:
        if size > MAX_SLICE_BYTES:
            raise InputError(f"a zip member may hold at most {MAX_SLICE_BYTES:,} bytes")
        if offset + size > (total := file.seek(0, os.SEEK_END)):
            raise InputError(f"the slice ends at byte {offset + size} but the zip has only {total}")
        file.seek(offset)
        content = file.read(size)
        if content.startswith(_NPY_MAGIC):
            return _features(content)
        if content.startswith(_AUDIO_MAGIC):
            return decode_audio(content)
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
