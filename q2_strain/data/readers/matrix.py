"""Rows of an id and numbers, read into sparse chunks without converting the zeros."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
from scipy import sparse

from q2_strain.data.biom_writer import Rows
from q2_strain.data.readers.stream import batches
from q2_strain.data.readers.text import Line, TextTable, split

NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_QUOTED_ID = re.compile(r'"(?:[^"]|"")*"')


def read_matrix(table: TextTable) -> Iterator[Rows]:
    """Every column but the first holds numbers that are finite and not negative."""
    for batch in batches(table.lines()):
        rows = _read_plain(table, batch)
        yield rows if rows is not None else _read_cell_by_cell(table, batch)


def feature_id(number: int, cell: str) -> str:
    if not cell:
        raise ValueError(f"Line {number} has no feature id. Name the row, or remove it.")
    return cell


def abundance(number: int, row: str, column: str, cell: str) -> float:
    """A cell's value, or an error that says where it is and what is wrong."""
    if NUMBER.fullmatch(cell) and 0 <= float(cell) < math.inf:
        return float(cell)
    if not cell:
        problem = "is empty. Write 0 where there is none"
    elif NUMBER.fullmatch(cell):
        problem = f"holds {cell}. Values must be finite and not negative; undo any log transform"
    elif NUMBER.fullmatch(cell.replace(",", "")):
        problem = f"holds {cell[:40]!r}. Write numbers with a decimal point and no commas"
    else:
        problem = f"holds {cell[:40]!r}, which is not a number. Write 0 where there is none"
    raise ValueError(f"Line {number} ({row[:80]!r}), column {column!r}, {problem}.")


def _read_cell_by_cell(table: TextTable, batch: Sequence[Line]) -> Rows:
    ids, values = [], np.zeros((len(batch), len(table.header) - 1))
    for row, (number, line) in enumerate(batch):
        name, *cells = table.cells(number, line)
        ids.append(feature_id(number, name))
        for column, cell in enumerate(cells):
            if cell != "0":
                values[row, column] = abundance(number, name, table.header[column + 1], cell)
    return Rows(ids, sparse.csr_array(values))


def _read_plain(table: TextTable, batch: Sequence[Line]) -> Rows | None:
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
        if cut < 0 or not name:
            return None
        ids.append(name)
        bodies.append(line[cut:])
    text = "".join([*bodies, separator]).encode("ascii", "replace")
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
    # Arrow reads the text in place: cells and gaps alternate, and the gaps are marked as null.
    offsets = np.column_stack([starts, stops]).astype(np.int32).ravel()
    every_other = b"\x55" * (len(offsets) // 8 + 1)
    buffers = [pa.py_buffer(part) for part in (every_other, offsets, text)]
    cells = pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)
    numbers = cells.cast(pa.float64())
    return places, np.frombuffer(numbers.buffers()[1], np.float64, len(cells))[::2].copy()
