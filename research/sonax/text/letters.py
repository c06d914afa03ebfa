"""The vocabulary of a CTC model that writes letters, as wav2vec 2.0 does."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import regex

from sonax.errors import InputError
from sonax.text.config import TextConfig
from sonax.text.normalise import normalise
from sonax.text.spelling import SpellingTokenizer
from sonax.text.tokenizer import Tokenizer
from sonax.text.vocabulary import training_texts

_FILE = "letters.json"
_SAID = regex.compile(r"[\p{L}\p{M}\p{N}]|(?<=\w)'(?=\w)")


class LetterTokenizer(Tokenizer):
    """One id for each letter, in whichever case the vocabulary has it, and one for the space between words.

    Marks that the vocabulary lacks are left out. Symbols of several characters, such as `<pad>`, are never text.
    """

    kind = "letters"

    def __init__(self, symbols: Sequence[str], language: str):
        self.symbols, self.language, self.size = list(symbols), language, len(symbols)
        self._ids = {symbol: index for index, symbol in enumerate(self.symbols)}
        letters = [symbol for symbol in self.symbols if len(symbol) == 1]
        self._capitals = sum(map(str.isupper, letters)) > sum(map(str.islower, letters))

    @classmethod
    def build(cls, config: TextConfig, texts: Iterable[str], symbols: Sequence[str]) -> Self:
        if config.vocab:
            raise InputError(f"{config.vocab}: a {cls.kind} vocabulary must be a saved tokenizer's folder")
        language = SpellingTokenizer.build(config, texts := training_texts(texts), ()).language
        letters = {letter for text in texts for letter in _SAID.findall(normalise(text, language).lower())}
        return cls([" ", *symbols, *sorted(letters)], language)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / _FILE).read_bytes()))

    def files(self) -> dict[str, bytes]:
        return {_FILE: json.dumps({"language": self.language, "symbols": self.symbols}).encode()}

    def encode(self, text: str) -> list[int]:
        known = (c if c in self._ids else " " if unicodedata.category(c) == "Pd" else "" for c in self._cased(text))
        return [self._ids[c] for c in " ".join("".join(known).split()) if c in self._ids]

    def decode(self, ids: Iterable[int]) -> str:
        return "".join(symbol for index in ids if len(symbol := self.symbols[index]) == 1)

    def unknown(self, text: str) -> list[str]:
        return [letter for letter in dict.fromkeys(_SAID.findall(self._cased(text))) if letter not in self._ids]

    def find(self, symbol: str) -> int | None:
        return self._ids.get(symbol)

    @staticmethod
    def is_letter(symbol: str) -> bool:
        """Whether a symbol stands for a sound, unlike the space, an apostrophe or `<pad>`."""
        return bool(_SAID.fullmatch(symbol))

    def extended(self, other: Tokenizer) -> Self:
        """Keeps these ids, appends the letters that only `other` has, and takes its language."""
        if not isinstance(other, LetterTokenizer):
            raise InputError("the model writes letters; prepare the data with text.kind=letters")
        new = [letter for symbol in other.symbols if len(symbol) == 1 for letter in self._in_case(symbol)]
        return type(self)([*self.symbols, *(s for s in dict.fromkeys(new) if s not in self._ids)], other.language)

    def _cased(self, text: str) -> str:
        """Quotation marks look like apostrophes, but only those inside a word are kept."""
        return "".join(map(self._in_case, regex.sub(r"(?<!\w)'|'(?!\w)", "", normalise(text, self.language))))

    def _in_case(self, character: str) -> str:
        return character if character in self._ids else character.upper() if self._capitals else character.lower()
