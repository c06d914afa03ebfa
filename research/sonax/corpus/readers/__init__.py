"""One module per corpus format, and `read`, which picks among them."""

import collections
import dataclasses
import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path

from sonax import files, parts
from sonax.corpus.readers import folders, ids, tfds
from sonax.corpus.readers.folders import Manifest
from sonax.corpus.readers.formats import FORMATS, READERS, Format, format_of
from sonax.corpus.rows import Reader, Rejected, Row
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.progress import log

_LISTED = 5


def read(source: PathLike, reader: str | Reader = "") -> Iterator[Row | Rejected]:
    """The rows of a manifest, a corpus folder or `tfds:NAME`: lazily, in a fixed order, with unique ids.

    No audio file is opened. A bad row becomes a `Rejected`; a source that cannot be read at all raises
    `InputError`. A folder that holds several splits gives them all, with `split` set.

    The format is recognised, unless `reader` names a built-in one or a `Reader` as `package.module:Name`, or is one.
    """
    return iter(Corpus(source, reader))


class Corpus:
    """Settles which files to read, and logs them with their columns and splits. Each iteration reads them again."""

    def __init__(self, source: PathLike, reader: str | Reader = ""):
        self._source = source = str(source)
        left_out: list[Path] = []
        kind = _format(reader) if reader else None
        if source.startswith(tfds.PREFIX):
            self._manifests = [Manifest(Path(source), Format("TensorFlow Datasets", list, lambda _: tfds.read(source)))]
        elif (path := files.path(source)).is_dir() and kind in (None, *FORMATS):
            self._manifests, left_out = folders.search(path, [kind] if kind else FORMATS)
        elif path.is_dir() or path.is_file():
            self._manifests = [Manifest(path, kind or format_of(path))]
        else:
            raise InputError(f"{source}: {'not a regular file' if path.exists() else 'no such file or folder'}")
        _announce(self._manifests, left_out)

    def __iter__(self) -> Iterator[Row | Rejected]:
        item = None
        for item in ids.unique(self._items()):
            yield item
        if item is None:
            raise InputError(f"{self._source} holds no rows")

    def _items(self) -> Iterator[Row | Rejected]:
        pooled = {manifest.path.parent for manifest in self._manifests if manifest.pool}
        in_splits: set[Hashable] = set()
        for manifest in self._manifests:
            beside_pool = bool(pooled) and not manifest.pool and manifest.path.parent in pooled
            for item in manifest:
                if isinstance(item, Rejected):
                    yield dataclasses.replace(item, split=item.split or manifest.split)
                elif not isinstance(item, Row) or item.split not in ("", "train", "dev", "test"):
                    wanted = "a Rejected, or a Row whose split is train, dev, test or empty"
                    raise InputError(f"{manifest.format.title} gave {item!r:.300}; each item must be {wanted}")
                elif not (manifest.pool and ids.audio_key(item) in in_splits):
                    if beside_pool:
                        in_splits.add(ids.audio_key(item))
                    item.split = item.split or manifest.split
                    yield item


def _format(reader: str | Reader) -> Format:
    found = parts.resolve("reader", reader, READERS) if isinstance(reader, str) else reader
    if isinstance(found, Format):
        return found
    if not callable(found):
        raise InputError(f"the reader {reader} must be a function from a path to rows")
    return Format(f"the reader {getattr(reader, '__name__', reader)}", list, found)


def count_splits(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {f'in {split}' if split else 'in no split'}" for split, count in counts.items())


def _announce(manifests: Sequence[Manifest], left_out: Sequence[Path]) -> None:
    """A line for each kind of manifest, however many files there are."""
    alike = collections.defaultdict(list)
    for manifest in manifests:
        split = f"split {manifest.split}" if manifest.split else "no split by name"
        rest = "only the rows that the splits lack" if manifest.pool else ""
        details = filter(None, (manifest.format.title, split, rest, manifest.format.describe(manifest.path)))
        alike["; ".join(details)].append(manifest.path)
    for description, paths in alike.items():
        where = paths[0] if len(paths) == 1 else f"{os.path.commonprefix(list(map(str, paths)))}* ({len(paths)} files)"
        log.info(f"Reading {where} as {description}.")
    described = " ".join(alike)  # which names the files that a manifest reads besides itself
    if names := [str(path) for path in left_out if f"with {path.name}" not in described]:
        more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
        log.warning(f"Left out {', '.join(names[:_LISTED])}{more}. To read such a file, give its path.")
