"""Commands that score systems and compare their results."""

from typing import Annotated

import typer

from sonax.cli.arguments import MODEL_HELP, Json, Overrides, Trust, print_json, print_row
from sonax.cli.data import Reader, Source


def evaluate(
    model: Annotated[str, typer.Argument(help=f"{MODEL_HELP} A codec will also do.")],
    source: Source,
    overrides: Overrides = None,
    out: Annotated[str | None, typer.Option(help="A folder for the results; a new one by default.")] = None,
    ids: Annotated[str, typer.Option(help="Score only the rows whose id this regular expression finds.")] = "",
    split: Annotated[
        str, typer.Option(help="train, dev, test or all. By default test, or else dev, or else all.")
    ] = "",
    reader: Reader = "",
    metrics: Annotated[str, typer.Option(help="Such as wer,cer,my_lab:Mine. By default, by the kind of model.")] = "",
    normaliser: Annotated[str, typer.Option(help="basic, english or verbatim.")] = "basic",
    judge: Annotated[str, typer.Option(help="The recogniser that listens to a voice.")] = "openai/whisper-base",
    trust: Trust = None,
    as_json: Json = False,
) -> None:
    """Score a recogniser, a voice or a codec. KEY=VALUE sets its options, such as beam=5 or seed=1."""
    import sonax
    from sonax.config import parse_overrides

    chosen = {
        "ids": ids,
        "split": split,
        "reader": reader,
        "metrics": metrics,
        "normaliser": normaliser,
        "judge": judge,
    }
    summary = sonax.evaluate(model, source, out, **chosen, options=parse_overrides(overrides or ()), trust=trust or ())
    if summary is None:  # another host reports
        return
    if as_json:
        print_json(summary)
        return
    for system, results in summary["systems"].items():
        for metric, result in results.items():
            low, high = result["interval"]
            print_row(system, metric, f"{result['value']:.2f}", f"95% interval {low:.2f} to {high:.2f}")
    for reason, count in summary["stop_reasons"].items():
        print_row("stop reason", reason, count)
    print_row("page", summary["page"])
