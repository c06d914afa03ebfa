"""Gives every row of a corpus an id of its own."""

import collections
import os
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from sonax.corpus.readers.fields import Item
from sonax.corpus.readers.paths import stem_of
from sonax.corpus.rows import DUPLICATE, AudioRef, Rejected, Row


class _Use(NamedTuple):
    """The row that has an id. Hashes stand for its text and audio, to save memory."""

    origin: str
    language: str
    split: str
    text: int
    audio: int


def audio_key(row: Row) -> Hashable:
    """The same for two rows of the same stretch of audio."""
    audio = row.audio
    if not isinstance(audio, AudioRef):
        return row.origin
    return os.path.normpath(audio.path), audio.start, audio.channel, audio.byte_range


def unique(items: Iterable[Item]) -> Iterator[Item]:
    """Names the rows that have no id, sets apart the ids that restart, and rejects repeats."""
    first: dict[str, _Use] = {}
    given: dict[int, str] = {}  # a row's content: the id that was made for it
    uses: collections.Counter[str] = collections.Counter()

    def free(stem: str, content: Hashable) -> str:
        if (key := hash(content)) not in given:
            name = stem
            while name in first:
                uses[stem] += 1
                name = f"{stem}-{uses[stem] + 1}"
            given[key] = name
        return given[key]

    for item in items:
        if isinstance(item, Rejected):
            yield item
            continue
        audio = item.audio if isinstance(item.audio, AudioRef) else None
        sound = hash(audio or item.origin)
        if not item.id:
            item.id = free(_stem(audio), (sound, item.text, item.language))
        elif use := first.get(item.id):
            file = item.origin.rpartition(":")[0]
            elsewhere = file != use.origin.rpartition(":")[0] and hash(item.text) != use.text
            if item.split != use.split and sound != use.audio:
                item.id = free(f"{item.id}-{item.split or 'train'}", (item.id, item.split, item.language, file))
            elif item.language not in ("", use.language):
                item.id += f"-{item.language}"  # one utterance, translated into another language
            elif elsewhere and sound != use.audio:
                item.id = free(item.id, (item.id, file))
        if item.id in first:
            yield Rejected(item.id, item.origin, f"{DUPLICATE}, first used at {first[item.id].origin}", item.split)
        else:
            first[item.id] = _Use(item.origin, item.language, item.split, hash(item.text), sound)
            yield item


def _stem(audio: AudioRef | None) -> str:
    return stem_of(audio.path) + (f"-{round(audio.start * 1000):08d}" if audio.start else "") if audio else "row"
