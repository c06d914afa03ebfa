"""An unheard LibriSpeech reader, by fine-tuning the starter voice and by a prompt alone.

usage: new_voice.py SPEECH WORK [READER]    (writes WORK/tuned and WORK/prompted, a WAV for each dev sentence)
"""

import sys
import time
from pathlib import Path

from speakers import Classifier

import sonax
from sonax import corpus


def main(speech, work, reader="7367"):
    speech, work = Path(speech), Path(work)
    clips = list(corpus.load(corpus.read(speech / "librispeech" / "train")))
    classifier = Classifier((clip for number, clip in enumerate(clips) if number % 4), 16_000)
    real = classifier.accuracy((clip.audio, clip.row.speaker) for clip in clips[::4])
    print(f"The classifier knows {real}% of held-out recordings, among {len(classifier.models)} readers")

    start = time.perf_counter()
    run = sonax.train("voice-finetune", speech / "librispeech" / "train" / reader, work / "run", init="starter")
    print(f"Prepared and fine-tuned in {time.perf_counter() - start:.0f} s")
    lines = (speech / "kathleen" / "dev.txt").read_text().splitlines()
    prompt = next(c for c in clips if c.row.speaker == reader)
    for name, spoken in (
        ("tuned", sonax.load(run).generate(lines)),
        ("prompted", sonax.load().generate(lines, voice=prompt.audio, clone=False)),
    ):
        for number, audio in enumerate(spoken, start=1):
            audio.save(work / name / f"{number:04}.wav")
        print(f"{name}: {classifier.accuracy((audio, reader) for audio in spoken)}% are assigned to reader {reader}")


if __name__ == "__main__":
    sonax.setup()
    main(*sys.argv[1:])
