"""Writes normalised.json: what Whisper's own normalisers make of hard_lines.txt, and hashes for the shared speech.

make_normalised.py WHISPER_CHECKOUT SHARED     # github.com/openai/whisper at c0d2f62
"""

import hashlib
import json
import sys
from pathlib import Path

HERE = Path(__file__).parent
INVISIBLE = [
    "",
    " ",
    "a\tb\nmr\nc",
    "no\u00a0break\u202fone",
    "soft\u00adhyphen zero\u200bwidth",
    "\ufeffe\u0301 1\u20091",
]


def speech_lines(shared):
    """Every line of every text file, whole, and the texts of the JSON ones."""
    suffixes = (".txt", ".jsonl", ".csv", ".tsv", "")
    paths = sorted(path for path in (shared / "speech").rglob("*") if path.is_file() and path.suffix in suffixes)
    lines = [line for path in paths for line in path.read_text(encoding="utf-8").splitlines()]
    return lines + [json.loads(line).get("text", "") for line in lines if line.startswith("{")]


def digest(texts):
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()


if __name__ == "__main__":
    sys.path.insert(0, f"{sys.argv[1]}/whisper")
    from normalizers import BasicTextNormalizer, EnglishTextNormalizer

    hard, found = (HERE / "hard_lines.txt").read_text(encoding="utf-8").splitlines() + INVISIBLE, {}
    for name, normalise in ("whisper-english", EnglishTextNormalizer()), ("whisper-basic", BasicTextNormalizer()):
        speech = [normalise(line).strip() for line in speech_lines(Path(sys.argv[2]))]
        found[name] = {"speech": digest(speech), "hard": {line: normalise(line).strip() for line in hard}}
    (HERE / "normalised.json").write_text(json.dumps(found, ensure_ascii=False, indent=0) + "\n", encoding="utf-8")
    print(len(hard), "hard lines, and", len(speech), "of speech")
