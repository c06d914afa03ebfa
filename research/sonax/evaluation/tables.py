"""A comparison as one table, for a terminal, Markdown or LaTeX."""

import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rich.cells import cell_len

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": "$<$", ">": "$>$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "−": "$-$", "[": "{[}", "]": "{]}", "*": "{*}",
}  # fmt: skip


class Table(NamedTuple):
    headings: list[str]
    sections: list[list[list[str]]]  # of rows: the systems, the ceilings and the differences
    notes: list[str]


def figure(value: float, metric: str, sign: str = "") -> str:
    """Error rates and other scores of a known scale get two decimals, and the rest three."""
    return f"{value:{sign}z.{2 if metric in ('wer', 'cer', 'bleu', 'chrf', 'mos', 'mel_distance') else 3}f}"


def table(comparison: Mapping[str, Any], *, all_pairs: bool = False) -> Table:
    """Differences are from the first system, unless `all_pairs`."""
    metrics, systems = comparison["metrics"], comparison["systems"]

    def row(name: str, results: Mapping[str, Any], sign: str = "") -> list[str]:
        return [name, *(cell(metric, results[metric], sign) if metric in results else "" for metric in metrics)]

    def cell(metric: str, result: Mapping[str, Any], sign: str) -> str:
        text = "{} [{}, {}]".format(*(figure(value, metric, sign) for value in (result["value"], *result["interval"])))
        text += f" n={result['utterances']}" if result["utterances"] != comparison["utterances"] else ""
        return text.replace("-", "−") + (f" {_p(result)}" if "p_value" in result else "")

    pairs: dict[tuple[str, str], dict[str, Any]] = {}
    for found in comparison["differences"]:
        if all_pairs or found["baseline"] == next(iter(systems)):
            pairs.setdefault((found["system"], found["baseline"]), {})[found["metric"]] = found
    sections = [
        [row(name, results) for name, results in systems.items() if name not in comparison["ceilings"]],
        [row(name, systems[name]) for name in comparison["ceilings"]],
        [row(" − ".join(names), results, "+") for names, results in pairs.items()],
    ]
    notes = [
        f"{comparison['utterances']:,} utterances. Brackets hold 95% bootstrap intervals. Differences are paired, and "
        "p is two-sided and not corrected for the number of comparisons.",
        *(
            f"{name} failed on {count:,} of them, which count against it."
            for name, count in comparison["failed"].items()
            if count
        ),
        *([f"Judge: {comparison['judge']['name']}."] if comparison["judge"] else []),
        *(f"{about['label']}: {about['signature']}." for about in metrics.values()),
    ]
    headings = [
        "system",
        *(f"{about['label']} {'↑' if about['higher_is_better'] else '↓'}" for about in metrics.values()),
    ]
    return Table(headings, list(filter(None, sections)), notes)


def text(table: Table) -> str:
    headings, sections, notes = _escaped(table, str)
    widths = [max(map(cell_len, column)) for column in zip(headings, *sum(sections, []), strict=True)]

    def line(cells: list[str]) -> str:
        return "   ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)
        ).rstrip()

    rule = "─" * (sum(widths) + 3 * (len(widths) - 1))
    return "\n".join([line(headings), *(x for rows in sections for x in (rule, *map(line, rows))), "", *notes, ""])


def markdown(table: Table) -> str:
    headings, sections, notes = _escaped(table, lambda cell: re.sub(r"[\\`*_|<>&~$!]|\](?=[(\[])", r"\\\g<0>", cell))
    rows = [headings, ["---"] * len(headings), *sum(sections, [])]
    return "\n".join([*(f"| {' | '.join(cells)} |" for cells in rows), "", " ".join(notes), ""])


def latex(table: Table) -> str:
    """It needs the booktabs package."""
    headings, sections, notes = _escaped(table, lambda cell: cell.translate(str.maketrans(_LATEX)))
    lines = [rf"\begin{{tabular}}{{{'l' * len(headings)}}}", r"\toprule", " & ".join(headings) + r" \\"]
    for rows in sections:
        lines += [r"\midrule", *(" & ".join(cells) + r" \\" for cells in rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", *(f"% {note}" for note in notes), ""])


def render(comparison: Mapping[str, Any], form: str, *, all_pairs: bool = False) -> str:
    """`form` is text, markdown, latex or json."""
    if form == "json":
        return json.dumps(comparison, ensure_ascii=False) + "\n"
    return {"text": text, "markdown": markdown, "latex": latex}[form](table(comparison, all_pairs=all_pairs))


def _p(difference: Mapping[str, Any]) -> str:
    if difference["p_is_upper_bound"] or difference["p_value"] < 0.001:
        return f"p<{math.ceil(1000 * difference['p_value']) / 1000:.3f}"
    return f"p={difference['p_value']:.3f}"


def _escaped(table: Table, escape: Callable[[str], str]) -> Table:
    """Names come from users, so control characters become spaces and markup stays text."""

    def cells(row: list[str]) -> list[str]:
        return [escape(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", cell)) for cell in row]

    return Table(cells(table.headings), [list(map(cells, rows)) for rows in table.sections], cells(table.notes))
