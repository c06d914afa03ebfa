"""Texts to audio files."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sonax import files, hosts, outputs, progress
from sonax.audio.wave import save_all, written_by_sonax
from sonax.errors import InputError, unknown
from sonax.files import PathLike
from sonax.runs.load import load
from sonax.tasks.audio.speech import Speech
from sonax.tasks.audio.synthesiser import Synthesiser
from sonax.text.subtitles import cues, srt, vtt

_SUBTITLES = {"srt": srt, "vtt": vtt}


class Job(NamedTuple):
    text: str
    path: Path
    origin: str  # `file:line`, or empty for a text that came by itself


def load_voice(model: PathLike, precision: str, trust: Collection[str] = ()) -> Synthesiser:
    hosts.connect()
    if not isinstance(loaded := load(model, precision=precision, trust=trust), Synthesiser):
        raise InputError(f"{model} makes no audio; for a recogniser, use `sonax transcribe`")
    return loaded


def clone_to_file(model: Synthesiser, clips: Sequence[PathLike], out: Path, *, force: bool = False) -> None:
    from sonax.tasks.text_to_audio import sampler, voices

    if not isinstance(model, sampler.CodecLmSynthesiser):
        raise InputError("this kind of model cannot clone a voice")
    voices.check_name(out)
    if out.exists() and not force:
        try:
            voices.Voice.load(out)
        except InputError:
            raise InputError(f"{out} exists and is not a voice; choose another name, or add --force") from None
    model.clone(clips).save(out)


def spoken_lines(file: PathLike) -> list[tuple[str, str]]:
    """The lines that are not blank, each with its `file:line`."""
    lines = files.read_lines(files.path(file))
    found = [(line.strip(), f"{file}:{number}") for number, line in enumerate(lines, start=1) if line.strip()]
    if not found:
        raise InputError(f"{file} has no text")
    return found


def line_jobs(file: PathLike, out: PathLike) -> list[Job]:
    """Names sort in the order of the lines, however many there are."""
    lines = spoken_lines(file)
    digits = max(4, len(str(len(lines))))
    return [
        Job(text, files.path(out) / f"{n:0{digits}}.wav", origin) for n, (text, origin) in enumerate(lines, start=1)
    ]


def to_files(
    voice: Synthesiser,
    jobs: Sequence[Job],
    options: Mapping[str, Any],
    *,
    subtitles: str | None = None,
    force: bool = False,
) -> Iterator[dict[str, Any]]:
    """Checks every job, then writes this host's share, sentence by sentence. Yields what each file holds.

    The lines of a file take the place of all the lines that were spoken into their folder before.
    """
    folder = jobs[0].path.parent if jobs and jobs[0].origin else None
    jobs = jobs[hosts.index() :: hosts.count()]
    with outputs.claim(folder) if folder else contextlib.nullcontext():
        with hosts.together():
            _check(voice, jobs, options, subtitles, force)
            sentences = voice.sentences([job.text for job in jobs], **options)
            first = list(itertools.islice(sentences, 1))  # this reads `voice=`, which may be an earlier line
        with hosts.together() as leading:
            for stale in _earlier_lines(folder) if leading and folder else ():
                _remove_subtitles(stale)
                stale.unlink()
        with progress.bar("Speaking", len(jobs), shown=len(jobs) > 1) as advance:
            for number, group in itertools.groupby(itertools.chain(first, sentences), key=lambda pair: pair[0]):
                yield {
                    "text": jobs[number].text,
                    **_saved((speech for _, speech in group), jobs[number].path, subtitles),
                }
                advance()
        hosts.gather(None)


def _check(
    voice: Synthesiser, jobs: Sequence[Job], options: Mapping[str, Any], subtitles: str | None, force: bool
) -> None:
    if subtitles is not None and subtitles not in _SUBTITLES:
        raise unknown("subtitle format", subtitles, _SUBTITLES)
    for job in () if force else jobs:
        beside = {job.path.with_suffix(f".{subtitles}"): _note(subtitles)} if subtitles else {}
        for path, note in ({job.path: ""} | beside).items():
            if path.exists() and path.stat().st_size and not written_by_sonax(job.path, note):
                raise InputError(f"{path} exists and sonax did not write it; choose another name, or add --force")
    # Without the voice, so that a wrong text is named before any cloning.
    checked = voice.options(**{name: value for name, value in options.items() if name != "voice"})
    for job in jobs:
        try:
            voice.pieces(job.text, checked)
        except InputError as error:
            raise InputError(f"{job.origin}: {error}".removeprefix(": ")) from error


def _earlier_lines(folder: Path) -> list[Path]:
    """sonax's own numbered files. A name such as 2024.wav is a line's only if the line before it is there."""
    lines: dict[str, Path] = {}
    for path in sorted(folder.glob("*.wav"), key=lambda path: path.name):
        if re.fullmatch("[0-9]{4,}", name := path.stem):
            follows = name.startswith("0") or f"{int(name) - 1:0{len(name)}}" in lines
            if follows and written_by_sonax(path):
                lines[name] = path
    return list(lines.values())


def _note(subtitles: str | None) -> str:
    """Subtitles have no place for a mark of who wrote them, so the audio's comment vouches for them."""
    return f". Its subtitles are in the .{subtitles} file" if subtitles else ""


def _remove_subtitles(audio: Path) -> None:
    for kind in _SUBTITLES:
        if (path := audio.with_suffix(f".{kind}")).exists() and written_by_sonax(audio, _note(kind)):
            path.unlink()


def _saved(sentences: Iterator[Speech], path: Path, subtitles: str | None) -> dict[str, Any]:
    silent: list[Speech] = []
    seconds = 0.0

    def noted() -> Iterator[Speech]:
        nonlocal seconds
        for speech in sentences:
            silent.append(dataclasses.replace(speech, samples=speech.samples[:0].copy(), codes=None))
            seconds += speech.seconds
            yield speech

    save_all(noted(), path, _note(subtitles))
    whole = Speech.join(silent)
    if subtitles:
        timed = (dataclasses.replace(cue, end=min(cue.end, seconds)) for cue in cues(whole.written))
        files.write_text(path.with_suffix(f".{subtitles}"), _SUBTITLES[subtitles](timed))
    words = [{"text": word.text, "start": round(word.start, 3), "end": round(word.end, 3)} for word in whole.words]
    return {
        "path": str(path),
        "seconds": round(seconds, 2),
        "stop_reason": whole.stop_reason,
        "unknown": whole.unknown,
        "words": words,
    }
