"""The gene GLM and its lineage-adjusted test, over all species."""

from typing import Any

import numpy as np
import pandas as pd

from q2_strain.data.results import Result
from q2_strain.models.confounders import Confounders
from q2_strain.models.genes.confounders import explained_by, try_confounders
from q2_strain.models.genes.source import GeneData, GeneSource
from q2_strain.models.genes.tables import (
    Patterns,
    find_patterns,
    gene_tables,
    metadata_table,
    pattern_block_sizes,
)
from q2_strain.models.species_loop import FITTED, SpeciesFit, fit_each_species
from q2_strain.stats.genes import mixed_model
from q2_strain.stats.genes.glm import METHODS, GeneTests, fit_linear_genes, fit_logistic_genes
from q2_strain.stats.genes.kinship import FEWEST_MARKERS, gene_kinship
from q2_strain.stats.multiple_testing import benjamini_hochberg
from q2_strain.stats.patterns import count_carriers

SMALLEST_WALD_CELL = 5
FEWEST_SAMPLES_FOR_LINEAGE = 30


def gene_glm(
    source: GeneSource,
    *,
    adjust_lineage: bool,
    all_terms: bool,
    alpha: float,
    threads: int,
    settings: dict[str, Any],
) -> Result:
    confounders = Confounders(source.analysis)

    def fit(species: str) -> SpeciesFit:
        data = source.load(species, threads)
        return fit_species(data, confounders, adjust_lineage, all_terms, alpha, threads)

    tables = fit_each_species(source.table.sizes, fit, threads)
    tables["metadata"] = metadata_table(source.analysis)
    run = {"action": "gene-glm", "settings": settings} | source.describe()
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
    tests = _plain_tests(data, tested, predictors, threads)
    p_value = tests.p_value[tested.of_gene]

    p_lineage, block_size, null = np.full(len(p_value), np.nan), None, None
    lineage: dict[str, Any] = {"lineage_test": False, "lineage_reason": "adjust_lineage is off"}
    if adjust_lineage:
        block_size = pattern_block_sizes(data, patterns, threads)
        null, lineage = _lineage_null(data, patterns, block_size, threads)
        if null is not None:
            p_lineage = mixed_model.score_genes(null, predictors, threads)[tested.of_gene]
            p_lineage[np.isnan(p_value)] = np.nan

    undecided = np.full(len(p_value), np.nan)
    columns = {
        "estimate": tests.estimate[tested.of_gene, -1],
        "std_error": tests.std_error[tested.of_gene, -1],
        "method": METHODS[tests.method[tested.of_gene]],
        "p_value": p_value,
        "q_value": undecided,
        "q_species": benjamini_hochberg(p_value),
        "p_lineage": p_lineage,
        "q_lineage": undecided,
        "call": undecided,
    }
    # Each test's best genes are drawn, however many hits the other has.
    rank = np.fmin(*(pd.Series(p).rank(method="first").to_numpy() for p in (p_value, p_lineage)))
    tables = gene_tables(data, columns, rank, patterns, block_size)
    p_values = {"p_value": p_value, "p_lineage": p_lineage}
    tables |= try_confounders(confounders, data, p_values, null, alpha)
    if all_terms:
        tables["terms"] = _terms_table(data, tests, tested)
    untested = {"n_genes_untested": int(np.isnan(p_value).sum())}
    return SpeciesFit(data.summary | untested | lineage, tables)


def _plain_tests(
    data: GeneData, tested: Patterns, predictors: np.ndarray, threads: int
) -> GeneTests:
    x, y = data.design.x, data.y
    if not data.analysis.is_binary:
        return fit_linear_genes(x, y, predictors, threads)
    carriers = predictors if predictors.dtype == bool else data.carriers[tested.first]
    present = np.array([count_carriers(carriers, y == value) for value in (0, 1)])
    absent = np.array([[(y == 0).sum()], [y.sum()]]) - present
    # An abundance still varies among carriers, so a gene that none lacks is not sparse.
    cells = np.vstack([present, absent]) if data.predictor is data.carriage else present
    return fit_logistic_genes(x, y, predictors, cells.min(axis=0) < SMALLEST_WALD_CELL, threads)


def _lineage_null(
    data: GeneData, patterns: Patterns, block_size: np.ndarray, threads: int
) -> tuple[mixed_model.NullModel | None, dict[str, Any]]:
    def untested(reason: str) -> tuple[None, dict[str, Any]]:
        return None, {"lineage_test": False, "lineage_reason": reason}

    if len(data.y) < FEWEST_SAMPLES_FOR_LINEAGE:
        return untested(f"the mixed model needs {FEWEST_SAMPLES_FOR_LINEAGE} samples")
    content = data.carriage[patterns.first]
    kinship = gene_kinship(content, patterns.copies, block_size, data.genome_size, threads)
    if kinship is None:
        return untested(
            f"clonal: fewer than {FEWEST_MARKERS} genes or elements vary, "
            "too few to tell lineages apart"
        )
    null = mixed_model.fit_null(data.design.x, data.y, kinship, binary=data.analysis.is_binary)
    return null, {
        "lineage_test": True,
        "lineage_reason": "",
        "lineage_components": null.fixed_components,
        "lineage_variance": null.lineage_variance,
    }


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
