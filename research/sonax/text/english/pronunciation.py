"""The phonemes of each word of a normalised English text, in its context."""

import re
from collections.abc import Sequence

from sonax.text import lexicon
from sonax.text.english import heteronyms, letters
from sonax.text.rules import words

_NEAR = 8  # chunks on each side
# After these, "a" is the letter and not the article.
_LETTERED = words("""
    an appendix class exhibit grade group hepatitis letter model option plan point row section series side straight team
    the type vitamin
""")
_NEVER_AFTER_ARTICLE = words("and are as b for has in is of on or plus minus equals to was will with")


def pronounce(chunks: Sequence[str]) -> list[lexicon.Phonemes]:
    """The phonemes of each word in a text that is split as gap, word, gap, ..., gap. Foreign scripts get none."""
    tokens: list[str] = []
    places = []
    for index, chunk in enumerate(chunks):
        if index % 2:
            places.append(len(tokens))
        tokens += [chunk] if index % 2 else re.findall(r'[.,;:?!"()]', chunk)
    return [
        _by_letters(chunks, index) or heteronyms.choose(tokens, place) or lexicon.pronounce(chunks[index].lower())
        for index, place in zip(range(1, len(chunks), 2), places, strict=True)
    ]


def _by_letters(chunks: Sequence[str], index: int) -> lexicon.Phonemes:
    word = chunks[index]
    if word != "a" and not (stem := re.sub("'?s$", "", word)).isupper():
        return ()
    earlier, rest = "".join(chunks[max(index - _NEAR, 0) : index]), "".join(chunks[index + 1 : index + 1 + _NEAR])
    if word in ("a", "A"):
        return ("EY1",) if _is_letter(word, earlier, rest) else ()
    if not (letters.is_initialism(stem) or word == "A's") or letters.is_shouted(earlier, rest):
        return ()
    spelled = tuple(phoneme for name in letters.names(stem).split() for phoneme in lexicon.lookup(name))
    listed = lexicon.lookup(stem.lower())  # which knows the stress, if it is the same sounds
    if len(stem) > 2 and [phoneme[:2] for phoneme in listed] == [phoneme[:2] for phoneme in spelled]:
        spelled = listed
    return spelled if stem == word else lexicon.attach(spelled, "Z")


def _is_letter(word: str, earlier: str, rest: str) -> bool:
    following = re.match(r' ["\'(]?(\w+)', rest)
    if not following:
        return not rest.startswith(("...", ",")) or word == "A"
    if (earlier + rest).isupper():
        return False
    if following[1].lower() in _NEVER_AFTER_ARTICLE and (word == "A" or following[1] in ("plus", "minus", "equals")):
        return following[1].islower()
    lead = re.search(r"(\w+) $", earlier)
    return word == "A" and lead is not None and (lead[1].lower() in _LETTERED or following[1].islower())
