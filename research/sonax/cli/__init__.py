"""The `sonax` command. Each command imports what it needs only when it runs, so that help is instant."""

import gc
import io
import logging
import os
import sys

import typer

from sonax import parts, remote, runtime
from sonax.cli import about, data, listen, pod, scores, segment, speak, tokenize, training
from sonax.errors import InputError

app = typer.Typer(
    help="Speech synthesis and recognition in JAX.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    speak.demo,
    segment.segment,
    data.inspect,
    data.prepare,
    data.fairseq,
    training.train,
    speak.generate,
    speak.clone,
    listen.transcribe,
    scores.evaluate,
    scores.compare,
    tokenize.tokenize,
    training.export,
    pod.pod,
    about.recipes,
    about.doctor,
):
    app.command()(command)


def _report_unraisable(event: "sys.UnraisableHookArgs") -> None:
    """After a failed checkpoint write, each of TensorStore's other writes would print this same traceback."""
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


def _use_utf8() -> None:
    """Python settles how it reads arguments and file names as it starts, so under an ASCII locale it starts again."""
    if sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:
        os.execve(sys.executable, [sys.executable, "-Xutf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


def main() -> None:
    _use_utf8()
    runtime.setup()
    runtime.own_code_only = True
    parts.LAST_RESORTS.append(os.curdir)
    sys.unraisablehook = _report_unraisable
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # it would repeat a failed checkpoint's error per array
    try:
        app(prog_name="sonax")
    except BrokenPipeError:
        os._exit(1)
    except (InputError, OSError) as error:
        sys.exit(f"sonax: {error}")
    except remote.errors() as error:
        sys.exit(f"sonax: Cloud Storage failed ({str(error) or type(error).__name__}); run the same command again")
    finally:
        gc.freeze()  # or Python would search all of JAX's objects for cycles as it exits
