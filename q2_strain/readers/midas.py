"""The gene matrices that MIDAS 1, 2 and 3 merge for each species."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse

from q2_strain.readers.files import TABLE_SUFFIX, naming, open_text, visible_files
from q2_strain.readers.headings import plain
from q2_strain.readers.matrix import read_batch, read_matrix
from q2_strain.readers.species_tables import SpeciesTable, join_species
from q2_strain.readers.stream import TableStream, batches, checked_sample_ids, refuse_cells
from q2_strain.readers.text import TextTable, open_table
from q2_strain.tables.biom_writer import Rows

MIN_COPY = 0.35
"""The default of `--min_copy` in every version: the least copy number of a present gene."""

_MATRIX = re.compile(
    rf"(?:(?P<species>.+)[._])?genes_(?P<kind>presabs|copynum|depth|reads){TABLE_SUFFIX}"
)
_EXTENSION = re.compile(rf"(?<=.){TABLE_SUFFIX}$", re.IGNORECASE)
_SAMPLED_CELLS = 2_000_000
_ID_HEADING = re.compile(r"geneid|cluster\d+id")


def is_matrix(path: Path) -> bool:
    return bool(_MATRIX.fullmatch(path.name))


def read_midas(folder: Path) -> TableStream:
    paths = [p for p in visible_files(folder) if "temp" not in p.relative_to(folder).parts]
    files: dict[str, dict[str, Path]] = {}
    for path in filter(is_matrix, paths):
        species, kind = _MATRIX.findall(path.name)[0]
        other = files.setdefault(species or path.parent.name, {}).setdefault(kind, path)
        if other != path:
            both = " and ".join(str(file.relative_to(folder)) for file in (other, path))
            raise ValueError(f"{both} are the same matrix of one species. Keep one.")
    tables = [
        SpeciesTable(species, species, partial(read_species, matrices))
        for species, matrices in sorted(files.items())
    ] or [
        SpeciesTable(
            str(path.relative_to(folder)),
            _EXTENSION.sub("", path.name),
            partial(_read_renamed, path),
        )
        for path in paths
    ]
    return join_species(tables)


def read_species(files: Mapping[str, Path]) -> TableStream:
    """Depths, or else copy numbers, where a gene is present. MIDAS's own calls come first."""
    calls = next((kind for kind in ("presabs", "copynum") if kind in files), None)
    if calls is None:
        raise ValueError(
            "Only genes_presabs or genes_copynum says which genes are present. Add it."
        )
    amounts = next(kind for kind in ("depth", "copynum", "presabs") if kind in files)
    tables = {}
    for kind in (calls, amounts):
        with naming(files[kind].name):
            tables[kind] = open_table(open_text(files[kind]))
    samples = checked_sample_ids(tables[calls].header[1:])
    unlike = (
        f"{files[calls].name} and {files[amounts].name} must have the same genes and samples, in "
        "the same order. Use them as MIDAS wrote them, or keep only the first."
    )
    if tables[amounts].header[1:] != samples:
        raise ValueError(unlike)

    def read() -> Iterator[Rows]:
        amount_lines = tables[amounts].lines()
        for batch in batches(tables[calls].lines()):
            with naming(files[calls].name):
                called = measured = read_batch(tables[calls], batch)
                if calls == "presabs":
                    refuse_cells(called, samples, called.values.data != 1, "It must be 0 or 1.")
            if amounts != calls:
                with naming(files[amounts].name):
                    measured = read_batch(tables[amounts], list(islice(amount_lines, len(batch))))
            if measured.ids != called.ids:
                raise ValueError(unlike)
            present = called.values >= MIN_COPY
            values = sparse.csr_array(measured.values.multiply(present))
            values.eliminate_zeros()
            if values.nnz < present.nnz:
                lost = Rows(called.ids, sparse.csr_array(present > (values > 0)) * 1.0)
                problem = f"It is present there, but 0 in {files[amounts].name}. Merge them again."
                refuse_cells(lost, samples, lost.values.data > 0, problem)
            yield Rows(called.ids, values)
        if amounts != calls and next(amount_lines, None):
            raise ValueError(unlike)

    return TableStream(samples, read)


def holds_copy_numbers(table: TextTable) -> bool:
    """Whether it has MIDAS's heading, and in nearly every sample a typical gene has one copy."""
    values = _first_values(table) if _ID_HEADING.fullmatch(plain(table.header[0])) else None
    if values is None or not (values % 1).any():
        return False
    typical = [
        np.median(v[v >= MIN_COPY]) if v.max() >= MIN_COPY else 0 for v in values.T if v.any()
    ]
    return bool(np.mean(np.abs(np.array(typical) - 1) < 0.5) >= 0.8)


def _first_values(table: TextTable) -> np.ndarray | None:
    """None if they are not all numbers."""
    lines = list(islice(table.lines(), min(20_000, 1 + _SAMPLED_CELLS // len(table.header))))
    try:
        return read_batch(table, lines).values.toarray() if lines else None
    except ValueError:
        return None


def _read_renamed(path: Path) -> TableStream:
    """A matrix that is named for its species alone, so that only its values show what it is."""
    table = open_table(open_text(path))
    if holds_copy_numbers(table):
        return read_species({"copynum": path})
    values = _first_values(table)
    if values is None:
        list(read_matrix(table))  # which says which cell is no number
    if values is None or not np.isin(values, (0, 1)).all():
        raise ValueError(
            "This is not known to be a matrix of MIDAS's copy numbers or calls. Import the folder "
            "that `merge_midas.py genes` or `merge_genes` wrote, or name the file as they do, such "
            "as SPECIES.genes_copynum.tsv."
        )
    return read_species({"presabs": path})
