"""Commands for runs."""

import os
import sys
from typing import Annotated, Any

import typer

from sonax.cli.arguments import MODEL_HELP, Config, Overrides, Trust, print_json
from sonax.errors import InputError


def train(
    config: Config,
    data: Annotated[str, typer.Option(help="A prepared folder, or a corpus to prepare first.")],
    overrides: Overrides = None,
    out: Annotated[str | None, typer.Option(help="The run folder.")] = None,
    init: Annotated[str | None, typer.Option(help=f"Fine-tune this model, or `starter`. {MODEL_HELP}")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print parameters, shapes, FLOPs and memory.")
    ] = False,
    slice_name: Annotated[
        str | None, typer.Option("--slice", help="For --dry-run: compile for this slice, such as h100-64 or v6e-256.")
    ] = None,
    hlo: Annotated[str | None, typer.Option(help="For --dry-run: write the compiled program to this file.")] = None,
    trust: Trust = None,
) -> None:
    """Train a recipe. Run it again to resume. Ctrl-C or SIGTERM saves, and exits with 75."""
    if dry_run:
        if slice_name:  # or the slice's plugin would look for its hardware
            os.environ.update(JAX_PLATFORMS="cpu", TPU_SKIP_MDS_QUERY="1")
        from sonax.runs.dry_run import dry_run as plan

        found = plan(config, data, overrides or (), init=init, slice_name=slice_name, hlo=hlo, trust=trust or ())
        return print_json(found)
    if out is None or slice_name or hlo:
        raise InputError("training needs --out RUN, and only --dry-run takes --slice and --hlo")
    import sonax
    from sonax.runs.pod import STOPPED
    from sonax.training.loop import Stopped

    try:
        return print(sonax.train(config, data, out, overrides or (), init=init, trust=trust or ()))
    except Stopped as stop:
        print(stop, file=sys.stderr)
        raise typer.Exit(STOPPED) from None


def export(
    run: Annotated[str, typer.Argument(help=MODEL_HELP)],
    out: Annotated[str, typer.Option(help="The folder to write.")],
    form: Annotated[str, typer.Option("--format", help="sonax or transformers.")] = "sonax",
    licence: Annotated[str | None, typer.Option("--license", help="For the card; by default the base model's.")] = None,
    dtype: Annotated[str, typer.Option(help="float32, float16 or bfloat16.")] = "float32",
    average: Annotated[int, typer.Option(help="Average this many checkpoints.")] = 1,
    best: Annotated[bool, typer.Option("--best", help="Choose checkpoints by dev loss, not by age.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Write into a folder that is not empty, replacing an earlier export.")
    ] = False,
    trust: Trust = None,
) -> None:
    """Write a small folder with weights, recipe, tokenizers and a model card."""
    import sonax

    chosen: dict[str, Any] = {"format": form, "license": licence, "dtype": dtype, "average": average, "best": best}
    print(sonax.export(run, out, **chosen, force=force, trust=trust or ()))
