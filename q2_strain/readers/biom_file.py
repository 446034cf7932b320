"""The BIOM files that HUMAnN writes on request: HDF5, streamed, or the older JSON."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import biom
import h5py
import numpy as np
from biom.exception import BiomException
from scipy import sparse

from q2_strain.readers.stream import refuse_cells
from q2_strain.tables.biom_writer import BLOCK_CELLS, Rows


def is_biom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith((b"\x89HDF", b'{"', b"{\n", b"{\r", b"{ "))


def read_biom(path: Path) -> tuple[list[str], Callable[[], Iterator[Rows]]]:
    """The sample ids, and a function that reads the rows."""
    with _damage_as_value_error():
        if not h5py.is_hdf5(path):
            table = biom.Table.from_json(json.loads(path.read_bytes()))
            samples = [str(name) for name in table.ids()]
            ids = [str(name) for name in table.ids("observation")]
            whole = [Rows(ids, sparse.csr_array(table.matrix_data))] if ids else []
            return samples, lambda: (_checked(rows, samples) for rows in whole)
        with h5py.File(path) as file:
            samples = list(file["sample/ids"].asstr("utf-8")[:])
    return samples, lambda: (_checked(rows, samples) for rows in _hdf5_rows(path, len(samples)))


def _hdf5_rows(path: Path, n_samples: int) -> Iterator[Rows]:
    with _damage_as_value_error(), h5py.File(path) as file:
        ids, matrix = file["observation/ids"], file["observation/matrix"]
        step = max(1, BLOCK_CELLS // max(n_samples, 16))
        for first in range(0, len(ids), step):
            names = list(ids.asstr("utf-8")[first : first + step])
            pointers = matrix["indptr"][first : first + step + 1]
            cells = slice(pointers[0], pointers[-1])
            values = sparse.csr_array(
                (matrix["data"][cells], matrix["indices"][cells], pointers - pointers[0]),
                (len(names), n_samples),
            )
            values.check_format(full_check=True)
            yield Rows(names, values)


def _checked(rows: Rows, samples: list[str]) -> Rows:
    valid = (rows.values.data >= 0) & (rows.values.data < np.inf)
    refuse_cells(rows, samples, ~valid, "Values must be finite and not negative.")
    return rows


@contextmanager
def _damage_as_value_error() -> Iterator[None]:
    try:
        yield
    except (
        AttributeError,
        BiomException,
        LookupError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"The BIOM file is cut off or damaged ({error}). Copy it again.") from None
