"""One module per corpus format, and `read`, which picks among them."""

import collections
import contextlib
import dataclasses
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from sonax import archives, files, parts
from sonax.corpus.readers import folders, hub, ids, tfds
from sonax.corpus.readers.folders import Manifest
from sonax.corpus.readers.formats import FORMATS, PARQUET, READERS, Format, format_of
from sonax.corpus.rows import AudioRef, Reader, Rejected, Row
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.progress import log

_LISTED = 5


def read(source: PathLike, reader: str | Reader = "") -> Iterator[Row | Rejected]:
    """The rows of a manifest, a folder, an archive, a hub dataset or `tfds:NAME`: lazily, in order, with unique ids.

    No audio is decoded. A bad row becomes a `Rejected`; a source that cannot be read at all raises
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
        is_built_in = not reader or (isinstance(reader, str) and reader in READERS)
        path, config = hub.fetch(source) if hub.is_id(source) else (files.path(source), None)
        if source.startswith(tfds.PREFIX):
            self._manifests = [Manifest(Path(source), Format("TensorFlow Datasets", list, lambda _: tfds.read(source)))]
        elif is_built_in and (archives.is_dir(path) or archives.is_archive(path) and not PARQUET.find([path])):
            self._manifests, left_out = folders.search(path, [kind] if kind else FORMATS, config)
        elif archives.is_dir(path) or archives.is_file(path):
            self._manifests = [Manifest(path, kind or format_of(path))]
        else:
            raise InputError(f"{source}: {'not a regular file' if path.exists() else 'no such file or folder'}")
        _announce(self._manifests, left_out)

    def __iter__(self) -> Iterator[Row | Rejected]:
        item = None
        for item in _as_stored(ids.unique(self._items())):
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


def _as_stored(items: Iterable[Row | Rejected]) -> Iterator[Row | Rejected]:
    """Puts the rows of a compressed archive in the order of their audio, so that one pass through it loads them."""
    held: list[tuple[tuple[int, ...], Row]] = []
    archive = None

    def release() -> Iterator[Row]:
        yield from (row for _, row in sorted(held, key=lambda pair: pair[0]))
        held.clear()

    for item in items:
        place = None
        if isinstance(item, Row) and isinstance(item.audio, AudioRef):
            with contextlib.suppress(InputError):  # loading says what is wrong
                place = archives.place(item.audio.path)
        if place is None or not isinstance(item, Row):
            yield item
            continue
        if place[0] != archive:
            yield from release()
        archive = place[0]
        held.append((place[1], item))
    yield from release()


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
