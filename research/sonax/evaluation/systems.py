"""What is scored. This file has the interface, and the systems whose outputs were made elsewhere."""

import abc
import collections
import dataclasses
import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sonax import corpus, files
from sonax.audio.wave import Audio
from sonax.corpus import AudioRef, Clip, Rejected, Row
from sonax.corpus.readers.paths import audio_among, is_audio, walk
from sonax.errors import InputError
from sonax.evaluation import texts
from sonax.evaluation.cache import Cache, Take, file_name, place_of
from sonax.evaluation.metrics import ERROR_RATES

MODEL, RECORDING, ROUND_TRIP = "model", "recording", "round trip"
MISSING = "the system has no output with this id"

Takes = dict[str, Take]  # one row's, by system

_WEIGHTS = (".ckpt", ".pt", ".pth", ".bin", ".safetensors")


class System(abc.ABC):
    name = MODEL
    metrics: tuple[str, ...] = ERROR_RATES  # unless others are asked for
    speaks = False  # whether it makes audio, rather than text
    listens = False  # whether it takes the recordings as its input
    language = ""  # the one that it was trained to speak, if that is known
    recipe: Mapping[str, Any] = {}
    fingerprints: Mapping[str, str] = {}
    decoding: Mapping[str, Any] = {}

    @abc.abstractmethod
    def takes(self, clips: list[Clip], prompts: list[Audio | None], cache: Cache) -> list[Take]:
        """Its output for each row."""

    def round_trips(self, clips: list[Clip], cache: Cache) -> list[Take] | None:
        """The best that its codec, if it has one, makes of each recording."""
        return None

    def reference(self, row: Row) -> str:
        return row.text


class Submitted(System):
    """Outputs by name, which `match` gives to the rows."""

    def __init__(self, path: Path, outputs: dict[str, str]):
        self._path, self._outputs = path, outputs
        self._of_row: dict[str, str] = {}
        self.surplus: list[str] = []

    @property
    def ids(self) -> set[str]:
        return set(self._outputs)

    def match(self, rows: Sequence[Row | Rejected]) -> None:
        """By id; failing that, by the name of the row's audio file. `surplus` gets the names that fit no row."""
        left = dict(self._outputs)
        self._of_row = {row.id: left.pop(row.id) for row in rows if row.id in left}
        ways: list[tuple[Callable[[Any], str], int]] = [  # what names a row, and how many parts of a path count
            (lambda row: _tail(row.id, 0), 0),
            (lambda row: file_name(row.id), 0),
            (lambda row: _tail(_audio_path(row), 2), 2),
            (lambda row: _tail(row.id, 0), 1),
            (lambda row: _tail(_audio_path(row), 1), 1),
        ]
        for naming, depth in ways:
            names = _grouped(left, functools.partial(_tail, depth=depth))
            for name, alike in _grouped((row for row in rows if left and row.id not in self._of_row), naming).items():
                if len(alike) == 1 and (found := names.get(name)):
                    if len(found) > 1:
                        raise InputError(f"in {self._path}, both {found[0]} and {found[1]} fit the id {alike[0].id!r}")
                    self._of_row[alike[0].id] = left.pop(found[0])
        self.surplus = list(left)
        if rows and not self._of_row:
            raise InputError(
                f"nothing in {self._path} has the id of a row: it has {self.surplus[0]!r}, for one, and the rows have "
                f"{rows[0].id!r}. If it follows the order of the rows, add --in-order"
            )

    def match_in_order(self, rows: Sequence[Row | Rejected]) -> None:
        if len(rows) != len(self._outputs):
            raise InputError(
                f"--in-order needs {len(rows)} outputs, one a row, but {self._path} has {len(self._outputs)}"
            )
        self._of_row = {row.id: output for row, output in zip(rows, self._outputs.values(), strict=True)}


class Hypotheses(Submitted):
    def __init__(self, path: Path, ids: bool):
        super().__init__(path, {row.id: row.text for row in texts.read(path, texts.HYPOTHESIS, ids=ids)})
        self.fingerprints = {"model": files.digest(path)}

    def takes(self, clips: list[Clip], prompts: list[Audio | None], cache: Cache) -> list[Take]:
        found = (self._of_row.get(clip.row.id) for clip in clips)
        return [Take(failure=MISSING) if text is None else Take(text=text) for text in found]


class Recordings(Submitted):
    """The audio files in a folder and below it, in the order of their names, with numbers taken as numbers."""

    speaks = True

    def __init__(self, path: Path):
        found = (file for inside, _ in walk(path.absolute()) for file in audio_among(inside))
        named = {str(file.relative_to(path.absolute())).replace("\\", "/"): str(file) for file in found}
        order = sorted(named, key=lambda name: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(30), name))
        super().__init__(path, {name: named[name] for name in order})

    @property
    def ids(self) -> set[str]:
        return {_tail(name, depth) for name in self._outputs for depth in (0, 1)}

    def takes(self, clips: list[Clip], prompts: list[Audio | None], cache: Cache) -> list[Take]:
        found = ((clip.row, self._of_row.get(clip.row.id)) for clip in clips)
        rows = (
            dataclasses.replace(row, audio=AudioRef(path)) if path else Rejected(row.id, row.origin, MISSING)
            for row, path in found
        )
        return [
            Take(failure=item.reason)
            if isinstance(item, Rejected)
            else Take(audio=item.audio, place=place_of(item.row))
            for item in corpus.load(rows)
        ]


def submitted(model: files.PathLike, *, ids: bool = True) -> Submitted | None:
    """The outputs at `model`, unless it names a model."""
    if str(model) == "starter" or not (path := files.path(model)).exists():
        return None
    if path.is_file():
        if is_audio(path):
            raise InputError(f"{model} is one recording; give the folder that holds the system's audio")
        return None if path.suffix.lower() in _WEIGHTS else Hypotheses(path, ids)
    config = path / "config.json"
    if (path / "sonax.json").exists() or (config.exists() and b'"model_type"' in config.read_bytes()):
        return None
    return found if (found := Recordings(path)).ids else None


def _audio_path(row: Row | Rejected) -> str:
    return row.audio.path if isinstance(row, Row) and isinstance(row.audio, AudioRef) else ""


def _tail(name: str, depth: int) -> str:
    """The last parts of a path, or with 0 all of them, without an audio suffix.

    >>> _tail("out/ann/1.WAV", 2), _tail("ann/take.1", 0)
    ('ann/1', 'ann/take.1')
    """
    stem, dot, suffix = name.rpartition(".")
    name = stem if dot and suffix.isalnum() and is_audio(Path(f"a.{suffix}")) else name
    return unicodedata.normalize("NFC", "/".join(name.replace("\\", "/").split("/")[-depth:]))


def _grouped(items: Iterable[Any], key: Callable[[Any], str]) -> dict[str, list[Any]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
