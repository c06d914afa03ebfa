"""Audio files, each with its transcript in a text file of the same name."""

import re
from collections.abc import Iterator
from pathlib import Path

from sonax.corpus.readers import lines
from sonax.corpus.readers.fields import Item, make_row, reject
from sonax.corpus.readers.paths import audio_among
from sonax.errors import InputError

_SUFFIXES = (".txt", ".TXT", ".lab", ".normalized.txt")
_TIMIT = re.compile(r"0 [1-9][0-9]{4,6} (?=[^0-9])")  # the first and last sample
_TIMED = re.compile(r"[0-9.]+\s+[0-9.]+\s+\S")


def count(files: list[Path]) -> int:
    """How many of these files are recordings that have a transcript among them."""
    stems = {path.name.removesuffix(suffix) for path in files for suffix in _SUFFIXES if path.name.endswith(suffix)}
    return sum(path.stem in stems for path in audio_among(files)) if stems else 0


def read(audio: Path) -> Iterator[Item]:
    """The lines of a transcript are joined by spaces. TIMIT's lose their sample numbers, and gain a speaker."""
    fields = {"audio": str(audio.absolute())}
    transcript = next((path for path in map(audio.with_suffix, _SUFFIXES) if path.is_file()), None)
    if transcript is None:
        yield reject(str(audio), fields, f"no transcript: {audio.stem}.txt is missing")
        return
    try:
        said = [line.strip() for _, line in lines.lines(transcript) if line.strip()]
        if len(said) > 1 and all(map(_TIMED.match, said)):
            raise InputError("each line starts with two times, so this is an alignment and not a transcript")
        fields["text"] = " ".join(said)
        if samples := _TIMIT.match(fields["text"]):
            fields["text"] = fields["text"][samples.end() :]
            if re.fullmatch(r"(?i)[fm][a-z]{3}[0-9]", audio.parent.name):
                fields["speaker"] = audio.parent.name
    except InputError as error:
        yield reject(f"{transcript}:1", fields, error)
    else:
        yield make_row(f"{transcript}:1", fields, str)
