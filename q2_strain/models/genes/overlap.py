"""How far each species' reference genomes share their genes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from q2_strain.models.species_loop import Skip, SpeciesFit, fit_each_species, require_any_fitted
from q2_strain.stats.genes.overlap import Overlap, genome_overlap
from q2_strain.tables.table import Table

MOST_GENOMES = 5_000


@dataclass(frozen=True)
class ComparedGenomes:
    species: str
    genes: np.ndarray
    values: sparse.csr_array  # genes × genomes
    genomes: pd.DataFrame  # genome, n_genes, and group if they fall in two
    overlap: Overlap


def compare_genomes(
    references: Table, receive: Callable[[ComparedGenomes], dict[str, Any]]
) -> pd.DataFrame:
    """Each species' row. A comparison is large, so `receive` gets each in turn, and adds to it."""

    def compare(species: str) -> SpeciesFit:
        block = references.block(species)
        own = np.flatnonzero(block.genes_per_sample)
        own = own[np.argsort(references.sample_ids[own])]
        if not 2 <= len(own) <= MOST_GENOMES:
            count = f"{len(own):,} genome{'s' * (len(own) != 1)}"
            raise Skip(f"{count}; from 2 to {MOST_GENOMES:,} can be compared", n_genomes=len(own))
        values = block.values[:, own]
        overlap = genome_overlap(values)
        genomes = pd.DataFrame({"genome": references.sample_ids[own]})
        genomes["n_genes"] = overlap.shared.diagonal()
        if overlap.is_split:
            genomes["group"] = np.where(overlap.in_smaller_group, "smaller", "larger")
        summary = {
            "n_genomes": len(own),
            "median_genes": genomes["n_genes"].median(),
            "two_groups": overlap.is_split,
            "overlap_within": overlap.within,
            "overlap_between": overlap.between,
        }
        compared = ComparedGenomes(species, block.genes, values, genomes, overlap)
        return SpeciesFit(summary | receive(compared))

    species = fit_each_species(references.sizes, compare, threads=1)["species"]
    require_any_fitted(species)
    return species
