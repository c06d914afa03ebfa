"""From any length of text to audio: sentences, batches, guards, pauses and streaming."""

import abc
import dataclasses
import functools
import itertools
import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from sonax import config as recipes
from sonax import threads
from sonax.audio.wave import Audio
from sonax.codecs import Codec
from sonax.decoding import drivers
from sonax.decoding.loop import DecodeState
from sonax.decoding.sampling import SamplingConfig
from sonax.errors import InputError, unknown
from sonax.files import PathLike
from sonax.progress import log
from sonax.tasks.audio import metadata
from sonax.tasks.audio.pieces import MAX_SECONDS, Piece, cut
from sonax.tasks.audio.preparing import mean_voice
from sonax.tasks.audio.speech import Options, Pronunciation, Request, Sample, Speech, StopReason, Word, looping
from sonax.tasks.base import Model, Task
from sonax.text import script, spellout
from sonax.text.spelling import SpellingTokenizer
from sonax.text.subtitles import Segment
from sonax.text.user_lexicon import UserLexicon
from sonax.tuning import lanes

_WINDOW = 4  # batches of sentences that are sorted by length and held at a time, for each device

Clips = PathLike | Audio | Sequence[PathLike | Audio]


def read_clips(clips: Clips) -> list[Audio]:
    from sonax.audio.io import read_audio

    several: Any = clips if isinstance(clips, list | tuple) else [clips]
    if not several:
        raise InputError("a voice needs at least one clip")
    return [clip if isinstance(clip, Audio) else read_audio(clip) for clip in several]


class Synthesiser(Model, abc.ABC):
    """A model that speaks or sings. `generate`, `stream` and `sentences` take the keywords of `options`."""

    ends = True  # false for a model that plays on for as long as it is asked to

    def __init__(self, task: Task, module: Any):
        super().__init__(task, module)
        self.frame_rate = metadata.code_space(task.metadata).frame_rate

    @functools.cached_property
    def codec(self) -> Codec:
        return metadata.matching_codec(self.task)

    @property
    def speakers(self) -> list[str]:
        """The trained voices. The first is the default, unless `sampling.speaker` names another."""
        return list(self.task.metadata["speakers"])

    @overload
    def generate(self, text: str, **settings: Any) -> Speech: ...
    @overload
    def generate(self, text: list[str], **settings: Any) -> list[Speech]: ...
    def generate(self, text: Any, **settings: Any) -> Any:
        """Speaks a text of any length, or a list of them in batches. A text's tokens do not depend on the others."""
        if isinstance(text, str):
            return self.generate([text], **settings)[0]
        groups = itertools.groupby(self.sentences(text, **settings), key=lambda pair: pair[0])
        return [Speech.join([speech for _, speech in group]) for _, group in groups]

    def sentences(self, texts: Sequence[str], **settings: Any) -> Iterator[tuple[int, Speech]]:
        """Each sentence's audio in order, with the number of its text, in bounded memory."""
        options = self.options(**settings)
        pieces = iter([(number, piece) for number, text in enumerate(texts) for piece in self.pieces(text, options)])
        clock, decoder = [0.0] * len(texts), threads.begun(self._decoder, options)  # it loads during the sampling
        while window := list(itertools.islice(pieces, _WINDOW * options.sampling.batch * lanes.devices())):
            samples = self._best_samples([piece.text for _, piece in window], options)
            audios = self._decode([sample.codes_TK for sample in samples], decoder.result())
            for (number, piece), sample, audio in zip(window, samples, audios, strict=True):
                speech = self._finish(piece, sample, audio, clock[number], audio.seconds)
                clock[number] += speech.seconds
                yield number, speech

    def stream(self, text: str, **settings: Any) -> Iterator[Speech]:
        """The audio of `generate`, in chunks as it is made. What has been heard cannot be sampled again."""
        options, clock = self.options(**settings), 0.0
        for piece in self.pieces(text, options):
            samples: list[Sample] = []
            if piece.lead:
                yield Speech(np.zeros(round(piece.lead * self.codec.rate), np.float32), self.codec.rate)
            start = clock = clock + piece.lead
            for audio in self._decoder(options).stream(self._fresh_codes(Request(piece.text), options, samples)):
                clock += audio.seconds
                yield Speech(audio.samples, audio.rate)
            # The chunk that closes a sentence holds its pause, which is empty at the end of the text.
            nothing = Audio(np.zeros(0, np.float32), self.codec.rate)
            yield (last := self._finish(piece._replace(lead=0.0), samples[-1], nothing, start, clock - start))
            clock += last.seconds

    def options(
        self,
        *,
        seed: int = 0,
        voice: Clips | None = None,
        tags: str = "",
        negative: str = "",
        seconds: float | None = None,
        lexicon: PathLike | Mapping[str, str] | None = None,
        language: str | None = None,
        **sampling: Any,
    ) -> Options:
        """Checks the options. `sampling` takes the keys of the recipe's section, such as `speaker`."""
        if seed < 0 or not 0 < (1 if seconds is None else seconds) <= MAX_SECONDS:
            raise InputError(f"seed cannot be negative, and seconds must be in (0, {MAX_SECONDS}]")
        given = {name: value for name, value in sampling.items() if value is not None}
        if "speaker" in given and voice is not None:
            raise InputError("give a speaker or a voice, not both")
        config = recipes.parse(SamplingConfig, dataclasses.asdict(self.config.sampling) | given)
        if language is not None and not spellout.knows(language):
            raise InputError(f"sonax cannot read numbers in the language {language!r}; give a code such as de")
        return Options(
            sampling=config,
            seed=seed,
            voice=self._voice(config.speaker, voice),
            tags=tags,
            negative=negative,
            seconds=seconds,
            lexicon=None if lexicon is None else UserLexicon(lexicon),
            language=language,
        )

    def pieces(self, text: str, options: Options) -> list[Piece]:
        """Splits a text into what is sampled at once. Refuses one with nothing to say."""
        return cut(text, self.tokenizer, options, may_be_empty=bool(options.tags) or not self.ends)

    def pronounce(self, text: str, **settings: Any) -> list[Pronunciation]:
        """The words that `generate` would say with these settings, such as `lexicon`, and their phonemes."""
        if not isinstance(self.tokenizer, SpellingTokenizer):
            raise InputError(f"this model reads {self.tokenizer.kind} tokens, so it has no pronunciations to show")
        symbols, said = self.tokenizer.symbols, []
        settings.pop("voice", None)  # which changes no word, and may take long to clone
        for piece in self.pieces(text, self.options(**settings)):
            ids, words, _ = self.tokenizer.spell(piece.text)
            for word, start, stop in words:
                said.append(Pronunciation(word, [symbols[n] for n in ids[start:stop] if symbols[n].isupper()]))
        return said

    @abc.abstractmethod
    def _start(self, requests: Sequence[Request], options: Options) -> drivers.Batch:
        """Readies one batch, which labels each slot with its request and the times of its words."""

    @abc.abstractmethod
    def _runner(self, options: Options) -> drivers.Run: ...

    @abc.abstractmethod
    def _steps(self, frames: int) -> int:
        """The steps after which so many frames are whole."""

    @abc.abstractmethod
    def _codes(self, row: DecodeState) -> np.ndarray:
        """The whole frames in a state of one row."""

    @property
    def _tail(self) -> int:
        """Steps past a row's length: those that flush its delays, or else the one that ends it."""
        return max(self._steps(0), 1)

    def _samples(self, requests: Sequence[Request], options: Options) -> dict[Request, Sample]:
        def finish(share: Sequence[Request], batch: int) -> list[tuple[Any, DecodeState]]:
            smaller = dataclasses.replace(options, sampling=dataclasses.replace(options.sampling, batch=batch))
            start = functools.partial(self._start, options=smaller)
            return list(drivers.completed(self._runner(options), start, share, batch, self._tail))

        found = lanes.in_shares(finish, requests, options.sampling.batch)
        return {request: Sample(self._codes(row), bool(row.ended_B[0]), words) for (request, words), row in found}

    def _bounds(self, tokens: int, options: Options) -> tuple[int, int]:
        """The fewest and most frames that a text may take, by the paces that the model was trained on."""
        most = math.ceil((options.seconds or options.sampling.max_seconds) * self.frame_rate)
        if options.seconds or not self.ends:
            return 1, most
        fastest, slowest = self.task.metadata["frames_per_token"]
        most = min(most, math.ceil(1.5 * slowest * tokens + self.frame_rate))
        return min(max(1, int(0.7 * fastest * tokens)), most), most

    def _decoder(self, options: Options) -> Codec:
        return self.codec.approximate(rounded=options.sampling.rounded, distilled=options.sampling.distilled)

    def _decode(self, codes: list[np.ndarray], codec: Codec) -> list[Audio]:
        return codec.decode(codes)

    def _voice(self, speaker: str | None, prompt: Clips | None) -> np.ndarray | None:
        voices = self.task.metadata["speakers"]
        if not voices:
            if speaker is not None or prompt is not None:
                raise InputError("this model has no voices; train one with model.voices=true")
            return None
        if prompt is not None:
            return mean_voice(read_clips(prompt), self.config.audio, self.codec)
        if speaker is not None and speaker not in voices:
            raise unknown("speaker", speaker, voices)
        return np.array(voices[self.speakers[0] if speaker is None else speaker], np.float32)

    def _stop_reason(self, sample: Sample) -> StopReason:
        if self.ends and looping(sample.codes_TK[:, 0], self.frame_rate):
            return "loop"
        return "end" if sample.ended else "length"

    def _best_samples(self, texts: list[str], options: Options) -> list[Sample]:
        """Samples each text, and again while it fails and attempts remain."""
        samples: dict[int, Sample] = {}
        waiting = sorted(range(len(texts)), key=lambda number: len(texts[number]))
        for attempt in range(options.sampling.attempts if self.ends and not options.seconds else 1):
            found = self._samples([Request(texts[number], attempt) for number in waiting], options)
            samples |= {number: found[Request(texts[number], attempt)] for number in waiting}
            waiting = [number for number in waiting if self._stop_reason(samples[number]) != "end"]
        return [samples[number] for number in range(len(texts))]

    def _fresh_codes(self, request: Request, options: Options, samples: list[Sample]) -> Iterator[np.ndarray]:
        """A short first chunk, to be heard soon, then longer ones, which cost less. `samples` gets the last sample."""
        short, long = (math.ceil(seconds * self.frame_rate) for seconds in (0.32, 1.28))
        batch, marks, done = self._start([request], options), map(self._steps, itertools.count(short, long)), 0
        for row in drivers.stages(self._runner(options), batch, marks, self._tail):
            samples[:] = [Sample(self._codes(row), bool(row.ended_B[0]), batch.labels[0][1])]
            yield samples[0].codes_TK[done:]
            done = len(samples[0].codes_TK)

    def _finish(self, piece: Piece, sample: Sample, audio: Audio, start: float, seconds: float) -> Speech:
        """Puts `audio` between the piece's silences. The piece begins at `start`, and its sound lasts `seconds`."""
        reason, start = self._stop_reason(sample), start + piece.lead
        if spoken := [character for character in piece.unknown if not unicodedata.category(character).startswith("P")]:
            log.warning(f"Replaced or left out characters that the model never saw: {' '.join(spoken)}")
        if reason != "end" and self.ends:
            log.warning(f"{piece.written[:60]!r} did not end by itself (stop reason: {reason}).")
        silences = [(round(piece.lead * audio.rate), round(piece.pause * audio.rate))]
        samples = np.pad(audio.samples, silences + [(0, 0)] * (audio.samples.ndim - 1))
        words = tuple(Word(word.text, start + word.start, start + word.end) for word in sample.words)
        heard = [Segment(word.start, word.end, word.text) for word in words] or [Segment(start, start + seconds, "")]
        written = tuple(script.as_written(piece.written, heard))
        return Speech(samples, audio.rate, reason, words, piece.unknown, sample.codes_TK, written)
