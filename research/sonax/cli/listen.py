"""Commands that write speech down."""

import dataclasses
import enum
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
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Audio or video files, or folders of them.")],
    model: Annotated[str, typer.Option(help=MODEL_HELP)] = "openai/whisper-base",
    language: Annotated[
        str | None, typer.Option(help="Spoken, for Whisper; to write, for a translation model.")
    ] = None,
    translate: Annotated[bool, typer.Option("--translate", help="Have Whisper write English.")] = False,
    beam: int | None = None,
    timestamps: Annotated[bool, typer.Option("--timestamps", help="Time the segments of short clips too.")] = False,
    form: Annotated[Format, typer.Option("--format")] = Format.text,
    out: Annotated[Path | None, typer.Option(help="A folder for one subtitle file per recording.")] = None,
    precision: Precision = "float32",
    force: Annotated[bool, typer.Option("--force", help="Replace subtitle files.")] = False,
    trust: Trust = None,
    as_json: Json = False,
) -> None:
    """Print a line per file: its path and text. Exits with 1 if any file could not be read."""
    from sonax import files
    from sonax.runs import listen
    from sonax.text import subtitles

    form = Format.json if as_json else form
    found, write = listen.recordings(paths), {Format.srt: subtitles.srt, Format.vtt: subtitles.vtt}.get(form)
    if bool(out) > bool(write) or (write and not out and len(found) > 1):
        raise InputError("--out is for --format srt or vtt, which need it when there are several recordings")
    targets = listen.subtitle_paths(found, out, form.value, force=force) if out else {}
    given = {
        "language": language,
        "beam": beam,
        "task": translate and "translate",
        "timestamps": timestamps or bool(write),
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None and value is not False}

    failed, recogniser = False, listen.load_recogniser(model, precision, trust or ())
    for path, result in zip(found, recogniser.transcripts(found, **options), strict=True):
        failed |= bool(result.error)
        if form == Format.json:
            print_json({"path": str(path), **dataclasses.asdict(result)})
        elif result.error and not result.text:
            continue
        elif write and out:
            files.write_text(targets[path], write(result.segments))
            print_row(path, targets[path])
        elif write:
            print(write(result.segments), end="")
        else:
            print_row(path, result.text)
    raise typer.Exit(int(failed))
