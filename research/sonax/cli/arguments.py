"""Arguments that several commands share."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

Config = Annotated[str, typer.Argument(metavar="CONFIG", help="A bundled recipe's name, or a YAML file.")]
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Precision = Annotated[str, typer.Option(help="float32, bfloat16 or int8.")]
Trust = Annotated[list[str] | None, typer.Option(metavar="PACKAGE", help="Let a stored model run code from this.")]
MODEL_HELP = "A run, an exported folder or a hub id."


def split_overrides(words: list[str]) -> tuple[list[str], list[str]]:
    """Tells sources from the `key=value` overrides among them."""
    overrides = [word for word in words if re.match(r"[\w.]+=", word) and not Path(word).exists()]
    return [word for word in words if word not in overrides], overrides


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False), flush=True)


def print_row(*cells: Any, end: str = "\n") -> None:
    """One tab-separated line. Tabs, line ends and terminal controls inside a cell become spaces."""
    print(*(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(cell)) for cell in cells), sep="\t", end=end, flush=True)
