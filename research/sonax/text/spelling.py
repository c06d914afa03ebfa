"""The tokenizers of voices: one token for each letter or phoneme, and where each word lies."""

import collections
import functools
import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import regex

from sonax.errors import InputError
from sonax.progress import log
from sonax.text import languages, lexicon, phonemes, spellout
from sonax.text.config import TextConfig
from sonax.text.english import pronunciation
from sonax.text.normalise import normalise, replaced_letters
from sonax.text.tokenizer import Tokenizer
from sonax.text.vocabulary import training_texts

BOUNDARY, SPACE = "<boundary>", " "
_FILE = "symbols.json"
_WORD = regex.compile(r"([\p{L}\p{M}\p{N}]+(?:['\u200c\u200d][\p{L}\p{M}\p{N}]+)*)")
_PAUSES = {"!": ".", "?": ".", ";": ",", ":": ",", "(": ",", ")": ","}  # the nearest mark, for one never seen
_OTHER_STRESSES = {"0": "21", "1": "20", "2": "10"}
_GIVEN = "Ʞ"  # a capital that no language uses, which stands for inline phonemes while a text is normalised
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
        language: The language that texts are read in: "en" for any English, and "und" if it is not known.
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
        read_as = _readable(language, {letter for text in texts for letter in text.lower()})
        chunks = {chunk for text in texts for chunk in cls._read(text, read_as)}
        seen = {symbol for letters, sounds in chunks for symbol in (*letters, *sounds)}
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
        for index, (chunk, sounds) in enumerate(self._read(text, self._read_as)):
            if index % 2 == 0:
                for token in self._letter_ids(chunk, unknown):
                    if token != space or ids[-1] not in (boundary, space):
                        ids.append(token)
                continue
            in_letters = rng is not None and rng.random() < letters
            if tokens := (not in_letters and self._phoneme_ids(sounds)) or self._letter_ids(chunk, unknown):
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

    @functools.cached_property
    def _read_as(self) -> str:
        return _readable(self.language, self.symbols)

    @staticmethod
    def _read(text: str, language: str) -> list[tuple[str, lexicon.Phonemes]]:
        """Gap, word, gap, ..., gap: each in lower case, and with its phonemes if it has any."""
        return [(_lowered(chunk), ()) for chunk in chunks_of(text, language)]

    def _phoneme_ids(self, sounds: lexicon.Phonemes) -> list[int]:
        """Empty if the word has no pronunciation, or needs a sound that the corpus lacked at any stress."""
        ids = []
        for phoneme in sounds:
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
    """ARPAbet phonemes, in capitals, for English. Words in other languages and scripts are spelled in letters."""

    kind = "phonemes"

    @staticmethod
    def _read(text: str, language: str) -> list[tuple[str, lexicon.Phonemes]]:
        if language != "en":
            return SpellingTokenizer._read(text, language)
        text = text.replace(_GIVEN, "")
        given, chunks = phonemes.INLINE.finditer(text), chunks_of(phonemes.INLINE.sub(_stand_in, text), language)
        read: list[tuple[str, lexicon.Phonemes]] = [(_lowered(chunk), ()) for chunk in chunks]
        for index, sounds in zip(range(1, len(chunks), 2), pronunciation.pronounce(chunks), strict=True):
            word = read[index][0]
            if chunks[index].startswith(_GIVEN):
                mark, ending = next(given), word[1:]
                sounds = lexicon.inflect(phonemes.from_arpabet(mark["phonemes"]), ending)
                word = _lowered(mark["word"] or mark["phonemes"].replace(" ", "")) + ending
            read[index] = (word, sounds)
        return read


def _stand_in(mark: re.Match[str]) -> str:
    """A word of its own, but for an ending after an apostrophe."""
    text, (start, end) = mark.string, mark.span()
    joined = text[max(start - 2, 0) : start].rstrip("'’")[-1:]
    return " " * (joined.isalnum() or joined == "}") + _GIVEN + " " * text[end : end + 1].isalnum()


def chunks_of(text: str, language: str) -> list[str]:
    """The normalised text as gap, word, gap, ..., gap."""
    return _WORD.split(normalise(text, language))


def _lowered(chunk: str) -> str:
    return unicodedata.normalize("NFC", chunk.lower())


def _readable(language: str, letters: Collection[str]) -> str:
    """Gives "und" for a voice that is not in the script of its language's numbers, such as Chinese in pinyin."""
    if language in ("en", "und") or not spellout.knows(language):
        return language
    scripts = {unicodedata.name(letter, "?").split()[0] for letter in letters if len(letter) == 1 and letter.isalpha()}
    return language if not scripts or unicodedata.name(spellout.say("3", language)[0]).split()[0] in scripts else "und"


def english_share(texts: Iterable[str], wordless: float = 1.0) -> float:
    """Words count by their length, since names and loans put the short words of many languages in CMUdict."""
    words = (word for text in texts for word in chunks_of(text.lower(), "und")[1::2])
    counts = collections.Counter(word for word in words if not word[0].isdigit())
    letters = {word: count * len(word) for word, count in counts.items()}
    known = sum(count for word, count in letters.items() if lexicon.lookup(word))
    return known / sum(letters.values()) if letters else wordless


def _settle_language(texts: Collection[str]) -> str:
    """Gives "en" if nearly all words are in CMUdict, and "und" if the language cannot be told."""
    if english_share(texts) >= ENGLISH_SHARE:
        return "en"
    if (found := languages.detect(texts)) in ("en", "und"):
        log.warning(
            "The corpus does not seem to be in one language, so texts are spelled in letters, with numbers and "
            "abbreviations as written. Set text.language to choose yourself."
        )
        return "und"
    log.info(f"The corpus seems to be in the language {found!r}. Set text.language to choose yourself.")
    return found
