"""Clones a voice from recordings alone: they are transcribed, aligned, and trained on for a few steps."""

import contextlib
import hashlib
import itertools
import json
import operator
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from sonax import config as recipes
from sonax import hosts, runtime, sharding
from sonax.audio.trim import quietest, trim
from sonax.audio.wave import Audio
from sonax.checkpoints.tensors import Tensors
from sonax.codecs import Codec
from sonax.corpus import Clip, Row, store
from sonax.errors import InputError
from sonax.layers.weights import Weights, assemble, dotted, fingerprint, skeleton
from sonax.models.aligner import Aligner
from sonax.progress import log
from sonax.resources import DATA
from sonax.tasks.audio.preparing import Encoder, mean_voice
from sonax.tasks.base import StoredModel, Task
from sonax.tasks.text_to_audio.voices import SUFFIX, Voice
from sonax.text.spelling import PhonemeTokenizer, SpellingTokenizer
from sonax.training.config import TrainConfig
from sonax.training.job import Job
from sonax.tuning import lanes

ALIGNER = DATA / "aligner" / "english.safetensors"
RECOGNISER = "openai/whisper-base"
LEAST_SECONDS, MOST_SECONDS = 8, 60
RECIPE: recipes.Tree = {
    "audio": {"copies": 4, "letters": 0.0},
    "batching": {"frames_per_batch": 512, "row_frames": 128},
    "train": recipes.plain(TrainConfig())
    | {"steps": 90, "optimizer": "adamw", "learning_rate": 6e-4, "schedule": "linear", "final_rate": 0.2}
    | {"betas": [0.8, 0.95], "weight_decay": 0.0, "row_multiple": 1, "lora": {"rank": 16, "rate_scale": 5.0}},
}
# What trains, and the share of its change that is kept: the rest would add more roughness than likeness. Linear layers
# get adapters, and other arrays train whole.
_KEPT = {"head.coarse.": 0.0, "head.": 0.55, "decoder.": 0.75}
_PIECE_SECONDS = (4.0, 9.5)  # so that a piece fills much of a row
_HOP_SECONDS, _PAUSE_HOPS, _TRIM_DB = 0.01, 20, 40


def clone(model: StoredModel, codec: Callable[[], Codec], clips: Sequence[Audio]) -> Voice:
    """Gives a voice without weights, and says why, if this model or these clips do not allow cloning."""
    task, owner = model.task, fingerprint(model.weights)
    pieces = list(_pieces(clips))
    key = hashlib.sha256(json.dumps([owner, RECOGNISER, RECIPE, _KEPT]).encode())
    for piece in pieces:
        key.update(f"{piece.rate} {len(piece.samples)}".encode() + piece.samples.tobytes())
    cached = runtime.cache_folder() / "voices" / f"{key.hexdigest()[:32]}{SUFFIX}"
    if not (obstacle := _obstacle(task, pieces)):
        with contextlib.suppress(InputError):  # a file that is missing or damaged is made again
            return Voice.load(cached)
        log.info("Cloning the voice, which is done only once. Clone a person's voice only with their consent.")
        if sum(clip.seconds for clip in clips) > MOST_SECONDS + 1:
            log.info(f"Only the first {MOST_SECONDS} s are used.")
        task = type(task)(recipes.merge(task.recipe, RECIPE), task.tokenizers, task.metadata)
        if examples := _examples(task, codec(), pieces):
            voice = Voice(owner, *_trained(task, model.weights, examples))
            with contextlib.suppress(InputError):  # a cache that cannot be written costs only time
                voice.save(cached)
            return voice
        obstacle = "too little English speech was heard in it"
    log.warning(f"The voice is approached but not cloned, since {obstacle}.")
    return Voice(owner, mean_voice(clips, task.config.audio, codec()))


def _obstacle(task: Task[Any], pieces: Sequence[Audio]) -> str:
    text = task.tokenizers["text"]
    if not (task.config.model.aligned and isinstance(text, PhonemeTokenizer) and text.language == "en"):
        return "that needs an aligned model of English phonemes"
    if sum(piece.seconds for piece in pieces) < LEAST_SECONDS:
        return f"that needs at least {LEAST_SECONDS} s of speech, and does best with 30"
    return "that needs a single host; use `sonax clone` first" if hosts.count() > 1 else ""


def _pieces(clips: Sequence[Audio]) -> Iterator[Audio]:
    """The first `MOST_SECONDS`, cut at the quietest moments into pieces of about a sentence."""
    left: float = MOST_SECONDS
    for clip in clips:
        samples = trim(clip.samples, clip.rate, _TRIM_DB)[: max(round(left * clip.rate), 0)]
        hop = round(_HOP_SECONDS * clip.rate)
        left -= len(samples) / clip.rate
        shortest, longest = (round(seconds / _HOP_SECONDS) for seconds in _PIECE_SECONDS)
        while len(samples) > longest * hop:
            stop = min(longest, len(samples) // hop - shortest // 2)
            cut = quietest(samples, hop, range(shortest, stop), _PAUSE_HOPS)
            yield Audio(samples[:cut], clip.rate)
            samples = samples[cut:]
        if len(samples) >= clip.rate:
            yield Audio(samples, clip.rate)


def _transcribed(pieces: Sequence[Audio]) -> list[Clip]:
    from sonax.tasks.speech_to_text.imports import whisper

    try:
        task, weights = whisper(RECOGNISER)
    except InputError as error:
        raise InputError(f"cloning needs {RECOGNISER} to hear the clip, which --no-clone avoids: {error}") from error
    (module := assemble(task.skeleton, jax.device_put(weights))).eval()
    recogniser: Any = task.predictor(module)
    return [
        Clip(Row(str(number), heard.text, "the voice", piece, split="train"), piece)
        for number, (piece, heard) in enumerate(zip(pieces, recogniser.transcribe(list(pieces)), strict=True))
        if heard.text and heard.language == "en"
    ]


def _aligner(symbols: Sequence[str]) -> Aligner:
    """The bundled aligner knows each phoneme without its stress. Any other symbol gets its state for all speech."""
    known = Tensors(ALIGNER)
    states = [known.get(symbol.rstrip("012"), known["any"]) for symbol in symbols]
    states_V2D = np.concatenate([known["silence"], *states])
    return Aligner(states_V2D[:, 0], states_V2D[:, 1])


def _examples(task: Task[Any], codec: Codec, pieces: Sequence[Audio]) -> list[store.Example]:
    """What `prepare` would store of the pieces in which English is heard, or nothing if those are too few."""
    text, copies = task.tokenizers["text"], range(task.config.audio.copies)
    assert isinstance(text, SpellingTokenizer)
    encoder = Encoder(task.config.audio, codec, task.tokenizers, _aligner(text.symbols))
    # Each of the two spends most of its time compiling, on one core.
    jobs: list[Any] = [lambda: _transcribed(pieces), lambda: encoder.codes(list(itertools.product(pieces, copies)))]
    clips, codes = lanes.side_by_side(operator.call, jobs)
    kept = {clip: found for clip, found in zip(clips, encoder(clips, codes), strict=True) if not isinstance(found, str)}
    if sum(clip.seconds for clip in kept) < LEAST_SECONDS / 2:
        return []
    return [store.Example(store.Label.of(clip, 0), copy) for clip, found in kept.items() for copy in found.copies]


def _trained(task: Task[Any], initial: Weights, examples: list[store.Example]) -> tuple[np.ndarray, Weights]:
    """The mean code vector of the examples, and the weights that training on them changes."""
    from sonax.training import loop

    means_NE = np.concatenate([example.arrays["voice"] for example in examples], dtype=np.float32)
    frames_N = np.array([len(example.arrays["codes"]) for example in examples], np.float32)
    mean_E = frames_N @ means_NE / frames_N.sum()

    linear = (dotted(path) for path, layer in nnx.iter_modules(skeleton(task.build)) if type(layer) is nnx.Linear)
    layers = list(filter(_kept, linear))
    base = {name for name in initial if not _kept(name) or name.removesuffix(".kernel") in layers}
    task.metadata |= {"speakers": {"": mean_E}, "lora": {"layers": layers, "base": base}}
    with tempfile.TemporaryDirectory(prefix="sonax-") as scratch:
        store.write_shard(store.shard_path(folder := Path(scratch, "data"), 0), examples)
        for name, tokenizer in task.tokenizers.items():
            tokenizer.save(folder / name)
        store.write_index(folder, 1, tokenizers={name: each.fingerprint for name, each in task.tokenizers.items()})
        batches = task.batches(store.Prepared(folder), np.arange(len(examples)), train=True, row_multiple=1)
        job = Job(
            build=task.build_with_adapters,
            given=initial,
            is_frozen=base.__contains__,
            loss=task.loss,
            train=batches,
        )
        mesh = sharding.make_mesh(task.config.train.mesh, jax.local_devices()[:1])
        try:
            weights = loop.train(job, task.config.train, mesh, Path(scratch, "run"))
        except loop.Stopped:
            raise KeyboardInterrupt from None  # nothing is kept to go on from
    return mean_E, dict(_changes(weights, initial))


def _kept(name: str) -> float:
    return next((share for start, share in _KEPT.items() if name.startswith(start)), 0.0)


def _changes(trained: Weights, initial: Weights) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in trained.items():
        before = initial.get(name, np.zeros(()))  # an adapter starts by adding nothing
        if not np.array_equal(value, before):
            kept = 1 if name.endswith(".lora_a") else _kept(name)
            yield name, (before + kept * (value - before)).astype(np.float16)
