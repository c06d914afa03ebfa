"""Keeps a row that means a part of its recording from being given the whole."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from sonax.corpus.readers.fields import NUMBER, Item, Record, columns, is_blank, plain, reject
from sonax.corpus.rows import Rejected
from sonax.errors import InputError

SAMPLES = 100
"""How many rows `check_names` needs."""

_OTHER_UNITS = re.compile(r"(start|begin|offset)_?(time_?)?(ms|milli|sample|frame).*")


def check_names(path: Path, samples: Iterable[Mapping[str, Any]]) -> None:
    """Refuses times under names that are not read. Two rows of one file that differ in two numbers give them away."""
    earlier: dict[str, Mapping[str, Any]] = {}
    for row in samples:
        names = tuple(row)
        known = {field: names[index] for field, index in columns(names).items()}
        unread = [name for name in names if name not in known.values() and NUMBER.fullmatch(str(row[name]).strip())]
        times = [name for name in unread if plain(name) == "onset"]  # whose `offset` is the end
        if "start" not in known and known.keys() >= {"audio", "text"}:
            times += [name for name in unread if _OTHER_UNITS.fullmatch(plain(name))]
            other = earlier.setdefault(str(row[known["audio"]]), row)
            differing = [name for name in unread if other.get(name) != row[name]]
            if other.get(known["text"]) != row[known["text"]] and len(differing) + ("duration" in known) > 1:
                times += differing
        if times:
            raise InputError(
                f"{path}: {', '.join(map(repr, dict.fromkeys(times)))} may say where a row lies in its recording, but "
                "only columns named start and end, in seconds, are read. Rename and convert them, or remove them"
            )


def rows(records: Callable[[], Iterable[Record | Rejected]], make: Callable[..., Item]) -> Iterator[Item]:
    """Makes each record's row. An empty start means the whole file only if no other row cuts that file."""

    @functools.cache
    def cut() -> set[str]:
        good = (record[1] for record in records() if not isinstance(record, Rejected))
        return {str(fields.get("audio")) for fields in good if not is_blank(fields.get("start"))}

    for record in records():
        if isinstance(record, Rejected):
            yield record
        elif is_blank(record[1].get("start", 0)) and str(record[1].get("audio")) in cut():
            yield reject(*record, "the start is empty, though other rows cut this recording; write 0 for its beginning")
        else:
            yield make(*record)
