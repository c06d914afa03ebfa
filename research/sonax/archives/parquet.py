"""Parquet tables with a column of audio, as Hugging Face `datasets` writes them. Each such cell is a member."""

import bisect
import contextlib
import functools
import io
import itertools
import json
import posixpath
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sonax.archives.base import Archive
from sonax.archives.streams import Bytes, damaged
from sonax.errors import InputError

_BATCH_ROWS = 16
_KEPT_BATCHES = 3
_LEAST_AUDIO_BYTES = 100


class Parquet(Archive):
    """A member is named `ROW/FILE`: its row, counted from 1, and the name that the cell gives it."""

    def __init__(self, source: Bytes, nest: Callable[[str, Bytes], Archive], stem: str):
        super().__init__(source, nest)
        with _explained():
            file = pq.ParquetFile(source.open())
            self._metadata, self._schema, self._stem = file.metadata, file.schema_arrow, stem
        sizes = (self._metadata.row_group(group).num_rows for group in range(self._metadata.num_row_groups))
        self._starts = [0, *itertools.accumulate(sizes)]
        self.columns: list[str] = self._schema.names
        holding = [field.name for field in self._schema if _holds_files(field.type)]
        holding = [name for name in holding if self._feature(name).get("_type", "Value") in ("Audio", "Value")]
        self.audio: str | None = min(holding, key=lambda name: "audio" not in name.lower(), default=None)
        """The column that holds audio, and not only its paths."""

    def records(self, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Those columns of each row, with class labels by their names. Other columns are not read."""
        labels = {name: dict(enumerate(self._feature(name).get("names") or ())) for name in columns}
        with _explained():
            for batch in self._batches(columns, 1024):
                for record in batch.to_pylist():
                    numbers = {name: value for name, value in record.items() if type(value) is int}
                    yield record | {name: labels[name].get(n) for name, n in numbers.items() if labels.get(name)}

    @functools.cached_property
    def cells(self) -> list[tuple[str | None, str | None]]:
        """For each row, its member if the table holds its audio, and the path that the cell states."""
        if self.audio is None:
            return []
        paths: Iterator[str | None] = itertools.repeat(None, self._starts[-1])
        if "path" in _parts(self._schema.field(self.audio).type):
            paths = ((record[self.audio] or {}).get("path") for record in self.records([f"{self.audio}.path"]))
        empty, cells = self._empty_rows(), []
        for row, path in enumerate(paths):
            name = posixpath.basename(str(path or "").replace("\\", "/")).lstrip(".")
            name = name if "." in name else f"{name or f'{self._stem}-{row + 1}'}.wav"
            cells.append((None if row in empty else f"{row + 1}/{name}", path))
        return cells

    @functools.cached_property
    def members(self) -> dict[str, tuple[int, int]]:  # type: ignore[override]
        return {name: (row, 1) for row, (name, _) in enumerate(self.cells) if name}

    def content(self, name: str) -> Bytes:
        content = self.open(name).read()
        return Bytes(lambda at, count: content[at : at + count], len(content))

    def open(self, name: str) -> io.BufferedIOBase:
        row = self.members[name][0]
        group = bisect.bisect_right(self._starts, row) - 1
        with _cursors_lock:
            cursor = _cursor(self, group)
        with _explained():
            cell = cursor.cell(row - self._starts[group])
        if isinstance(cell, dict):
            cell = _wav(cell) if cell.get("array") is not None else cell.get("bytes")
        if cell is None:
            raise InputError("the cell holds no audio, though others beside it do; save the dataset with all embedded")
        return io.BytesIO(cell)

    @property
    def memory(self) -> int:
        return 2 * super().memory + 10 * self._metadata.serialized_size

    def _batches(self, columns: Sequence[Any], rows: int, group: int | None = None) -> Iterator[pa.RecordBatch]:
        file = pq.ParquetFile(self.source.open(1 << 13), metadata=self._metadata, buffer_size=1 << 20, pre_buffer=False)
        return file.iter_batches(rows, None if group is None else [group], columns, use_threads=False)

    def _empty_rows(self) -> set[int]:
        """The rows that have a path in place of bytes. Only row groups that are too small for audio are read."""
        paths = [self._metadata.schema.column(number).path for number in range(self._metadata.num_columns)]
        place = next((n for n, path in enumerate(paths) if path in (f"{self.audio}.bytes", self.audio)), None)
        empty: set[int] = set()
        for group, start in enumerate(self._starts[:-1] if place is not None else ()):
            column = self._metadata.row_group(group).column(place)
            if column.total_uncompressed_size < _LEAST_AUDIO_BYTES * column.num_values:
                with _explained():
                    batches = self._batches([column.path_in_schema], _BATCH_ROWS, group)
                    cells = (cell for batch in batches for cell in batch.column(0).to_pylist())
                    empty |= {row for row, cell in enumerate(cells, start) if cell in (None, {"bytes": None})}
        return empty

    def _feature(self, column: str) -> dict[str, Any]:
        """How `datasets` describes a column, if it wrote the file."""
        try:
            return dict(json.loads(self._schema.metadata[b"huggingface"])["info"]["features"][column])
        except (TypeError, KeyError, ValueError):
            return {}


class _Cursor:
    """Reads a row group forwards, a few rows at a time, however large it is."""

    def __init__(self, table: Parquet, group: int):
        self._start = functools.partial(table._batches, [table.audio], _BATCH_ROWS, group)
        self._lock = threading.Lock()
        self._kept: list[tuple[int, pa.Array]] = []  # the latest batches, each after its first row

    def cell(self, row: int) -> Any:
        with self._lock:
            if not self._kept or row < self._kept[0][0]:
                self._batches, self._kept, self._next = self._start(), [], 0
            while row >= self._next:
                if (batch := next(self._batches, None)) is None:
                    raise damaged("a row group ends early")
                self._kept = [*self._kept[1 - _KEPT_BATCHES :], (self._next, batch.column(0))]
                self._next += len(batch)
            first, cells = next(pair for pair in reversed(self._kept) if pair[0] <= row)
            return cells[row - first].as_py()


_cursor = functools.lru_cache(2)(_Cursor)
_cursors_lock = threading.Lock()


def _parts(kind: pa.DataType) -> set[str]:
    return {field.name for field in kind} if pa.types.is_struct(kind) else set()


def _holds_files(kind: pa.DataType) -> bool:
    binary = kind in (pa.binary(), pa.large_binary(), pa.binary_view())
    return binary or "bytes" in _parts(kind) or {"array", "sampling_rate"} <= _parts(kind)


def _wav(cell: dict[str, Any]) -> bytes:
    """A cell of decoded samples, which `datasets` lays out as (channels, time) if there are several channels."""
    import numpy as np
    import soundfile

    try:
        samples = np.asarray(cell["array"])
        samples = samples / 32768 if samples.dtype.kind == "i" else samples
        samples = samples.T if len(samples) < samples.shape[-1] else samples
        soundfile.write(file := io.BytesIO(), samples, int(cell["sampling_rate"]), "FLOAT", format="WAV")
    except (TypeError, ValueError, OverflowError, soundfile.SoundFileError) as error:
        raise InputError(f"the cell is not an array of samples with their sampling_rate ({error})") from error
    return file.getvalue()


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise damaged(" ".join(str(error).split())[:200].rstrip(".")) from error
