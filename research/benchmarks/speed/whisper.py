"""Whisper-base, greedy, from files to text."""

import os
import tempfile

import ctranslate2
import faster_whisper
import jiwer
import torch
import transformers as hf

import sonax
from sonax import corpus
from sonax.evaluation.metrics import basic
from speed.timing import REAL_TIME, Row, recordings, timed

MODEL = "openai/whisper-base"


@torch.no_grad()
def reference(clips):
    processor = hf.WhisperProcessor.from_pretrained(MODEL)
    model = hf.WhisperForConditionalGeneration.from_pretrained(MODEL)
    for start in range(0, len(clips), 10):
        features = processor(clips[start : start + 10], sampling_rate=16_000, return_tensors="pt").input_features
        yield from map(
            str.strip, processor.batch_decode(model.generate(features, language="en"), skip_special_tokens=True)
        )


def rows(data):
    folder = data / "speech" / "librispeech" / "dev"
    paths, said = zip(*((row.audio.path, basic(row.text)) for row in corpus.read(folder)), strict=True)
    clips = recordings(folder, None, 16_000)
    seconds, wanted = sum(map(len, clips)) / 16_000, list(reference(clips))

    with tempfile.TemporaryDirectory() as scratch:
        converted = ctranslate2.converters.TransformersConverter(MODEL, copy_files=["tokenizer.json"]).convert(
            scratch, force=True
        )
        for precision in ("float32", "int8"):
            ours = sonax.load(MODEL, precision=precision)
            peer = faster_whisper.WhisperModel(converted, "cpu", compute_type=precision, cpu_threads=os.cpu_count())

            def by_us(paths, model=ours):
                return [result.text for result in model.transcribe(list(paths), language="en")]

            def by_them(paths, model=peer):
                options = {"language": "en", "beam_size": 1, "temperature": 0, "without_timestamps": True}
                return ["".join(segment.text for segment in model.transcribe(path, **options)[0]) for path in paths]

            our_time, texts = timed(lambda run=by_us: run(paths), warm=lambda run=by_us: run(paths[:5]))
            their_time, theirs = timed(lambda run=by_them: run(paths), warm=lambda run=by_them: run(paths[:1]))
            rates = [100 * jiwer.wer(list(said), list(map(basic, heard))) for heard in (texts, theirs)]
            same = sum(map(str.__eq__, texts, wanted))
            note = "{} equal transformers'; WER {:.1f}, the peer's {:.1f}".format(same, *rates)
            yield Row(
                f"{len(paths)} clips, {precision}",
                REAL_TIME,
                seconds / our_time,
                {"faster-whisper": seconds / their_time},
                note,
            )
