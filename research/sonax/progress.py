"""Progress bars and notes, all on stderr."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator

log = logging.getLogger("sonax")

_SECONDS_BETWEEN_LINES = 30


@contextlib.contextmanager
def bar(title: str, total: float | None, done: int = 0, *, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Yields `advance(amount=1, note="")`. A log file gets a line now and then instead of a live bar."""
    from rich import console, progress

    stderr = console.Console(stderr=True)
    columns = (
        *progress.Progress.get_default_columns(),
        progress.TextColumn(f"{'left ' * (total is not None)}{{task.fields[note]}}", markup=False),
    )
    live = shown and (stderr.is_terminal or stderr.is_jupyter)
    display = progress.Progress(*columns, console=stderr, disable=not live, redirect_stdout=False)
    task = display.add_task(title, total=total, completed=done, note="")
    printed = time.monotonic()

    def advance(amount: float = 1, note: str = "") -> None:
        nonlocal printed
        display.update(task, advance=amount, note=note or display.tasks[0].fields["note"])
        if shown and not live and time.monotonic() - printed > _SECONDS_BETWEEN_LINES:
            printed = time.monotonic()
            stderr.print(display.get_renderable())

    with display:
        yield advance
