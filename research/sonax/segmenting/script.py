"""What was meant to be said: its words as they are written, and as an aligner spells them."""

import difflib
import enum
import functools
import itertools
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
import regex
from anyascii import anyascii

from sonax.text.letters import LetterTokenizer
from sonax.text.normalise import normalise
from sonax.text.sentences import split_sentences
from sonax.text.subtitles import Segment

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_SOUND = r"[\p{L}\p{M}\p{N}]"
_CLOSING = r"[^\p{L}\p{N}\p{Ps}«“ ]"
# A word takes the marks around it, even those that stand apart, and the space after it. A dash ends one too.
_WORD = regex.compile(
    rf"""[^\p{{L}}\p{{N}}]*+ (?: {_UNSPACED} | (?: (?!{_UNSPACED}|—|--) \S )++ )
        {_CLOSING}*+ (?: [ ] {_CLOSING}++ (?=[ ]) )*+ [ ]?""",
    regex.VERBOSE,
)
_CLAUSE_END = regex.compile(r"(?:[,;:.!?…—–،，、；：]|--| -)\W*$")
_LONGEST_SENTENCE = 1000  # characters that are read aloud together


class Break(enum.IntEnum):
    """What comes after a word."""

    NONE, CLAUSE, SENTENCE = range(3)


class Script:
    """A text from a book or from cues. Words that are read together, as in "$5 million", count as one.

    Attributes:
        words: As written, each with the space that follows it.
        ids_L: The aligner's id of each letter. A digit that cannot be spelled out has `wildcard`, which is any sound.
        starts_W: Each word's first letter, and then the number of letters.
        breaks_W: The `Break` after each word.
        hints_W: When each word's cue is shown, in seconds, or NaN.
    """

    def __init__(self, text: str | Sequence[Segment], tokenizer: LetterTokenizer, language: str):
        cues = [] if isinstance(text, str) else text
        self._tokenizer = LetterTokenizer(tokenizer.symbols, "und")  # numbers are read in the language of the text
        self._language, self.wildcard = language, tokenizer.size
        self._ids_of = functools.cache(self._spell_character)
        self.words: list[str] = []
        spellings, breaks = [], []
        whole = text if isinstance(text, str) else " ".join(cue.text for cue in cues)
        for sentence, pause in split_sentences(whole, _LONGEST_SENTENCE, language):
            for word, ids in self._read(sentence + " " * (sentence[-1] not in "。！？」』")):
                self.words.append(word)
                spellings.append(ids)
                breaks.append(Break.CLAUSE if _CLAUSE_END.search(word) else Break.NONE)
            if breaks and pause != "clause":
                breaks[-1] = Break.SENTENCE
        self.ids_L = np.fromiter(itertools.chain.from_iterable(spellings), np.int32)
        self.starts_W = np.cumsum([0, *map(len, spellings)])
        self.breaks_W, self.hints_W = np.array(breaks, np.int8), np.full(len(breaks), np.nan)
        if cues and self.words:
            word_ends, cue_ends = (_ends(texts) for texts in (self.words, [cue.text for cue in cues]))
            self.hints_W = np.array([cue.start for cue in cues])[np.searchsorted(cue_ends[:-1], word_ends)]
            self.breaks_W = np.maximum(self.breaks_W, np.isin(word_ends, cue_ends) * np.int8(Break.CLAUSE))

    def text(self, first: int, stop: int) -> str:
        return "".join(self.words[first:stop]).strip()

    def is_several(self, word: int) -> bool:
        """Whether it may be said as several words, as a number is."""
        return bool(regex.search(r"\p{N}|\w\W+\w", self.words[word]))

    def _read(self, sentence: str) -> Iterator[tuple[str, tuple[int, ...]]]:
        """Pairs the written words with those of the sentence as it is said aloud."""
        words = _WORD.findall(sentence)
        written = [self._spell(word) or (self.wildcard,) for word in words]
        spoken = list(filter(None, map(self._spell, _WORD.findall(normalise(sentence, self._language)))))
        blocks = difflib.SequenceMatcher(None, written, spoken, autojunk=False).get_opcodes()
        carried: tuple[int, ...] = ()
        for _, first, stop, start, end in blocks:
            if stop - first == end - start:
                pairs = list(zip(words[first:stop], spoken[start:end], strict=True))
            elif first == stop:  # a sign that is said, as in "salt & pepper"
                carried = sum(spoken[start:end], ())
                continue
            else:
                pairs = [("".join(words[first:stop]), sum(spoken[start:end], ()) or (self.wildcard,))]
            for word, ids in pairs:
                yield word, carried + ids
                carried = ()

    def _spell(self, word: str) -> tuple[int, ...]:
        return tuple(itertools.chain.from_iterable(map(self._ids_of, unicodedata.normalize("NFC", word))))

    def _spell_character(self, character: str) -> list[int]:
        """A letter that the aligner lacks is spelled in Latin ones. Marks make no sound."""
        if not regex.match(_SOUND, character):
            return []
        letters = regex.sub(r"\W", "", anyascii(character)) if self._tokenizer.unknown(character) else character
        return self._tokenizer.encode(letters) or [self.wildcard] * 2 * character.isdigit()


def _ends(texts: Sequence[str]) -> np.ndarray:
    """How many letters and digits there are up to the end of each text."""
    return np.cumsum([sum(map(str.isalnum, text)) for text in texts])
