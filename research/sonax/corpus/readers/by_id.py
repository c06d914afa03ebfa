"""Corpora that keep their transcripts apart from their audio, and join the two by id. Each is a `Layout`."""

import dataclasses
import itertools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from sonax import archives
from sonax.corpus.readers import lines
from sonax.corpus.readers.fields import Item, make_row, reject
from sonax.corpus.readers.paths import audio_among, walk
from sonax.corpus.readers.splits import split_in
from sonax.errors import InputError

_SOUGHT_IDS = 30


@dataclasses.dataclass(frozen=True)
class Layout:
    transcripts: str
    """A file of `id text` lines, or a folder of `id.txt` files."""
    audio: tuple[str, ...]
    """The folders that may hold the recordings, at any depth and in archives too. A folder below may be a split."""
    ids: str
    """A regular expression for an id, whose group is the speaker."""
    language: str = ""
    language_folder: str = ""
    """A regular expression for a folder above the corpus, whose group is the language."""
    takes: tuple[str, ...] = ("",)
    """What may follow the id in a recording's name. Of each utterance, the first that exists is read."""
    unspaced: bool = False
    """Whether the spaces only mark words in a script that has none. Any Latin letters become plain capitals."""

    def find(self, entries: list[Path]) -> list[Path]:
        first, _, rest = self.transcripts.partition("/")
        found = [path / rest for path in entries if rest and path.name == first]
        found += [path for path in entries if path.name == (rest or first) and path.match(self.transcripts)]
        return [path for path in found if archives.exists(path) and self._has_ids(path)]

    def describe(self, path: Path) -> str:
        take = f", preferring *{self.takes[0]}" if self.takes[0] else ""
        return f"audio from {folder.name}{take}" if (folder := self._audio_folder(path)) else ""

    def read(self, path: Path) -> Iterator[Item]:
        if not (folder := self._audio_folder(path)):
            raise InputError(f"{path}: its recordings must be in a folder named {' or '.join(self.audio)}")
        recordings, language = self._recordings(folder), self._language(path)
        untranscribed = dict(recordings)
        for origin, name, text in _transcripts(path):
            untranscribed.pop(name, None)
            if name not in recordings:
                yield reject(origin, {"id": name}, f"no such file: {folder} holds no audio named {name}")
                continue
            audio, split = recordings[name]
            fields = {"id": name, "audio": audio, "split": split, "language": language}
            if isinstance(text, InputError):
                yield reject(origin, fields, text)
                continue
            fields["text"] = unicodedata.normalize("NFKC", "".join(text.split())).upper() if self.unspaced else text
            yield make_row(origin, fields | {"speaker": known[1] if (known := re.match(self.ids, name)) else ""}, str)
        for name, (audio, split) in untranscribed.items():
            yield reject(audio, {"id": name, "split": split}, f"no transcript: {path} has none for {name}")

    def _audio_folder(self, transcripts: Path) -> Path | None:
        base = transcripts.absolute().parents[self.transcripts.count("/")]
        return next(filter(archives.is_dir, (base / name for name in self.audio)), None)

    def _has_ids(self, transcripts: Path) -> bool:
        """The recordings decide, so that transcripts in a wrong form are rejected and not passed over."""
        if not (folder := self._audio_folder(transcripts)):
            return False
        names = (path.stem for listed, _ in walk(folder, enter_archives=True) for path in audio_among(listed))
        pattern = f"{self.ids}({'|'.join(self.takes)})"
        return any(re.fullmatch(pattern, name) for name in itertools.islice(names, _SOUGHT_IDS))

    def _language(self, path: Path) -> str:
        above = path.absolute().parts[::-1] if self.language_folder else ()
        return next((named[1] for part in above if (named := re.match(self.language_folder, part))), self.language)

    def _recordings(self, folder: Path) -> dict[str, tuple[str, str]]:
        """Each id's path and split. A file that has been unpacked wins over its copy in an archive."""
        best: dict[str, tuple[tuple[int, bool], str, str]] = {}
        for listed, _ in walk(folder, enter_archives=True):
            if not (audio := audio_among(listed)):
                continue
            split = next(filter(None, map(split_in, audio[0].parent.relative_to(folder).parts)), "")
            packed = archives.is_inside(audio[0])
            for path in audio:
                take = next((take for take in self.takes if path.stem.endswith(take)), "")
                name, found = path.stem.removesuffix(take), ((self.takes.index(take), packed), str(path), split)
                best[name] = min(best.get(name, found), found)
        return {name: found[1:] for name, found in best.items()}


def _transcripts(path: Path) -> Iterator[tuple[str, str, str | InputError]]:
    """The origin, id and text of each."""
    if not archives.is_dir(path):
        yield from lines.keyed(path)
        return
    for file in (file for listed, _ in walk(path) for file in listed if file.suffix.lower() == ".txt"):
        try:
            yield f"{file}:1", file.stem, " ".join(line.strip() for _, line in lines.lines(file) if line.strip())
        except InputError as error:
            yield f"{file}:1", file.stem, error


VCTK = Layout("txt", ("wav48_silence_trimmed", "wav48", "wav"), r"([ps]\d+)_\d+", "en", takes=("_mic1", "_mic2", ""))
VCTK_MIC2 = dataclasses.replace(VCTK, takes=("_mic2", "_mic1", ""))
MLS = Layout("transcripts.txt", ("audio",), r"(\d+)_\d+_\d+", language_folder="mls_([a-z]+)")
AISHELL = Layout("transcript/aishell_transcript_v0.8.txt", ("wav",), r"BAC\d+(S\d+)W\d+", "zh", unspaced=True)
