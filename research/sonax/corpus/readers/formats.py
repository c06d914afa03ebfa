"""The built-in formats, and how to tell which one a file has."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from sonax.corpus.readers import jsonl, kaldi, lhotse, librispeech, lines, ljspeech, sidecar, tabular
from sonax.corpus.readers.paths import ARCHIVES, SPREADSHEETS, audio_among, is_audio
from sonax.corpus.rows import Reader
from sonax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Format:
    title: str
    find: Callable[[list[Path]], list[Path]]
    """Picks this format's manifests from the files of one folder."""
    read: Reader
    describe: Callable[[Path], str] = lambda _: ""
    """Which columns or other files it takes, and which it does not."""
    owns_folder: bool = False
    """Whether its files have fixed names, so that no other manifest beside them counts."""


KALDI = Format("Kaldi", kaldi.find, kaldi.read, kaldi.describe, owns_folder=True)
LIBRISPEECH = Format("LibriSpeech or LibriTTS", librispeech.find, librispeech.read, owns_folder=True)
LHOTSE = Format("lhotse", lhotse.find, lhotse.read, lhotse.describe)
JSONL = Format("JSONL", jsonl.find, jsonl.read, jsonl.describe)
TABLE = Format("a table", tabular.find, tabular.read, tabular.describe)
LJSPEECH = Format("LJSpeech", ljspeech.find, ljspeech.read, ljspeech.describe)
SIDECAR = Format("audio with a .txt beside each file", audio_among, sidecar.read)
FORMATS = (KALDI, LIBRISPEECH, LHOTSE, JSONL, TABLE, LJSPEECH, SIDECAR)  # The first to claim a file has it.
READERS = {
    name: f"{__name__}:{name.upper()}"
    for name in ("kaldi", "librispeech", "lhotse", "jsonl", "table", "ljspeech", "sidecar")
}


def format_of(path: Path) -> Format:
    if path.name.lower().endswith(ARCHIVES):
        raise InputError(f"{path} is an archive; unpack it and give the folder")
    if path.suffix.lower() in SPREADSHEETS:
        raise InputError(f"{path} is a spreadsheet; save it as CSV in UTF-8")
    if is_audio(path):
        return SIDECAR
    if not path.stat().st_size:
        raise InputError(f"{path} is empty")
    for kind in FORMATS:
        if kind.find([path]):
            return kind
    if ljspeech.is_piped(path):
        return LJSPEECH
    return JSONL if lines.head(path).lstrip().startswith(("{", "[")) else TABLE  # which says what columns are missing
