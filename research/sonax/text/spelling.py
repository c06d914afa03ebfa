"""The tokenizers of voices: one token for each letter or phoneme, and where each word lies."""

import collections
import json
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import regex

from sonax.errors import InputError
from sonax.progress import log
from sonax.text import languages, lexicon
from sonax.text.config import TextConfig
from sonax.text.normalise import normalise, replaced_letters
from sonax.text.tokenizer import Tokenizer
from sonax.text.vocabulary import training_texts

BOUNDARY, SPACE = "<boundary>", " "
_FILE = "symbols.json"
_WORD = regex.compile(r"([\p{L}\p{M}\p{N}]+(?:['\u200c\u200d][\p{L}\p{M}\p{N}]+)*)")
_PAUSES = {"!": ".", "?": ".", ";": ",", ":": ",", "(": ",", ")": ","}  # the nearest mark, for one never seen
_OTHER_STRESSES = {"0": "21", "1": "20", "2": "10"}
ENGLISH_SHARE = 0.85


class Word(NamedTuple):
    """A word as it is spoken, whose tokens are `ids[start:stop]`."""

    text: str
    start: int
    stop: int


class Spelling(NamedTuple):
    """A text's ids, its words, and the characters that were replaced or left out."""

    ids: list[int]
    words: list[Word]
    unknown: list[str]


class SpellingTokenizer(Tokenizer):
    """Lower-case characters of any language, between two boundary tokens.

    A character that the corpus lacked becomes its unaccented or compatibility form, or the nearest pause mark,
    if that is known, and is left out otherwise. English has no accents, so its `unknown` also lists ü, ß and the like.

    Attributes:
        symbols: The symbol of each id. The boundary is 0 and the space 1; there is no padding id.
        silent: For each id, whether it has no sound of its own: all but letters, digits and phonemes.
        language: "en" if texts are normalised as English.
    """

    kind = "characters"

    def __init__(self, symbols: Sequence[str], language: str):
        self.symbols = list(symbols)
        self.language = language
        self.size = len(self.symbols)
        self.silent = [not _WORD.fullmatch(symbol) for symbol in self.symbols]
        self._ids = {symbol: index for index, symbol in enumerate(self.symbols)}

    @classmethod
    def build(cls, config: TextConfig, texts: Iterable[str], symbols: Sequence[str]) -> Self:
        if config.vocab:
            raise InputError(f"{config.vocab}: a {cls.kind} vocabulary must be a saved tokenizer's folder")
        texts = set(training_texts(texts))
        language = _settle_language(texts) if config.language == "auto" else config.language
        language = "en" if languages.code(language) == "en" else language
        chunks = {chunk for text in texts for chunk in _chunks(text, language)}
        seen = {symbol for chunk in chunks for symbol in (*chunk, *cls._pronounce(chunk, language))}
        return cls(list(dict.fromkeys([BOUNDARY, SPACE, *symbols, *sorted(seen)])), language)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / _FILE).read_bytes()))

    def files(self) -> dict[str, bytes]:
        return {_FILE: json.dumps({"language": self.language, "symbols": self.symbols}).encode()}

    def spell(self, text: str, rng: np.random.Generator | None = None, letters: float = 0.0) -> Spelling:
        """Encodes `text`. Given `rng`, each word is in letters, not phonemes, with probability `letters`."""
        boundary, space = self._ids[BOUNDARY], self._ids[SPACE]
        ids = [boundary]
        words: list[Word] = []
        unknown = dict.fromkeys(replaced_letters(text) if self.language == "en" else ())
        for index, chunk in enumerate(_chunks(text, self.language)):
            if index % 2 == 0:
                for token in self._letter_ids(chunk, unknown):
                    if token != space or ids[-1] not in (boundary, space):
                        ids.append(token)
                continue
            in_letters = rng is not None and rng.random() < letters
            if tokens := (not in_letters and self._phoneme_ids(chunk)) or self._letter_ids(chunk, unknown):
                if words and words[-1].stop == len(ids):
                    ids.append(space)
                words.append(Word(chunk, len(ids), len(ids) + len(tokens)))
                ids += tokens
        if ids[-1] == space:
            ids.pop()
        return Spelling([*ids, boundary], words, list(unknown))

    def encode(self, text: str) -> list[int]:
        return self.spell(text).ids

    def decode(self, ids: Iterable[int]) -> str:
        """Phonemes are shown in braces, as in "{HH AY1}!"."""
        symbols = (self.symbols[index] for index in ids)
        shown = (f"{{{s}}}" if s.isupper() else s for s in symbols if len(s) == 1 or _WORD.fullmatch(s))
        return "".join(shown).replace("}{", " ")

    def unknown(self, text: str) -> list[str]:
        return self.spell(text).unknown

    def find(self, symbol: str) -> int | None:
        return self._ids.get(symbol)

    def extended(self, other: "SpellingTokenizer") -> Self:
        """Keeps this tokenizer's ids and appends the symbols that only `other` has.

        The language becomes that of `other`, the corpus to be learned next.
        """
        return type(self)(list(dict.fromkeys(self.symbols + other.symbols)), other.language)

    @staticmethod
    def _pronounce(word: str, language: str) -> lexicon.Phonemes:
        return ()

    def _phoneme_ids(self, word: str) -> list[int]:
        """Empty if the word has no pronunciation, or needs a sound that the corpus lacked at any stress."""
        ids = []
        for phoneme in self._pronounce(word, self.language):
            forms = (phoneme, *(phoneme[:-1] + stress for stress in _OTHER_STRESSES.get(phoneme[-1], "")))
            if not (known := [self._ids[form] for form in forms if form in self._ids]):
                return []
            ids.append(known[0])
        return ids

    def _letter_ids(self, characters: str, unknown: dict[str, None]) -> list[int]:
        ids = []
        for character in characters:
            if character in self._ids:
                ids.append(self._ids[character])
                continue
            unknown[character] = None
            compatible = unicodedata.normalize("NFKC", character).lower()
            unaccented = regex.sub(r"\p{M}", "", unicodedata.normalize("NFD", compatible))
            for form in (compatible.strip(), unaccented.strip(), _PAUSES.get(compatible, "")):
                if all(part in self._ids for part in form):
                    ids += [self._ids[part] for part in form]
                    break
        return ids


class PhonemeTokenizer(SpellingTokenizer):
    """CMUdict's phonemes, in capitals, for English words. Any other word is spelled in letters."""

    kind = "phonemes"

    @staticmethod
    def _pronounce(word: str, language: str) -> lexicon.Phonemes:
        return lexicon.pronounce(word) if language == "en" and _WORD.fullmatch(word) else ()


def _chunks(text: str, language: str) -> list[str]:
    """The normalised text as gap, word, gap, ..., gap."""
    return _WORD.split(unicodedata.normalize("NFC", normalise(text, language).lower()))


def english_share(texts: Iterable[str]) -> float:
    """Words count by their length, since names and loans put the short words of many languages in CMUdict."""
    words = (word for text in texts for word in _chunks(text, "und")[1::2])
    counts = collections.Counter(word for word in words if not word[0].isdigit())
    letters = {word: count * len(word) for word, count in counts.items()}
    known = sum(count for word, count in letters.items() if lexicon.lookup(word))
    return known / sum(letters.values()) if letters else 1.0


def _settle_language(texts: Iterable[str]) -> str:
    """Gives "en" if nearly all words are in CMUdict, else "und", the code for an undetermined language."""
    if (share := english_share(texts)) >= ENGLISH_SHARE:
        return "en"
    log.warning(
        f"Only {share:.0%} of the corpus is English words, so texts are spelled in "
        "letters, with numbers and abbreviations as written. Set text.language to choose yourself."
    )
    return "und"
