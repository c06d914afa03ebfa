"""DeepSpeech2's vocabulary: a file with one character a line."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from sonax.errors import InputError
from sonax.files import read_lines
from sonax.text.config import TextConfig
from sonax.text.tokenizer import Tokenizer
from sonax.text.vocabulary import locate, training_texts

_FILE = "vocab.txt"
_ENTRY = re.compile(r".|<\S+>|\[\S+\]")


class CharfileTokenizer(Tokenizer):
    """A character's id is its zero-based line number. There is no case folding, and no special id.

    A line may also hold a bracketed symbol such as `<lang:de>`. Encoding an unknown character is an error.
    """

    kind = "charfile"

    def __init__(self, symbols: Sequence[str], source: str):
        self.symbols = list(symbols)
        self.size = len(self.symbols)
        self._ids: dict[str, int] = {}
        for index, symbol in enumerate(self.symbols):
            if not _ENTRY.fullmatch(symbol):
                raise InputError(f"{source}:{index + 1}: need one character or a <symbol>, got {symbol!r}")
            if (first := self._ids.setdefault(symbol, index)) != index:
                raise InputError(f"{source}:{index + 1}: {symbol!r} is already on line {first + 1}")

    @classmethod
    def build(cls, config: TextConfig, texts: Iterable[str], symbols: Sequence[str]) -> Self:
        if config.vocab:
            path = locate(config.vocab, _FILE)
            return cls(read_lines(path), str(path))
        characters = set().union(*training_texts(texts)) - {"\n", "\r", *symbols}
        return cls([*sorted(characters), *symbols], _FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(read_lines(folder / _FILE), _FILE)

    def files(self) -> dict[str, bytes]:
        return {_FILE: "".join(f"{symbol}\n" for symbol in self.symbols).encode()}

    def encode(self, text: str) -> list[int]:
        try:
            return [self._ids[character] for character in text]
        except KeyError as error:
            raise InputError(f"the character {error} of {text[:80]!r} is not in the vocabulary") from None

    def decode(self, ids: Iterable[int]) -> str:
        return "".join(symbol for index in ids if len(symbol := self.symbols[index]) == 1)

    def unknown(self, text: str) -> list[str]:
        return [character for character in dict.fromkeys(text) if character not in self._ids]

    def find(self, symbol: str) -> int | None:
        return self._ids.get(symbol)
