"""One species' part of a table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from q2_strain.runtime.positions import chunks
from q2_strain.runtime.threads import map_threads

CELLS_PER_CHUNK = 1 << 20


@dataclass(frozen=True)
class Block:
    """One species' rows, in the table's order."""

    species: str
    rows: np.ndarray  # positions in the table
    feature_ids: np.ndarray
    genes: np.ndarray
    names: np.ndarray  # "" where a gene has none
    values: sparse.csr_array  # genes × all of the table's samples, without stored zeros

    @cached_property
    def is_binary(self) -> bool:
        return all((values == 1).all() for values in (self.values.data[:1000], self.values.data))

    @cached_property
    def genes_per_sample(self) -> np.ndarray:
        """Counted in chunks, as SciPy's `count_nonzero` would copy every cell's index twice."""
        self.values.sum_duplicates()
        counts = np.zeros(self.values.shape[1], np.int64)
        for cells in chunks(self.values.nnz, CELLS_PER_CHUNK):
            counts += np.bincount(self.values.indices[cells], minlength=len(counts))
        return counts

    def presence(self, samples: np.ndarray, threads: int = 1) -> np.ndarray:
        """Which genes these samples carry, as booleans: genes × samples."""
        values = self.values
        carried = np.empty((values.shape[0], len(samples)), dtype=bool)

        def fill(rows: slice) -> None:
            indptr = values.indptr[rows.start : rows.stop + 1]
            indices = values.indices[indptr[0] : indptr[-1]]
            cells = (np.ones(len(indices), dtype=bool), indices, indptr - indptr[0])
            seen = sparse.csr_array(cells, shape=(len(indptr) - 1, values.shape[1]))
            # Going through a dense array is quicker, unless most columns are not wanted.
            if 4 * len(samples) < values.shape[1]:
                carried[rows] = seen[:, samples].toarray()
            else:
                carried[rows] = np.take(seen.toarray(), samples, axis=1)

        map_threads(fill, chunks(len(carried), 1 + CELLS_PER_CHUNK // (1 + len(samples))), threads)
        return carried
