"""Runs each kind of model over clips, to get what a scoreboard compares."""

import collections
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from sonax.audio.wave import Audio
from sonax.codecs import Codec
from sonax.corpus import Clip, Row
from sonax.errors import InputError
from sonax.evaluation.scoreboard import RECORDING
from sonax.tasks.audio.preparing import levelled
from sonax.tasks.audio.synthesiser import Synthesiser
from sonax.tasks.speech_to_text.transcriber import Source, Transcriber
from sonax.text import languages

# For each clip, the keywords of `Scoreboard.measure` after its id, or why it cannot be scored.
Results = dict[Clip, dict[str, Any] | str]
K = TypeVar("K", bound=Hashable)

_NO_AUDIO = "the row has no audio"


def transcribed(model: Transcriber, options: dict[str, Any], clips: list[Clip]) -> Results:
    """Each row is transcribed in the language that it states, unless the options name one.

    Where Whisper transcribes a row of a translation corpus, the reference is the text as spoken.
    """
    task = options.get("task", model.config.decoding.task)
    transcribing = bool(model.languages) and not model.translates and task == "transcribe"

    def language(row: Row) -> str | None:
        stated = row.language if model.translates else row.source_language or row.language
        return languages.match(stated, model.languages)

    sources: dict[Clip, Source] = {clip: clip.features for clip in clips if clip.features is not None}
    sources |= _recordings(clips)
    results: Results = dict.fromkeys(clips, _NO_AUDIO)
    for stated, group in _grouped(sources, language).items():
        found = model.transcripts(
            [sources[clip] for clip in group], **({"language": stated} if stated else {}) | options
        )
        for clip, transcript in zip(group, found, strict=True):
            audio = {RECORDING: clip.audio} if clip.audio else {}
            row = clip.row
            translated = row.source_text and languages.code(row.source_language) != languages.code(row.language)
            reference = row.source_text if transcribing and translated else row.text
            result = {"reference": reference, "hypotheses": {"model": transcript.text}, "audio": audio}
            results[clip] = transcript.error or result
    return results


def round_trips(codec: Codec, clips: list[Clip]) -> Results:
    sounds = {clip: audio.resample(codec.rate) for clip, audio in _recordings(clips).items()}
    decoded = codec.decode(codec.encode([audio.samples for audio in sounds.values()], codec.rate))
    results: Results = dict.fromkeys(clips, _NO_AUDIO)
    for (clip, recording), round_trip in zip(sounds.items(), decoded, strict=True):
        results[clip] = {"audio": {"codec": round_trip, RECORDING: recording}}
    return results


def spoken(model: Synthesiser, judge: Transcriber, options: dict[str, Any], clips: list[Clip]) -> Results:
    """Each row is spoken with its own speaker and tags, where the model has them and the options name none."""
    learned = getattr(model.tokenizer, "language", "")

    def conditions(row: Row) -> tuple[str | None, str, str | None]:
        speaker = row.speaker if row.speaker in model.speakers and "voice" not in options else None
        stated = (languages.match(name, judge.languages) for name in (row.language, learned))
        tags = row.tags if "tags" in model.task.tokenizers else ""
        return speaker, tags, next(filter(None, stated), None)

    results: Results = {}
    for (speaker, tags, language), group in _grouped(clips, conditions).items():
        settings: dict[str, Any] = {"speaker": speaker, "tags": tags} | options
        checked = model.options(**settings)
        for clip in group:
            try:
                model.pieces(clip.row.text, checked)
            except InputError as error:
                results[clip] = str(error)
        sayable = [clip for clip in group if clip not in results]
        speeches = model.generate([clip.row.text for clip in sayable], **settings)
        references = _references(model, sayable)
        audio = [{"model": speech, **references.get(clip, {})} for clip, speech in zip(sayable, speeches, strict=True)]
        texts = judge.transcripts([sound for sounds in audio for sound in sounds.values()], language=language)
        for clip, speech, sounds in zip(sayable, speeches, audio, strict=True):
            hypotheses = {system: next(texts).text for system in sounds}
            results[clip] = {"hypotheses": hypotheses, "audio": sounds, "stop_reason": speech.stop_reason}
    return results


def _references(model: Synthesiser, clips: list[Clip]) -> dict[Clip, dict[str, Audio]]:
    """The real recordings, and the best that the model's codec can make of them."""
    real, codec = _recordings(clips), model.codec
    codes = codec.encode([levelled(audio, model.config.audio, codec.rate) for audio in real.values()], codec.rate)
    return {
        clip: {RECORDING: real[clip], "round trip": audio}
        for clip, audio in zip(real, codec.decode(codes), strict=True)
    }


def _recordings(clips: list[Clip]) -> dict[Clip, Audio]:
    return {clip: clip.audio for clip in clips if clip.audio and len(clip.audio.samples)}


def _grouped(clips: Iterable[Clip], key: Callable[[Row], K]) -> dict[K, list[Clip]]:
    groups = collections.defaultdict(list)
    for clip in clips:
        groups[key(clip.row)].append(clip)
    return groups
