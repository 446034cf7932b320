"""A table's cells in a temporary file, where each species can be read without the others."""

import os
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

import numpy as np
from scipy import sparse

from q2_strain.runtime.full_disk import explain_full_disk
from q2_strain.runtime.threads import map_threads

Part = tuple[int, Callable[[], sparse.csr_array]]  # a number of rows, and their reader


class Regrouped:
    @explain_full_disk()
    def __init__(
        self,
        pieces: Sequence[np.ndarray],
        read: Callable[[np.ndarray], sparse.csr_array],
        species_of: np.ndarray,
        threads: int,
    ) -> None:
        """`pieces` are successive runs of rows for `read`. `species_of` numbers every row's."""
        file = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the table)
        weakref.finalize(self, file.close)
        writing = threading.Lock()

        def spill(rows: np.ndarray) -> list[tuple[int, Part]]:
            order = np.argsort(species_of[rows], kind="stable")
            piece = read(rows)[order]
            parts: list[tuple[int, Part]] = []
            present, starts = np.unique(species_of[rows][order], return_index=True)
            for species, start, stop in zip(present, starts, [*starts[1:], len(rows)], strict=True):
                indptr = piece.indptr[start : stop + 1]
                cells = slice(indptr[0], indptr[-1])
                with writing:
                    place = file.fileno(), file.tell(), indptr - indptr[0], piece.shape[1]
                    file.write(np.asarray(piece.data[cells], float).data)
                    file.write(np.asarray(piece.indices[cells], np.int32).data)
                parts.append((species, (stop - start, partial(_read_back, *place))))
            return parts

        self.parts: dict[int, list[Part]] = defaultdict(list)
        for species, part in chain(*map_threads(spill, pieces, threads)):
            self.parts[species].append(part)
        file.flush()


def _read_back(descriptor: int, offset: int, indptr: np.ndarray, width: int) -> sparse.csr_array:
    cells = int(indptr[-1])
    raw = os.pread(descriptor, 12 * cells, offset)
    data, indices = np.frombuffer(raw, float, cells), np.frombuffer(raw, np.int32, cells, 8 * cells)
    return sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, width))
