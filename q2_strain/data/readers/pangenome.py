"""Gene presence from Roary, Panaroo, PPanGGOLiN, PanPhlAn and anvi'o, with their annotations."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, starmap
from pathlib import Path

import numpy as np
from scipy import sparse

from q2_strain.data.biom_writer import Rows
from q2_strain.data.features import SOLE_SPECIES
from q2_strain.data.readers import anvio
from q2_strain.data.readers.matrix import NUMBER, abundance, feature_id, read_matrix
from q2_strain.data.readers.stream import (
    TableStream,
    batches,
    checked_sample_ids,
    is_stratified,
    refuse_cells,
)
from q2_strain.data.readers.text import MISSING_WORDS, Line, TextTable, open_table

_ANNOTATIONS = {
    "non-unique gene name",
    "annotation",
    "no. isolates",
    "no. sequences",
    "avg sequences per isolate",
    "genome fragment",
    "order within fragment",
    "accessory fragment",
    "accessory order with fragment",
    "qc",
    "min group size nuc",
    "max group size nuc",
    "avg group size nuc",
    "inference",
}
_WORDS = {"true": 1.0, "false": 0.0}
_NO_LOCUS = {"", "-", "0", "0.0", "false"}


def read_pangenome(path: Path) -> TableStream:
    """One species' genes, unless their ids end in a species as HUMAnN's do."""
    table = read_gene_counts(path)

    def read() -> Iterator[Rows]:
        stratified = None
        for rows in table.read():
            _refuse_fractions(rows, table.sample_ids)
            stratified = is_stratified(rows.ids) if stratified is None else stratified
            # A gene's own name may hold a bar, so the species is stated apart from the id.
            species = {} if stratified else {"species": [SOLE_SPECIES] * len(rows.ids)}
            yield Rows(rows.ids, rows.values > 0, {**rows.metadata, **species})

    return TableStream(table.sample_ids, read)


def read_gene_counts(path: Path, strip_suffix: bool = False) -> TableStream:
    """Numbers as written, and 1 for a cell that is TRUE or holds locus tags."""
    table = open_table(path)
    if anvio.is_summary(table):
        return anvio.read_summary(table)
    names = [name.lower() for name in table.header]
    genomes = [i for i, name in enumerate(names) if i and name not in _ANNOTATIONS]
    ids = checked_sample_ids([table.header[i] for i in genomes], strip_suffix)
    annotated = len(genomes) < len(names) - 1
    first_line = islice(table.lines(), 1)
    first_cells = [cells[i] for cells in starmap(table.cells, first_line) for i in genomes]
    words = any(cell.lower() in _WORDS for cell in first_cells)
    if not annotated and not words:
        return TableStream(ids, partial(read_matrix, table))
    loci = "non-unique gene name" in names or not (
        words or all(NUMBER.fullmatch(cell) for cell in first_cells)
    )
    read = partial(_read_annotated, table, genomes, _has_locus if loci else _count)
    return TableStream(ids, lambda: map(read, batches(table.lines())))


def _read_annotated(
    table: TextTable,
    genomes: list[int],
    value: Callable[[int, str, str, str], float],
    batch: Sequence[Line],
) -> Rows:
    others = sorted(set(range(1, len(table.header))) - set(genomes))
    annotations: dict[int, list[str]] = {i: [] for i in others}
    ids, values = [], np.empty((len(batch), len(genomes)))
    for row, (number, line) in enumerate(batch):
        cells = table.cells(number, line)
        ids.append(feature_id(number, cells[0]))
        values[row] = [value(number, cells[0], table.header[i], cells[i]) for i in genomes]
        for i in others:
            annotations[i].append(cells[i])
    return Rows(ids, sparse.csr_array(values), {table.header[i]: annotations[i] for i in others})


def _count(number: int, gene: str, genome: str, cell: str) -> float:
    word = _WORDS.get(cell.lower())
    return abundance(number, gene, genome, cell) if word is None else word


def _has_locus(number: int, gene: str, genome: str, cell: str) -> float:
    text = cell.lower()
    if text in MISSING_WORDS:
        raise ValueError(
            f"Line {number} ({gene[:80]!r}), column {genome!r}, holds {cell!r}, which is no locus "
            "tag. Leave the cell empty where a genome lacks the gene."
        )
    return text not in _NO_LOCUS


def _refuse_fractions(rows: Rows, genomes: list[str]) -> None:
    refuse_cells(
        rows,
        genomes,
        rows.values.data % 1 != 0,
        "A pangenome holds 0, 1 or a number of copies. Import abundances as StrainHumannFormat.",
    )
