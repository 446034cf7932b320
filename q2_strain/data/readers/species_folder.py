"""A folder with a table for each species, as one table of `gene|species` rows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse

from q2_strain.data.biom_writer import Rows
from q2_strain.data.readers.biom_file import is_biom
from q2_strain.data.readers.humann import read_abundances
from q2_strain.data.readers.pangenome import read_gene_counts
from q2_strain.data.readers.stream import TableStream, is_stratified

_FILE_NAME = re.compile(
    r"(?:filtered_)?(?P<species>.+?)"
    r"(?:[._-](?:genefamilies|pathabundance|gene_presence_absence))?"
    r"(?:\.(?:tsv|txt|csv|rtab|biom))?(?:\.gz)?",
    re.IGNORECASE | re.DOTALL,
)
_UNNAMED = {"gene_presence_absence", "genefamilies", "pathabundance", "matrix"}


def read_species_folder(folder: Path) -> TableStream:
    """The samples are those of all the files; a sample that a file lacks has none of its genes."""
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    )
    if not paths:
        raise ValueError("The folder has no files.")
    position: dict[str, int] = {}
    for path in paths:
        with _naming(path):
            for sample in _open(path).sample_ids:
                position.setdefault(sample, len(position))

    def read() -> Iterator[Rows]:
        file_of_species: dict[str, Path] = {}
        for path in paths:
            with _naming(path):
                for rows in _read_file(path, position):
                    _claim_species(rows, path, file_of_species)
                    yield rows

    return TableStream(list(position), read)


def _open(path: Path) -> TableStream:
    return read_abundances(path) if is_biom(path) else read_gene_counts(path, strip_suffix=True)


def _read_file(path: Path, position: dict[str, int]) -> Iterator[Rows]:
    table = _open(path)
    columns = np.array([position[sample] for sample in table.sample_ids], np.int32)
    stratified = any(is_stratified(rows.ids) for rows in islice(table.read(), 1))
    species = None if stratified else _species_of_file(path)
    for rows in table.checked_rows():
        values = rows.values
        yield Rows(
            rows.ids if stratified else [f"{gene}|{species}" for gene in rows.ids],
            sparse.csr_array(
                (values.data, columns[values.indices], values.indptr),
                (len(rows.ids), len(position)),
            ),
            rows.metadata,
        )


def _species_of_file(path: Path) -> str:
    found = _FILE_NAME.fullmatch(path.name)
    name = found["species"] if found else path.name
    # Roary and its kin write the same file names into a folder for each species.
    name = path.parent.name if name in _UNNAMED else name
    if "|" in name:
        raise ValueError("A species' name cannot hold '|'. Rename the file.")
    return name


def _claim_species(rows: Rows, path: Path, file_of_species: dict[str, Path]) -> None:
    for species in sorted({name.rpartition("|")[2] for name in rows.ids if "|" in name}):
        other = file_of_species.setdefault(species, path)
        if other != path:
            raise ValueError(
                f"The species {species!r} is in {other.name} too. Keep one file a species; join "
                "files of single samples with humann_join_tables, for StrainHumannFormat."
            )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(
            f"In {path.name}: {error} (Every file of the folder must be a species' table.)"
        ) from None
