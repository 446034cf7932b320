"""Gene presence from Roary, Panaroo, PPanGGOLiN, PIRATE, PanPhlAn and anvi'o, with annotations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse

from q2_strain.readers import anvio
from q2_strain.readers.cells import split
from q2_strain.readers.files import Line, open_text
from q2_strain.readers.headings import names_genomes, names_samples
from q2_strain.readers.matrix import feature_id, read_plain
from q2_strain.readers.pangenome_columns import Columns, find_columns
from q2_strain.readers.presence import CellReader
from q2_strain.readers.stream import (
    TableStream,
    batches,
    checked_sample_ids,
    is_stratified,
    turned,
)
from q2_strain.readers.text import TextTable, open_table
from q2_strain.tables.biom_writer import Rows
from q2_strain.tables.features import SOLE_SPECIES
from q2_strain.wording import some

_SAMPLED_CELLS = 100_000


def read_pangenome(path: Path) -> TableStream:
    """One species' genes, unless their ids end in a species as HUMAnN's do."""
    table = read_genes(open_table(open_text(path)), is_presence=True)

    def read() -> Iterator[Rows]:
        stratified = None
        for rows in table.read():
            stratified = is_stratified(rows.ids) if stratified is None else stratified
            # A gene's own name may hold a bar, so the species is stated apart from the id.
            species = {} if stratified else {"species": [SOLE_SPECIES] * len(rows.ids)}
            yield replace(rows, metadata={**rows.metadata, **species})

    return replace(table, read=read)


def read_genes(table: TextTable, *, is_presence: bool, strip_suffix: bool = False) -> TableStream:
    """0 and 1 if `is_presence` or the layout says so, and else numbers as written."""
    if anvio.is_summary(table):
        return anvio.read_summary(table)
    sample = islice(table.lines(), max(20, min(500, _SAMPLED_CELLS // len(table.header))))
    columns = find_columns(table, [_cells(table, *line) for line in sample])
    columns = replace(columns, is_presence=is_presence or columns.is_presence)
    names = [table.header[i] for i in columns.genomes]
    read = partial(_read_rows, table, columns)
    if not _has_samples_in_rows(table):
        unknown = some((table.header[i] for i in columns.unknown_annotations), 20)
        notes = (f"Kept as annotations, not as samples: {unknown}.",) if unknown else ()
        return TableStream(checked_sample_ids(names, strip_suffix), read, notes)
    if columns.annotations:
        raise ValueError(
            f"The heading {table.header[0]!r} says that the rows are samples, but the column "
            f"{table.header[columns.annotations[0]]!r} is no gene. Remove it, or if the rows are "
            "genes, head the first column 'Gene'."
        )
    return turned(names, read(), strip_suffix)


def _has_samples_in_rows(table: TextTable) -> bool:
    corner = table.header[0]
    if is_stratified(row[0] for row in table.first_rows):
        return False
    # After a #, as in bioBakery's `#SampleID`, it labels the header and not the column.
    is_labelled = (names_samples(corner) or names_genomes(corner)) and corner[0] not in "#X"
    return is_labelled or is_stratified(table.header[1:])


def _cells(table: TextTable, number: int, line: str) -> list[str]:
    cells = split(line, table.separator)
    # PanPhlAn writes a separator too many after a missing annotation.
    is_long = any(cells[len(table.header) :])
    if is_long and cells[1:3] == ["NA", ""] and table.header[1] == "annotation":
        cells[1:3] = [""]
    return table.fit(number, cells)


def _read_rows(table: TextTable, columns: Columns) -> Iterator[Rows]:
    reader = CellReader(columns.has_tags, columns.is_presence, table.decimal_commas)
    is_bare = not columns.key and not columns.annotations and not columns.has_tags
    for batch in batches(table.lines()):
        rows = read_plain(table, batch) if is_bare else None
        if rows is None:
            rows = _read_cell_by_cell(table, columns, reader, batch)
        else:
            # The reader need only meet one zero and one fraction, if there are any.
            _read_cell_by_cell(table, columns, reader, [batch[i] for i in _telling_rows(rows)])
        yield replace(rows, values=rows.values > 0) if columns.is_presence else rows
    reader.finish()


def _telling_rows(rows: Rows) -> list[int]:
    values = rows.values
    with_zero = np.flatnonzero(np.diff(values.indptr) < values.shape[1])[:1]
    fraction = np.flatnonzero(values.data != np.floor(values.data))[:1]
    return sorted({*with_zero, *(np.searchsorted(values.indptr, fraction, side="right") - 1)})


def _read_cell_by_cell(
    table: TextTable, columns: Columns, reader: CellReader, batch: Sequence[Line]
) -> Rows:
    header, value = table.header, reader.value
    annotations: dict[int, list[str]] = {i: [] for i in columns.annotations}
    ids, values = [], np.empty((len(batch), len(columns.genomes)))
    for row, (number, line) in enumerate(batch):
        cells = _cells(table, number, line)
        gene = feature_id(number, cells[columns.key])
        ids.append(gene)
        values[row] = [value(number, gene, header[i], cells[i]) for i in columns.genomes]
        for i, texts in annotations.items():
            texts.append(cells[i])
    named = {header[i] or f"column_{i + 1}": texts for i, texts in annotations.items()}
    return Rows(ids, sparse.csr_array(values), named)
