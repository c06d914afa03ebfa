"""Commands for corpora."""

import re
from typing import Annotated

import typer

from sonax.cli.arguments import Config, Json, print_json, print_row, split_overrides
from sonax.errors import InputError

Source = Annotated[str, typer.Argument(help="A manifest, a folder, an archive, a hub id or tfds:NAME.")]
Words = Annotated[list[str], typer.Argument(metavar="SOURCE... [KEY=VALUE]...")]
Dev = Annotated[list[str] | None, typer.Option(help="A corpus to use as the dev split.")]
Reader = Annotated[str, typer.Option(help="A format's name, or package.module:Name. By default it is recognised.")]


def inspect(source: Source, reader: Reader = "", as_json: Json = False) -> None:
    """Print each row of a corpus, or why it is rejected."""
    from sonax import corpus

    for row in corpus.inspect(source, reader):
        if as_json:
            print_json(row)
        elif "rejected" in row:
            print_row(row["id"], f"rejected: {row['rejected']}")
        elif (stated := row.pop("stated_seconds", None)) is not None:
            print_row(*row.values(), f"wrong duration: the manifest says {stated:g} s")
        else:
            print_row(*row.values())


def prepare(
    config: Config,
    words: Words,
    out: Annotated[str, typer.Option(help="The prepared folder.")],
    dev: Dev = None,
    part: Annotated[
        str | None, typer.Option(metavar="I/N", help="Be the I-th of N separate jobs, counted from 0.")
    ] = None,
) -> None:
    """Prepare corpora for training, and report on them. Run it again to resume."""
    import sonax

    sources, overrides = split_overrides(words)
    if not sources:
        raise InputError("name at least one corpus")
    if not (numbers := re.fullmatch(r"(\d{1,9})/(\d{1,9})", part or "")) and part is not None:
        raise InputError(f"--part is written like 0/16, not {part!r}")
    share = (int(numbers[1]), int(numbers[2])) if numbers else None
    print(sonax.prepare(config, sources, out, overrides, dev=dev or (), part=share))


def fairseq(words: Words, out: Annotated[str, typer.Option(help="The folder to write.")], dev: Dev = None) -> None:
    """Write corpora in fairseq's speech-to-text layout."""
    from sonax.runs.fairseq import to_fairseq

    sources, overrides = split_overrides(words)
    for split, report in to_fairseq(sources, out, overrides, dev=dev or ()).items():
        print_row(split, f"{report.kept} kept", *(f"{count} {reason}" for reason, count in report.dropped.items()))
