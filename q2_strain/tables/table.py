"""A BIOM 2.1 table, read one species at a time."""

import os
import threading
import weakref
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from contextvars import Context
from functools import cached_property, partial
from itertools import chain

import h5py
import numpy as np
from scipy import sparse

from q2_strain.runtime.threads import map_threads
from q2_strain.tables.biom_writer import SLASH
from q2_strain.tables.block import Block
from q2_strain.tables.features import Strata, find_strata, gene_and_name
from q2_strain.tables.regrouping import Part, Regrouped
from q2_strain.wording import nearest_names

ROWS = "table rows"
CELLS_PER_READ = 1 << 20
# Past this many passes over the file, it is cheaper to regroup it by species once.
MOST_PASSES = 3
# The annotations that say what a gene does: Roary's, PIRATE's, PanPhlAn's and anvi'o's.
_DESCRIPTIONS = (
    *("Annotation", "consensus_product", "annotation"),
    *("COG20_FUNCTION", "COG_FUNCTION", "COG24_FUNCTION", "KOfam", "Pfam"),
)


class Table:
    """Checks what BIOM validation does not: repeated ids, and negative or missing values."""

    def __init__(self, path: str | os.PathLike) -> None:
        self._file = h5py.File(path, "r")
        weakref.finalize(self, self._file.close)
        self.sample_ids = _ids(self._file["sample/ids"], "sample")
        self.feature_ids = _ids(self._file["observation/ids"], "feature")
        if not len(self.sample_ids) or not len(self.feature_ids):
            raise ValueError("The table is empty.")
        # Held open, since HDF5 forgets a dataset's decompressed chunks when it closes.
        self._matrix = dict(self._file["observation/matrix"])
        self._indptr = self._matrix["indptr"][:].astype(np.int64)
        self._annotations: dict[str, np.ndarray] = {}
        self._regrouped: Regrouped | None = None
        self._regrouping = threading.Lock()

    @cached_property
    def strata(self) -> Strata:
        strata = find_strata(self.feature_ids, self.annotation("species"))
        if not strata.rows:
            raise ValueError(f"No row of the table belongs to a species: {strata.skipped}.")
        return strata

    @cached_property
    def species(self) -> list[str]:
        return list(self.strata.rows)

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Each species' number of non-zero cells."""
        cells = np.diff(self._indptr)
        return {name: int(cells[rows].sum()) for name, rows in self.strata.rows.items()}

    @cached_property
    def is_binary(self) -> bool:
        pieces = self._pieces(np.arange(len(self.feature_ids)))
        first = self._matrix["data"][:1000]
        rest = (self._read_piece(piece).data for piece in pieces)
        return all(((values == 1) | (values == 0)).all() for values in chain([first], rest))

    @cached_property
    def has_zeros(self) -> bool:
        if self._indptr[-1] < len(self.feature_ids) * len(self.sample_ids):
            return True
        pieces = self._pieces(np.arange(len(self.feature_ids)))
        return not all(self._read_piece(piece).data.all() for piece in pieces)

    @property
    def annotation_names(self) -> list[str]:
        """The text columns that the import kept beside the features."""
        stored = self._file.get("observation/metadata", {})
        return [
            name.replace(SLASH, "/")
            for name, column in stored.items()
            if column.ndim == 1 and h5py.check_string_dtype(column.dtype)
        ]

    def annotation(self, name: str) -> np.ndarray | None:
        """One of those columns, for every feature."""
        if name in self.annotation_names and name not in self._annotations:
            stored = self._file["observation/metadata"][name.replace("/", SLASH)]
            self._annotations[name] = stored.asstr("utf-8")[:]
        return self._annotations.get(name)

    def annotations_of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: self.annotation(name)[rows] for name in self.annotation_names}  # type: ignore[index]

    def select(self, wanted: Sequence[str] | None) -> list[str]:
        """The species that a user's `species` parameter names: all, if it names none."""
        for name in wanted or ():
            if name not in self.strata.rows:
                raise ValueError(
                    f"The table has no species {name!r}. {nearest_names(name, self.species)}"
                )
        return sorted(set(wanted)) if wanted else self.species

    def genes_of(self, species: str) -> set[str]:
        return set(self._labels(self.strata.rows[species])[0])

    def dropped_rows(self) -> list[dict]:
        """The rows that are no species' gene, as entries for a result's `dropped`."""
        return [
            {"what": ROWS, "count": count, "reason": reason}
            for reason, count in sorted(self.strata.skipped.items())
        ]

    def block(self, species: str, threads: int = 1) -> Block:
        """Safe to call from several threads."""
        rows = self.strata.rows[species]
        ids = self.feature_ids[rows]
        genes, names = self._labels(rows)
        if not self._is_scattered:
            return Block(species, rows, ids, genes, names, self.read(rows, threads))
        parts = self._regroup(threads).parts[bisect_left(self.species, species)]
        return Block(species, rows, ids, genes, names, self._join(rows, parts, threads))

    def read(self, rows: np.ndarray, threads: int = 1) -> sparse.csr_array:
        """These rows, which must ascend: rows × samples."""
        parts = [(len(piece), partial(self._read_piece, piece)) for piece in self._pieces(rows)]
        return self._join(rows, parts, threads)

    def _regroup(self, threads: int) -> Regrouped:
        with self._regrouping:
            if self._regrouped is None:
                species_of = np.full(len(self.feature_ids), -1)
                for number, rows in enumerate(self.strata.rows.values()):
                    species_of[rows] = number
                pieces = self._pieces(np.flatnonzero(species_of >= 0))
                # The other species' threads wait for this, so it may have as many of its own.
                arguments = pieces, self._read_piece, species_of, threads
                self._regrouped = Context().run(Regrouped, *arguments)
        return self._regrouped

    def _labels(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        genes, names = self.feature_ids[rows], np.full(len(rows), "", dtype=object)
        if self.strata.stratified:
            genes, names = np.empty((2, len(rows)), dtype=object)
            genes[:], names[:] = zip(*map(gene_and_name, self.feature_ids[rows]), strict=True)
        if self._descriptions is not None:
            names = np.where(names == "", self._descriptions[rows], names)
        return genes, names

    @cached_property
    def _descriptions(self) -> np.ndarray | None:
        known = [name for name in _DESCRIPTIONS if name in self.annotation_names]
        return self.annotation(known[0]) if known else None

    @cached_property
    def _is_scattered(self) -> bool:
        spans = (self._indptr[r[-1] + 1] - self._indptr[r[0]] for r in self.strata.rows.values())
        return sum(spans) > MOST_PASSES * self._indptr[-1]

    def _join(self, rows: np.ndarray, parts: Sequence[Part], threads: int) -> sparse.csr_array:
        """Read parts into arrays of the final size, which halves the peak of `sparse.vstack`."""
        indptr = np.append(0, np.cumsum(self._indptr[rows + 1] - self._indptr[rows]))
        indptr = indptr.astype(np.int32 if indptr[-1] < 2**31 else np.int64)
        data, indices = np.empty(indptr[-1]), np.empty(indptr[-1], dtype=np.int32)
        ends = indptr[np.cumsum([0, *(count for count, _ in parts)])]

        def fill(number: int) -> bool:
            part, cells = parts[number][1](), slice(ends[number], ends[number + 1])
            data[cells], indices[cells] = part.data, part.indices
            return bool(part.data.all())

        has_no_zero = all(map_threads(fill, range(len(parts)), threads))
        values = sparse.csr_array((data, indices, indptr), shape=(len(rows), len(self.sample_ids)))
        if not has_no_zero:
            values.eliminate_zeros()
        return values

    def _pieces(self, rows: np.ndarray) -> list[np.ndarray]:
        piece = self._indptr[rows] // CELLS_PER_READ
        return np.split(rows, np.flatnonzero(np.diff(piece)) + 1) if len(rows) else []

    def _read_piece(self, rows: np.ndarray) -> sparse.csr_array:
        first, stop = rows[0], rows[-1] + 1
        indptr = self._indptr[first : stop + 1]
        stored = (self._matrix[name][indptr[0] : indptr[-1]] for name in ("data", "indices"))
        part = sparse.csr_array(
            (*stored, (indptr - indptr[0]).astype(np.int32)),
            shape=(stop - first, len(self.sample_ids)),
        )
        if len(rows) < stop - first:
            part = part[rows - first]
        self._check(rows, part)
        return part

    def _check(self, rows: np.ndarray, part: sparse.csr_array) -> None:
        if part.nnz and not (part.data.min() >= 0 and part.data.max() < np.inf):
            cell = np.flatnonzero(~np.isfinite(part.data) | (part.data < 0))[0]
            row = rows[np.searchsorted(part.indptr, cell, side="right") - 1]
            raise ValueError(
                f"The table has {part.data[cell]} for feature {self.feature_ids[row]!r} in sample "
                f"{self.sample_ids[part.indices[cell]]!r}. Values must be zero or more."
            )


def _ids(dataset: h5py.Dataset, kind: str) -> np.ndarray:
    ids = dataset.asstr("utf-8")[:] if len(dataset) else np.array([], dtype=object)
    if len(set(ids)) < len(ids):
        repeated = Counter(ids).most_common(1)[0][0]
        raise ValueError(f"The table has the {kind} id {repeated!r} more than once.")
    return ids
