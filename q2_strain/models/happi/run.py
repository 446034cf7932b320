"""happi over every species of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.results import Result
from q2_strain.models.happi import species as checks
from q2_strain.models.happi import tables
from q2_strain.models.happi.genomes import Genomes
from q2_strain.models.happi.pangenome import collapse
from q2_strain.models.happi.patterns import Hypothesis, Method, PatternTests, assess_patterns
from q2_strain.models.repeats import Repeats
from q2_strain.models.species_loop import (
    Skip,
    SpeciesFit,
    fit_each_species,
    if_skipped,
    require_any_fitted,
)
from q2_strain.runtime.seeds import named_stream
from q2_strain.stats.genes.trees import gene_distances
from q2_strain.stats.happi.naive import fisher_test, glm_tests
from q2_strain.stats.multiple_testing import benjamini_hochberg
from q2_strain.stats.patterns import distinct_rows
from q2_strain.study.columns import is_numeric
from q2_strain.study.design import Design
from q2_strain.tables.block import Block
from q2_strain.tables.features import SOLE_SPECIES
from q2_strain.tables.table import Table

MOST_SENSITIVITY_VALUES = 10
SUSPICIOUS_EPSILON = 0.2
FIRST_COLUMNS = [
    *("feature_id", "species", "gene", "name", "term", "reference", "estimate", "std_error"),
    *("statistic", "df", "p_value", "q_value", "q_species", "penalized_loglik"),
    *("p_rao", "q_rao", "p_lrt", "q_lrt", "p_fisher", "q_fisher", "status"),
]
LEFT_OUT = {
    "n_alone": ("genomes", "alone in their species at their level of a tested column"),
    "n_unannotated": ("genes", "no annotation to collapse by"),
}


@dataclass(frozen=True)
class Job:
    table: Table
    genomes: Genomes
    functions: np.ndarray | None  # each row's annotation, to collapse by
    method: Method
    sensitivity: Sequence[float]  # further values of ε
    random_seed: int
    repeats: Repeats


def suspected_repeats(genomes: Genomes, independent: bool) -> Repeats:
    if independent or genomes.subject is not None:
        return Repeats([])
    y = genomes.variable
    if is_discrete := not is_numeric(y) or y.nunique() == 2:
        y = pd.Series(pd.factorize(y)[0], y.index, dtype=float)
    return Repeats.among(genomes.unused, y, is_discrete)


def happi(job: Job, alpha: float, threads: int, run: dict[str, Any]) -> Result:
    """`run` is what the result records of the inputs: `settings` and `dropped` at least."""
    if len(job.sensitivity) > MOST_SENSITIVITY_VALUES:
        raise ValueError(f"epsilon_sensitivity takes at most {MOST_SENSITIVITY_VALUES} values.")
    if job.genomes.subject is not None and job.method.test != "asymptotic":
        raise ValueError(
            "Resampling takes genomes to be independent. With `subject`, use the asymptotic `test`."
        )
    found = fit_each_species(job.table.sizes, lambda s: fit_species(job, s, threads), threads)
    species = found["species"]
    require_any_fitted(species)

    genes = found["genes"]
    for test in ("value", "rao", "lrt", "fisher"):
        genes[f"q_{test}"] = benjamini_hochberg(genes[f"p_{test}"])
    genes["q_species"] = genes.groupby("species")["p_value"].transform(benjamini_hochberg)
    found["genes"] = genes[list(dict.fromkeys([*FIRST_COLUMNS, *genes]))]
    species["n_hits"] = species["species"].map(
        (genes["q_value"] < alpha).groupby(genes["species"]).sum()
    )
    if job.sensitivity:
        rows = found["sensitivity"]
        rows["q_value"] = rows.groupby("epsilon")["p_value"].transform(benjamini_hochberg)

    dropped = [*run["dropped"], *job.table.dropped_rows()]
    for column, (what, reason) in LEFT_OUT.items():
        if count := int(species[column].sum()):
            dropped.append({"what": what, "count": count, "reason": reason})
    if homeless := len(job.genomes) - found["genomes"]["genome_id"].nunique():
        dropped.append({"what": "genomes", "count": homeless, "reason": "in no fitted species"})
    model = {
        "reference": job.genomes.reference,
        "tested": list(job.genomes.tested),
        "covariates": list(job.genomes.covariates),
        "quality": list(job.genomes.quality),
        "lower_is_better": list(job.genomes.lower_is_better),
        "spline_df": job.method.spline_df,
    }
    told = {"model": model, "dropped": dropped, "warnings": _warnings(job, genes, alpha)}
    return Result(found, {"action": "happi", **run, **told})


def _warnings(job: Job, genes: pd.DataFrame, alpha: float) -> list[str]:
    method, warnings = job.method, []
    if method.spline_df is None and method.test != "bootstrap":
        warnings.append(
            "Isotonic detection biases estimates against the better genomes, and where the "
            "variable follows quality its p-values are too small. Use the bootstrap test, or "
            "spline detection."
        )
    at_floor = genes["p_value"] * (1 + method.resamples) < 1.5
    if method.test != "asymptotic" and (genes.loc[at_floor, "q_value"] >= alpha).any():
        warnings.append(
            f"With {method.resamples:,} resamples, even the smallest possible p-value is no hit "
            f"among {genes['p_value'].count():,} tests. Raise resamples."
        )
    if (mean := job.genomes.epsilon.mean()) > SUSPICIOUS_EPSILON:
        warnings.append(
            f"ε averages {mean:.0%}, so that share of absent genes is taken to be seen. If it was "
            "given in percent, set epsilon_percent."
        )
    return warnings


def fit_species(job: Job, species: str, threads: int) -> SpeciesFit:
    spline_df = job.method.spline_df
    block = job.table.block(species, threads)
    gene_counts = block.genes_per_sample
    carriers = job.genomes
    # In a table of one species, a genome without any of its genes is still one of its genomes.
    if species != SOLE_SPECIES:
        carriers = carriers.take(gene_counts[carriers.positions] > 0)
    genomes = checks.without_lone_levels(carriers)
    summary: dict[str, Any] = {"n_genomes": len(genomes), "n_alone": len(carriers) - len(genomes)}
    summary["n_unannotated"] = 0
    if job.functions is not None:
        block, summary["n_unannotated"] = collapse(block, job.functions)
    summary["n_genes"] = len(block.genes)
    gene_counts = gene_counts[genomes.positions]
    with if_skipped(summary):
        checks.refuse_past_limits(genomes, len(block.genes), spline_df)
        design = checks.checked_design(genomes, spline_df)
        trends = checks.quality_trends(genomes, gene_counts)
        found = _test_genes(job, block, genomes, design, threads)
    found["genomes"] = tables.genome_table(genomes, design, gene_counts)
    summary |= {
        "n_patterns": len(found["patterns"]),
        "n_tested": int(found["genes"]["p_value"].notna().sum()),
        "note": design.note,
    }
    return SpeciesFit(summary | {f"trend_{name}": rho for name, rho in trends.items()}, found)


def _test_genes(
    job: Job, block: Block, genomes: Genomes, design: Design, threads: int
) -> dict[str, pd.DataFrame]:
    patterns = block.presence(genomes.positions.to_numpy())
    if not (patterns.any(axis=1) & ~patterns.all(axis=1)).any():
        raise Skip("no gene is seen in some genomes and not in others")
    job.repeats.refuse_if_alike(genomes.positions.index, partial(gene_distances, patterns))
    first, pattern_of = distinct_rows(patterns)
    patterns = patterns[first]
    varying = np.flatnonzero(patterns.any(axis=1) & ~patterns.all(axis=1))
    seen, groups, variable = patterns[varying], genomes.groups, genomes.variable

    tested = sum(source in genomes.tested for source in design.sources[1:])
    hypothesis = Hypothesis(design.x, tested, genomes.rising_quality, genomes.visits)
    seed = int(named_stream(job.random_seed, block.species).integers(2**63))

    def assess(epsilon: np.ndarray | float) -> tuple[PatternTests, pd.DataFrame]:
        tests = assess_patterns(seen, hypothesis, epsilon, job.method, seed, threads)
        return tests, tables.effect_columns(tests, design, variable.name).join(tests.table)

    def by_gene(rows: pd.DataFrame) -> pd.DataFrame:
        spread = tables.with_constant_patterns(rows, patterns, varying)
        labelled = spread.iloc[pattern_of].reset_index(drop=True)
        labelled.insert(0, "feature_id", block.feature_ids)
        return labelled

    tests, rows = assess(genomes.epsilon.to_numpy())
    naive = glm_tests(design.x, tested, seen, threads)
    is_two_by_two = len(design.terms) == 2 and variable.nunique() == 2
    in_group = (groups == groups.iloc[0]).to_numpy()
    rows = rows.assign(
        p_rao=naive.p_rao,
        p_lrt=naive.p_lrt,
        p_fisher=fisher_test(in_group, seen) if is_two_by_two else np.nan,
    ).join(tables.prevalence_columns(tests, design, groups))
    if len(job.genomes.tested.columns) > 1 or _has_many_levels(job.genomes):
        rows = rows.join(tables.each_term_columns(tests, design))
    observed = tables.observed_columns(patterns, groups).iloc[pattern_of].reset_index(drop=True)
    genes = by_gene(rows).join(observed)
    genes = genes.assign(
        gene=block.genes,
        name=block.names,
        reference=_reference(genomes),
        df=tested,
        pattern=pattern_of,
    )

    found = {"genes": genes} | tables.model_tables(tests, design, patterns, varying)
    if job.sensitivity:
        parts = [by_gene(assess(value)[1]).assign(epsilon=value) for value in job.sensitivity]
        columns = ["feature_id", "epsilon", "term", "estimate", "std_error", "statistic", "p_value"]
        found["sensitivity"] = pd.concat(parts, ignore_index=True)[[*columns, "status"]]
    return found


def _has_many_levels(genomes: Genomes) -> bool:
    return genomes.reference is not None and genomes.variable.nunique() > 2


def _reference(genomes: Genomes) -> str:
    """The level that estimates are against: the first by name, if the species lacks the chosen."""
    if genomes.reference is None:
        return ""
    levels = set(genomes.variable)
    return genomes.reference if genomes.reference in levels else min(levels)
