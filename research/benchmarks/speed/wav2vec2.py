"""wav2vec2-base-960h, greedy, from a folder of clips to text.

It also prints how far each clip's logits are from transformers' in float64 and in float32, and those two apart.
"""

import sys

import numpy as np
import soundfile
import torch
import transformers as hf

import sonax
from sonax import corpus
from sonax.tasks.speech_to_text import waveforms
from speed.timing import REAL_TIME, Row, recordings, timed

MODEL = "facebook/wav2vec2-base-960h"
CLIPS, COMPARED = 20, 8


def rows(data):
    folder = data / "speech" / "librispeech" / "dev"
    paths, clips = [row.audio.path for row in corpus.read(folder)][:CLIPS], recordings(folder, CLIPS, 16_000)
    ours, peer = sonax.load(MODEL), hf.Wav2Vec2ForCTC.from_pretrained(MODEL)
    processor = hf.Wav2Vec2Processor.from_pretrained(MODEL)

    @torch.inference_mode()
    def by_them(paths):
        """A clip at a time, since padding changes what this model hears."""
        inputs = (processor(soundfile.read(path)[0], sampling_rate=16_000, return_tensors="pt") for path in paths)
        logits = [peer(each.input_values.to(peer.dtype)).logits[0].numpy() for each in inputs]
        return logits, [processor.decode(each.argmax(-1)) for each in logits]

    runs = {"float32": lambda: ours.transcribe(paths), "rounded": lambda: ours.transcribe(paths, rounded=True)}
    ours_timed = {name: timed(run) for name, run in runs.items()}
    their_time, (plain, texts) = timed(lambda: by_them(paths), warm=lambda: by_them(paths[:2]))
    seconds = sum(map(len, clips)) / 16_000
    for name, (our_time, found) in ours_timed.items():
        our_time = min(our_time, timed(runs[name], warm=list)[0])
        note = f"{sum(a.text == b for a, b in zip(found, texts, strict=True))} texts equal transformers'"
        yield Row(f"{CLIPS} clips, {name}", REAL_TIME, seconds / our_time, {"transformers": seconds / their_time}, note)

    peer.double()
    exact, logits = by_them(paths[:COMPARED])[0], waveforms.logits(ours.module, clips[:COMPARED])
    for name, pair in (("float64", (logits, exact)), ("float32", (logits, plain)), ("its own", (plain, exact))):
        print(name, *(f"{np.abs(a - b).max():.1e}" for a, b in zip(*pair, strict=False)), file=sys.stderr)
