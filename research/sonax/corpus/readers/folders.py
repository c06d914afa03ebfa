"""Which files of a folder are its corpus. Where that is unclear, the user is asked to name them."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sonax import archives
from sonax.corpus.readers import hub, lines, parquet, sidecar, splits
from sonax.corpus.readers.fields import Item
from sonax.corpus.readers.formats import PARQUET, SIDECAR, WEBDATASET, Format, format_of
from sonax.corpus.readers.ids import audio_key
from sonax.corpus.readers.paths import SPREADSHEETS, listing, walk
from sonax.corpus.rows import Row
from sonax.errors import InputError

_STANDARD = ("metadata", "manifest", "validated", "cuts", "supervisions")
_SEGMENT_NOTES = "left_out.csv"  # which `sonax segment` writes beside its manifest
_TABLES = (".csv", ".tsv", ".jsonl", *SPREADSHEETS)
_COMPARED_ROWS = 1000


@dataclasses.dataclass
class Manifest:
    path: Path
    format: Format
    split: str = ""
    pool: bool = False
    """Whether it may list the rows of the splits beside it again."""

    def __iter__(self) -> Iterator[Item]:
        return iter(self.format.read(self.path))

    @property
    def stem(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).stem

    @property
    def standard(self) -> bool:
        return self.format.owns_folder or self.stem in _STANDARD


Found = tuple[list[Manifest], list[Path]]  # the manifests to read, and the other files that look like one


def search(root: Path, formats: Sequence[Format], config: hub.Config | None = None) -> Found:
    """What to read of a folder or an archive. `config` chooses among the shards of a hub dataset."""
    taken, left_out = _in_archive(root, formats) if archives.is_archive(root) else _in_folder(root, formats, config)
    if not taken:
        held = ", ".join(path.name for path in listing(root)[:5]) or "nothing"
        raise InputError(f"{root}: no corpus found (it holds {held}). Sought: {'; '.join(k.title for k in formats)}")
    return taken, left_out


def _in_folder(root: Path, formats: Sequence[Format], config: hub.Config | None = None) -> Found:
    """Archives count only without a manifest or transcribed audio, and loose audio only without either."""
    taken: list[Manifest] = []
    seen: list[Path] = []
    audio: list[Path] = []
    packed: list[Path] = []
    transcribed = 0
    unsure: dict[Path, Manifest] = {}  # the folders whose manifests might be strays
    for listed, subfolders in walk(root):
        found = _found(listed, subfolders, [kind for kind in formats if kind not in (SIDECAR, PARQUET, WEBDATASET)])
        seen += [path for path in listed if path in found or lines.suffix(path) in _TABLES]
        if SIDECAR in formats:
            audio += SIDECAR.find(listed)
            transcribed += sidecar.count(listed)
        if not (chosen := _choose(list(found.values()))):
            packed += filter(archives.is_archive, listed)
            continue
        folder = (listed or subfolders)[0].parent
        if above := [unsure[each] for each in folder.parents if each in unsure]:
            raise _unclear(root, [above[0], *chosen])
        if any(manifest.standard or manifest.split == "train" for manifest in chosen):
            subfolders.clear()
        else:
            unsure[folder] = chosen[0]
        taken += chosen
    if not taken and not transcribed and packed and (inside := _in_archives(root, packed, formats, config))[0]:
        return inside[0], seen + inside[1]
    if not taken:
        if seen and not transcribed and SIDECAR in formats:  # A table was meant; its reader says what it lacks.
            meant = min(seen, key=lambda path: path.stem.lower() not in _STANDARD)
            format_of(meant).describe(meant)
        taken = [Manifest(path, SIDECAR) for path in audio]
    if not taken:
        return [], []

    named = splits.of_folders(root, [manifest.path for manifest in taken])
    for manifest in taken:
        manifest.split = manifest.split or named[manifest.path.parent]
    if sure := [manifest for manifest in taken if manifest.path.parent not in unsure]:
        if strays := [manifest for manifest in unsure.values() if not manifest.split]:
            raise _unclear(root, [strays[0], sure[0]])
    elif transcribed > (rows := len(list(itertools.islice(itertools.chain(*taken), transcribed)))):
        raise InputError(
            f"{root}: {transcribed} recordings have a transcript beside them, but {taken[0].path.name} lists {rows}. "
            "Give that file to read it, or move it away to read the recordings"
        )
    paths = {manifest.path for manifest in taken}
    return taken, [path for path in seen + packed if path not in paths and path.name != _SEGMENT_NOTES]


def _in_archives(root: Path, packed: list[Path], formats: Sequence[Format], config: hub.Config | None) -> Found:
    """Their splits are those of the dataset's card, or else are told by their names or folders."""
    card = config or hub.default_config(root)
    stated = {path: split for path in packed if card and (split := card.split_of(path)) is not None}
    chosen = list(stated) or packed
    named = splits.of_folders(root, chosen)
    taken: list[Manifest] = []
    left_out = [] if config else sorted(set(packed) - set(chosen))
    for folder, group in itertools.groupby(chosen, lambda path: path.parent):
        by_name = splits.of_files(list(group))
        by_name = {path: stated.get(path) or split for path, split in by_name.items()}
        trains = "train" in by_name.values()
        shards: set[str] = set()  # Of numbered shards, only the first is looked into here.
        for path, split in by_name.items():
            series = re.sub(r"\d+", "0", path.name)
            found, unread = ([Manifest(path, WEBDATASET)], []) if series in shards else _in_archive(path, formats)
            if found and found[0].format is WEBDATASET:
                shards.add(series)
            if not found or (trains and not split and found[0].path == path):
                left_out.append(path)
                continue
            taken += [dataclasses.replace(each, split=each.split or split or named[folder]) for each in found]
            left_out += unread
    return taken, left_out


def _in_archive(path: Path, formats: Sequence[Format]) -> Found:
    """It is searched as a folder is. A tar of audio that no manifest in it lists is a WebDataset shard."""
    if PARQUET.find([path]):
        return [Manifest(path, PARQUET)] if PARQUET in formats and parquet.has_audio(path) else [], []
    is_shard = WEBDATASET in formats and WEBDATASET.find([path])
    taken, left_out = _in_folder(path, [*formats, SIDECAR] if is_shard else formats)
    return [Manifest(path, WEBDATASET)] if is_shard and taken and taken[0].format is SIDECAR else taken, left_out


def _found(listed: list[Path], subfolders: list[Path], formats: Sequence[Format]) -> dict[Path, Manifest]:
    found: dict[Path, Manifest] = {}
    described = set(sidecar.descriptions(listed))
    for kind in formats:
        free = [path for path in listed if path not in found and path not in described]
        found |= {path: Manifest(path, kind) for path in kind.find(free + subfolders * kind.owns_folder)}
    return found


def _choose(found: list[Manifest]) -> list[Manifest]:
    """Those named after splits, then the one that lists everything else. Numbered parts count as one."""
    found = [manifest for manifest in found if not manifest.format.gives_way] or found
    if owners := [manifest for manifest in found if manifest.format.owns_folder]:
        named = splits.of_files([manifest.path for manifest in owners])
        return [dataclasses.replace(manifest, split=named[manifest.path]) for manifest in owners]
    named = splits.of_files([manifest.path for manifest in found])
    groups: dict[str, list[Manifest]] = {split: [] for split in named.values() if split}
    for manifest in found:
        if split := named[manifest.path]:
            groups[split].append(dataclasses.replace(manifest, split=split))
    rest = [dataclasses.replace(manifest, pool=bool(groups)) for manifest in found if not named[manifest.path]]
    rest = _originals([manifest for manifest in rest if manifest.standard] or rest * ("train" not in groups))
    if len({re.sub(r"\d+", "0", manifest.path.name) for manifest in rest}) > 1:
        raise _unclear(rest[0].path.parent, rest)
    return [manifest for group in groups.values() for manifest in _originals(group)] + rest


def _originals(manifests: list[Manifest]) -> list[Manifest]:
    """Of two that share audio, one is a copy: `train - Copy.csv` of `train.csv`, or either if they say the same."""
    if len(manifests) < 2:
        return manifests
    kept: list[tuple[Manifest, dict[object, str]]] = []
    for manifest in sorted(manifests, key=lambda manifest: len(manifest.stem)):
        rows = (row for row in itertools.islice(manifest, _COMPARED_ROWS) if isinstance(row, Row))
        texts: dict[object, str] = {(audio_key(row), row.language): row.text for row in rows}
        original, its_texts = next((pair for pair in kept if not texts.keys().isdisjoint(pair[1])), (None, None))
        if original is None:
            kept.append((manifest, texts))
        elif texts != its_texts and (original.stem == manifest.stem or original.stem not in manifest.stem):
            raise _unclear(manifest.path.parent, [original, manifest])
    return sorted((manifest for manifest, _ in kept), key=lambda manifest: manifest.path)


def _unclear(root: Path, manifests: Iterable[Manifest]) -> InputError:
    names = ", ".join(str(manifest.path.relative_to(root)) for manifest in itertools.islice(manifests, 5))
    return InputError(
        f"{root} holds several manifests that could be the corpus ({names}). Give the path of each one that you mean, "
        "or move the others away"
    )
