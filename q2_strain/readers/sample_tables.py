"""Joining a table for each sample into one, in memory that grows by 12 bytes a feature."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import IO

import numpy as np
from scipy import sparse

from q2_strain.readers.files import naming
from q2_strain.readers.stream import TableStream, without_suffixes
from q2_strain.readers.text import refuse_total
from q2_strain.tables.biom_writer import Rows

CELLS_PER_BAND = 1 << 21
ROWS_PER_BAND = 1 << 16
_CELL = np.dtype([("row", np.int32), ("value", np.float64)])


def join_samples(tables: Mapping[str, TableStream]) -> TableStream:
    """`tables` are by file name. Features come in the order in which they are first met."""
    files = [file for file, table in tables.items() for _ in table.sample_ids]
    samples = without_suffixes([name for table in tables.values() for name in table.sample_ids])
    first: dict[str, int] = {}
    for column, sample in enumerate(samples):
        if first.setdefault(sample, column) != column:
            raise ValueError(
                f"The sample {sample!r} is in both {files[first[sample]]} and {files[column]}. "
                "Keep one file a sample, each with its own id in its header."
            )

    def read() -> Iterator[Rows]:
        with tempfile.TemporaryFile("w+") as names, tempfile.TemporaryFile() as cells:
            spill = _Spill(names, cells)
            for file, table in tables.items():
                with naming(file):
                    spill.add(table)
            yield from spill.bands()

    return TableStream(samples, read)


class _Spill:
    """Each sample's cells on disk, sorted by row, from where they are read a band at a time."""

    def __init__(self, names: IO[str], cells: IO[bytes]) -> None:
        self._names, self._cells = names, cells
        # Ids are known by their 64-bit hashes, a twentieth of their size. Among five million
        # ids, two share one in fewer than one import in a million.
        self._hashes = np.array([np.iinfo(np.int64).max])
        self._rows = np.array([-1], np.int32)
        self._ends = [0]

    def add(self, table: TableStream) -> None:
        chunks = list(table.read())
        ids = list(chain.from_iterable(chunk.ids for chunk in chunks))
        hashes = np.fromiter(map(hash, ids), np.int64, len(ids))
        order = np.argsort(hashes)
        hashes = hashes[order]
        if not ids or (hashes[1:] == hashes[:-1]).any():
            list(table.checked_rows())  # which says what is wrong
        refuse_total(ids[-1])
        rows = self._rows_of(ids, hashes, order)
        values = sparse.vstack([chunk.values for chunk in chunks], format="csr").tocsc()
        for start, stop in zip(values.indptr[:-1], values.indptr[1:], strict=True):
            column = rows[values.indices[start:stop]]
            by_row = np.argsort(column)
            cells = np.empty(len(column), _CELL)
            cells["row"], cells["value"] = column[by_row], values.data[start:stop][by_row]
            self._cells.write(cells.tobytes())
            self._ends.append(self._ends[-1] + len(cells))

    def _rows_of(self, ids: Sequence[str], hashes: np.ndarray, order: np.ndarray) -> np.ndarray:
        """Each id's row in the joined table, given their sorted hashes. New ids get new rows."""
        places = np.searchsorted(self._hashes, hashes)
        is_new = self._hashes[places] != hashes
        rows = np.empty(len(ids), np.int32)
        rows[order] = self._rows[places]
        new = np.sort(order[is_new])
        rows[new] = len(self._rows) - 1 + np.arange(len(new))
        self._hashes = np.insert(self._hashes, places[is_new], hashes[is_new])
        self._rows = np.insert(self._rows, places[is_new], rows[order[is_new]])
        self._names.write(json.dumps([ids[i] for i in new.tolist()]) + "\n")
        return rows

    def _read(self, start: int, stop: int) -> np.ndarray:
        size = _CELL.itemsize
        return np.frombuffer(
            os.pread(self._cells.fileno(), size * (stop - start), size * start), _CELL
        )

    def _columns(self) -> Iterator[tuple[int, np.ndarray]]:
        for start, stop in zip(self._ends[:-1], self._ends[1:], strict=True):
            yield start, self._read(start, stop)["row"]

    def bands(self) -> Iterator[Rows]:
        self._cells.flush()
        self._names.seek(0)
        counts = np.zeros(len(self._rows) - 1, np.int64)
        for _, rows in self._columns():
            counts[rows] += 1
        band = np.cumsum(counts) // CELLS_PER_BAND + np.arange(len(counts)) // ROWS_PER_BAND
        edges = np.array([0, *(np.flatnonzero(np.diff(band)) + 1), len(counts)], np.int32)
        cuts = np.array([start + np.searchsorted(rows, edges) for start, rows in self._columns()])
        ids = chain.from_iterable(map(json.loads, self._names))
        for number, height in enumerate(np.diff(edges).tolist()):
            starts, stops = cuts[:, number], cuts[:, number + 1]
            cells = np.concatenate(list(map(self._read, starts.tolist(), stops.tolist())))
            pointers = np.append(0, np.cumsum(stops - starts)).astype(np.int32)
            values = sparse.csc_array(
                (cells["value"].copy(), cells["row"] - edges[number], pointers),
                (height, len(cuts)),
            )
            yield Rows(list(islice(ids, height)), values.tocsr())
