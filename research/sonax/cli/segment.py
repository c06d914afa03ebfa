"""The command that cuts recordings into a corpus."""

from typing import Annotated

import typer

from sonax.cli.arguments import Trust


def segment(
    recordings: Annotated[list[str], typer.Argument(metavar="RECORDING...", help="Audio or video files, or folders.")],
    out: Annotated[str, typer.Option(metavar="CORPUS", help="The folder to write.")],
    text: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Plain text, .srt or .vtt: one for all, or one for each.")
    ] = None,
    speaker: Annotated[str, typer.Option(help="A name for the rows' speaker.")] = "",
    language: Annotated[str, typer.Option(help="The language spoken. By default it is detected.")] = "",
    min_seconds: float = 2.0,
    max_seconds: float = 20.0,
    aligner: Annotated[str, typer.Option(help="A wav2vec 2.0 CTC model.")] = "facebook/wav2vec2-base-960h",
    model: Annotated[str, typer.Option(help="Writes the text if none is given.")] = "openai/whisper-base",
    force: Annotated[bool, typer.Option("--force", help="Replace a finished corpus, and any corrections.")] = False,
    trust: Trust = None,
) -> None:
    """Cut long recordings at pauses into a corpus of clips with their text. Run it again to resume."""
    import sonax

    labels = {"text": text or (), "speaker": speaker, "language": language}
    lengths = {"min_seconds": min_seconds, "max_seconds": max_seconds}
    print(
        sonax.segment(
            recordings, out, **labels, **lengths, aligner=aligner, model=model, force=force, trust=trust or ()
        )
    )
