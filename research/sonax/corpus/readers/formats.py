"""The built-in formats, and how to tell which one a file has."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from sonax.corpus.readers import (
    by_id,
    fleurs,
    jsonl,
    kaldi,
    lhotse,
    librispeech,
    lines,
    ljspeech,
    nemo,
    parquet,
    sidecar,
    tabular,
    webdataset,
)
from sonax.corpus.readers.paths import SPREADSHEETS, audio_among, is_audio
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
    """Whether its files have fixed names, so that no other manifest beside them counts. `find` sees subfolders too."""
    gives_way: bool = False
    """Whether a manifest of another format wins all the same, since someone must have put it there."""


def _by_id(title: str, layout: by_id.Layout) -> Format:
    return Format(title, layout.find, layout.read, layout.describe, owns_folder=True, gives_way=True)


KALDI = Format("Kaldi", kaldi.find, kaldi.read, kaldi.describe, owns_folder=True)
LIBRISPEECH = Format("LibriSpeech or LibriTTS", librispeech.find, librispeech.read, owns_folder=True)
VCTK = _by_id("VCTK", by_id.VCTK)
VCTK_MIC2 = _by_id("VCTK", by_id.VCTK_MIC2)
MLS = _by_id("MLS", by_id.MLS)
AISHELL = _by_id("AISHELL-1", by_id.AISHELL)
FLEURS = Format("FLEURS", fleurs.find, fleurs.read, owns_folder=True, gives_way=True)
NEMO = Format("a NeMo tarred set", nemo.find, nemo.read, owns_folder=True)
SHAR = Format("lhotse Shar", lhotse.find_shar, lhotse.read, owns_folder=True)
LHOTSE = Format("lhotse", lhotse.find, lhotse.read, lhotse.describe)
JSONL = Format("JSONL", jsonl.find, jsonl.read, jsonl.describe)
TABLE = Format("a table", tabular.find, tabular.read, tabular.describe)
LJSPEECH = Format("LJSpeech", ljspeech.find, ljspeech.read, ljspeech.describe)
SIDECAR = Format("audio with a .txt beside each file", audio_among, sidecar.read)
PARQUET = Format("parquet", parquet.find, parquet.read, parquet.describe)
WEBDATASET = Format("WebDataset", webdataset.find, webdataset.read)
MANIFESTS = (KALDI, LIBRISPEECH, VCTK, MLS, AISHELL, FLEURS, NEMO, SHAR, LHOTSE, JSONL, TABLE, LJSPEECH)
"""The first to claim a file has it."""
FORMATS = (*MANIFESTS, SIDECAR, PARQUET, WEBDATASET)
READERS = {
    name: f"{__name__}:{name.upper()}"
    for name in (
        *("kaldi", "librispeech", "vctk", "vctk_mic2", "mls", "aishell", "fleurs", "nemo", "shar", "lhotse"),
        *("jsonl", "table", "ljspeech", "sidecar", "parquet", "webdataset"),
    )
}


def format_of(path: Path) -> Format:
    if path.suffix.lower() in (".7z", ".rar", ".zst"):
        raise InputError(f"{path} is an archive, but not a tar or a zip; unpack it and give the folder")
    if path.suffix.lower() in SPREADSHEETS:
        raise InputError(f"{path} is a spreadsheet; save it as CSV in UTF-8")
    if is_audio(path):
        return SIDECAR
    if PARQUET.find([path]):
        return PARQUET
    if not lines.head(path, 1):
        raise InputError(f"{path} is empty")
    for kind in MANIFESTS:
        if kind.find([path]):
            return kind
    if ljspeech.is_piped(path):
        return LJSPEECH
    return JSONL if lines.head(path).lstrip().startswith(("{", "[")) else TABLE  # which says what columns are missing
