"""WebDataset shards: tars in which the files of one sample share a name up to its first dot, as in Emilia."""

import collections
from collections.abc import Iterator
from pathlib import Path

from sonax import archives
from sonax.corpus.readers import lines, sidecar, splits
from sonax.corpus.readers.fields import Item, reject
from sonax.corpus.readers.paths import is_audio, is_hidden
from sonax.corpus.rows import Row

_TEXTS = (".txt", ".text", ".transcript", ".lab")


def find(files: list[Path]) -> list[Path]:
    return [path for path in files if path.name.lower().endswith(archives.TARS)]


def read(shard: Path) -> Iterator[Item]:
    """A sample's text is its `.txt`, or else is in its `.json`, which may hold other fields too."""
    samples: dict[tuple[Path, str], list[Path]] = collections.defaultdict(list)
    for name in archives.index(shard).members:
        if not any(map(is_hidden, name.split("/"))):
            path = shard / name
            samples[path.parent, sidecar.key(path)].append(path)
    named = splits.of_folders(shard, [paths[0] for paths in samples.values() if any(map(is_audio, paths))])
    for (folder, key), paths in samples.items():
        recordings = list(filter(is_audio, paths))
        if not recordings and folder in named and not key.upper().startswith(("README", "LICEN")):
            yield reject(str(paths[0]), {"id": key}, "no audio: no audio file shares this file's name")
        by_stem = collections.defaultdict(list)
        for path in paths:
            by_stem[path.stem].append(path)
        for audio in recordings:
            own = by_stem[audio.stem] if len(recordings) > 1 and len(by_stem[audio.stem]) > 1 else paths
            texts = sorted((path for path in own if lines.suffix(path) in _TEXTS), key=_preference)
            description = next((path for path in own if lines.suffix(path) == ".json"), None)
            row = sidecar.row(audio, texts[0] if texts else None, description)
            if isinstance(row, Row):
                row.split = row.split or named[folder]
                row.id = row.id or (key if len(recordings) == 1 and key != audio.stem else "")
            yield row


def _preference(text: Path) -> tuple[bool, int]:
    """`a.normalized.txt`, then `a.txt`, and only then one such as `a.phonemes.txt`."""
    return "normalized" not in text.name.partition(".")[2], text.name.count(".")
