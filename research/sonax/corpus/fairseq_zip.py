"""fairseq's flat, uncompressed zips, whose members are read by byte range."""

import hashlib
import io
import re
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from sonax.archives.zips import LOCAL_HEADER
from sonax.audio.io import naming
from sonax.corpus.load import read_npy
from sonax.errors import InputError
from sonax.files import PathLike

_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|%]|^\.')
_LONGEST_STEM = 60  # characters: at four bytes each, still a legal file name


class Spool:
    """Collects members in a scratch file, so that they can be zipped in sorted order."""

    def __init__(self, scratch: IO[bytes]):
        self._scratch = scratch
        self._members: dict[str, tuple[int, int, bytes]] = {}  # stem: offset, size, digest

    def add(self, name: str, content: bytes) -> str:
        """Returns the member's stem: `name`, made a safe file name, and numbered if it is taken.

        The same content under the same name, as in two translations of one clip, is stored once.
        """
        stem = safe = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name)[:_LONGEST_STEM]
        digest = hashlib.sha256(content).digest()
        if stem in self._members and self._members[stem][2] != digest:
            stem = f"{safe[:-16]}-{digest.hex()[:16]}"
        if stem not in self._members:
            self._members[stem] = self._scratch.tell(), len(content), digest
            self._scratch.write(content)
        return stem

    def write(self, path: Path, suffix: str) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            for name, (offset, size, _) in sorted((stem + suffix, at) for stem, at in self._members.items()):
                self._scratch.seek(offset)
                archive.writestr(zipfile.ZipInfo(name), self._scratch.read(size))


def manifest(path: PathLike, root: Path = Path()) -> dict[str, tuple[str, int]]:
    """Each member's stem, with its `ZIP:OFFSET:SIZE` and its length: array rows, or samples of audio.

    `root` helps to open the zip and is not recorded.
    """
    members = {}
    with naming(root / path), (root / path).open("rb") as file:
        try:
            entries = zipfile.ZipFile(file).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise InputError(str(error)) from error
        size = file.seek(0, io.SEEK_END)
        for entry in (entry for entry in entries if not entry.filename.endswith("/")):
            with naming(entry.filename):
                if entry.compress_type != zipfile.ZIP_STORED:
                    raise InputError("compressed members cannot be read by byte range; use `zip -0`")
                if (stem := Path(entry.filename).stem) in members:
                    raise InputError(f"another member already has the stem {stem!r}")
                file.seek(entry.header_offset)
                if len(header := file.read(LOCAL_HEADER.size)) < LOCAL_HEADER.size or entry.file_size > size:
                    raise InputError("the zip's index points past its end")
                offset = file.seek(sum(LOCAL_HEADER.unpack(header)), io.SEEK_CUR)
                members[stem] = f"{path}:{offset}:{entry.file_size}", _length(file.read(entry.file_size))
    return members


def _length(content: bytes) -> int:
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        if not (array := read_npy(content)).ndim:
            raise InputError("the .npy holds a single number, not rows")
        return len(array)
    try:
        return soundfile.info(io.BytesIO(content)).frames
    except soundfile.LibsndfileError as error:
        raise InputError("neither a .npy array nor WAV, FLAC or Ogg audio") from error
