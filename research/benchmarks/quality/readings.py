"""Scores how a voice reads hard lines, and lists those that it reads wrong.

    python research/benchmarks/quality/readings.py [FILE]

FILE has the columns text, reader_says and kind. A reading is words, or `word = {PHONEMES}`, and OR separates readings
that are both right. A letter and its name count as the same. The bundled lines and their readings are model-written.
"""

import collections
import csv
import re
import sys
from pathlib import Path
from string import ascii_lowercase

import sonax
from sonax.text.english.letters import names

LETTERS = {names(letter): letter for letter in ascii_lowercase}


def plain(words):
    return re.sub(rf"\b({'|'.join(LETTERS)})\b", lambda name: LETTERS[name[0]], words)


def is_right(words, reading):
    if sounds := re.fullmatch(r"(\w+) = \{(.*)\}", reading):
        return [word.phonemes for word in words if word.text == sounds[1].lower()] == [sounds[2].split()]
    return plain(" ".join(word.text for word in words)) == plain(reading)


def main(file=None):
    model, kinds = sonax.load(), collections.defaultdict(list)
    lines = Path(file or Path(__file__).with_suffix(".tsv")).read_text(encoding="utf-8").splitlines()
    for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
        words = model.pronounce(row["text"])
        kinds[row["kind"]].append(right := any(is_right(words, each) for each in row["reader_says"].split(" OR ")))
        if not right:
            said = (
                f"{word.text} {{{' '.join(word.phonemes)}}}"
                if f"{word.text} = " in row["reader_says"].lower()
                else word.text
                for word in words
            )
            print(f"{row['text']}\t{' '.join(said)}")
    kinds["all"] = [right for results in kinds.values() for right in results]
    print(", ".join(f"{kind} {sum(results)}/{len(results)}" for kind, results in kinds.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
