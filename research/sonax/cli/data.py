"""Commands for corpora."""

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
    config: Config, words: Words, out: Annotated[str, typer.Option(help="The prepared folder.")], dev: Dev = None
) -> None:
    """Prepare corpora for training, and report on them. Run it again to resume."""
    import sonax

    sources, overrides = split_overrides(words)
    if not sources:
        raise InputError("name at least one corpus")
    print(sonax.prepare(config, sources, out, overrides, dev=dev or ()))


def fairseq(words: Words, out: Annotated[str, typer.Option(help="The folder to write.")], dev: Dev = None) -> None:
    """Write corpora in fairseq's speech-to-text layout."""
    from sonax.runs.fairseq import to_fairseq

    sources, overrides = split_overrides(words)
    for split, report in to_fairseq(sources, out, overrides, dev=dev or ()).items():
        print_row(split, f"{report.kept} kept", *(f"{count} {reason}" for reason, count in report.dropped.items()))
