"""English pronunciations from CMUdict, as ARPAbet phonemes whose vowels end in a stress digit."""

import bisect
import functools
import gzip
import re
from collections.abc import Iterator

from sonax.resources import DATA
from sonax.text import letter_to_sound
from sonax.text.english import usage

Phonemes = tuple[str, ...]

_SIBILANTS = {"S", "Z", "SH", "ZH", "CH", "JH"}
_VOICELESS = {"P", "T", "K", "F", "TH", "S", "SH", "CH"}
_ENDINGS = {
    "'s": "Z",
    "s": "Z",
    "es": "Z",
    "ed": "D",
    "'d": "D",
    "'ll": "AH0 L",
    "ing": "IH0 NG",
    "ly": "L IY0",
    "er": "ER0",
    "est": "AH0 S T",
    "ness": "N AH0 S",
    "less": "L AH0 S",
    "ment": "M AH0 N T",
    "ful": "F AH0 L",
    "able": "AH0 B AH0 L",
    "ish": "IH0 SH",
}
_INFLECTIONS = ("es", "ed", "'d", "'ll", "ing")
_PREFIXES = {"un": "AH0 N", "re": "R IY0", "pre": "P R IY0", "dis": "D IH0 S", "mis": "M IH0 S"}
_SHORTEST_STEM = 3
# CMUdict holds so many three-letter names and acronyms that they would combine into almost any word.
_SHORTEST_COMPOUND_PART = 4
_LONGEST_WORD = 40


def lookup(word: str) -> Phonemes:
    """CMUdict's first pronunciation of a lower-case word, or () if it has none."""
    entries, key = _entries(), word + " "
    index = bisect.bisect_left(entries, key)
    if index == len(entries) or not entries[index].startswith(key):
        return ()
    return tuple(entries[index].partition("#")[0].split()[1:])


@functools.lru_cache(maxsize=1 << 16)
def pronounce(word: str) -> Phonemes:
    """Like `lookup`, but any other word in English letters is derived from known ones, or else guessed."""
    if len(word) > _LONGEST_WORD:
        return ()
    return derive(word) or (letter_to_sound.guess(word) if re.fullmatch("[a-z][a-z']*", word) else ())


def derive(word: str) -> Phonemes:
    """Like `lookup`, but also derives regular forms and compounds of known words.

    >>> " ".join(derive("moonboots"))
    'M UW1 N B UW2 T S'
    """
    return lookup(word) or next(_derivations(word), ())


@functools.cache
def _entries() -> list[str]:
    """The dictionary's lines, sorted. Bisecting them spares parsing 135,000 entries on each start."""
    return sorted(gzip.decompress((DATA / "cmudict/cmudict.dict.gz").read_bytes()).decode().split("\n"))


def _derivations(word: str) -> Iterator[Phonemes]:
    for ending, sound in _ENDINGS.items():
        if word.endswith(ending) and len(base := word.removesuffix(ending)) >= _SHORTEST_STEM:
            # Only the plural and the possessive go on top of another derivation.
            find = derive if ending in ("s", "'s") else lookup if ending in _INFLECTIONS else _everyday
            yield from (attach(stem, sound) for stem in map(find, _stems(base, ending)) if stem)
    for prefix, sound in _PREFIXES.items():
        rest = word.removeprefix(prefix)
        if rest != word and len(rest) >= _SHORTEST_COMPOUND_PART and (stem := _everyday(rest)):
            yield (*sound.split(), *stem)
    for cut in range(_SHORTEST_COMPOUND_PART, len(word) - _SHORTEST_COMPOUND_PART + 1):
        if (first := _everyday(word[:cut])) and (second := _everyday(word[cut:])):
            yield (*first, *(phoneme.replace("1", "2") for phoneme in second))


def _everyday(word: str) -> Phonemes:
    """Like `lookup`, but without CMUdict's many names, which seem to be parts of far more words than they are."""
    return sounds if (sounds := lookup(word)) and usage.is_common(word) else ()


def _stems(base: str, ending: str) -> list[str]:
    """What `base` may have been before `ending` changed its spelling, likeliest first."""
    if base.endswith("i") and ending not in ("s", "'s"):
        return [base[:-1] + "y", base]
    if ending[0] not in "aei":
        return [base]
    return [base, base[:-1]] if base[-1] == base[-2] else [base + "e", base]


def inflect(stem: Phonemes, ending: str) -> Phonemes:
    """Adds an ending such as "'s". One that is not regular is left out."""
    return attach(stem, _ENDINGS[ending]) if ending in _ENDINGS else stem


def attach(stem: Phonemes, sound: str) -> Phonemes:
    """Adds an ending, which assimilates to the stem's last sound."""
    last = stem[-1]
    if sound == "Z":
        sound = "IH0 Z" if last in _SIBILANTS else "S" if last in _VOICELESS else "Z"
    elif sound == "D":
        sound = "IH0 D" if last in ("T", "D") else "T" if last in _VOICELESS else "D"
    return (*stem, *sound.removeprefix(last + " ").split())
