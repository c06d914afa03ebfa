"""The slow work of an evaluation, kept in its folder: generated audio, transcripts and ratings.

Each entry's key is a hash of all that it was made from, so nothing stale is ever used.
"""

import base64
import contextlib
import dataclasses
import hashlib
import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from sonax import files, hosts
from sonax.audio.io import decode_audio
from sonax.audio.wave import Audio, written_by_sonax
from sonax.corpus import AudioRef, Row
from sonax.errors import InputError

SUMMARY = "summary.json"
AUDIO, _CACHE = "audio", "cache"
_PART = "sonax-[0-9]*.json"
_PLACE_FIELDS = [field.name for field in dataclasses.fields(AudioRef)]


@dataclasses.dataclass(slots=True)
class Take:
    """What one system made of one row."""

    text: str | None = None
    audio: Audio | None = None
    place: dict[str, Any] | None = None
    """The fields of an `AudioRef` to the audio. A relative path starts from the evaluation's folder."""
    failure: str | None = None
    stop_reason: str | None = None


def fingerprint(*content: Any) -> str:
    """A hash of JSON values, among which there may be arrays and audio."""

    def plain(value: Any) -> Any:
        if isinstance(value, Audio):
            return value.rate, value.samples
        return (
            hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
            if isinstance(value, np.ndarray)
            else str(value)
        )

    return hashlib.sha256(json.dumps(content, default=plain, sort_keys=True).encode()).hexdigest()[:16]


def place_of(row: Row) -> dict[str, Any] | None:
    if not isinstance(row.audio, AudioRef):
        return None
    place = {name: value for name in _PLACE_FIELDS if (value := getattr(row.audio, name)) is not None}
    if not (os.path.isabs(row.audio.path) or files.in_bucket(row.audio.path)):  # noqa: PTH117 (pathlib is slow)
        place["path"] = str(Path(row.audio.path).absolute())
    return place


def file_name(id: str) -> str:
    """The id itself if that is a safe name for a file. Otherwise its safe part, and a hash.

    >>> file_name("arctic_a0025"), file_name("../a b")
    ('arctic_a0025', '___a_b-9f8a7b9b')
    """
    if re.fullmatch(r"\w[\w.+@=-]*", id) and len(id.encode()) <= 200:
        return id
    return re.sub(r"[^\w-]", "_", id)[:40] + "-" + fingerprint(id)[:8]


def begun(folder: Path) -> bool:
    return any((folder / _CACHE).glob(_PART))


class Cache:
    """Every host reads it. What they add is written by the first, at the end of each `step`."""

    def __init__(self, folder: Path):
        self._folder = folder
        self._parts = sorted((folder / _CACHE).glob(_PART))
        self._entries: dict[str, Any] = {}
        for part in self._parts:
            with contextlib.suppress(ValueError):  # a damaged part costs only its work
                self._entries |= json.loads(part.read_bytes())
        self._new_entries: dict[str, Any] = {}
        self._new_files: dict[str, str] = {}  # their contents, in base 64
        self._used_files: set[str] = set()
        self._all_used: set[str] = set()

    def map[T](
        self, function: Callable[[list[T]], Iterable[Any]], items: Sequence[T], keys: Sequence[str]
    ) -> list[Any]:
        """The JSON result for each item. `function` gets those whose keys are new, all at once."""
        if unknown := {key: item for key, item in zip(keys, items, strict=True) if key not in self._entries}:
            self._add(dict(zip(unknown, function(list(unknown.values())), strict=True)))
        return [self._entries[key] for key in keys]

    def kept(
        self, system: str, make: Callable[[list[int]], Iterable[Take]], ids: Sequence[str], keys: Sequence[str]
    ) -> list[Take]:
        """Each row's audio, as its 16-bit WAV holds it. `make` gets the numbers of the rows that have none yet."""
        names = [f"{AUDIO}/{system.replace(' ', '-')}/{file_name(id)}.wav" for id in ids]
        keys = [fingerprint(*pair) for pair in zip(names, keys, strict=True)]
        contents = {n: content for n, key in enumerate(keys) if (content := self._intact(key, names[n]))}
        takes, wanted = {}, [number for number in range(len(ids)) if number not in contents]
        for number, take in zip(wanted, make(wanted) if wanted else (), strict=True):
            if take.audio is None or not len(take.audio.samples) or not np.isfinite(take.audio.samples).all():
                takes[number] = Take(failure=take.failure or "its audio is empty or not finite")
                continue
            contents[number] = content = take.audio.encode(".wav")
            self._new_files[names[number]] = base64.b64encode(content).decode()
            self._add({keys[number]: {"file": names[number], "hash": _hash(content), "stop_reason": take.stop_reason}})
        for number, content in contents.items():
            self._used_files.add(names[number])
            reason = self._entries[keys[number]]["stop_reason"]
            takes[number] = Take(audio=decode_audio(content), place={"path": names[number]}, stop_reason=reason)
        return [takes[number] for number in range(len(ids))]

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        """All hosts leave the block together, and a kill after it loses nothing of its work."""
        with hosts.together():
            yield
        shares = hosts.collect([self._new_entries, self._new_files, sorted(self._used_files)])
        self._new_entries, self._new_files, self._used_files = {}, {}, set()
        with hosts.together():
            self._all_used.update(*(used for _, _, used in shares))
            if entries := {key: value for share, _, _ in shares for key, value in share.items()}:
                self._write(entries, {name: content for _, share, _ in shares for name, content in share.items()})

    def tidy(self) -> None:
        """Removes the audio that only earlier evaluations used, and joins the parts into one."""
        for key, entry in list(self._entries.items()):
            if isinstance(entry, dict) and (name := entry.get("file")) and name not in self._all_used:
                del self._entries[key]
                if re.fullmatch(rf"{AUDIO}/[\w-]+/[^/\\]+", name) and written_by_sonax(self._folder / name):
                    (self._folder / name).unlink()
        if earlier := list(self._parts):
            self._write_part(self._entries)
            for part in earlier:
                part.unlink()

    def _add(self, entries: dict[str, Any]) -> None:
        self._entries |= entries
        self._new_entries |= entries

    def _intact(self, key: str, name: str) -> bytes | None:
        if key in self._entries and (self._folder / name).is_file():
            return (
                content if _hash(content := (self._folder / name).read_bytes()) == self._entries[key]["hash"] else None
            )
        return None

    def _write(self, entries: dict[str, Any], contents: dict[str, str]) -> None:
        """The entries go first: they mark the folder as an evaluation's, and name the files that `tidy` may remove."""

        def write(name: str) -> None:
            with files.atomic(self._folder / name) as scratch:
                scratch.write_bytes(base64.b64decode(contents[name]))

        with ThreadPoolExecutor(8) as pool:  # for a bucket's sake
            paths = [self._folder / name for name in contents]
            replaced = list(itertools.compress(paths, pool.map(lambda path: path.exists(), paths)))
            if foreign := [path for path in replaced if not written_by_sonax(path)]:
                raise InputError(f"{foreign[0]} exists and sonax did not write it; choose another folder")
            if replaced:  # An earlier evaluation is no longer whole without its audio.
                (self._folder / SUMMARY).unlink(missing_ok=True)
            self._entries |= entries
            self._write_part(entries)
            list(pool.map(write, contents))

    def _write_part(self, entries: dict[str, Any]) -> None:
        number = int(re.sub(r"\D", "", self._parts[-1].name)) + 1 if self._parts else 1
        self._parts.append(self._folder / _CACHE / f"sonax-{number:08}.json")
        files.write_text(self._parts[-1], json.dumps(entries))


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
