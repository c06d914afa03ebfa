"""Commands that score systems and compare their results."""

import enum
import re
from pathlib import Path
from typing import Annotated

import typer

from sonax.cli.arguments import MODEL_HELP, Json, Overrides, Trust, print_json, print_row
from sonax.cli.data import Reader
from sonax.errors import InputError

_NOT_KEYWORDS = ("model", "source", "out", "overrides", "trust", "as_json")


class TableFormat(enum.StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    latex = "latex"


def evaluate(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help=f"{MODEL_HELP} Or a codec, a folder of audio or a file of hypotheses.")],
    source: Annotated[str, typer.Argument(help="A corpus, a file of references by id, or a .txt file of sentences.")],
    overrides: Overrides = None,
    out: Annotated[
        str | None, typer.Option(help="A folder for the results, or to resume; a new one by default.")
    ] = None,
    ids: Annotated[str, typer.Option(help="Score only the rows whose id this regular expression finds.")] = "",
    split: Annotated[
        str, typer.Option(help="train, dev, test or all. By default test, or else dev, or else all.")
    ] = "",
    reader: Reader = "",
    metrics: Annotated[
        str, typer.Option(help="Such as wer,mos,similarity,my_lab:Mine. By default, by the kind of model.")
    ] = "",
    normaliser: Annotated[
        str, typer.Option(help="basic, whisper-english, whisper-basic, spoken or verbatim.")
    ] = "basic",
    judge: Annotated[str, typer.Option(help="The recogniser that listens to speech.")] = "openai/whisper-base",
    prompt: Annotated[
        str | None, typer.Option(help="A clip of the voice to speak in and compare with, or a folder of one per id.")
    ] = None,
    ceilings: Annotated[bool, typer.Option(help="Also score the recordings, and the codec's round trip.")] = True,
    in_order: Annotated[
        bool, typer.Option("--in-order", help="Match files or lines to rows by their order, not by id.")
    ] = False,
    trust: Trust = None,
    as_json: Json = False,
) -> None:
    """Score a model, or another system's outputs. KEY=VALUE sets options, such as beam=5, seed=1 or judge.beam=5."""
    import sonax

    options = {}
    if overrides:
        from sonax.config import parse_overrides

        options = parse_overrides(overrides)
    keywords = {name: value for name, value in context.params.items() if name not in _NOT_KEYWORDS}
    summary = sonax.evaluate(model, source, out, **keywords, options=options, trust=trust or ())
    if summary is None:  # another host reports
        return
    if as_json:
        print_json(summary)
        return
    for system, results in summary["systems"].items():
        for metric, result in results.items():
            (low, high), notes = result["interval"], []
            if "deletions" in result:
                notes.append("{substitutions} S, {deletions} D, {insertions} I in {reference_length}".format(**result))
            if result["utterances"] != summary["utterances"]:
                notes.append(f"on {result['utterances']} of {summary['utterances']} rows")
            print_row(system, metric, f"{result['value']:.2f}", f"95% interval {low:.2f} to {high:.2f}", *notes)
    for reason, count in summary["stop_reasons"].items():
        print_row("stop reason", reason, count)
    print_row("page", summary["page"])


def compare(
    folders: Annotated[
        list[str],
        typer.Argument(metavar="[NAME=]DIR...", help="Folders that evaluate wrote. The first is the baseline."),
    ],
    form: Annotated[TableFormat, typer.Option("--format")] = TableFormat.text,
    out: Annotated[str | None, typer.Option(help="A folder for every format, and a page to listen on.")] = None,
    all_pairs: Annotated[bool, typer.Option("--all-pairs", help="Show the difference of every two systems.")] = False,
    trust: Trust = None,
    as_json: Json = False,
) -> None:
    """Put evaluations of the same rows in one table, with an interval and a p-value for each difference."""
    from sonax import progress
    from sonax.evaluation import tables
    from sonax.runs.compare import compare, names_of

    given = [None if Path(word).exists() else re.fullmatch(r"([^=/]+)=(.+)", word) for word in folders]
    paths = [match[2] if match else word for match, word in zip(given, folders, strict=True)]
    names = [match[1] if match else name for match, name in zip(given, names_of(paths), strict=True)]
    if len(set(names)) < len(names):
        raise InputError(f"each system needs a name of its own; these are {', '.join(names)}")
    found = compare(dict(zip(names, paths, strict=True)), out, all_pairs=all_pairs, trust=trust or ())
    print(tables.render(found, "json" if as_json else form.value, all_pairs=all_pairs), end="")
    if out:
        progress.log.info(f"Page: {found['page']}")
