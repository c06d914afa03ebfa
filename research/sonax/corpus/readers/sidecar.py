"""Audio files, each with its transcript in a text file of the same name."""

from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import lines
from sonax.corpus.readers.fields import Item, make_row, reject
from sonax.corpus.readers.paths import audio_among
from sonax.errors import InputError

_SUFFIXES = (".txt", ".TXT", ".lab", ".normalized.txt")


def find(files: list[Path]) -> list[Path]:
    return audio_among(files)


def read(audio: Path) -> Iterator[Item]:
    """The lines of a transcript are joined by spaces."""
    fields = {"audio": str(audio.absolute())}
    transcript = next((path for path in map(audio.with_suffix, _SUFFIXES) if path.is_file()), None)
    if transcript is None:
        yield reject(str(audio), fields, f"no transcript: {audio.stem}.txt is missing")
        return
    try:
        fields["text"] = " ".join(line.strip() for _, line in lines.lines(transcript) if line.strip())
    except InputError as error:
        yield reject(f"{transcript}:1", fields, error)
    else:
        yield make_row(f"{transcript}:1", fields, str)
