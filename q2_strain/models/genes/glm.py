"""The gene GLM and its lineage-adjusted test, over all species."""

from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.results import Result
from q2_strain.models.confounders import Confounders
from q2_strain.models.genes.confounders import explained_by, try_confounders
from q2_strain.models.genes.effects import PosedGenes, lineage_tests, plain_tests
from q2_strain.models.genes.source import GeneData, GeneQuestion, GeneSource
from q2_strain.models.genes.tables import (
    Patterns,
    find_patterns,
    gene_tables,
    metadata_table,
    pattern_block_sizes,
)
from q2_strain.models.species_loop import FITTED, SpeciesFit, fit_each_species
from q2_strain.stats.genes.components import Components
from q2_strain.stats.genes.glm import GeneTests
from q2_strain.stats.genes.kinship import FEWEST_MARKERS, gene_kinship
from q2_strain.stats.genes.mixed_model import NullModel
from q2_strain.stats.multiple_testing import benjamini_hochberg

FEWEST_SAMPLES_FOR_LINEAGE = 30


def gene_glm(
    source: GeneSource,
    question: GeneQuestion,
    *,
    adjust_lineage: bool,
    all_terms: bool,
    alpha: float,
    threads: int,
    settings: dict[str, Any],
) -> Result:
    if all_terms and (question.analysis.contrasts() or question.analysis.visits):
        raise ValueError(
            "With more than two levels, or an outcome that changes within subjects, no one "
            "regression holds every term. Turn `all_terms` off."
        )
    confounders = Confounders(question.analysis)

    def fit(species: str) -> SpeciesFit:
        data = question.pose(source.load(species, threads), threads)
        return fit_species(data, confounders, adjust_lineage, all_terms, alpha, threads)

    tables = fit_each_species(source.table.sizes, fit, threads)
    tables["metadata"] = metadata_table(question.analysis)
    run = {"action": "gene-glm", "settings": settings} | question.describe(source.table)
    return Result(call_across_species(tables, alpha), run)


def call_across_species(tables: dict[str, pd.DataFrame], alpha: float) -> dict[str, pd.DataFrame]:
    """Fill in what depends on every species: the q-values, the calls and their counts."""
    if "genes" not in tables:
        return tables
    genes, species = tables["genes"], tables["species"]
    genes["q_value"] = q_value = benjamini_hochberg(genes["p_value"])
    genes["q_lineage"] = q_lineage = benjamini_hochberg(genes["p_lineage"])
    hit = q_value < alpha
    # Whole columns of one shared string each, where np.select would make a string a gene.
    call = np.full(len(genes), "none", dtype=object)
    call[hit] = "lineage"
    call[hit & np.isnan(q_lineage)] = "unadjusted"
    call[q_lineage < alpha] = "gene"
    genes["call"] = call
    genes["explained_by"] = explained_by(genes, tables.get("confounders"), alpha)

    fitted = species["status"] == FITTED
    counted = {"n_hits": hit, "n_gene_calls": call == "gene", "n_lineage_calls": call == "lineage"}
    for name, rows in counted.items():
        counts = species["species"].map(genes["species"][rows].value_counts())
        species[name] = counts.fillna(0).where(fitted)
    return tables


def fit_species(
    data: GeneData,
    confounders: Confounders,
    adjust_lineage: bool,
    all_terms: bool,
    alpha: float,
    threads: int,
) -> SpeciesFit:
    patterns = find_patterns(data.carriage)
    tested = patterns if data.predictor is data.carriage else find_patterns(data.predictor)
    predictors = data.predictor[tested.first]
    carriers = predictors if predictors.dtype == bool else data.carriers[tested.first]
    posed = PosedGenes(data.analysis, data.design.x, predictors, carriers, tested is patterns)
    by_pattern, tests = plain_tests(posed, threads)
    plain = {name: values[tested.of_gene] for name, values in by_pattern.items()}
    p_value = plain["p_value"]

    p_lineage, block_size = np.full(len(p_value), np.nan), None
    nulls: list[NullModel] = []
    lineage: dict[str, Any] = {"lineage_test": False, "lineage_reason": "adjust_lineage is off"}
    if adjust_lineage:
        block_size = pattern_block_sizes(data, patterns, threads)
        kinship, lineage["lineage_reason"] = _kinship(data, patterns, block_size, threads)
        if kinship is not None:
            adjusted, nulls = lineage_tests(posed, kinship, threads)
            p_lineage = np.where(np.isnan(p_value), np.nan, adjusted[tested.of_gene])
            lineage["lineage_test"] = True
        if nulls:
            lineage["lineage_components"] = nulls[0].fixed_components
            lineage["lineage_variance"] = nulls[0].lineage_variance

    undecided = np.full(len(p_value), np.nan)
    columns = {name: plain.pop(name) for name in ("estimate", "std_error", "method", "p_value")}
    columns |= {"q_value": undecided, "q_species": benjamini_hochberg(p_value)}
    columns |= {"p_lineage": p_lineage, "q_lineage": undecided, "call": undecided, **plain}
    # Each test's best genes are drawn, however many hits the other has.
    rank = np.fmin(*(pd.Series(p).rank(method="first").to_numpy() for p in (p_value, p_lineage)))
    tables = gene_tables(data, columns, rank, patterns, block_size)
    p_values = {"p_value": p_value, "p_lineage": p_lineage}
    tables |= try_confounders(confounders, data, p_values, nulls, alpha)
    if all_terms and tests is not None:
        tables["terms"] = _terms_table(data, tests, tested)
    untested = {"n_genes_untested": int(np.isnan(p_value).sum())}
    return SpeciesFit(data.summary | untested | lineage, tables)


def _kinship(
    data: GeneData, patterns: Patterns, block_size: np.ndarray, threads: int
) -> tuple[Components | None, str]:
    """The kinship, or the reason that there is none."""
    if len(data.y) < FEWEST_SAMPLES_FOR_LINEAGE:
        return None, f"the mixed model needs {FEWEST_SAMPLES_FOR_LINEAGE} samples"
    content = data.carriage[patterns.first]
    kinship = gene_kinship(content, patterns.copies, block_size, data.genome_size, threads)
    clonal = f"clonal: fewer than {FEWEST_MARKERS} genes or elements vary"
    return kinship, "" if kinship else f"{clonal}, too few to tell lineages apart"


def _terms_table(data: GeneData, tests: GeneTests, tested: Patterns) -> pd.DataFrame:
    terms = np.array([*data.design.terms, "(gene)"], dtype=object)
    return pd.DataFrame(
        {
            "feature_id": np.repeat(data.feature_ids, len(terms)),
            "term": np.tile(terms, len(data.feature_ids)),
            "estimate": tests.estimate[tested.of_gene].ravel(),
            "std_error": tests.std_error[tested.of_gene].ravel(),
        }
    )
