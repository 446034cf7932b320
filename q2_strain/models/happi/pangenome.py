"""A table of genes by genomes: which way round it is, and its genes merged by function."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from q2_strain.study.matching import trim_ids
from q2_strain.tables.biom_writer import Rows, write_biom
from q2_strain.tables.block import Block
from q2_strain.tables.features import SOLE_SPECIES
from q2_strain.tables.table import Table
from q2_strain.wording import nearest_names

# anvi'o joins the functions of a gene that has several with this.
SEVERAL_FUNCTIONS = "!!!"
NO_FUNCTION = {"", "-", "none", "nan", "hypothetical protein"}


def open_pangenome(
    path: str | os.PathLike, genome_ids: Iterable[str], trim_pattern: str | None
) -> tuple[Table, bool]:
    """The table with genomes as its samples, and whether it had to be turned round for that."""
    table, known = Table(path), set(genome_ids)
    if not known.isdisjoint(trim_ids(table.sample_ids, trim_pattern, "the table")):
        return table, False
    trimmed = (trim_ids([id_], trim_pattern, "the table") for id_ in table.feature_ids)
    if all(known.isdisjoint(id_) for id_ in trimmed):
        return table, False
    values = table.read(np.arange(len(table.feature_ids))).T
    with tempfile.TemporaryDirectory() as folder:
        turned = Path(folder) / "table.biom"
        rows = Rows(list(table.sample_ids), values)
        write_biom(turned, list(table.feature_ids), [rows], compress=False)
        return Table(turned), True  # An open file outlives its name.


def read_functions(table: Table, annotation: str) -> np.ndarray:
    functions = table.annotation(annotation)
    if functions is not None:
        return functions
    if table.annotation_names:
        mend = nearest_names(annotation, table.annotation_names)
    else:
        mend = (
            "It has none: import anvi'o's gene-cluster summary, or gene_presence_absence.csv "
            "rather than the .Rtab, with StrainPangenomeFormat."
        )
    raise ValueError(f"The table has no annotation {annotation!r} to collapse by. {mend}")


def collapse(block: Block, functions: np.ndarray) -> tuple[Block, int]:
    """A row for each function, seen wherever one of its genes is; and how many genes had none."""
    named = pd.Series(functions[block.rows], dtype=object).str.split(SEVERAL_FUNCTIONS)
    named = named.explode().str.strip()
    named = named[~named.str.casefold().isin(NO_FUNCTION)]
    codes, names = pd.factorize(named.to_numpy(), sort=True)
    members = sparse.csr_array(
        (np.ones(len(codes)), (codes, named.index)), shape=(len(names), len(block.rows))
    )
    merged = replace(
        block,
        rows=np.arange(len(names)),
        feature_ids=names if block.species == SOLE_SPECIES else names + f"|{block.species}",
        genes=names,
        names=np.full(len(names), "", dtype=object),
        values=members @ block.values,
    )
    return merged, len(block.rows) - named.index.nunique()
