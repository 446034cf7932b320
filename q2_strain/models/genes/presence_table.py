"""The presence of variable genes in well-covered samples."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from q2_strain.data.results import ResultFolder
from q2_strain.models.genes.coverage import Coverage
from q2_strain.models.genes.source import rarest_count, variable_genes
from q2_strain.models.genes.table_checks import check_limits, never_had_depth, require_zeros
from q2_strain.tables.biom_writer import Rows, write_biom
from q2_strain.tables.features import MEASURE, PRESENCE
from q2_strain.tables.table import Table


def write_presence(
    table: Table, coverage: ResultFolder | None, min_prevalence: float, path: Path
) -> None:
    """Every sample stays. Where it covers a species poorly, it has none of that one's genes."""
    check_limits(table)
    require_zeros(table)
    is_pangenome = table.is_binary and never_had_depth(table)
    calls = Coverage(table, coverage, needs_depth=False)
    rarest = rarest_count(min_prevalence, len(table.sample_ids))

    def species_rows() -> Iterator[Rows]:
        written = 0
        for species in table.species:
            block = table.block(species)
            covered = np.flatnonzero(calls.of(block).well_covered)
            carriage = block.presence(covered)
            kept = variable_genes(carriage, rarest)
            cells = sparse.csr_array(carriage[kept])
            shape = (len(kept), len(table.sample_ids))
            values = sparse.csr_array((cells.data, covered[cells.indices], cells.indptr), shape)
            ids = block.feature_ids[kept]
            if not table.strata.stratified:
                ids = ids + f"|{species}"
            written += len(kept)
            annotations = table.annotations_of(block.rows[kept])
            annotations.pop("species", None)
            annotations.pop(MEASURE, None)
            if is_pangenome:
                annotations[MEASURE] = np.full(len(kept), PRESENCE, dtype=object)
            yield Rows(ids, values, annotations)
        if not written:
            raise ValueError(
                f"No gene is present in more than {rarest} well-covered samples and absent from "
                f"more than {rarest}. Lower `min_prevalence`, or check the coverage."
            )

    write_biom(path, table.sample_ids, species_rows())
