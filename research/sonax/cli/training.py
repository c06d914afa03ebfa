"""Commands for runs."""

import sys
from typing import Annotated

import typer

from sonax.cli.arguments import MODEL_HELP, Config, Overrides

STOPPED = 75  # EX_TEMPFAIL: a scheduler may run the job again


def train(
    config: Config,
    data: Annotated[str, typer.Option(help="A prepared folder, or a corpus to prepare first.")],
    out: Annotated[str, typer.Option(help="The run folder.")],
    overrides: Overrides = None,
    init: Annotated[str | None, typer.Option(help=f"Fine-tune this model. {MODEL_HELP}")] = None,
) -> None:
    """Train a recipe. Run it again to resume."""
    import sonax
    from sonax.training.loop import Stopped

    try:
        print(sonax.train(config, data, out, overrides or (), init=init))
    except Stopped as stop:
        print(stop, file=sys.stderr)
        raise typer.Exit(STOPPED) from None
