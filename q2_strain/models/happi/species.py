"""Which genomes speak for a species, and whether they are enough."""

import numpy as np
from scipy import stats

from q2_strain.models.happi.genomes import Genomes, is_alone
from q2_strain.models.species_loop import Skip
from q2_strain.study.design import Design
from q2_strain.wording import some

MOST_GENOMES = 20_000
# An isotonic basis has a row for each distinct quality, and a column for each genome.
MOST_ISOTONIC_CELLS = 2_000**2
MOST_CELLS = 10**9
FALLING_CORRELATION, FALLING_P_VALUE = -0.5, 0.001


def refuse_past_limits(genomes: Genomes, genes: int, spline_df: int | None) -> None:
    n = len(genomes)
    if n > MOST_GENOMES or n * genes > MOST_CELLS:
        raise Skip(
            f"It has {genes:,} genes in {n:,} genomes. The limits are {MOST_GENOMES:,} "
            f"genomes and {MOST_CELLS:,} cells: dereplicate the genomes, or filter the genes."
        )
    if spline_df is None and n * genomes.quality.nunique().sum() > MOST_ISOTONIC_CELLS:
        raise Skip(
            f"Isotonic detection is limited to {MOST_ISOTONIC_CELLS:,} genomes × distinct quality "
            "values. Round the quality, or use spline detection."
        )


def without_lone_levels(genomes: Genomes) -> Genomes:
    """Leave out any genome that is the species' only one at its level of a tested column."""
    while (alone := np.any([is_alone(c) for _, c in genomes.tested.items()], axis=0)).any():
        genomes = genomes.take(~alone)
    return genomes


def checked_design(genomes: Genomes, spline_df: int | None) -> Design:
    if genomes.variable.nunique() < 2:
        raise Skip(
            f"{genomes.variable.name!r} does not vary, once levels with one genome are left out"
        )
    varying = int((genomes.quality.nunique() > 1).sum())
    if not varying:
        raise Skip(f"the quality column {some(genomes.quality)} is constant")
    design = genomes.design()
    parameters = len(design.terms) + 1 + varying * (spline_df or 1)
    if len(genomes) <= parameters:
        raise Skip(f"{len(genomes)} genomes are too few for a model with {parameters} parameters")
    adjusters = genomes.covariates.columns
    aliased = [
        term
        for term, why in design.dropped.items()
        if why == "aliased" and not any(term == c or term.startswith(f"{c}[") for c in adjusters)
    ]
    if aliased:
        raise Skip(f"the tested term {some(aliased)} is aliased with the other columns")
    return design


def quality_trends(genomes: Genomes, gene_counts: np.ndarray) -> dict[str, float]:
    """Spearman's correlation of gene counts with each quality column, better being higher."""
    trends = {}
    for name, quality in zip(genomes.quality, genomes.rising_quality.T, strict=True):
        if np.ptp(quality) == 0 or np.ptp(gene_counts) == 0:
            continue
        trends[name], p_value = stats.spearmanr(quality, gene_counts)
        if trends[name] < FALLING_CORRELATION and p_value < FALLING_P_VALUE:
            is_reversed = name in genomes.lower_is_better
            raise Skip(
                f"gene counts fall as the quality column {name!r} gets better (Spearman "
                f"{trends[name]:.2f}, p = {p_value:.1g}). If {'higher' if is_reversed else 'lower'}"
                f" is better, {'take it out of' if is_reversed else 'name it in'} "
                "quality_reversed; otherwise choose another column."
            )
    return trends
