"""What the columns of a table without a header are, where its cells leave no doubt."""

import collections
import csv
import difflib
import itertools
import re
import statistics
from collections.abc import Container
from pathlib import Path

from sonax.corpus.readers import table
from sonax.corpus.readers.fields import NUMBER
from sonax.corpus.readers.paths import is_audio
from sonax.errors import InputError

_WORD = re.compile(r"[\u0e00-\u0eff\u3000-\u9fff]{1,2}|\S+")  # Thai, Lao, Chinese and Japanese have no spaces
_SENTENCE_END = re.compile(r"[.!?。！？][\"'”]*$")
_MOST_COLUMNS = 12


def fits(path: Path, audio: Container[str]) -> bool:
    """Whether its rows name recordings, and have no header above them. Such a header would not have named a text."""
    lines = [line for line in table.first_lines(path) if line.strip(f" {table.DELIMITERS}")]
    for (mark, place), _ in _places(lines, audio).most_common(1):
        rows = [_cells(line.rstrip(mark), mark) for line in lines]
        first = next(n for n, row in enumerate(rows) if _is_recording("".join(row[place : place + 1]), audio))
        above = rows[first - 1] if first else []
        return len(above) != len(rows[first]) or not all(re.fullmatch(r"[A-Za-z_ ]{1,20}", cell) for cell in above)
    return False


def _places(lines: list[str], audio: Container[str]) -> collections.Counter[tuple[str, int]]:
    """How often each delimiter sets the name of a recording apart, and in which column."""
    return collections.Counter(
        (mark, place)
        for mark in table.DELIMITERS
        for line in lines
        if 0 < line.count(mark) < table.MAX_COLUMNS
        for place, cell in enumerate(_cells(line, mark))
        if _is_recording(cell, audio)
    )


def layout(path: Path, audio: Container[str]) -> table.Layout:
    """The ids are the names of recordings, or else the first cells between bars."""
    lines = table.first_lines(path, None)
    found = _places(lines[: table.HEADER_LINES], audio)
    delimiter, place = max(found, key=found.__getitem__, default=("|", 0))
    bare = [line.rstrip(delimiter) for line in lines[: table.HEADER_LINES]]  # a spreadsheet pads a title with cells
    titles = next((n for n, line in enumerate(bare) if delimiter in line or _is_recording(line, audio)), 0)
    rows = [_cells(line, delimiter) for line in lines[titles:] if 0 < line.count(delimiter) < table.MAX_COLUMNS]
    rows = [row for row in rows if len(row) > max(place, 1) and row[place].strip()]
    if 2 * len(recorded := [row for row in rows if _is_recording(row[place], audio)]) > len(rows):
        rows = recorded  # without titles and totals
    if not rows:
        raise InputError(
            f"{path}: expected rows of id|text, or a header with an audio column (file_name, audio, ...) "
            f"and a text column (text, transcription, ...); this file begins {lines[0][:80]!r}"
        )
    width = statistics.mode(map(len, rows))
    if delimiter in ",;":  # Sentences hold these too, so the narrow rows tell, and a cell after ", " does not count.
        spaced = [sum(cell.startswith(" ") for cell in row[2:]) * (not row[1].startswith(" ")) for row in rows]
        widths = sorted(len(row) - cuts for row, cuts in zip(rows, spaced, strict=True))
        width = max(widths[len(widths) // 10], place + 1)
    quoted = delimiter in ",;" or rows[0][place].startswith('"')
    rows = [row for row in rows if len(row) == width] or [row[:width] for row in rows if len(row) > width]
    cells = {n: [row[n].strip('" ') for row in rows] for n in range(min(width, _MOST_COLUMNS))}
    repeated = len({row[place] for row in rows}) < len(rows)
    columns = _roles({n: column for n, column in cells.items() if n != place and any(column)}, repeated)
    if columns is None:
        raise InputError(
            f"{path}: cannot tell which column is which in {delimiter.join(rows[0])!r:.100}. Add a first line that "
            f"names them, such as {delimiter.join(('id', 'text', 'speaker'))} (or normalized_text, start, end), "
            f"and put quotes around any text that holds {delimiter!r}"
        )
    names = tuple(f"column {n + 1}" for n in range(width))
    return table.Layout(delimiter, {"id": place} | (columns or {"text": int(not place)}), names, quoted, titles)


def _is_recording(cell: str, audio: Container[str]) -> bool:
    return cell.strip('" ') in audio or is_audio(Path(cell.strip('" ')))


def _cells(line: str, delimiter: str) -> list[str]:
    """Spaces after the delimiter are kept, unless a quote follows them."""
    if delimiter not in ",;":
        return line.split(delimiter)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=f'{delimiter} "' in line))


def _roles(cells: dict[int, list[str]], repeated_ids: bool) -> dict[str, int] | None:
    """The text, any second spelling of it, and any speaker. None if another reading is as good."""
    numbers = [n for n, column in cells.items() if all(NUMBER.fullmatch(cell) for cell in column if cell)]
    decimals = [n for n in numbers if not "".join(cells[n]).isdigit()]
    sentences = [n for n, column in cells.items() if n not in numbers and _holds_sentences(column)]
    variety = {n: len(set(column) - {""}) for n, column in cells.items()}
    if len(numbers if repeated_ids else decimals) > 1:  # a start and an end, perhaps
        return None
    if not cells:
        return {}
    words = [n for n in cells if n not in numbers] or numbers
    text = (sentences or words)[0]
    if twins := [n for n in cells if n != text and _mostly_alike(cells[text], cells[n])]:
        raw, spelled = ("".join(cells[n]) for n in sorted((text, twins[0])))
        backwards = sum(map(str.isdigit, raw)) < sum(map(str.isdigit, spelled)) and len(raw) > len(spelled)
        roles = dict(zip(("text", "normalized"), sorted((text, twins[0]), reverse=backwards), strict=True))
    else:
        roles = {"text": text}
        size = {n: len(_WORD.findall(" ".join(column))) for n, column in cells.items()}
        if sentences:
            rivals = [n for n in words if n < text and variety[n] > variety[text]]
            rivals += [n for n in sentences[1:] if 3 * variety[n] > 2 * variety[text]]
        else:
            rivals = [n for n in words if (variety[n], size[n]) > (variety[text], size[text])]
            rivals += [n for n in numbers if n < text and n not in decimals and variety[n] >= variety[text]]
        if rivals:
            return None
    names = [n for n in words if n not in sentences] + [n for n in numbers if variety[n] < len(cells[n])]
    names = [n for n in names if n not in (*roles.values(), *decimals) and 2 * cells[n].count("") < len(cells[n])]
    return roles | ({"speaker": names[0]} if names else {})


def _holds_sentences(column: list[str]) -> bool:
    return 5 * sum(len(_WORD.findall(cell)) > 2 or bool(_SENTENCE_END.search(cell)) for cell in column) >= len(column)


def _mostly_alike(first: list[str], second: list[str]) -> bool:
    pairs = list(itertools.islice(filter(all, zip(first, second, strict=True)), table.HEADER_LINES))
    return 2 * sum(alike(*pair) for pair in pairs) >= len(pairs) > 0


def alike(first: str, second: str) -> bool:
    """Whether these could be one text, as written and as said."""
    from sonax.text.normalise import normalise

    def share(*texts: str) -> float:
        one, other = (re.sub(r"\W", "", text.casefold()) for text in texts)
        return difflib.SequenceMatcher(None, one, other, autojunk=False).ratio()

    first, second = first[:200], second[:200]
    if share(first, second) >= 0.6:
        return True
    return bool(re.search(r"\d", first + second)) and share(normalise(first), normalise(second)) >= 0.6
