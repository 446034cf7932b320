"""Delimited text as tools, people and spreadsheets save it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from q2_strain.data.readers.cells import has_decimal_commas, is_blank, is_given, is_value, split
from q2_strain.data.readers.files import Line, TextFile
from q2_strain.data.readers.header import find_header
from q2_strain.data.readers.headings import is_unnamed, names_ids, plain

_HEAD_LINES = 40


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

    file: TextFile
    separator: str
    header: list[str]
    header_line: int
    preamble: list[list[str]]
    first_rows: list[list[str]]
    skipped_columns: int = 0  # row numbers, which `header` and `lines` leave out

    @cached_property
    def decimal_commas(self) -> bool:
        """Whether a table of numbers is from a spreadsheet whose decimal mark is the comma."""
        numbers = [cell for row in self.first_rows for cell in row[1:] if is_value(cell)]
        return has_decimal_commas(numbers)

    def lines(self) -> Iterator[Line]:
        below = islice(self.file.lines(), self.header_line, None)
        lines = ((number, line) for number, line in below if not is_blank(line))
        if not self.skipped_columns:
            return lines
        return ((n, line.split(self.separator, self.skipped_columns)[-1]) for n, line in lines)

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


def open_sheet(file: TextFile, first_column: Sequence[str] = ()) -> TextTable:
    """Every column, as written. `first_column` has the headings that a tool starts with."""
    head = list(islice((line for line in file.lines() if not is_blank(line[1])), _HEAD_LINES))
    if not head:
        raise ValueError("The file is empty.")
    found = find_header(head, first_column)
    return TextTable(
        file, found.separator, found.names, found.line, found.preamble, found.first_rows
    )


def open_table(file: TextFile, first_column: Sequence[str] = ()) -> TextTable:
    """The columns from the ids on, without the row numbers that R and pandas put before them."""
    table = open_sheet(file, first_column)
    # A column that is empty from the header down is the margin of a spreadsheet.
    while _starts_with_row_numbers(table) or not any(_first_column(table) + table.header[:1]):
        table = replace(
            table,
            header=table.header[1:],
            first_rows=[row[1:] for row in table.first_rows if row[1:]],
            skipped_columns=table.skipped_columns + 1,
        )
    return table


def _first_column(table: TextTable) -> list[str]:
    return [row[0] for row in table.first_rows]


def _starts_with_row_numbers(table: TextTable) -> bool:
    """Genes may be numbered too, so the next column must be one of ids."""
    header, rows = table.header, table.first_rows
    if len(header) < 3 or not is_unnamed(header[0]) or not rows:
        return False
    if not all(row[0].isdigit() and row[1:] for row in rows):
        return False
    if names_ids(header[1]) or (is_unnamed(header[1]) and header[1] not in ("X", "V1")):
        return True
    following = [row[1] for row in rows]
    if header[1] == "X" and following == _first_column(table):  # saved twice by R
        return True
    are_names = all(is_given(cell) and not is_value(cell) for cell in following)
    return are_names and len(set(following)) == len(rows) and plain(header[1]) != "annotation"
