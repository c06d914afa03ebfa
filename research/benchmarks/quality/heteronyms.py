"""Fits the model that tells a word's part of speech from its context, and scores the reading of heteronyms.

    python research/benchmarks/quality/heteronyms.py HOMOGRAPHS [--fit TREEBANK...]

HOMOGRAPHS is the `data` folder of github.com/google-research-datasets/WikipediaHomographData. The bundled model was
fitted on `not-to-release/sources` of UD_English-EWT and `not-to-release/CHILDES_gold` of UD_English-CHILDES, which are
at github.com/UniversalDependencies.
"""

import argparse
import collections
import csv
import gzip
import json
import re
from pathlib import Path

import jiwer
import numpy as np
from scipy import optimize, sparse, special

from sonax.text import lexicon, phonemes
from sonax.text.english import heteronyms, usage
from sonax.text.english.pronunciation import pronounce
from sonax.text.spelling import chunks_of

PARTS = {"NN": 0, "NNS": 0, "VB": 1, "VBP": 1, "VBZ": 1, "VBD": 2, "VBN": 2, "JJ": 3}
CLOSED = re.compile(r"be|am|is|are|was|were|been|have|has|had|do|does|did")
LEAST_USES, PENALTY, LEAST_WEIGHT = 4, 1.5, 0.12


def sentences(folders):
    """Words and tags as a voice sees them: in lower case, with contractions whole, and without hyphens."""
    for file in sorted(file for folder in folders for file in folder.rglob("*.conllu")):
        for block in file.read_text().split("\n\n"):
            tokens, joined = [], 0
            for number, word, _, _, tag, *_ in (row.split("\t") for row in block.splitlines() if row[:1].isdigit()):
                word = "two" if word[0].isdigit() else word.lower().replace("’", "'")
                if "-" in number:
                    tokens, joined = [*tokens, [word, ""]], int(number.partition("-")[2])
                elif "." not in number and int(number) <= joined:
                    tokens[-1][1] = f"{tokens[-1][1]}+{tag}".lstrip("+")
                elif "." not in number and re.fullmatch(r"""[a-z][a-z']*|[.,;:?!"()]""", word):
                    tokens.append([word, tag if word[0].isalpha() else "." if word in ".?!" else ","])
            yield tokens


def usual_tags(corpus):
    counts, tags = collections.defaultdict(collections.Counter), {}
    for word, tag in (token for tokens in corpus for token in tokens):
        counts[word][tag.replace("VBP", "VB").replace("VBN", "VBD")] += 1
    for word, found in counts.items():
        if found.total() > 1 or lexicon.lookup(word):
            tags[word] = "/".join(tag for tag, count in found.most_common(2) if count >= 0.1 * found.total())
    return tags


def fit(folders):
    """Logistic regression. Each part's overall share is an offset, so the weights hold only what the context adds."""
    tags, rows, labels = usual_tags(corpus := list(sentences(folders))), [], []
    for tokens in corpus:
        words = [word for word, _ in tokens]
        for place, (word, tag) in enumerate(tokens):
            if tag in PARTS and not CLOSED.fullmatch(word):
                rows.append(usage.features(words, place, tag in ("NNS", "VBZ"), tags))
                labels.append(PARTS[tag])
    uses = collections.Counter(feature for row in rows for feature in row)
    numbers = {name: n for n, name in enumerate(name for name, count in uses.items() if count >= LEAST_USES)}
    cells = np.array([(n, numbers[name]) for n, row in enumerate(rows) for name in row if name in numbers])
    x_NF, y_NP = sparse.csr_array((np.ones(len(cells)), cells.T)), np.eye(len(usage.PARTS))[labels]
    scale_F1 = (x_NF.sum(axis=0)[:, None] + 10) ** -0.5  # which makes it converge several times sooner

    def loss(flat):
        weights_FP = flat.reshape(len(numbers), -1) * scale_F1
        logs_NP = special.log_softmax(x_NF @ weights_FP + np.log(y_NP.mean(axis=0)), axis=1)
        gradient_FP = x_NF.T @ (np.exp(logs_NP) - y_NP) + 2 * PENALTY * weights_FP
        return PENALTY * (weights_FP**2).sum() - (logs_NP * y_NP).sum(), (gradient_FP * scale_F1).ravel()

    found = optimize.minimize(loss, np.zeros(len(numbers) * 4), jac=True, method="L-BFGS-B", options={"maxiter": 80})
    weights = zip(numbers, found.x.reshape(len(numbers), -1) * scale_F1, strict=True)
    kept = {name: [round(100 * value) for value in row] for name, row in weights if abs(row).max() > LEAST_WEIGHT}
    by_tag = collections.defaultdict(list)
    for word, tag in sorted(tags.items()):
        by_tag[tag].append(word)
    stored = {"tags": {tag: " ".join(words) for tag, words in by_tag.items()}, "weights": kept}
    usage.FILE.write_bytes(gzip.compress(json.dumps(stored, separators=(",", ":")).encode(), mtime=0))


def score(folder, split):
    """A reading counts as the labelled pronunciation that it is nearest to."""

    def rows(file):
        return csv.DictReader(file.read_text().splitlines(), delimiter="\t")

    def outline(sounds):
        return " ".join(re.sub("[02]", "", " ".join(sounds)).replace("1", " 1 1").split())

    meant, right = collections.defaultdict(dict), collections.defaultdict(list)
    for row in rows(folder / "wordids.tsv"):
        ipa = re.sub("[0-9]", "", row["pronunciation"]).replace("'", "ˈ")
        meant[row["homograph"]][row["wordid"]] = outline(phonemes.from_ipa(ipa))
    for row in (row for file in sorted(folder.glob(f"{split}/*.tsv")) for row in rows(file)):
        word, chunks = row["homograph"], chunks_of(row["sentence"], "en")
        earlier = chunks_of(row["sentence"].encode()[: int(row["start"])].decode(), "en")
        places = [place for place, chunk in enumerate(chunks[1::2]) if chunk.lower() == word]
        place = places[min([chunk.lower() for chunk in earlier].count(word), len(places) - 1)] if places else None
        said = {
            "CMUdict's first": lexicon.pronounce(word),
            "In context": () if place is None else pronounce(chunks)[place],
        }
        for name, sounds in said.items():
            nearest = min(meant[word], key=lambda label: jiwer.wer(meant[word][label], outline(sounds)))
            right[name].append((word, bool(sounds) and nearest == row["wordid"]))
    for name, results in right.items():
        listed = [good for word, good in results if word in heteronyms.readings()]
        whole = np.mean([good for _, good in results])
        print(f"{name}: {whole:.1%} of {len(results)}; {np.mean(listed):.1%} of the {len(listed)} with a listed word")
    return right


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("homographs", type=Path)
    parser.add_argument("--fit", nargs="+", type=Path, metavar="TREEBANK", help="replace the bundled model first")
    parser.add_argument("--split", choices=("train", "eval"), default="eval")
    arguments = parser.parse_args()
    if arguments.fit:
        fit(arguments.fit)
    score(arguments.homographs, arguments.split)
