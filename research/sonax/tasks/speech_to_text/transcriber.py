"""From recordings to text: the windows of many are heard together, and put back in order."""

import collections
import dataclasses
import itertools
import os
import queue
import threading
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple, overload

import numpy as np

from sonax import config as recipes
from sonax.audio.io import read_blocks, read_stream
from sonax.audio.wave import Audio, mono
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.models import vad
from sonax.models.recogniser import Recogniser
from sonax.progress import log
from sonax.tasks.base import Model, Task
from sonax.tasks.speech_to_text import activity
from sonax.tasks.speech_to_text.listener import Heard, Listener
from sonax.tasks.speech_to_text.prompts import Prompts
from sonax.tasks.speech_to_text.recipe import DecodingConfig
from sonax.tasks.speech_to_text.transcript import Transcript
from sonax.tasks.speech_to_text.windows import Window, windows
from sonax.text import languages
from sonax.tuning import lanes

Source = PathLike | Audio | BinaryIO | np.ndarray  # an array holds stored features, (frames, bins)

_ROUND_BATCHES = (1, 2)  # heard on each device between results: few at first, so that the first come soon


class _End(NamedTuple):
    name: str
    seconds: float
    error: str | None


class Transcriber(Model):
    """A model that writes down speech. Options are the keys of the recipe's `decoding` section."""

    def __init__(self, task: Task, module: Recogniser):
        super().__init__(task, module)
        self._prompts, self._rate = Prompts(task), task.config.features.rate

    @property
    def languages(self) -> list[str]:
        return list(self._prompts.languages)

    @property
    def translates(self) -> bool:
        """Whether `language` names the language to write, not the one spoken."""
        return bool(self.languages) and not self._prompts.controls

    @overload
    def transcribe(self, sources: Source, **options: Any) -> Transcript: ...
    @overload
    def transcribe(self, sources: list[Source], **options: Any) -> list[Transcript]: ...
    def transcribe(self, sources: Any, **options: Any) -> Any:
        """Transcribes a file or an `Audio`, or a list of them. A file that cannot be read gets an `error`."""
        if isinstance(sources, str | os.PathLike | Audio | np.ndarray) or hasattr(sources, "read"):
            return self.transcribe([sources], **options)[0]
        return list(self.transcripts(sources, **options))

    def transcripts(self, sources: Iterable[Source], **options: Any) -> Iterator[Transcript]:
        """`transcribe`, in order, as results are ready, in bounded memory."""
        return (Transcript.joined(list(parts)) for parts in self.streams(sources, **options))

    def streams(self, sources: Iterable[Source], **options: Any) -> Iterator[Iterator[Transcript]]:
        """For each source, its transcript in parts as they are ready. Each part's text keeps the space before it."""
        parts = self._parts(sources, self._decoding(options))

        def rest(part: Transcript, last: bool) -> Iterator[Transcript]:
            yield part
            while not last:
                part, last = next(parts)
                yield part

        for first in parts:
            yield (stream := rest(*first))
            collections.deque(stream, maxlen=0)  # whatever the caller left

    def _decoding(self, options: dict[str, Any]) -> DecodingConfig:
        usual = dataclasses.asdict(self.config.decoding)
        if self._prompts.controls:
            usual["length_penalty"] = usual["length_penalty"] or 1.0
        decoding = recipes.parse(DecodingConfig, usual | options)
        self._prompts.prefix(decoding.language, decoding.task)
        code = decoding.language and languages.match(decoding.language, self.languages)
        return dataclasses.replace(decoding, language=code) if code else decoding

    def _parts(self, sources: Iterable[Source], decoding: DecodingConfig) -> Iterator[tuple[Transcript, bool]]:
        """Each with whether it is its source's last. That one has no text, but the audio's length and error."""
        wanted = decoding.vad and self.task.metadata.get("imported") and self._rate == vad.RATE
        detector = activity.detector() if wanted else None
        listener = Listener(self, self._prompts, decoding, checked=detector is not None)
        events = (event for source in sources for event in self._events(source, decoding, detector))
        sizes = itertools.chain(_ROUND_BATCHES, itertools.repeat(_ROUND_BATCHES[-1]))
        language, missed = None, 0.0
        for events_now in _rounds(events, (size * decoding.batch * lanes.devices() for size in sizes)):
            heard, language = _hear(listener, events_now, decoding.language, language)
            for event in events_now:
                if isinstance(event, Window):
                    for part in map(Heard.transcript, heard[event]):
                        missed += sum(end - start for start, end in part.missed)
                        yield part, False
                    continue
                if event.error:
                    log.warning(event.error)
                if missed:
                    log.warning(f"{event.name}: {missed:.1f} s of speech got no words; `missed` says where.")
                yield Transcript("", (), decoding.language, event.seconds, event.error), True
                missed = 0.0

    def _events(
        self, source: Source, decoding: DecodingConfig, detector: vad.VoiceActivity | None
    ) -> Iterator[Window | _End | None]:
        """A source's windows and then its end. None means that a pipe has nothing more for now."""
        if isinstance(source, np.ndarray):
            features = self.config.features
            if self.config.padded_seconds or source.shape[1:] != (features.width,) or not len(source):
                error = f"this model's features are not of shape {source.shape}; wrap samples in sonax.Audio"
                return iter([_End("features", 0.0, error)])
            window = Window.of_features(source, features.stride, self._rate)
            return iter([window, _End("features", window.seconds, None)])
        events = _recording(source, self._rate, self.config.padded_seconds or decoding.window_seconds, detector)
        return _live(events) if hasattr(source, "read") else events


def _recording(source: Any, rate: int, seconds: float, detector: vad.VoiceActivity | None) -> Iterator[Window | _End]:
    count, error = 0, None

    def blocks() -> Iterator[np.ndarray]:
        nonlocal count, error
        try:
            for block in _blocks(source, rate):
                count += len(block)
                yield block
        except InputError as problem:
            error = str(problem)

    yield from windows(blocks(), rate, seconds, detector)
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", "audio")
    yield _End(str(name), count / rate, error)


def _blocks(source: Any, rate: int) -> Iterator[np.ndarray]:
    if hasattr(source, "read"):
        yield from read_stream(source, rate)
    elif not isinstance(source, Audio):
        yield from read_blocks(source, rate)
    elif len(source.samples):
        yield mono(source.samples, source.rate).resample(rate).samples


def _live(events: Iterator[Window | _End]) -> Iterator[Window | _End | None]:
    """Reads ahead in a thread, so that a writer is not held up, and says when the writer is the slower."""
    ready: queue.Queue[Any] = queue.Queue(32)

    def read() -> None:
        try:
            for event in events:
                ready.put(event)
        except Exception as error:
            ready.put(error)

    threading.Thread(target=read, daemon=True).start()
    event = None
    while not isinstance(event, _End):
        try:
            event = ready.get(timeout=0.5)
        except queue.Empty:
            event = None
        if isinstance(event, Exception):
            raise event
        yield event


def _rounds(events: Iterator[Window | _End | None], sizes: Iterator[int]) -> Iterator[list[Window | _End]]:
    """Lists of events, each with up to the next size's windows, or as many ends."""
    held: list[Window | _End] = []
    size = next(sizes)
    for event in events:
        if held and (event is None or sum(type(other) is type(event) for other in held) == size):
            yield held
            held, size = [], next(sizes)
        held += [event] * (event is not None)  # type: ignore[list-item]
    if held:
        yield held


def _hear(
    listener: Listener, events: list[Window | _End], asked: str | None, language: str | None
) -> tuple[dict[Window, list[Heard]], str | None]:
    """Also carries on a recording's `language`, which a window that could well be in it is given the chance to keep."""
    found = [event for event in events if isinstance(event, Window)]
    heard, doubts = dict(zip(found, listener.hear(found, [asked] * len(found)), strict=True)), {}
    for event in events:
        if isinstance(event, _End):
            language = None
            continue
        language = language or max(heard[event], key=lambda part: part.window.seconds).language.code
        for part in heard[event]:
            if language in part.language.rivals:
                doubts[part] = language
            else:
                language = part.language.code
    settled = listener.settle(doubts)
    return {window: [p for part in heard[window] for p in settled.get(part, [part])] for window in found}, language
