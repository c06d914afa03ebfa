"""Commands about the installation."""

import typer

from sonax.cli.arguments import print_row


def recipes() -> None:
    """List the bundled recipes."""
    from sonax import config

    for name, path in config.recipes().items():
        print_row(name, path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# "))


def doctor() -> None:
    """Show versions, devices and caches, and how to mend what is broken."""
    from sonax.runs.doctor import examine

    broken = False
    for what, state, fix in examine():
        print(f"{'FIX' if fix else 'ok':4}{what:21}{state}" + (f"\n    -> {fix}" if fix else ""), flush=True)
        broken |= bool(fix)
    raise typer.Exit(int(broken))
