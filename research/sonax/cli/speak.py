"""Commands that make audio."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from sonax import files
from sonax.cli.arguments import MODEL_HELP, Json, Precision, Trust, print_json, print_row
from sonax.errors import InputError

Number = float | None
_NOT_OPTIONS = ("out", "text", "file", "model", "precision", "subtitles", "force", "trust", "as_json")


def generate(
    context: typer.Context,
    out: Annotated[str, typer.Option("--out", "-o", help="An audio file; a folder for --file; or - to stream WAV.")],
    text: Annotated[str | None, typer.Argument(help="What to say; - reads it from standard input.")] = None,
    file: Annotated[str | None, typer.Option(help="Speak each line of this file into 0001.wav, ...")] = None,
    model: Annotated[str, typer.Option(help=MODEL_HELP)] = "starter",
    seed: int = 0,
    speaker: Annotated[str | None, typer.Option(help="One of the model's trained voices.")] = None,
    voice: Annotated[list[str] | None, typer.Option(help="Clips to clone, with consent; or a saved voice.")] = None,
    clone: Annotated[bool | None, typer.Option(" /--no-clone", help="Only approach --voice, which is quick.")] = None,
    turns: Annotated[str | None, typer.Option(help="For CSM: a corpus of the conversation's earlier turns.")] = None,
    lexicon: Annotated[str | None, typer.Option(help="A file of words, each with how it is said.")] = None,
    language: Annotated[str | None, typer.Option(help="Read numbers in this language, not the voice's own.")] = None,
    subtitles: Annotated[str | None, typer.Option(help="Also write subtitles beside the audio: srt or vtt.")] = None,
    tags: Annotated[str, typer.Option(help="Style, for a model with tags.")] = "",
    negative: Annotated[str, typer.Option(help="What to steer away from.")] = "",
    speed: Annotated[Number, typer.Option(help="Speaking rate; 1 is the recordings' own.")] = None,
    seconds: Annotated[Number, typer.Option(help="The most to generate; for music, the length.")] = None,
    temperature: Number = None,
    fine_temperature: Annotated[Number, typer.Option(help="For the finer codebooks.")] = None,
    drawn_codebooks: Annotated[int | None, typer.Option(help="Later ones follow their means; 0 draws all.")] = None,
    top_k: int | None = None,
    top_p: Number = None,
    guidance: Number = None,
    tags_guidance: Number = None,
    rounded: Annotated[bool | None, typer.Option(help="Decode with bfloat16 products where that is faster.")] = None,
    distilled: Annotated[bool | None, typer.Option(help="Decode with Mimi's faster, distilled last layers.")] = None,
    precision: Precision = "float32",
    force: Annotated[bool, typer.Option("--force", help="Replace files that sonax did not write.")] = False,
    trust: Trust = None,
    as_json: Json = False,
) -> None:
    """Turn text or lyrics into audio. Prints each file's path, seconds and stop reason."""
    if (text is None) == (file is None) or (file and out == "-"):
        raise InputError("give either TEXT with -o FILE or -o -, or --file with -o FOLDER")
    if subtitles and out == "-":
        raise InputError("--subtitles are written beside a file, so give -o FILE")
    from sonax.audio.wave import stream_wav
    from sonax.runs import speak

    options = {name: value for name, value in context.params.items() if name not in _NOT_OPTIONS}
    options["voice"] = voice or None
    text = _standard_input() if text == "-" else text
    if text is not None and out == "-":
        return _pipe(stream_wav(speak.load_voice(model, precision, trust or ()).stream(text, **options)))
    jobs = speak.line_jobs(file, out) if file else [speak.Job(text or "", files.path(out), "")]
    loaded = speak.load_voice(model, precision, trust or ())
    for result in speak.to_files(loaded, jobs, options, subtitles=subtitles, force=force):
        if as_json:
            print_json(result)
        else:
            print_row(result["path"], result["seconds"], result["stop_reason"])
    return None


def clone(
    clips: Annotated[list[str], typer.Argument(help="10 to 60 s of one person's speech, in all.")],
    out: Annotated[str, typer.Option("--out", "-o", help="The voice's file, ending in .safetensors.")],
    model: Annotated[str, typer.Option(help=MODEL_HELP)] = "starter",
    force: Annotated[bool, typer.Option("--force", help="Replace a file that is not a voice.")] = False,
    trust: Trust = None,
) -> None:
    """Clone a voice, with its owner's consent, into a small file for `generate --voice`. Prints its path."""
    from sonax.runs import speak

    speak.clone_to_file(speak.load_voice(model, "float32", trust or ()), clips, files.path(out), force=force)
    print_row(out)


def _standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"standard input is not UTF-8 text ({error.reason} at byte {error.start})") from error


def _pipe(chunks: Iterable[bytes]) -> None:
    for chunk in chunks:
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()


def demo(out: Annotated[Path, typer.Option(help="Where its files go.")] = Path("sonax-demo")) -> None:
    """Speak, fine-tune briefly on the bundled sample, and speak again."""
    from sonax.runs.demo import demo

    for what, path in demo(out):
        print_row(what, path)
