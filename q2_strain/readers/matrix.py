"""Rows of an id and numbers, read into sparse chunks without converting the zeros."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
from scipy import sparse

from q2_strain.readers.cells import NUMBER, split
from q2_strain.readers.files import Line
from q2_strain.readers.stream import batches
from q2_strain.readers.text import TextTable
from q2_strain.tables.biom_writer import Rows

_QUOTED_ID = re.compile(r'"(?:[^"]|"")*"')
_MOST_CHARACTERS_AT_ONCE = 1 << 26
_OTHER_MARK = str.maketrans(",.", ".,")


def read_matrix(table: TextTable) -> Iterator[Rows]:
    """Every column but the first holds numbers that are finite and not negative."""
    rows = _read_one_column(table) if len(table.header) == 2 else None
    if rows is not None:
        yield rows
        return
    for batch in batches(table.lines()):
        yield read_batch(table, batch)


def read_batch(table: TextTable, batch: Sequence[Line]) -> Rows:
    return read_plain(table, batch) or _read_cell_by_cell(table, batch)


def feature_id(number: int, cell: str) -> str:
    if not cell:
        raise ValueError(f"Line {number} has no feature id. Name the row, or remove it.")
    return cell


def place(number: int, row: str, column: str) -> str:
    return f"Line {number} ({row[:80]!r}), column {column!r},"


def abundance(number: int, row: str, column: str, cell: str, decimal_commas: bool) -> float:
    """A cell's value, or an error that says where it is and what is wrong."""
    text = cell.translate(_OTHER_MARK) if decimal_commas else cell
    if NUMBER.fullmatch(text) and 0 <= float(text) < math.inf:
        return float(text)
    mend = "Give its true value, or remove the row or the column"
    if not cell:
        problem = f"is empty. {mend}"
    elif NUMBER.fullmatch(text):
        problem = f"holds {cell}. Values must be finite and not negative; undo any log transform"
    elif NUMBER.fullmatch(text.replace(",", "")):
        problem = f"holds {cell[:40]!r}. Write every number with a decimal point and no commas"
    else:
        problem = f"holds {cell[:40]!r}, which is not a number. {mend}"
    raise ValueError(f"{place(number, row, column)} {problem}.")


def _read_cell_by_cell(table: TextTable, batch: Sequence[Line]) -> Rows:
    ids, values = [], np.zeros((len(batch), len(table.header) - 1))
    for row, (number, line) in enumerate(batch):
        name, *cells = table.cells(number, line)
        ids.append(feature_id(number, name))
        for column, cell in enumerate(cells):
            if cell != "0":
                where = number, name, table.header[column + 1]
                values[row, column] = abundance(*where, cell, table.decimal_commas)
    return Rows(ids, sparse.csr_array(values))


def _read_one_column(table: TextTable) -> Rows | None:
    """One sample's file at once, without a step for each line. Gives up as `read_plain` does."""
    if table.separator != "\t" or table.skipped_columns or table.id_column or table.decimal_commas:
        return None
    with table.file.open() as file:
        for _ in range(table.header_line):
            file.readline()
        text = file.read(_MOST_CHARACTERS_AT_ONCE)
    if len(text) == _MOST_CHARACTERS_AT_ONCE or "\0" in text:
        return None
    text = text.rstrip("\n")
    characters = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
    breaks = np.flatnonzero(characters <= ord("\n"))
    starts, tabs = breaks[::2], breaks[1::2]
    if len(starts) == len(tabs) or (characters[starts] != ord("\n")).any():
        return None
    # An id's ends must need no trimming or unquoting.
    ends = characters[np.concatenate([starts[:-1] + 1, tabs - 1])]
    if (characters[tabs] != ord("\t")).any() or ((ends <= ord('"')) | (ends > 127)).any():
        return None
    try:
        values = _numbers(characters, tabs + 1, starts[1:])
    except pa.ArrowInvalid:
        return None
    if not ((values >= 0) & (values < np.inf)).all():
        return None
    ids = text.replace("\t", "\n").split("\n")[::2]
    pointers = np.arange(len(ids) + 1, dtype=np.int32)
    matrix = sparse.csr_array((values, np.zeros(len(ids), np.int32), pointers), (len(ids), 1))
    matrix.eliminate_zeros()
    return Rows(ids, matrix)


def read_plain(table: TextTable, batch: Sequence[Line]) -> Rows | None:
    """The quick route, which gives up at anything but full rows of bare, valid numbers."""
    separator, width = table.separator, len(table.header) - 1
    ids, bodies = [], []
    for _, line in batch:
        quoted = _QUOTED_ID.match(line)
        cut = line.find(separator, quoted.end() if quoted else 0)
        name = line[:cut].strip()
        if name.startswith('"'):
            if not quoted:
                return None
            name = split(name, separator)[0]
        if cut < 0 or not name or name.endswith("\\"):
            return None
        ids.append(name)
        bodies.append(line[cut:])
    text = "".join([*bodies, separator]).encode("ascii", "replace")
    if table.decimal_commas:
        if separator == ",":
            return None
        text = text.translate(bytes.maketrans(b",.", b".,"))
    is_separator = np.frombuffer(text, np.uint8) == ord(separator)
    bounds = pairwise(accumulate(map(len, bodies), initial=0))
    if any(np.count_nonzero(is_separator[start:stop]) != width for start, stop in bounds):
        return None
    try:
        places, values = _nonzero_cells(text, is_separator)
    except pa.ArrowInvalid:
        return None
    if not ((values >= 0) & (values < np.inf)).all():
        return None
    pointers = np.searchsorted(places, np.arange(len(ids) + 1) * width)
    matrix = sparse.csr_array(
        (values, (places % width).astype(np.int32), pointers.astype(np.int32)), (len(ids), width)
    )
    matrix.eliminate_zeros()
    return Rows(ids, matrix)


def _nonzero_cells(text: bytes, is_separator: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions and values of the cells other than `0`, in text with a separator each side."""
    characters = np.frombuffer(text, np.uint8)
    lone_zero = (characters[1:-1] == ord("0")) & is_separator[:-2] & is_separator[2:]
    opens, closes = is_separator[:-1].copy(), is_separator[1:].copy()
    opens[:-1] &= ~lone_zero
    closes[1:] &= ~lone_zero
    starts, stops = np.flatnonzero(opens) + 1, np.flatnonzero(closes) + 1
    if not len(starts):
        return starts, np.empty(0)
    # Between two such cells there are only zeros, of two bytes each.
    zeros_before = (starts - 1 - np.concatenate([[0], stops[:-1]])) >> 1
    places = np.cumsum(zeros_before + 1) - 1
    return places, _numbers(characters, starts, stops)


def _numbers(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    # Arrow reads the text in place: cells and gaps alternate, and the gaps are marked as null.
    offsets = np.column_stack([starts, stops]).astype(np.int32).ravel()
    every_other = b"\x55" * (len(offsets) // 8 + 1)
    buffers = [pa.py_buffer(part) for part in (every_other, offsets, text)]
    cells = pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)
    numbers = cells.cast(pa.float64())
    return np.frombuffer(numbers.buffers()[1], np.float64, len(cells))[::2].copy()
