"""JSON Lines, as DeepSpeech2, NeMo and Hugging Face audio folders write them."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import fields, lines, segments
from sonax.corpus.readers.fields import Item, Record, columns, make_row, reject
from sonax.corpus.readers.paths import Locator
from sonax.corpus.rows import Rejected
from sonax.errors import InputError

_KEY = r'"([\w ()-]{1,40})"\s*:'


def find(files: list[Path]) -> list[Path]:
    named = [p for p in files if lines.suffix(p) in (".jsonl", ".json") or p.name.startswith("manifest")]
    return [path for path in named if _lists_rows(lines.head(path))]


def _lists_rows(head: str) -> bool:
    """A recipe or a dataset's description has `audio` and `text` too, but as sections of one indented object."""
    flat = tuple(set(re.findall(_KEY + r"\s*[^\s{\[]", head)))
    return not re.match(r"\s*\{[ \t]*[\r\n]", head) and {"audio", "text"} <= columns(flat).keys()


def keys(path: Path) -> tuple[str, ...]:
    """The keys that appear early in a JSON file."""
    return tuple(dict.fromkeys(re.findall(_KEY, lines.head(path))))


def describe(path: Path) -> str:
    return fields.describe(names := keys(path), columns(names))


def read(path: Path) -> Iterator[Item]:
    locate = Locator(path)
    return segments.rows(lambda: records(path), lambda origin, found: make_row(origin, found, locate))


def records(path: Path, *also: str) -> Iterator[Record | Rejected]:
    """Each row's origin and its known fields, with `also` those keys."""
    samples = list(itertools.islice(objects := lines.objects(path), segments.SAMPLES))
    segments.check_names(path, (record for _, record in samples if isinstance(record, dict)))
    for origin, record in itertools.chain(samples, objects):
        if isinstance(record, InputError):
            yield reject(origin, {}, record)
            continue
        found = fields.of_record(record) | {key: record[key] for key in also if key in record}
        if "audio" not in found or "text" not in found:
            wanted = "text" if "audio" in found else "audio_filepath"
            yield reject(origin, found, f"no {wanted!r} key; the row has {', '.join(record):.200}")
        else:
            yield origin, found
