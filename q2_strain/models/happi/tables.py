"""One species' rows of happi's result tables."""

import numpy as np
import pandas as pd

from q2_strain.models.happi.genomes import Genomes
from q2_strain.models.happi.patterns import (
    GENES_AT_A_TIME,
    SEEN_IN_ALL,
    SEEN_IN_NONE,
    PatternTests,
)
from q2_strain.models.happi.stored_fits import QUALITY, TERM, pack
from q2_strain.runtime.positions import chunks
from q2_strain.stats.happi.probabilities import presence_probability
from q2_strain.study.design import Design


def effect_columns(tests: PatternTests, design: Design, variable: str) -> pd.DataFrame:
    """The variable's estimate: if it has several levels, the one furthest from the reference."""
    tested = tests.estimates.shape[1]
    terms = np.array(design.terms[-tested:], dtype=object)
    own = design.sources.count(variable)
    # By the estimate and not its z-score, which shrinks as a level approaches separation.
    chosen = np.nan_to_num(np.abs(tests.estimates[:, :own]), nan=np.inf).argmax(axis=1)
    rows = np.arange(len(chosen))
    return pd.DataFrame(
        {
            "term": terms[chosen],
            "estimate": tests.estimates[rows, chosen],
            "std_error": tests.std_errors[rows, chosen],
        }
    )


def each_term_columns(tests: PatternTests, design: Design) -> pd.DataFrame:
    columns = {}
    for j, term in enumerate(design.terms[-tests.estimates.shape[1] :]):
        columns[f"estimate_{term}"] = tests.estimates[:, j]
        columns[f"std_error_{term}"] = tests.std_errors[:, j]
    return pd.DataFrame(columns)


def prevalence_columns(tests: PatternTests, design: Design, groups: pd.Series) -> pd.DataFrame:
    """The mean probability of presence over each group's genomes."""
    members = pd.get_dummies(groups, dtype=float)
    shares, coefficients = (members / members.sum()).to_numpy(), tests.fits.coefficients
    means = [
        presence_probability(coefficients[rows], design.x) @ shares
        for rows in chunks(len(coefficients), GENES_AT_A_TIME)
    ]
    prevalence = pd.DataFrame(np.vstack(means), columns=members.columns)
    prevalence[~tests.has_p_value] = np.nan
    return prevalence.add_prefix("prevalence_")


def observed_columns(patterns: np.ndarray, groups: pd.Series) -> pd.DataFrame:
    columns = {"n_seen": patterns.sum(axis=1)}
    for level in sorted(set(groups)):
        columns[f"seen_{level}"] = patterns[:, (groups == level).to_numpy()].mean(axis=1)
    return pd.DataFrame(columns)


def with_constant_patterns(
    rows: pd.DataFrame, patterns: np.ndarray, varying: np.ndarray
) -> pd.DataFrame:
    """Spread the rows of the `varying` patterns over all, and say why the others have none."""
    spread = rows.set_axis(varying).reindex(range(len(patterns)))
    constant = np.where(patterns[:, 0], SEEN_IN_ALL, SEEN_IN_NONE)
    spread["status"] = spread["status"].where(spread["status"].notna(), constant)
    return spread


def model_tables(
    tests: PatternTests, design: Design, patterns: np.ndarray, varying: np.ndarray
) -> dict[str, pd.DataFrame]:
    """What `stored_fits` needs to rebuild each pattern's fit."""
    fits, usable = tests.fits, np.where(tests.has_p_value, 1, np.nan)[:, None]
    weights = fits.detection_weights.tocoo()
    terms = {
        "pattern": np.repeat(varying, len(design.terms)),
        "term": np.tile(np.array(design.terms, dtype=object), len(varying)),
        "estimate": (fits.coefficients * usable).ravel(),
        "std_error": (fits.std_errors * usable).ravel(),
    }
    detection = {"pattern": varying[weights.row], "basis_function": weights.col}
    return {
        "patterns": pd.DataFrame({"pattern": range(len(patterns)), "seen": pack(patterns)}),
        "terms": pd.DataFrame(terms),
        "detection": pd.DataFrame(detection | {"weight": weights.data}),
    }


def genome_table(genomes: Genomes, design: Design, gene_counts: np.ndarray) -> pd.DataFrame:
    columns = {"group": genomes.groups, "n_genes": gene_counts, "epsilon": genomes.epsilon}
    columns |= {QUALITY + name: values for name, values in genomes.quality.items()}
    columns |= {TERM + term: x for term, x in zip(design.terms, design.x.T, strict=True)}
    return pd.DataFrame(columns).rename_axis("genome_id").reset_index()
