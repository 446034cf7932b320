"""Delimited text as tools, people and spreadsheets save it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from q2_strain.readers.cells import (
    NUMBER,
    are_names,
    counts_rows,
    has_decimal_commas,
    is_blank,
    is_value,
    split,
)
from q2_strain.readers.files import Line, TextFile
from q2_strain.readers.header import find_header
from q2_strain.readers.headings import is_tools_id_heading, is_unnamed, names_ids, plain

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
    id_column: int = 0  # which they move to the front

    @cached_property
    def decimal_commas(self) -> bool:
        """Whether a table of numbers is from a spreadsheet whose decimal mark is the comma."""
        numbers = [cell for row in self.first_rows for cell in row[1:] if is_value(cell)]
        return has_decimal_commas(numbers)

    def lines(self) -> Iterator[Line]:
        below = islice(self.file.lines(), self.header_line, None)
        lines = ((number, line) for number, line in below if not is_blank(line))
        if self.skipped_columns:
            lines = ((n, line.split(self.separator, self.skipped_columns)[-1]) for n, line in lines)
        return ((n, self._with_id_first(line)) for n, line in lines) if self.id_column else lines

    def _with_id_first(self, line: str) -> str:
        cells = _to_front(split(line, self.separator), self.id_column)
        quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells)
        return self.separator.join(
            cell if NUMBER.fullmatch(cell) else text
            for cell, text in zip(cells, quoted, strict=True)
        )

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
    # A first column of numbers is a sample's, if the tool's heading for ids stands elsewhere.
    headed = [i for i, name in enumerate(table.header) if is_tools_id_heading(name)]
    corner = table.header[0]
    if (
        headed
        and not (is_unnamed(corner) or names_ids(corner))
        and all(map(is_value, _first_column(table)))
    ):
        rows = [_to_front(row, headed[0]) for row in table.first_rows]
        header = _to_front(table.header, headed[0])
        return replace(table, header=header, first_rows=rows, id_column=headed[0])
    return table


def _to_front(cells: list[str], column: int) -> list[str]:
    return cells[column : column + 1] + cells[:column] + cells[column + 1 :]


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
    is_counted = counts_rows(_first_column(table))
    return is_counted and are_names(following) and plain(header[1]) != "annotation"
