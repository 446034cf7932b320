"""Writes a BIOM 2.1 table from chunks of rows, in memory that does not grow with the table."""

import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from typing import IO

import h5py
import numpy as np
from scipy import sparse

from q2_strain import __version__
from q2_strain.runtime.hdf5_file import new_hdf5
from q2_strain.tables.features import Texts

BLOCK_CELLS = 1 << 20
"""How many non-zero cells are transposed at a time."""

_HDF5_CHUNK = 1 << 15
# HDF5 is not thread-safe, and h5py before 3.16 does not take this private lock to write a chunk.
_HDF5_LOCK = getattr(getattr(h5py, "_objects", None), "phil", None)
# HDF5 reads a slash as a path; this is biom-format's own escape.
SLASH = "@@SLASH@@"


@dataclass(frozen=True)
class Rows:
    """Consecutive features of a table.

    `values` is features x samples, in any form that `scipy.sparse.csr_array` takes.
    `metadata` holds a text for each feature; a name that other chunks lack is empty there.
    """

    ids: Texts
    values: sparse.csr_array
    metadata: Mapping[str, Texts] = field(default_factory=dict)


def write_biom(
    path: str | PathLike[str],
    sample_ids: Texts,
    chunks: Iterable[Rows],
    *,
    compress: bool = True,
) -> None:
    """Write `chunks` in order. The caller sees to it that ids are unique.

    Leave `compress` off for a table that will be read once and never saved.
    """
    with new_hdf5(path) as (file, check_writes), tempfile.TemporaryFile() as spill:
        features, samples = (_Axis(file, name, compress) for name in ("observation", "sample"))
        columns = _Transposer(spill, len(sample_ids))
        for chunk in chunks:
            values = _canonical(chunk, len(sample_ids))
            features.add_labels(chunk.ids, chunk.metadata)
            features.add_cells(values.data, values.indices, np.diff(values.indptr))
            columns.add(values)
            check_writes()
        samples.add_labels(sample_ids, {})
        for band in columns.bands():
            samples.add_cells(*band)
            check_writes()
        features.finish()
        samples.finish()
        file.attrs.update(
            {
                "id": "No Table ID",
                "type": "Gene table",
                "format-url": "http://biom-format.org",
                "format-version": (2, 1),
                "generated-by": f"q2-strain {__version__}",
                "creation-date": datetime.now().isoformat(),
                "shape": (len(file["observation/ids"]), len(sample_ids)),
                "nnz": len(file["observation/matrix/data"]),
            }
        )


def _canonical(chunk: Rows, n_samples: int) -> sparse.csr_array:
    values = sparse.csr_array(chunk.values)
    if values.shape != (len(chunk.ids), n_samples):
        raise ValueError(
            f"{len(chunk.ids)} features x {n_samples} samples cannot label {values.shape} values."
        )
    if not (values.has_canonical_format and values.data.all()):
        values = values.copy()
        values.sum_duplicates()
        values.eliminate_zeros()
    return values


class _Axis:
    """One of BIOM's two copies of the matrix, with that axis' ids and metadata."""

    def __init__(self, file: h5py.File, name: str, compress: bool) -> None:
        self._group = file.create_group(name)
        self._group.create_group("metadata")
        self._group.create_group("group-metadata")
        self._data = _Vector(self._group, "matrix/data", "<f8", compress)
        self._indices = _Vector(self._group, "matrix/indices", "<i4", compress)
        self._counts = [np.zeros(1, np.int32)]
        self._ids = self._texts("ids")

    def _texts(self, name: str) -> h5py.Dataset:
        if name not in self._group:
            self._group.create_dataset(
                name, (0,), h5py.string_dtype(), maxshape=(None,), chunks=(1024,)
            )
        return self._group[name]

    def add_labels(self, ids: Texts, metadata: Mapping[str, Texts]) -> None:
        start = len(self._ids)
        named = {f"metadata/{name.replace('/', SLASH)}": v for name, v in metadata.items()}
        for name, texts in {"ids": ids, **named}.items():
            dataset = self._texts(name)
            dataset.resize((start + len(ids),))
            dataset[start:] = np.array(texts, dtype=object)

    def add_cells(self, data: np.ndarray, indices: np.ndarray, counts: np.ndarray) -> None:
        self._data.extend(data)
        self._indices.extend(indices)
        self._counts.append(counts)

    def finish(self) -> None:
        self._data.finish()
        self._indices.finish()
        for dataset in self._group["metadata"].values():
            dataset.resize(self._ids.shape)
        pointers = np.cumsum(np.concatenate(self._counts), dtype=np.int64)
        fits = pointers[-1] <= np.iinfo(np.int32).max
        self._group["matrix/indptr"] = pointers.astype(np.int32) if fits else pointers


class _Vector:
    """A growing numeric dataset under HDF5's standard shuffle and deflate filters.

    We encode its chunks ourselves, because the filter cannot be told to leave alone the low
    bytes of a float, which take most of its time and never shrink.
    """

    def __init__(self, group: h5py.Group, name: str, dtype: str, compress: bool) -> None:
        filters = {"compression": "gzip", "shuffle": True} if compress else {}
        self._dataset = group.create_dataset(
            name, (0,), dtype, maxshape=(None,), chunks=(_HDF5_CHUNK,), **filters
        )
        self._compress = compress
        self._pending = np.empty(0, dtype)
        self._written = 0

    def extend(self, values: np.ndarray) -> None:
        values = np.concatenate([self._pending, values], dtype=self._pending.dtype)
        whole = len(values) - len(values) % _HDF5_CHUNK
        self._dataset.resize((self._written + len(values),))
        for chunk in values[:whole].reshape(-1, _HDF5_CHUNK):
            if _HDF5_LOCK is None:  # slower, but h5py locks it
                self._dataset[self._written : self._written + _HDF5_CHUNK] = chunk
            else:
                encoded = _shuffle_and_deflate(chunk) if self._compress else chunk
                with _HDF5_LOCK:
                    self._dataset.id.write_direct_chunk((self._written,), encoded)
            self._written += _HDF5_CHUNK
        self._pending = values[whole:].copy()

    def finish(self) -> None:
        self._dataset[self._written :] = self._pending


def _shuffle_and_deflate(chunk: np.ndarray) -> bytes:
    """A zlib stream of the chunk's byte planes, of which only the repetitive are compressed."""
    planes = np.ascontiguousarray(chunk.view(np.uint8).reshape(len(chunk), -1).T)
    parts = [b"\x78\x01"]
    for number, plane in enumerate(planes, 1):
        repetitive = np.count_nonzero(plane[1:] == plane[:-1]) > len(plane) // 4
        packer = zlib.compressobj(int(repetitive), wbits=-15, strategy=zlib.Z_RLE)
        ending = zlib.Z_FINISH if number == len(planes) else zlib.Z_SYNC_FLUSH
        parts += [packer.compress(plane), packer.flush(ending)]
    return b"".join([*parts, zlib.adler32(planes.data).to_bytes(4, "big")])


class _Transposer:
    """Spills blocks of rows in column order, then merges them a band of columns at a time."""

    def __init__(self, spill: IO[bytes], n_columns: int) -> None:
        self._spill = spill
        self._n_columns = n_columns
        self._n_rows = 0
        self._pending: list[sparse.csr_array] = []
        self._pending_cells = 0
        self._blocks: list[tuple[int, np.ndarray]] = []

    def add(self, rows: sparse.csr_array) -> None:
        self._pending.append(rows)
        self._pending_cells += rows.nnz
        if self._pending_cells >= self._cells_at_a_time():
            self._spill_pending()

    def _cells_at_a_time(self) -> int:
        # The merge reads every block for every band, so both grow, up to a bound, as blocks mount.
        return BLOCK_CELLS * min(8, 1 + len(self._blocks) // 32)

    def _spill_pending(self) -> None:
        if not self._pending:
            return
        block = sparse.vstack(self._pending, format="csr").tocsc()
        self._blocks.append((self._spill.tell(), block.indptr))
        self._spill.write(np.asarray(block.data, np.float64).data)
        self._spill.write(np.asarray(block.indices + self._n_rows, np.int32).data)
        self._n_rows += block.shape[0]
        self._pending, self._pending_cells = [], 0

    def bands(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The values, row numbers and cell counts of successive runs of columns."""
        self._spill_pending()
        pointers = np.zeros(self._n_columns + 1, np.int64)
        for _, block_pointers in self._blocks:
            pointers += block_pointers
        cells = self._cells_at_a_time()
        first = 0
        while first < self._n_columns:
            reach = int(np.searchsorted(pointers, pointers[first] + cells, side="right")) - 1
            last = max(reach, first + 1)
            yield self._merge(first, last, pointers[first : last + 1] - pointers[first])
            first = last

    def _merge(
        self, first: int, last: int, pointers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        data, rows = np.empty(pointers[-1]), np.empty(pointers[-1], np.int32)
        next_free = pointers[:-1].copy()
        for offset, block_pointers in self._blocks:
            source = block_pointers[first : last + 1].astype(np.int64)
            start, stop, counts = int(source[0]), int(source[-1]), np.diff(source)
            places = np.repeat(next_free - source[:-1], counts) + np.arange(start, stop)
            for target, base in ((data, offset), (rows, offset + 8 * int(block_pointers[-1]))):
                self._spill.seek(base + target.itemsize * start)
                piece = self._spill.read(target.itemsize * (stop - start))
                target[places] = np.frombuffer(piece, target.dtype)
            next_free += counts
        return data, rows, np.diff(pointers)
