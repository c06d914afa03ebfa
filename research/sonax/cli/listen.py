"""Commands that write speech down."""

import dataclasses
import enum
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from sonax.cli.arguments import MODEL_HELP, Json, Precision, Trust, print_json, print_row
from sonax.errors import InputError


class Format(enum.StrEnum):
    text = "text"
    json = "json"
    srt = "srt"
    vtt = "vtt"


def transcribe(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Audio or video files, folders, archives, or - for stdin.")
    ],
    model: Annotated[str, typer.Option(help=MODEL_HELP)] = "openai/whisper-base",
    language: Annotated[
        str | None, typer.Option(help="Spoken, for Whisper; to write, for a translation model.")
    ] = None,
    translate: Annotated[bool, typer.Option("--translate", help="Have Whisper write English.")] = False,
    prompt: Annotated[str | None, typer.Option(help="Names and terms, for Whisper to spell as they are here.")] = None,
    beam: int | None = None,
    words: Annotated[bool, typer.Option("--words", help="Give each word's times and confidence.")] = False,
    timestamps: Annotated[bool, typer.Option("--timestamps", help="Use Whisper's own segments and times.")] = False,
    no_vad: Annotated[bool, typer.Option("--no-vad", help="Take all sound for speech, as for songs.")] = False,
    form: Annotated[Format, typer.Option("--format")] = Format.text,
    out: Annotated[Path | None, typer.Option(help="A folder for one subtitle file per recording.")] = None,
    precision: Precision = "float32",
    force: Annotated[bool, typer.Option("--force", help="Replace subtitle files.")] = False,
    trust: Trust = None,
    as_json: Json = False,
) -> None:
    """Print a line per file: its path and text. Exits with 1 if any file could not be read."""
    from sonax import files, hosts
    from sonax.runs import listen
    from sonax.tasks.speech_to_text.transcript import Transcript
    from sonax.text import subtitles

    hosts.connect()
    form = Format.json if as_json else form
    write = {Format.srt: subtitles.srt_blocks, Format.vtt: subtitles.vtt_blocks}.get(form)
    with hosts.together() as leads:
        found = listen.recordings(paths)
        if bool(out) > bool(write) or (write and not out and len(found) > 1):
            raise InputError("--out is for --format srt or vtt, which need it when there are several recordings")
        targets = listen.subtitle_paths(found, out, form.value, force=force) if out else {}
    given = {"language": language, "prompt": prompt, "beam": beam, "task": translate and "translate"}
    given |= {"timestamps": timestamps, "words": words or bool(write)}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None and value is not False}
    options |= {"vad": False} if no_vad else {}

    failed, recogniser = False, listen.load_recogniser(model, precision, trust or ())
    for path, stream in zip(found, listen.streams(recogniser, found, **options), strict=True):
        live, kept = itertools.tee(stream)
        if leads and not out and form != Format.json:
            _print_live(path, live, write, words)
        result = Transcript.joined(list(kept))
        failed |= bool(result.error)
        if leads and form == Format.json:
            fields = dataclasses.asdict(result)
            print_json({"path": str(path)} | {key: fields[key] for key in fields if words or key != "words"})
        elif leads and write and out and (result.text or not result.error):
            files.write_text(targets[path], "".join(write(subtitles.cues(result.words))))
            print_row(path, targets[path])
    raise typer.Exit(int(failed))


def _print_live(path: Path, parts: Iterator[Any], write: Callable[..., Iterator[str]] | None, by_word: bool) -> None:
    """Prints a recording's results as they come, and nothing for one that gave an error before any text."""
    from sonax.text.subtitles import cues

    for first in parts:
        if first.text:
            break
    if first.error and not first.text:
        return
    parts = itertools.chain([first], parts)
    words = (word for part in parts for word in part.words)
    if write:
        for block in write(cues(words)):
            print(block, end="", flush=True)
    elif by_word:
        for word in words:
            print_row(path, f"{word.start:.2f}", f"{word.end:.2f}", f"{word.confidence:.2f}", word.text)
    else:
        for part in parts:
            print_row(*([path, part.text.lstrip()] if part is first else [part.text]), end="")
        print(flush=True)
