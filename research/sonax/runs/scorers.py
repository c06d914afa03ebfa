"""Each kind of model as a system to score, and the recogniser that judges speech."""

import collections
import contextlib
import os
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonax import config as recipes
from sonax import files, parts
from sonax.audio.wave import Audio
from sonax.checkpoints.tensors import weight_files
from sonax.codecs import CODECS, Codec, load_codec
from sonax.corpus import Clip, Row
from sonax.errors import InputError
from sonax.evaluation.cache import Cache, Take, fingerprint
from sonax.evaluation.metrics import ERROR_RATES, RECONSTRUCTION, TRANSLATION
from sonax.evaluation.systems import ROUND_TRIP, System
from sonax.files import PathLike
from sonax.layers.weights import weights_of
from sonax.pretrained.loader import read_json
from sonax.runs import environment
from sonax.runs.listen import load_recogniser
from sonax.runs.load import load, model_folder
from sonax.tasks.audio.preparing import levelled
from sonax.tasks.audio.synthesiser import Synthesiser
from sonax.tasks.speech_to_text.transcriber import Transcriber
from sonax.text import languages
from sonax.text.spelling import ENGLISH_SHARE, english_share
from sonax.tuning import rounding


def load_system(model: PathLike, options: Mapping[str, Any], trust: Collection[str]) -> System:
    options, folder = dict(options), None if parts.packages([model]) else model_folder(model)
    if (
        not folder
        or folder.is_file()
        or ((folder / "config.json").exists() and read_json(folder).get("model_type") in CODECS)
    ):
        codec = load_codec(model, options.pop("codebooks", None))
        if options:
            raise InputError(f"a codec's only option is codebooks, not {', '.join(options)}")
        identity = _identity(folder, None) if folder else fingerprint(model, codec.space.fingerprint)
        return RoundTrip(codec, {"model": identity, "code": environment.code(parts.packages([model]))})
    precision = options.pop("precision", "float32")
    loaded = load(model, precision=precision, trust=trust)
    if not isinstance(loaded, Synthesiser | Transcriber):
        raise InputError(f"{model} is neither a voice, a recogniser nor a codec; its run logs its own dev scores")
    fingerprints = {"model": _identity(folder, loaded.module), "code": environment.code(parts.trusted(trust))}
    if isinstance(loaded, Synthesiser):
        return Voice(loaded, options, precision, fingerprints)
    return Recogniser(loaded, options, precision, fingerprints)


class Recogniser(System):
    """Each row is transcribed in the language that it states, unless the options name one."""

    listens = True

    def __init__(self, model: Transcriber, options: dict[str, Any], precision: str, fingerprints: dict[str, str]):
        self._model, self._options, self.fingerprints, self.recipe = model, options, fingerprints, model.task.recipe
        list(model.transcripts([], **options))  # which checks them
        self.decoding = _plain(recipes.plain(model.config.decoding) | options | {"precision": precision})
        translating = model.translates or self.decoding["task"] == "translate"
        self.metrics = TRANSLATION * translating + ERROR_RATES
        self._transcribing = bool(model.languages) and not translating

    def reference(self, row: Row) -> str:
        """Where Whisper transcribes a row of a translation corpus, the reference is the text as spoken."""
        translated = row.source_text and languages.code(row.source_language) != languages.code(row.language)
        return row.source_text if self._transcribing and translated else row.text

    def takes(self, clips: list[Clip], prompts: list[Audio | None], cache: Cache) -> list[Take]:
        def stated(row: Row) -> str:
            return row.language if self._model.translates else row.source_language or row.language

        sources = [(stated(clip.row), clip.audio or clip.features) for clip in clips]
        return [Take(text=text, failure=error) for text, error in self.heard(sources, cache)]

    def heard(self, sources: Sequence[tuple[str, Any]], cache: Cache) -> list[Any]:
        """The text and any error, for each language and its audio."""

        def transcribe(language: str | None, group: list[tuple[str, Any]]) -> list[tuple[str, str | None]]:
            options = ({"language": language} if language else {}) | self._options
            return [(t.text, t.error) for t in self._model.transcripts([audio for _, audio in group], **options)]

        def known(source: tuple[str, Any]) -> str | None:
            return languages.match(source[0], self._model.languages)

        keys = [fingerprint(self.fingerprints, self.decoding, known(source), source[1]) for source in sources]
        return cache.map(lambda new: _by_group(transcribe, new, known), sources, keys)


class Judge:
    """Writes down what each clip says, in its row's language. Where rows state none, their texts suggest one."""

    def __init__(self, name: PathLike, options: Any, trust: Collection[str], rows: Sequence[Row], learned: str):
        if not isinstance(options, Mapping):
            raise InputError("name the judge with --judge; its options are written as in judge.beam=5")
        precision = (options := dict(options)).pop("precision", "float32")
        model = load_recogniser(name, precision, trust)
        options.setdefault("rounded", rounding.pays())
        identity = _identity(model_folder(name), model.module)
        fingerprints = {"model": identity, "code": environment.code(parts.trusted(trust))}
        self._recogniser = Recogniser(model, options, precision, fingerprints)
        english = english_share((row.text for row in rows if not row.language), wordless=0) >= ENGLISH_SHARE
        self._unstated = "en" if english else learned
        stated = {options.get("language") or row.language or self._unstated for row in rows}
        used = ",".join(sorted({languages.match(each, model.languages) or "detected" for each in stated}))
        decoding = {**self._recogniser.decoding, "language": used}
        self.description = {"name": str(name), "fingerprint": identity, "decoding": decoding}

    def __call__(self, clips: list[tuple[Row, Audio]], cache: Cache) -> list[str]:
        sources = [(row.language or self._unstated, audio) for row, audio in clips]
        return [text for text, _ in self._recogniser.heard(sources, cache)]


class RoundTrip(System):
    name, metrics, speaks, listens = "codec", RECONSTRUCTION, True, True

    def __init__(self, codec: Codec, fingerprints: dict[str, str]):
        self._codec, self.fingerprints, self.decoding = codec, fingerprints, {"codebooks": codec.codebooks}

    def takes(self, clips: list[Clip], prompts: list[Audio | None], cache: Cache) -> list[Take]:
        key = fingerprint(self.fingerprints, self.decoding)
        return _round_trips(self.name, self._codec, lambda x: x.resample(self._codec.rate).samples, key, clips, cache)


class Voice(System):
    """Each row is spoken with its own prompt or speaker, and tags, where the options name none."""

    speaks = True

    def __init__(self, model: Synthesiser, options: dict[str, Any], precision: str, fingerprints: dict[str, str]):
        self._model, self._options, self.recipe = model, options, model.task.recipe
        self.language = getattr(model.tokenizer, "language", "")
        codec = fingerprint(model.task.metadata["codes"], recipes.plain(model.config.codec), model.config.audio.level)
        self.fingerprints = fingerprints | {"codec": codec}
        checked = model.options(**options)
        self.decoding = _plain(
            options | recipes.plain(checked.sampling) | {"seed": checked.seed, "precision": precision}
        )

    def takes(self, clips: list[Clip], prompts: list[Audio | None], cache: Cache) -> list[Take]:
        model, chosen = self._model, not {"speaker", "voice"}.isdisjoint(self._options)

        def conditions(number: int) -> tuple[str | None, Audio | None, str]:
            row, prompt = clips[number].row, None if chosen or not model.speakers else prompts[number]
            speaker = row.speaker if row.speaker in model.speakers and not (chosen or prompt) else None
            return speaker, prompt, row.tags if "tags" in model.task.tokenizers else ""

        def speak(shared: tuple[str | None, Audio | None, str], numbers: list[int]) -> list[Take]:
            settings: dict[str, Any] = dict(zip(("speaker", "voice", "tags"), shared, strict=True)) | self._options
            checked, failures = model.options(**settings), {}
            for number in numbers:
                try:
                    model.pieces(clips[number].row.text, checked)
                except InputError as error:
                    failures[number] = Take(failure=str(error))
            sayable = [number for number in numbers if number not in failures]
            speeches = model.generate([clips[number].row.text for number in sayable], **settings)
            takes = {n: Take(audio=x, stop_reason=x.stop_reason) for n, x in zip(sayable, speeches, strict=True)}
            return [failures.get(number) or takes[number] for number in numbers]

        made_from = fingerprint(self.fingerprints, self.decoding)
        keys = [fingerprint(made_from, clip.row.text, conditions(number)) for number, clip in enumerate(clips)]
        ids = [clip.row.id for clip in clips]
        return cache.kept(self.name, lambda numbers: _by_group(speak, numbers, conditions), ids, keys)

    def round_trips(self, clips: list[Clip], cache: Cache) -> list[Take]:
        def samples(audio: Audio) -> np.ndarray:
            return levelled(audio, self._model.config.audio, self._model.codec.rate)

        key = fingerprint(
            self.fingerprints["codec"], self.fingerprints["code"], recipes.plain(self._model.config.audio)
        )
        return _round_trips(ROUND_TRIP, self._model.codec, samples, key, clips, cache) if clips else []


def _round_trips(
    system: str, codec: Codec, samples: Callable[[Any], np.ndarray], key: str, clips: list[Clip], cache: Cache
) -> list[Take]:
    def make(numbers: list[int]) -> list[Take]:
        codes = codec.encode([samples(clips[number].audio) for number in numbers], codec.rate)
        return [Take(audio=audio) for audio in codec.decode(codes)]

    return cache.kept(system, make, [clip.row.id for clip in clips], [fingerprint(key, clip.audio) for clip in clips])


def _by_group[K: Hashable, T](
    function: Callable[[K, list[T]], Iterable[Any]], items: list[T], key: Callable[[T], K]
) -> list[Any]:
    """Gives `function` the items that share a key all at once, and returns their results in the items' order."""
    groups = collections.defaultdict(list)
    results: dict[int, Any] = {}
    for number, item in enumerate(items):
        groups[key(item)].append(number)
    for shared, numbers in groups.items():
        results |= dict(zip(numbers, function(shared, [items[number] for number in numbers]), strict=True))
    return [results[number] for number in range(len(items))]


def _identity(folder: Path, module: Any) -> str:
    """A hash of a model's weights and description, wherever they lie. An unfinished run has only loaded weights."""
    if folder.is_file():
        return files.digest(folder)
    present = files.listing(folder)
    described = [files.digest(folder / name) for name in ("config.json", "sonax.json") if name in present]
    if names := weight_files(folder, present):
        return fingerprint(described, [files.digest(folder / name) for name in names])
    return fingerprint(described, [fingerprint(np.asarray(weight)) for weight in weights_of(module).values()])


def _plain(value: Any) -> Any:
    """Options as JSON. Audio, and a file or folder that an option names, come with a hash of their content."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Audio | np.ndarray):
        return fingerprint(value)
    if isinstance(value, str | os.PathLike) and (content := _content(value)):
        return f"{value} ({content})"
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _content(name: PathLike) -> str | None:
    with contextlib.suppress(OSError, ValueError):  # most strings are no paths
        if (path := files.path(name)).is_file():
            return files.digest(path)
        if str(name) and path.is_dir():
            return fingerprint([files.version(file) for file in sorted(path.rglob("*")) if file.is_file()])
    return None
