"""Delimited text, as programs write it and as spreadsheets save it again."""

import collections
import csv
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from sonax.corpus.readers import lines, segments
from sonax.corpus.readers.fields import TIMES, Item, Record, columns, reject
from sonax.corpus.rows import Rejected

DELIMITERS = "|\t;,"
HEADER_LINES = 30
"""How far down the header may lie."""
MAX_ROW_LINES = 100
MAX_COLUMNS = 1000

_OPEN_QUOTE = re.compile(r'"(?:[^"]|"")*')
_CLOSED_QUOTE = re.compile(r'(?:[^"]|"")*"')
_NO_FORMULA = re.compile(r"^'(?='*[=+@-])")  # the apostrophe that keeps a spreadsheet from computing a cell
_SPREADSHEET_QUOTES = re.compile(r'"[^"]*(?:""[^"]*)+"')


@dataclasses.dataclass(frozen=True)
class Layout:
    delimiter: str
    columns: dict[str, int]
    names: tuple[str, ...]
    quoted: bool
    header_line: int = 0
    escaped: bool = False
    """Whether a backslash protects the next character."""


def first_lines(path: Path, most: int | None = HEADER_LINES) -> list[str]:
    return re.split(r"\r\n?|\n", lines.head(path))[:most]


def find_header(path: Path, *required: str) -> Layout | None:
    """The layout of the first line that names every required field. Titles above it do not matter.

    Cells between commas or semicolons may be quoted. Between tabs or bars a quote is plain text, unless
    the header is quoted too.
    """
    for (number, line), delimiter in itertools.product(enumerate(first_lines(path), 1), DELIMITERS):
        if line.count(delimiter) >= MAX_COLUMNS:
            continue
        cells = next(csv.reader([line.rstrip(f" {delimiter}")], delimiter=delimiter, skipinitialspace=True))
        names = tuple(name.strip() for name in cells)
        if len(names) > 1 and (found := columns(names)).keys() >= set(required):
            return Layout(delimiter, found, names, delimiter in ",;" or line.startswith('"'), number)
    return None


def read(path: Path, layout: Layout, make: Callable[[str, dict[str, str]], Item]) -> Iterator[Item]:
    """What `make` gives for each row's origin and fields."""
    first = (cells for *_, cells in itertools.islice(_rows(path, layout), segments.SAMPLES) if isinstance(cells, list))
    segments.check_names(path, [dict(zip(layout.names, cells, strict=False)) for cells in first])
    return segments.rows(lambda: _records(path, layout), make)


def _records(path: Path, layout: Layout) -> Iterator[Record | Rejected]:
    """The origin and fields of each row below the header. Blank rows and repeated headers are skipped."""
    width = len(layout.names)
    for number, line, cells in _rows(path, layout):
        origin = f"{path}:{number}"
        if isinstance(cells, csv.Error):
            yield reject(origin, {}, f"a quote is unclosed or misplaced, or a cell is too long ({cells})")
            continue
        if not "".join(cells).strip() or _is_header(cells, layout):
            continue
        fields = {field: _NO_FORMULA.sub("", cells[at]) for field, at in layout.columns.items() if at < len(cells)}
        if layout.delimiter == ";":  # the mark of a spreadsheet that writes decimal commas
            fields |= {name: fields[name].replace(",", ".") for name in TIMES if name in fields}
        if "".join(cells[width:]).strip():
            yield reject(origin, fields, too_many(len(cells), width, layout.delimiter))
        elif _is_cut(line, cells, layout):
            yield reject(origin, fields, f"the text seems to go on after {layout.delimiter!r}; put it in quotes")
        else:
            yield origin, fields


def too_many(cells: int, width: int, delimiter: str) -> str:
    return f"{cells} cells instead of {width}; is {delimiter!r} in the text?"


def _is_cut(line: str, cells: list[str], layout: Layout) -> bool:
    """Whether the mark after the text is a sentence's own: it has a space after it, as the row's others have not."""
    mark, place = f"{layout.delimiter} ", layout.columns["text"]
    if mark not in (", ", "; ") or place + 1 >= len(cells) or not cells[place + 1].strip():
        return False
    between = line.count(mark) - sum(cell.count(mark) for cell in cells)
    return f"{cells[place]}{mark}{cells[place + 1]}" in line and between < len(list(filter(str.strip, cells))) - 1


def _is_header(cells: list[str], layout: Layout) -> bool:
    text = layout.columns["text"]
    names_text = text < len(cells) and len(cells[text]) < 16 and "text" in columns((cells[text],))
    return names_text and columns(tuple(cells)) == layout.columns


def _rows(path: Path, layout: Layout) -> Iterator[tuple[int, str, list[str] | csv.Error]]:
    """Each row's number, first line and cells. A broken one costs only that line: those it swallowed are read again."""
    source = itertools.islice(lines.lines(path), layout.header_line, None)
    again: collections.deque[tuple[int, str]] = collections.deque()
    taken: list[tuple[int, str]] = []

    def take() -> str | None:
        if len(taken) == MAX_ROW_LINES:
            raise csv.Error(f"a row may span at most {MAX_ROW_LINES} lines")
        if (numbered := again.popleft() if again else next(source, None)) is None:
            return None
        taken.append(numbered)
        return numbered[1]

    def rest_of_cell() -> list[str]:
        """The end of a cell that a spreadsheet quoted for its line breaks, and the cells after it, if that it is."""
        first, text = len(taken), "\n"
        while len(taken) < MAX_ROW_LINES and (line := take()) is not None:
            part, *later = line.rstrip("\r\n").split(layout.delimiter)
            if _CLOSED_QUOTE.fullmatch(part):
                return [text + part, *later]
            if later:
                break
            text += part + "\n"
        again.extendleft(reversed(taken[first:]))
        del taken[first:]
        return []

    while True:
        parser = csv.reader(
            iter(take, None),
            delimiter=layout.delimiter,
            quoting=csv.QUOTE_MINIMAL if layout.quoted else csv.QUOTE_NONE,
            escapechar="\\" if layout.escaped else None,
            skipinitialspace=layout.quoted,
            strict=True,
        )
        try:
            for cells in parser:
                number, line = taken[0]
                while not layout.quoted and cells and _OPEN_QUOTE.fullmatch(cells[-1]) and (rest := rest_of_cell()):
                    cells[-1:] = [(cells[-1][1:] + rest[0][:-1]).replace('""', '"'), *rest[1:]]
                resaved = not layout.quoted and '""' in line and '\\"' not in line
                yield number, line, [_unquote(cell) for cell in cells] if resaved else cells
                taken.clear()
            return
        except csv.Error as error:
            yield *taken[0], error
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _unquote(cell: str) -> str:
    """Undoes what a spreadsheet does to a cell with quotes in it: it doubles them and adds a pair around."""
    return cell[1:-1].replace('""', '"') if _SPREADSHEET_QUOTES.fullmatch(cell) else cell
