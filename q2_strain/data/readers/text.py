"""Delimited text as tools, people and spreadsheets save it."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

MAX_LINE_CHARACTERS = 50_000_000
_SEPARATORS = "\t;,"
_HEAD_LINES = 40
_QUOTED = re.compile('"[^"]*"')

MISSING_WORDS = frozenset({"na", "n/a", "#n/a", "nan", "none", "null"})

Line = tuple[int, str]
"""A line's number in its file, and its text."""


def read_lines(path: Path) -> Iterator[Line]:
    """The lines of a plain or gzipped UTF-8 file, without their endings."""
    with path.open("rb") as file:
        opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
    number = 0
    try:
        with opener(path, "rt", encoding="utf-8-sig") as text:
            while line := text.readline(MAX_LINE_CHARACTERS):
                number += 1
                if len(line) == MAX_LINE_CHARACTERS:
                    raise ValueError(f"Line {number} has over {len(line):,} characters.")
                if "\0" in line:
                    raise UnicodeError
                yield number, line.removesuffix("\n")
    except UnicodeError:
        raise ValueError(
            "The file is not UTF-8 text. Save it as tab- or comma-separated text in UTF-8."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ValueError(
            f"The gzip file is cut off or damaged after line {number}. Copy or compress it again."
        ) from None


def split(line: str, separator: str) -> list[str]:
    """A line's cells. Line by line, so that a stray quote cannot swallow the rows below it."""
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"Cannot split the line that starts {line[:40]!r}: {error}.") from None
    return [cell.strip() for cell in cells]


def is_blank(line: str) -> bool:
    return not line.lstrip(' \t;,"')


def refuse_repeats(names: Sequence[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"The {what} {name!r} appears {count} times. Rename or remove one.")


def refuse_total(last_id: str) -> None:
    if last_id.lower() in ("total", "totals", "grand total"):
        raise ValueError(f"The last row, {last_id!r}, looks like a sum of the others. Remove it.")


@dataclass(frozen=True)
class TextTable:
    """A file's header, the cells of the titles and comments above it, and the rows below."""

    path: Path
    separator: str
    header: list[str]
    header_line: int
    preamble: list[list[str]]

    def lines(self) -> Iterator[Line]:
        below = islice(read_lines(self.path), self.header_line, None)
        return ((number, line) for number, line in below if not is_blank(line))

    def cells(self, number: int, line: str) -> list[str]:
        """A row's cells, one for each column."""
        return self.fit(number, split(line, self.separator))

    def fit(self, number: int, cells: list[str]) -> list[str]:
        width = len(self.header)
        if len(cells) < width:
            raise ValueError(
                f"Line {number} ({cells[0][:80]!r}) stops before column "
                f"{self.header[len(cells)]!r}: it has {len(cells)} cells and the header {width}. "
                "Complete the row, or copy the file again if it was cut off."
            )
        if any(cells[width:]):
            raise ValueError(
                f"Line {number} ({cells[0][:80]!r}) has {len(cells)} cells, but the header on line "
                f"{self.header_line} names {width} columns. Name every column, the ids' too, and "
                "quote any cell that holds the separator."
            )
        return cells[:width]


def open_table(path: Path, first_column: Sequence[str] = ()) -> TextTable:
    """Find the separator and the header.

    The header is the line that starts with one of `first_column`, if any does. Else it is the
    first with more than a title's one cell, leaving aside comments that another header follows.
    """
    filled = (line for line in read_lines(path) if not is_blank(line[1]))
    head = list(islice(filled, _HEAD_LINES))
    if not head:
        raise ValueError("The file is empty.")
    separator = max(_SEPARATORS, key=lambda mark: _agreement(head, mark))
    rows = [_without_padding(split(line, separator)) for _, line in head]
    wide = [i for i, cells in enumerate(rows) if len(cells) > 1]
    if not wide:
        raise ValueError(
            "No line has two columns. Separate the columns with tabs, commas or semicolons."
        )
    named = [i for i in wide if rows[i][0].lower() in first_column]
    typical_width = Counter(len(rows[i]) for i in reversed(wide)).most_common(1)[0][0]
    uncommented = [
        i for i in wide if not (rows[i][0].startswith("#") and 2 * len(rows[i]) < typical_width)
    ]
    at = (named or uncommented)[0]
    return TextTable(path, separator, rows[at], head[at][0], rows[:at])


def _agreement(head: list[Line], separator: str) -> int:
    """How many lines the separator cuts into the same number of cells."""
    widths = Counter(_QUOTED.sub("", line).count(separator) for _, line in head)
    del widths[0]
    # Tabs are never punctuation, so they count even where the rows are ragged.
    return widths.total() if separator == "\t" else max(widths.values(), default=0)


def _without_padding(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells
