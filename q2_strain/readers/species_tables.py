"""Joining a table for each species into one table of `gene|species` rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from q2_strain.readers.files import naming
from q2_strain.readers.stream import TableStream, is_stratified
from q2_strain.tables.biom_writer import Rows
from q2_strain.tables.features import MEASURE, PRESENCE


@dataclass(frozen=True)
class SpeciesTable:
    file: str  # what errors call it
    species: str  # unless its rows name their own
    open: Callable[[], TableStream]


def join_species(tables: Sequence[SpeciesTable], advice: str = "") -> TableStream:
    """The samples are those of all the files; a sample that a file lacks has none of its genes."""
    position: dict[str, int] = {}
    notes = []
    for table in tables:
        with naming(table.file, advice):
            stream = table.open()
        notes += [f"In {table.file}: {note}" for note in stream.notes]
        for sample in stream.sample_ids:
            position.setdefault(sample, len(position))

    def read() -> Iterator[Rows]:
        file_of_species: dict[str, str] = {}
        for table in tables:
            with naming(table.file, advice):
                for rows in _read_table(table, position):
                    _claim_species(rows, table.file, file_of_species)
                    yield rows

    return TableStream(list(position), read, tuple(notes))


def _read_table(table: SpeciesTable, position: dict[str, int]) -> Iterator[Rows]:
    stream = table.open()
    columns = np.array([position[sample] for sample in stream.sample_ids], np.int32)
    stratified = any(is_stratified(rows.ids) for rows in islice(stream.read(), 1))
    if "|" in table.species and not stratified:
        raise ValueError("A species' name cannot hold '|'. Rename the file.")
    for rows in stream.checked_rows():
        values = rows.values
        is_pangenome = not stratified and (values.data == 1).all()
        yield Rows(
            rows.ids if stratified else [f"{gene}|{table.species}" for gene in rows.ids],
            sparse.csr_array(
                (values.data, columns[values.indices], values.indptr),
                (len(rows.ids), len(position)),
            ),
            {**rows.metadata, **({MEASURE: [PRESENCE] * len(rows.ids)} if is_pangenome else {})},
        )


def _claim_species(rows: Rows, file: str, file_of_species: dict[str, str]) -> None:
    for species in sorted({name.rpartition("|")[2] for name in rows.ids if "|" in name}):
        other = file_of_species.setdefault(species, file)
        if other != file:
            raise ValueError(
                f"The species {species!r} is in {other} too. Keep one file a species. For a "
                "folder with a file for each sample, use StrainHumannFolderFormat."
            )
