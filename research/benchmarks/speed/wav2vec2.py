"""wav2vec2-base-960h, greedy, from a folder of clips to text."""

import numpy as np
import soundfile
import torch
import transformers as hf

import sonax
from sonax import corpus
from sonax.tasks.speech_to_text import waveforms
from speed.timing import REAL_TIME, Row, in_turn, recordings

MODEL = "facebook/wav2vec2-base-960h"
CLIPS = 20


def rows(data):
    folder = data / "speech" / "librispeech" / "dev"
    paths, clips = [row.audio.path for row in corpus.read(folder)][:CLIPS], recordings(folder, CLIPS, 16_000)
    ours, peer = sonax.load(MODEL), hf.Wav2Vec2ForCTC.from_pretrained(MODEL)
    processor = hf.Wav2Vec2Processor.from_pretrained(MODEL)

    @torch.inference_mode()
    def by_them():
        """A clip at a time, since padding changes what this model hears."""
        inputs = (processor(soundfile.read(path)[0], sampling_rate=16_000, return_tensors="pt") for path in paths)
        logits = [peer(each.input_values).logits[0] for each in inputs]
        return logits, [processor.decode(each.argmax(-1)) for each in logits]

    (our_time, found), (their_time, (logits, texts)) = in_turn([lambda: ours.transcribe(paths), by_them], 1)
    error = max(np.abs(a - b.numpy()).max() for a, b in zip(waveforms.logits(ours.module, clips), logits, strict=True))
    same, seconds = sum(a.text == b for a, b in zip(found, texts, strict=True)), sum(map(len, clips)) / 16_000
    note = f"{same} texts are equal; logits differ by at most {error:.0e}"
    yield Row(f"{CLIPS} clips, float32", REAL_TIME, seconds / our_time, {"transformers": seconds / their_time}, note)
