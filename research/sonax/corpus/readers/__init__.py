"""One module per corpus format, and `read`, which picks among them."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sonax import files
from sonax.corpus.readers import jsonl, kaldi, lhotse, librispeech, ljspeech, sidecar, tabular, tfds
from sonax.corpus.readers.fields import Item, split_in
from sonax.corpus.readers.paths import ARCHIVES, is_audio, listing, stem_of, walk
from sonax.corpus.rows import DUPLICATE, AudioRef, Rejected, Row
from sonax.errors import InputError
from sonax.files import PathLike


@dataclasses.dataclass(frozen=True)
class Format:
    name: str
    find: Callable[[list[Path]], list[Path]]
    """Picks this format's manifests from the files of one folder."""
    read: Callable[[Path], Iterator[Item]]


FORMATS = (  # The first that finds a manifest wins.
    Format("Kaldi", kaldi.find, kaldi.read),
    Format("LibriSpeech or LibriTTS", librispeech.find, librispeech.read),
    Format("lhotse", lhotse.find, lhotse.read),
    Format("JSONL", jsonl.find, jsonl.read),
    Format("a table (fairseq, Common Voice, audiofolder)", tabular.find, tabular.read),
    Format("LJSpeech", ljspeech.find, ljspeech.read),
)
_SIDECAR = Format("audio with a .txt beside each file", sidecar.find, sidecar.read)


def read(source: PathLike) -> Iterator[Row | Rejected]:
    """The rows of a manifest, a corpus folder or `tfds:NAME`: lazily, in a fixed order, with unique ids.

    No audio file is opened. A bad row becomes a `Rejected`; a source that cannot be read at all raises
    `InputError`. A folder that holds several splits gives them all, with `split` set.
    """
    source = str(source)
    if source.startswith(tfds.PREFIX):
        return _unique(source, tfds.read(source))
    path = files.path(source)
    if path.is_dir():
        return _unique(source, _read_folder(path))
    if not path.is_file():
        raise InputError(f"{source}: {'not a regular file' if path.exists() else 'no such file or folder'}")
    return _unique(source, _read_file(path))


def _read_file(path: Path) -> Iterator[Item]:
    if path.name.lower().endswith(ARCHIVES):
        raise InputError(f"{path} is an archive; unpack it and give the folder")
    if is_audio(path):
        return _SIDECAR.read(path)
    if not path.stat().st_size:
        raise InputError(f"{path} is empty")
    for kind in FORMATS:
        if kind.find([path]):
            return kind.read(path)
    if ljspeech.is_piped(path):
        return ljspeech.read(path)
    if jsonl.is_json(path):
        return jsonl.read(path)
    return tabular.read(path)  # which says what columns are missing


def _read_folder(root: Path) -> Iterator[Item]:
    found = False
    for formats in FORMATS, [_SIDECAR]:  # Loose audio counts only where no manifest could describe it.
        for kind, manifest in _manifests(root, formats):
            found = True
            named = manifest.parent if kind is _SIDECAR else manifest
            split = split_in(str(named.relative_to(root)))
            for item in kind.read(manifest):
                if isinstance(item, Row) and not item.split:
                    item.split = split
                yield item
        if found:
            return
    held = ", ".join(path.name for path in listing(root)[:5]) or "nothing"
    known = "; ".join(kind.name for kind in (*FORMATS, _SIDECAR))
    raise InputError(f"{root}: no corpus found (it holds {held}). Known formats: {known}")


def _manifests(root: Path, formats: Iterable[Format]) -> Iterator[tuple[Format, Path]]:
    for listed, subfolders in walk(root):
        for kind in formats:
            if manifests := kind.find(listed):
                # A list of everything comes after the splits drawn from it, so that their rows stand.
                manifests.sort(key=lambda manifest: not split_in(manifest.name) and kind is not _SIDECAR)
                yield from ((kind, manifest) for manifest in manifests)
                if kind is not _SIDECAR:
                    subfolders.clear()
                break


def _unique(source: str, items: Iterable[Item]) -> Iterator[Item]:
    """Names the rows that have no id, and rejects repeats."""
    first: dict[str, tuple[str, str]] = {}  # id: (origin, language)
    derived: dict[int, str] = {}  # a row's content: its id
    uses: collections.Counter[str] = collections.Counter()
    item = None
    for item in items:
        if isinstance(item, Rejected):
            yield item
            continue
        if not item.id and isinstance(item.audio, AudioRef):
            content = hash((item.audio, item.text, item.language))
            if content not in derived:
                name = stem = _stem(item.audio)
                while name in first:
                    uses[stem] += 1
                    name = f"{stem}-{uses[stem] + 1}"
                derived[content] = name
            item.id = derived[content]
        elif item.id in first and item.language not in ("", first[item.id][1]):
            item.id += f"-{item.language}"  # one utterance, translated into another language
        if item.id in first:
            yield Rejected(item.id, item.origin, f"{DUPLICATE}, first used at {first[item.id][0]}")
        else:
            first[item.id] = item.origin, item.language
            yield item
    if item is None:
        raise InputError(f"{source} holds no rows")


def _stem(audio: AudioRef) -> str:
    return stem_of(audio.path) + (f"-{round(audio.start * 1000):08d}" if audio.start else "")
