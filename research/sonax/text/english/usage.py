"""How a word is used: its usual part of speech, and the one that its place in a sentence calls for.

`research/benchmarks/quality/heteronyms.py` makes the table of words and fits the weights, through `features`.
"""

import functools
import gzip
import json
from collections.abc import Mapping, Sequence
from typing import Any

from sonax.resources import DATA

FILE = DATA / "reading" / "usage.json.gz"
PARTS = ("noun", "verb", "past", "adjective")  # a verb is in the present; adverbs count as adjectives
REACH = 12  # how many tokens on each side can matter

_ENDINGS = {"ly": "RB", "ing": "VBG", "ed": "VBD", "ous": "JJ", "ful": "JJ", "al": "JJ", "ss": "NN", "s": "NNS"}


def is_common(word: str) -> bool:
    """Whether a word in lower case is an everyday one, and not a name."""
    return not _model()["tags"].get(word, "NNP").startswith("NNP")


def is_plural(word: str) -> bool:
    return word.islower() and _tag(word, _model()["tags"]).startswith("NNS")


def is_adjective(word: str) -> bool:
    return _tag(word, _model()["tags"]).startswith("JJ")


def is_nominal(word: str) -> bool:
    """Whether it may be a noun, or an adjective before one."""
    return "NN" in (tag := _tag(word, _model()["tags"])) or tag.startswith("JJ") or (tag == "VB" and len(word) > 4)


def evidence(tokens: Sequence[str], place: int, plural: bool) -> dict[str, float]:
    """For each of `PARTS`, the log of how much likelier the words around `place` make it."""
    model = _model()
    rows = filter(None, map(model["weights"].get, features(tokens, place, plural, model["tags"])))
    return {part: sum(column) / 100 for part, column in zip(PARTS, zip(*rows, strict=True), strict=True)}


def features(tokens: Sequence[str], place: int, plural: bool, tags: Mapping[str, str]) -> list[str]:
    """Of the words in lower case and the punctuation around `place`. `plural` says that its own word ends in -s."""
    left = [*reversed(tokens[max(place - REACH, 0) : place]), ".", ".", "."]
    right = [*tokens[place + 1 : place + 1 + REACH], ".", "."]
    left_tags, right_tags = ([_tag(token, tags) for token in side] for side in (left, right))
    (a, b, c), (x, y) = ([tag.partition("/")[0] for tag in side] for side in (left_tags[:3], right_tags[:2]))
    head = next(word for word, tag in zip(left, left_tags, strict=True) if tag.partition("/")[0] not in ("RB", "PRP"))
    earlier, later = _nearest_verb(left_tags), _nearest_verb(right_tags)
    near = [
        f"-1 {left[0]}",
        f"+1 {right[0]}",
        f"-t {left_tags[0]}",
        f"+t {right_tags[0]}",
        f"tt {a} {x}",
        f"-tt {b} {a}",
    ]
    return [
        *(f"{feature} {plural:d}" for feature in ("form", *near, f"verbs {a} {earlier[:1]} {later[:1]}")),
        *near,
        *(f"-2 {left[1]}", f"+2 {right[1]}", f"-ww {left[1]} {left[0]}", f"+ww {right[0]} {right[1]}"),
        *(f"wt {left[0]} {x}", f"tw {a} {right[0]}", f"-wt {left[1]} {a}", f"-tw {b} {left[0]}", f"+wt {right[0]} {y}"),
        *(f"+tt {x} {y}", f"-ttt {c} {b} {a}", f"ttt {b} {a} {x}", f"+ttt {a} {x} {y}", f"head {head}"),
        *(f"-v {earlier}", f"+v {later}", f"-vt {earlier} {a}", f"+vt {later} {x}"),
    ]


def _nearest_verb(tags: Sequence[str]) -> str:
    """The tag of the nearest verb in the sentence, or nothing."""
    for tag in tags:
        if tag == ".":
            break
        if "VB" in (usual := tag.partition("/")[0]) or "MD" in usual:
            return "V" + usual
    return ""


def _tag(word: str, tags: Mapping[str, str]) -> str:
    """Its usual Penn tag, and after a slash its second one, if it has two."""
    if word in tags:
        return tags[word]
    return "POS" if word.endswith("'s") else next((tag for end, tag in _ENDINGS.items() if word.endswith(end)), "NN")


@functools.cache
def _model() -> dict[str, Any]:
    stored = json.loads(gzip.decompress(FILE.read_bytes()))
    return stored | {"tags": {word: tag for tag, words in stored["tags"].items() for word in words.split()}}
