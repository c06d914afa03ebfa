"""Features and batches, beside torchaudio, kaldi-native-fbank and lhotse."""

import functools
import itertools
import json
import multiprocessing
import re
import tempfile
import time
from concurrent import futures
from pathlib import Path

import numpy as np

import sonax
from sonax import corpus
from sonax.audio.features import FeatureConfig, extract, fbank
from sonax.audio.normalise import Normaliser
from sonax.corpus.store import Prepared
from sonax.pipeline.batching import BatchingConfig
from sonax.pipeline.plan import bucketed
from sonax.pipeline.speech import SpeechPipeline
from speed.timing import REAL_TIME, Row, in_turn, recordings, speed

BATCH_SECONDS = 200
BATCHES = 40


def bench_fbank(source):
    import kaldi_native_fbank as knf
    import torch
    from torchaudio.compliance import kaldi

    clips = recordings(source, 100, 16000)
    seconds = sum(map(len, clips)) / 16000
    options = knf.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80

    def native(samples):
        extractor = knf.OnlineFbank(options)
        extractor.accept_waveform(16000, samples * 32768)
        extractor.input_finished()
        return np.stack([extractor.get_frame(i) for i in range(extractor.num_frames_ready)])

    def torchaudio(samples):
        return kaldi.fbank(torch.from_numpy(samples * 32768)[None], num_mel_bins=80)

    def one_by_one(function):
        return speed(lambda: [function(clip) for clip in clips] and seconds)

    peers = {"torchaudio": one_by_one(torchaudio), "kaldi-native-fbank": one_by_one(native)}
    error = np.concatenate([abs(fbank(clip, 16000) - native(clip)) for clip in clips[:20]]).mean()
    note = f"{error:.0e} from kaldi-native-fbank on average"
    yield Row("`sonax.fbank`, a clip a call", REAL_TIME, one_by_one(lambda clip: fbank(clip, 16000)), peers, note)
    yield Row(
        "Fbank, 100 clips in one call", REAL_TIME, speed(lambda: extract(FeatureConfig(), clips) and seconds), peers
    )


def bench_storing(source, folders):
    """Returns the rows, and what each side stored. Lhotse gets its faster, uncompressed storage."""
    import lhotse
    import torch

    stored = {}

    def ours(*changes):
        sonax.prepare("asr-librispeech", source, out := next(folders), changes)
        stored["sonax"] = Prepared(out)
        return stored["sonax"].lengths["features"].sum() / 100

    def theirs(jobs):
        lines = [line for path in source.rglob("*.trans.txt") for line in path.read_text().splitlines()]
        texts = dict(line.split(" ", 1) for line in lines)
        recordings = lhotse.RecordingSet.from_dir(source, "*.flac")
        supervisions = lhotse.SupervisionSet.from_segments(
            lhotse.SupervisionSegment(r.id, r.id, 0, r.duration, text=texts[r.id]) for r in recordings
        )
        (out := next(folders)).mkdir()
        with futures.ThreadPoolExecutor(jobs) as pool:
            cuts = lhotse.CutSet.from_manifests(recordings, supervisions).compute_and_store_features(
                lhotse.Fbank(),
                out,
                num_jobs=jobs,
                executor=pool if jobs > 1 else None,
                storage_type=lhotse.NumpyFilesWriter,
                progress_bar=False,
            )
        cuts.to_file(out / "cuts.jsonl.gz")
        stored["lhotse"] = cuts.to_eager()
        return sum(cut.duration for cut in stored["lhotse"])

    cores = torch.get_num_threads()
    torch.set_num_threads(1)  # as lhotse advises
    runs = {f"lhotse, num_jobs={jobs}": functools.partial(theirs, jobs) for jobs in {1, cores}}
    runs |= {"unchecked": functools.partial(ours, "data.mismatched=unchecked"), "checked": ours}
    speeds = {name: audio / seconds for name, (seconds, audio) in zip(runs, in_turn(runs.values(), 3), strict=True)}
    torch.set_num_threads(cores)
    unchecked, checked = speeds.pop("unchecked"), speeds.pop("checked")
    note = "with vocabulary and report, and `data.mismatched=unchecked`; 64 minutes"
    rows = [
        Row("Corpus to stored features", REAL_TIME, unchecked, speeds, note),
        Row("The same, checking each text against its audio", REAL_TIME, checked, speeds, "lhotse checks nothing"),
    ]
    return rows, stored["sonax"], stored["lhotse"]


def bench_batches(prepared, cuts):
    """Both sides bucket, pad, normalise by global statistics, and draw two masks on each axis."""
    import torch
    from lhotse import dataset

    examples = np.arange(len(prepared))
    normaliser = Normaliser.fit("global", (prepared.get("features", example) for example in examples))
    batching = BatchingConfig(frames_per_batch=100 * BATCH_SECONDS, specaugment="ld")
    pipeline = SpeechPipeline(prepared, examples, FeatureConfig(), normaliser, batching, train=True)
    batches = pipeline.numpy()
    ours = speed(lambda: sum(next(batches)["frames"].sum() for _ in range(BATCHES)) / 100)

    masks = dataset.SpecAugment(time_warp_factor=None, num_frame_masks=2, max_frames_mask_fraction=1, p=1)
    transforms = [dataset.GlobalMVN.from_cuts(cuts), masks]

    def theirs(workers):
        loader = torch.utils.data.DataLoader(
            dataset.K2SpeechRecognitionDataset(input_transforms=transforms),
            sampler=dataset.DynamicBucketingSampler(
                cuts.repeat(), max_duration=BATCH_SECONDS, num_buckets=8, shuffle=True, buffer_size=1000
            ),
            batch_size=None,
            num_workers=workers,
        )
        stream = iter(loader)
        return speed(lambda: sum(int(next(stream)["supervisions"]["num_frames"].sum()) for _ in range(BATCHES)) / 100)

    peers = {f"lhotse, num_workers={workers}": theirs(workers) for workers in (0, torch.get_num_threads())}
    note = f"{pipeline.plan.padding_share:.1%} padding in {len(pipeline.plan.shapes)} shapes"
    return Row("Stored features to augmented batches", REAL_TIME, ours, peers, note)


def bench_manifest():
    with tempfile.TemporaryDirectory() as scratch:
        manifest = Path(scratch, "train.jsonl")
        with manifest.open("w") as file:
            for i, seconds in enumerate(np.random.default_rng(0).uniform(1, 20, 1_000_000).round(2).tolist()):
                row = {"audio_filepath": f"audio/{i}.flac", "duration": seconds, "text": "word " * int(3 * seconds)}
                file.write(json.dumps(row) + "\n")
        with futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            return fresh.submit(read_and_plan, manifest).result()


def read_and_plan(manifest):
    start = time.perf_counter()
    rows = list(corpus.read(manifest))
    lengths = np.array([(100 * row.seconds, len(row.text)) for row in rows], np.int64)
    plan = bucketed(np.arange(len(rows)), lengths, frames_per_batch=40_000)
    plan.batch(10**9)
    planned = time.perf_counter()
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return Row("Read and plan a million rows", "s", planned - start, note=f"peak {peak_kib / 2**20:.1f} GB")


def rows(data):
    source = data / "speech" / "librispeech" / "train"
    yield from bench_fbank(source)
    with tempfile.TemporaryDirectory() as scratch:
        stored, prepared, cuts = bench_storing(source, (Path(scratch, str(n)) for n in itertools.count()))
        yield from stored
        yield bench_batches(prepared, cuts)
    yield bench_manifest()
