"""Commands for runs."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated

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

    print(sonax.export(run, out, dtype=dtype, average=average, best=best, force=force, trust=trust or ()))


def pod(
    arguments: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="A sonax command, such as train ...")],
    tpu: Annotated[str | None, typer.Option(help="A TPU VM slice, reached through gcloud.")] = None,
    zone: str | None = None,
    project: str | None = None,
    slurm: Annotated[Path | None, typer.Option(help="Write a Slurm job to this file.")] = None,
    nodes: Annotated[int, typer.Option(min=1)] = 1,
    gpus: Annotated[int, typer.Option(min=1, help="On each node.")] = 8,
    local: Annotated[int | None, typer.Option(min=1, max=64, help="Run this many CPU processes here.")] = None,
    devices: Annotated[int, typer.Option(min=1, help="For each local process.")] = 1,
    program: Annotated[str, typer.Option(help="Where sonax is on the workers.")] = "sonax",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print what would be run.")] = False,
) -> None:
    """Run prepare, train, evaluate or generate --file on many hosts."""
    from sonax import files
    from sonax.runs import pod

    if sum(target is not None for target in (tpu, slurm, local)) != 1 or bool(tpu) != bool(zone):
        raise InputError("choose one of --tpu NAME --zone ZONE, --slurm FILE or --local N")
    if tpu and zone:
        command = pod.gcloud_command(arguments, tpu, zone, project, program)
        if not dry_run:
            raise typer.Exit(subprocess.call(command))
        print(shlex.join(command))
    elif slurm:
        script = pod.slurm_script(arguments, nodes, gpus, program)
        if not dry_run:
            if slurm.exists() and slurm.read_bytes() != script.encode():
                raise InputError(f"{slurm} exists; choose another name")
            files.write_text(slurm, script)
        print(script if dry_run else f"{shlex.join(['sbatch', str(slurm)])}\n", end="")
    elif local:
        environments = pod.local_environments(local, devices)
        if not dry_run:
            raise typer.Exit(pod.run_locally(arguments, environments))
        for added in environments:
            print(*map("=".join, added.items()), shlex.join([program, *arguments]), "&")
