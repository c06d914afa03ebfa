"""Whisper-base, greedy, from files to text: on short clips, and on long recordings."""

import itertools
import os
import tempfile

import ctranslate2
import faster_whisper
import jiwer
import numpy as np
import soundfile
import torch
import transformers as hf

import sonax
from sonax import corpus
from sonax.evaluation.metrics import basic
from speed.timing import REAL_TIME, Row, in_turn, recordings, timed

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


def long_rows(folder, minutes, converted, scratch):
    """Clips of `folder`, joined into one file, beside faster-whisper's batched pipeline in int8."""
    clips = list(corpus.load(corpus.read(folder)))
    count = np.searchsorted(list(itertools.accumulate(clip.audio.seconds for clip in clips)), 60 * minutes) + 1
    whole = sonax.Audio(np.concatenate([clip.audio.samples for clip in clips[:count]]), 16_000)
    whole.save(path := f"{scratch}/long.wav")
    said = basic(" ".join(row.text for row in itertools.islice(corpus.read(folder), count)))
    ours = sonax.load(MODEL)
    peer = faster_whisper.WhisperModel(converted, "cpu", compute_type="int8", cpu_threads=os.cpu_count())

    def by_them():
        samples, _ = soundfile.read(path, dtype="float32")
        segments, _ = faster_whisper.BatchedInferencePipeline(peer).transcribe(samples, language="en", beam_size=1)
        return "".join(segment.text for segment in segments)

    runs = [lambda words=words: ours.transcribe(path, language="en", words=words).text for words in (False, True)]
    (our_time, text), (word_time, _), (their_time, theirs) = in_turn([*runs, by_them], 3)
    rates = [100 * jiwer.wer(said, basic(heard)) for heard in (text, theirs)]
    note = "WER {:.1f}, the peer's {:.1f}; word times take {:.0%} longer".format(*rates, word_time / our_time - 1)
    peers = {"faster-whisper, batched int8": whole.seconds / their_time}
    yield Row(f"One recording of {minutes} minutes", REAL_TIME, whole.seconds / our_time, peers, note)


def rows(data):
    sonax.setup()  # Its allocator setting applies to both sides, and about doubles the speed of the peer on clips.
    folder = data / "speech" / "librispeech" / "dev"
    paths, said = zip(*((row.audio.path, basic(row.text)) for row in corpus.read(folder)), strict=True)
    clips = recordings(folder, None, 16_000)
    seconds, wanted = sum(map(len, clips)) / 16_000, list(reference(clips))

    with tempfile.TemporaryDirectory() as scratch:
        converted = ctranslate2.converters.TransformersConverter(MODEL, copy_files=["tokenizer.json"]).convert(
            scratch, force=True
        )
        yield from long_rows(folder, 5, converted, scratch)
        yield from long_rows(folder.with_name("train"), 60, converted, scratch)
        for precision in ("float32", "int8"):
            ours = sonax.load(MODEL, precision=precision)
            peer = faster_whisper.WhisperModel(converted, "cpu", compute_type=precision, cpu_threads=os.cpu_count())

            def by_us(paths, model=ours):
                return [result.text for result in model.transcribe(list(paths), language="en")]

            def by_them(paths, model=peer):
                options = {"language": "en", "beam_size": 1, "temperature": 0, "without_timestamps": True}
                clips = (soundfile.read(path, dtype="float32")[0] for path in paths)
                return ["".join(segment.text for segment in model.transcribe(clip, **options)[0]) for clip in clips]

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
