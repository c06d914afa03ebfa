"""Three models on the spoken digits. Set TFDS_MANUAL_DIR to work offline.

usage: digits.py WORK {recogniser,joint,tags}...    (the recogniser first: it judges the other two)
"""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np
from speakers import Classifier

import sonax
from sonax import corpus

SOURCE, HELD_OUT = "tfds:spoken_digit", "_[0-4]$"
WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
# Model-labelled descriptions; the accents are those that the dataset states.
TAGS = {
    "george": "Greek accent",
    "jackson": "deep American voice",
    "nicolas": "French speaker",
    "theo": "quiet man, neutral English",
    "yweweler": "from Germany",
}


def trained(recipe, source, run, *changes):
    start = time.perf_counter()
    model = sonax.load(sonax.train(recipe, source, run, [f"data.dev_ids={HELD_OUT}", *changes]))
    print(f"{recipe}: prepared and trained in {time.perf_counter() - start:.0f} s")
    return model


def heard_right(work, audio, words):
    heard = sonax.load(work / "recogniser").transcribe(list(audio))
    return round(100 * np.mean([result.text == word for result, word in zip(heard, words, strict=True)]), 1)


def recogniser(work, train, dev):
    trained("asr-digits", SOURCE, work / "recogniser")
    print(f"{heard_right(work, [c.audio for c in dev], [c.row.text for c in dev])}% of {len(dev)} held-out recordings")


def joint(work, train, dev):
    model = trained("joint-small", SOURCE, work / "joint")
    audio = [speech for seed in range(20) for speech in model.generate(WORDS, seed=seed)]
    print(f"{heard_right(work, audio, WORDS * 20)}% of {len(audio)} samples say the digit asked for")


def tags(work, train, dev):
    rows = []
    for clip in train + dev:
        clip.audio.save(work / "tagged" / f"{clip.row.id}.wav")
        rows.append({"audio_filepath": f"{clip.row.id}.wav", "text": clip.row.text, "tags": TAGS[clip.row.speaker]})
    (work / "tagged" / "all.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    model = trained(
        "song-small",
        work / "tagged" / "all.jsonl",
        work / "tags",
        "audio.copies=8",
        "batching.frames_per_batch=768",
        "batching.row_frames=64",
    )
    pairs = [(s, name) for name in TAGS for seed in range(4) for s in model.generate(WORDS, tags=TAGS[name], seed=seed)]
    classifier = Classifier(train, 8000)
    print(f"The classifier knows {classifier.accuracy((c.audio, c.row.speaker) for c in dev)}% of held-out recordings")
    print(f"Of {len(pairs)} samples, {heard_right(work, [s for s, _ in pairs], WORDS * 20)}% follow the lyrics")
    print(f"and {classifier.accuracy(pairs)}% the tags")


if __name__ == "__main__":
    sonax.setup()
    clips = list(corpus.load(corpus.read(SOURCE)))
    splits = [[clip for clip in clips if bool(re.search(HELD_OUT, clip.row.id)) == held] for held in (False, True)]
    for name in sys.argv[2:]:
        {"recogniser": recogniser, "joint": joint, "tags": tags}[name](Path(sys.argv[1]), *splits)
