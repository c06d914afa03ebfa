"""NeMo's tarred sets: a JSONL manifest whose rows name a member of `audio_SHARD.tar`."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sonax import archives
from sonax.corpus.readers import jsonl, lines, segments
from sonax.corpus.readers.fields import Item, make_row, reject
from sonax.corpus.readers.paths import listing
from sonax.errors import InputError

_WHOLE = re.compile(r"tarred_audio_manifest(?:_version_(\d+))?\.jsonl?")
_PARTS = "sharded_manifests"
_SHARD = re.compile(r"audio\D*(\d+)\.tar")
_REPEAT = re.compile(r"-sub\d+(?=\.\w+$|$)")  # marks the further segments of a recording that is stored once


def find(entries: list[Path]) -> list[Path]:
    """The newest whole manifest, or else the manifests of the shards, which repeat it."""
    versions = {int(named[1] or 0): path for path in entries if (named := _WHOLE.fullmatch(path.name))}
    found = [versions[max(versions)]] if versions else []
    found = found or [path for folder in entries if folder.name == _PARTS for path in listing(folder)]
    found = [path for path in found or entries if lines.suffix(path) in (".json", ".jsonl")]
    if not (found and _shards(found[0])):
        return []
    return [path for path in found if versions or (archives.is_file(path) and "shard_id" in jsonl.keys(path))]


def read(path: Path) -> Iterator[Item]:
    shards = _shards(path)

    @functools.cache
    def everywhere() -> dict[str, Path]:
        return {name: shard for shard in shards.values() for name in archives.index(shard).members}

    def row(origin: str, fields: dict[str, Any]) -> Item:
        def locate(name: str) -> str:
            whole = _REPEAT.sub("", name)
            if (number := fields.get("shard_id")) is None:
                shard = everywhere().get(name) or everywhere().get(whole)
            else:
                shard = shards.get(str(number).removesuffix(".0"))
            if shard is None:
                raise InputError(f"no such file: {'no tar holds it' if number is None else f'audio_{number}.tar'}")
            return f"{shard}/{name if whole == name or archives.is_file(shard / name) else whole}"

        if skip := fields.get("_skipme"):
            return reject(origin, fields, f"the manifest says to skip it (_skipme is {skip!r:.60})")
        return make_row(origin, fields, locate)

    return segments.rows(lambda: jsonl.records(path, "shard_id", "_skipme"), row)


def _shards(manifest: Path) -> dict[str, Path]:
    folder = manifest.absolute().parent
    paths = listing(folder.parent if folder.name == _PARTS else folder)
    return {str(int(named[1])): path for path in paths if (named := _SHARD.fullmatch(path.name))}
