"""A sample or genome sheet under any id heading, as a frame that QIIME 2 takes for metadata."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from q2_strain.readers import checkm
from q2_strain.readers.cells import (
    NUMBER,
    THOUSANDS,
    are_names,
    counts_rows,
    has_decimal_commas,
    is_given,
    is_value,
    with_doubled_quotes,
)
from q2_strain.readers.files import open_text
from q2_strain.readers.header import is_an_id
from q2_strain.readers.headings import is_unnamed, names_ids, names_samples, names_sheet_ids
from q2_strain.readers.text import TextTable, open_sheet, refuse_repeats, refuse_total

# QIIME 2 allows these headings for the id column alone.
_RESERVED = re.compile(r"(?i:((sample|feature)[ -]?)?id)|#(Sample|OTU) ?ID|sample_name")
_TYPES_ROW = "#q2:types"
_CODE = re.compile(r"0\d+|\d{16,}")


def read_sheet(path: Path) -> pd.DataFrame:
    """Columns of floats or text, with NaN where a value is missing, under an index named `id`."""
    table = open_sheet(checkm.with_tabs(open_text(path, sample_bytes=-1)))
    if is_an_id(table.header[0], [row[0] for row in table.first_rows]):  # there is no header
        width = max(map(len, [table.header, *table.first_rows]))
        table = replace(table, header=[""] * width, header_line=table.header_line - 1)
    rows, lines, declared = [], [], [""] * len(table.header)
    for number, cells in _records(table):
        if cells[0] == _TYPES_ROW:
            declared = table.fit(number, cells + [""] * len(declared))
        elif not cells[0].startswith("#q2:"):
            rows.append(table.fit(number, cells))
            lines.append(number)
    if not rows:
        raise ValueError("The sheet has a header but no rows.")

    columns = [list(column) for column in zip(*rows, strict=True)]
    key = _id_column(table.header, columns)
    _check_ids(columns[key], lines, table.header[key])
    refuse_total(columns[key][-1])
    kept = [i for i, name in enumerate(table.header) if i != key and (name or any(columns[i]))]
    names = [_column_name(table.header[i], i) for i in kept]
    refuse_repeats(names, "column name")
    # Spreadsheets separate by semicolons where the comma is the decimal mark.
    commas = table.separator == ";" and any(has_decimal_commas(columns[i]) for i in kept)
    if table.separator == ";" and not commas:
        for name, i in zip(names, kept, strict=True):
            _refuse_unclear_commas(name, columns[i], declared[i].lower())
    values = {
        name: _typed(name, columns[i], declared[i].lower(), commas)
        for name, i in zip(names, kept, strict=True)
    }
    frame = pd.DataFrame(values, index=range(len(rows)))
    return frame.set_axis(pd.Index(columns[key], name="id", dtype=object))


def _records(table: TextTable) -> Iterator[tuple[int, list[str]]]:
    """The rows but for blanks and comments. A quoted cell may span lines, as spreadsheets allow."""
    below = islice(table.file.lines(), table.header_line, None)
    lines = (with_doubled_quotes(line) + "\n" for _, line in below)
    reader = csv.reader(lines, delimiter=table.separator, skipinitialspace=True, strict=True)
    number = table.header_line + 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            comment = cells and cells[0].startswith("#") and not any(cells[1:])
            if any(cells) and not comment:
                yield number, cells
            number = table.header_line + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"A quote on line {number} does not enclose its whole cell ({error}). Remove it."
        ) from None


def _id_column(header: list[str], columns: list[list[str]]) -> int:
    """The first column, unless another is headed as an id and it is not."""
    first = next((i for i, cells in enumerate(columns) if header[i] or any(cells)), 0)
    row_numbers = is_unnamed(header[first]) and all(cell.isdigit() for cell in columns[first])
    if names_sheet_ids(header[first]) or not (header[first] or row_numbers):
        return first
    headed = [
        i for is_id in (names_samples, names_sheet_ids) for i, n in enumerate(header) if is_id(n)
    ]
    # In a map of genes to their names, `name` heads what the ids are called.
    is_map = names_ids(header[first]) or len(header) == 2
    if is_map and not any(map(is_value, columns[first])):
        headed = [i for i in headed if header[i].lower() != "name"] or [first, *headed]
    if row_numbers and counts_rows(columns[first]) and header[first + 1 :] and header[first + 1]:
        headed += [first + 1] * are_names(columns[first + 1])
    unique = [i for i in (*headed, first) if len(set(columns[i])) == len(columns[i])]
    return (unique or headed or [first])[0]


def _check_ids(ids: list[str], lines: list[int], heading: str) -> None:
    first_line: dict[str, int] = {}
    for name, number in zip(ids, lines, strict=True):
        if not name:
            raise ValueError(f"Line {number} has no id in column {heading!r}. Fill it in.")
        if name.startswith("#") or _RESERVED.fullmatch(name):
            raise ValueError(
                f"Line {number} has the id {name!r}, which QIIME 2 would take for a comment or a "
                "heading. Rename it, or remove the row."
            )
        if first_line.setdefault(name, number) != number:
            raise ValueError(
                f"The id {name!r} in column {heading!r} is repeated, on lines {first_line[name]} "
                f"and {number}. Keep one row an id, and put the ids in the first column."
            )


def _column_name(name: str, position: int) -> str:
    if not name:
        return f"column_{position + 1}"
    return f"{name}_column" if _RESERVED.fullmatch(name) else name


def _refuse_unclear_commas(name: str, cells: list[str], declared: str) -> None:
    given = list(filter(is_given, cells))
    unclear = [cell for cell in given if "," in cell and THOUSANDS.fullmatch(cell)]
    if unclear and all(map(is_value, given)) and declared != "categorical":
        raise ValueError(
            f"In column {name!r}, the comma of {unclear[0]} may mark decimals or thousands. "
            "Write numbers with a decimal point and no commas."
        )


def _typed(name: str, cells: list[str], declared: str, decimal_commas: bool) -> pd.Series:
    given = list(filter(is_given, cells))
    numbers = [cell.replace(",", ".") for cell in given] if decimal_commas else given
    numeric = all(NUMBER.fullmatch(cell) and math.isfinite(float(cell)) for cell in numbers)
    # As numbers, 007 would become 7 and a long barcode would lose digits.
    codes = declared != "numeric" and any(map(_CODE.fullmatch, given))
    if not given or not numeric or codes or declared == "categorical":
        return pd.Series([cell or math.nan for cell in cells], dtype=object)
    grouped = [cell for cell in given if "." in cell and THOUSANDS.fullmatch(cell)]
    if decimal_commas and grouped:
        raise ValueError(
            f"In column {name!r}, the point of {grouped[0]} may mark decimals or thousands, since "
            "other numbers have decimal commas. Write numbers with a decimal point and no commas."
        )
    value = dict(zip(given, map(float, numbers), strict=True))
    return pd.Series([value.get(cell) for cell in cells], dtype=float)
