"""English speech to Spanish and French text, on Debian's asterisk-core-sounds-{en,en-wav,es,fr} packages.

usage: translation.py WORK
"""

import gzip
import json
import re
import sys
import zlib
from pathlib import Path

import sonax

LANGUAGES = ("es", "fr")
SOUNDS = Path("/usr/share/asterisk/sounds/en")


def transcripts(language):
    """`name: text` lines, less comments and the bracketed descriptions of tones."""
    text = gzip.decompress(
        Path(f"/usr/share/doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz").read_bytes()
    )
    pairs = re.findall(r"^([\w/-]+):(.*)$", text.decode("utf-8-sig"), re.MULTILINE)
    tidied = {name: " ".join(re.sub(r"\[.*?\]|\(.*?\)|<.*?>", "", words).lower().split()) for name, words in pairs}
    return {name: words for name, words in tidied.items() if words}


def main(work):
    texts = {language: transcripts(language) for language in ("en", *LANGUAGES)}
    names = sorted(
        name for name in texts["en"] if all(name in t for t in texts.values()) and (SOUNDS / f"{name}.wav").exists()
    )
    held_out = {name for name in names if zlib.crc32(texts["en"][name].encode()) % 10 == 0}
    work.mkdir(parents=True, exist_ok=True)
    for split in ("train", "dev"):
        rows = (
            {
                "id": f"{name}-{language}",
                "audio_filepath": str(SOUNDS / f"{name}.wav"),
                "text": texts[language][name],
                "src_lang": "en",
                "tgt_lang": language,
            }
            for name in names
            for language in LANGUAGES
            if (name in held_out) == (split == "dev")
        )
        (work / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    run = sonax.train(
        "translate-small", work / "train.jsonl", work / "run", ["features.rate=8000", "data.max_seconds=12"]
    )

    vocabularies = {language: set(re.findall(r"\w+", " ".join(texts[language].values()))) for language in LANGUAGES}
    for language, other in (LANGUAGES, LANGUAGES[::-1]):
        summary = sonax.evaluate(run, work / "dev.jsonl", work / language, ids=f"-{language}$")
        written = [
            json.loads(line)["hypotheses"]["model"]
            for line in (work / language / "utterances.jsonl").read_text().splitlines()
        ]
        leans = [
            sum((w in vocabularies[language]) - (w in vocabularies[other]) for w in re.findall(r"\w+", text))
            for text in written
        ]
        print(
            f"{language}: chrF {summary['systems']['model']['chrf']} on {len(written)} of {len(names)} prompts;",
            end=" ",
        )
        print(f"{sum(n > 0 for n in leans)} lean to it by their words, {sum(n < 0 for n in leans)} to {other}")


if __name__ == "__main__":
    sonax.setup()
    main(Path(sys.argv[1]))
