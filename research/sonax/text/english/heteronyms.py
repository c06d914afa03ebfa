"""Words that are spelled alike and said differently, such as "live" and "wind"."""

import functools
import itertools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from sonax.resources import DATA
from sonax.text import lexicon
from sonax.text.english import usage

# In the units of `usage.evidence`: a set phrase all but settles a reading, and each related word favours it.
_PHRASE, _TOPIC = 9.0, 2.5


class Reading(NamedTuple):
    """A row of `heteronyms.tsv`, whose first lines explain the columns."""

    phonemes: lexicon.Phonemes
    shares: dict[str, float]
    phrases: str
    topics: frozenset[str]


def choose(tokens: Sequence[str], place: int) -> lexicon.Phonemes:
    """How to say the word at `place` among a text's words and punctuation, or () if it is no heteronym."""
    word = tokens[place].lower()
    stem = word if word in readings() else word.removesuffix("s").removesuffix("'")
    if len(choices := readings().get(stem, ())) < 2 or (stem != word and not _inflects(word, choices)):
        return choices[0].phonemes if choices and stem == word else ()
    near = list(tokens[max(place - usage.REACH, 0) : place + 1 + usage.REACH])
    place, lowered = min(place, usage.REACH), [token.lower() for token in near]
    evidence = usage.evidence(lowered, place, stem != word or (word.endswith("s") and word[:-1] in readings()))
    named = near[place].istitle() and place > 0 and near[place - 1] not in '.?!:"'
    phrase = " ".join([".", *lowered[:place], "_" + "_" * named, *lowered[place + 1 :], "."])
    others = (token for last, token in itertools.pairwise(["", *lowered]) if last != word)  # not another use's phrase
    topics = {form for token in others for form in (token, token.removesuffix("s"))}

    def score(reading: Reading) -> float:
        parts = {part: share for part, share in reading.shares.items() if stem == word or part in ("noun", "verb")}
        odds = sum(share * math.exp(evidence[part]) for part, share in parts.items())
        in_phrase = bool(reading.phrases) and any(
            map(_phrases(reading.phrases).search, {phrase, phrase.replace("__", "_")})
        )
        return math.log(odds) + _PHRASE * in_phrase + _TOPIC * len(reading.topics & topics) if odds else -math.inf

    best = max(choices, key=score).phonemes
    return best if stem == word else lexicon.attach(best, "Z")


def _inflects(word: str, choices: Sequence[Reading]) -> bool:
    return any(reading.shares.keys() & {"noun", "verb"} for reading in choices) and len(word) > 3


@functools.cache
def _phrases(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)")


@functools.cache
def readings() -> dict[str, list[Reading]]:
    found: dict[str, list[Reading]] = {}
    for line in (DATA / "reading" / "heteronyms.tsv").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            word, phonemes, parts, phrases, topics = [*line.split("\t"), "", "", ""][:5]
            shares = {part: float(share) for part, share in re.findall(r"(\w+) ([\d.]+)", parts)}
            reading = Reading(tuple(phonemes.split()), shares, phrases, frozenset(topics.split()))
            found.setdefault(word, []).append(reading)
    return found
