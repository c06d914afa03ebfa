"""How CSM reads a conversation: each turn is its speaker's number and text, its frames, and a frame that ends it."""

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sonax.models.csm import AUDIO, CsmConfig
from sonax.text import Tokenizer


class Steps(NamedTuple):
    tokens_T: np.ndarray
    codes_TK: np.ndarray

    @classmethod
    def of(cls, config: CsmConfig, ids: Sequence[int], codes_TK: np.ndarray | None = None) -> "Steps":
        """One turn. Without codes, it stops where its first frame is due."""
        text = [config.text_start, *ids, config.text_end]
        frames = 0 if codes_TK is None else len(codes_TK) + 1
        all_TK = np.full((len(text) + frames, config.codebooks), config.end_code, np.int32)
        if codes_TK is not None:
            all_TK[len(text) : -1] = codes_TK
        return cls(np.array(text + [AUDIO] * frames, np.int32), all_TK)

    @classmethod
    def join(cls, turns: Sequence["Steps"]) -> "Steps":
        return cls(*map(np.concatenate, zip(*turns, strict=True)))


def encode(tokenizer: Tokenizer, said: Iterable[tuple[int, str]]) -> list[list[int]]:
    """The ids of each speaker's number and text."""
    return tokenizer.encode_batch(f"[{speaker}]{text}" for speaker, text in said)


def is_number(speaker: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,9}", speaker))


def numbered(names: Iterable[str], known: Mapping[str, int]) -> dict[str, int]:
    """A number for each speaker. One who is `known`, or is called by a number, keeps it; the rest get free ones.

    >>> numbered(["ann", "1", "bo", "cy"], {"bo": 2})
    {'ann': 0, '1': 1, 'bo': 2, 'cy': 3}
    """
    names = list(dict.fromkeys(names))
    numbers = {name: int(name) for name in names if is_number(name)} | dict(known)
    taken = set(numbers.values())
    free = (number for number in range(len(names) + len(taken)) if number not in taken)
    return {name: numbers[name] if name in numbers else next(free) for name in names}


def number_of(speaker: str, known: Mapping[str, int]) -> int:
    """For a speaker whom the sample of a large corpus missed, it is one that no other is likely to have."""
    if speaker in known:
        return known[speaker]
    return int(speaker) if is_number(speaker) else 10**6 + zlib.crc32(speaker.encode()) % 10**6
