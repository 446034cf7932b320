"""Which gene hits a column that the user did not name would remove.

confounders.tsv: species feature_id column p_value p_lineage. It has the p-values with that column
adjusted for, of the genes that might be hits, in the species where it goes with such genes.
"""

import numpy as np
import pandas as pd

from q2_strain.models.class_sizes import has_both_classes
from q2_strain.models.confounders import Confounders, linear_fit
from q2_strain.models.genes.source import GeneData
from q2_strain.stats.confounding import adjusted_p_values, confounds
from q2_strain.stats.genes.mixed_model import NullModel, score_genes
from q2_strain.stats.multiple_testing import benjamini_hochberg


def try_confounders(
    confounders: Confounders,
    data: GeneData,
    p_values: dict[str, np.ndarray],
    lineage: list[NullModel],
    alpha: float,
) -> dict[str, pd.DataFrame]:
    """One species' rows of confounders.tsv, if it has any."""
    rows = np.flatnonzero(np.fmin(*p_values.values()) < alpha)
    if not len(rows):
        return {}
    found = []
    for analysis in filter(has_both_classes, data.analysis.parts()):
        own = data.analysis.y.index.get_indexer(analysis.y.index)
        plain, whiten = linear_fit(analysis, data.design.x[own])
        if plain is None or not (suspects := confounders.suspects(analysis, plain, whiten)):
            continue
        genes = data.predictor[np.ix_(rows, own)].astype(float)
        genes = (genes - genes.mean(axis=1, keepdims=True)) @ whiten.T
        # Only where one mixed model was fitted to these very rows can a term be added to it.
        mixed = lineage[0] if len(lineage) == 1 and analysis.visits is None else plain
        mixed = mixed if len(mixed.residual) == len(plain.residual) else plain
        for name, suspect in suspects.items():
            if confounds(suspect, plain, genes):
                adjusted = {"feature_id": data.feature_ids[rows], "column": name}
                for test, null in (("p_value", plain), ("p_lineage", mixed)):
                    p = p_values[test][rows]
                    after = adjusted_p_values(null, suspect.in_rows, genes, p)
                    adjusted[test] = np.where(p < alpha, after, p)
                found.append(pd.DataFrame(adjusted))
    if not found:
        return {}
    return {"confounders": pd.concat(found).groupby(["feature_id", "column"], as_index=False).max()}


def explain_joint_hits(confounders: Confounders, data: GeneData, is_hit: np.ndarray) -> np.ndarray:
    """`explained_by` for a model with no p-values: the column that takes most of a hit's evidence
    in a test of that gene alone, and leaves too little to pass among all the genes.
    """
    names, rows = np.full(len(is_hit), "", dtype=object), np.flatnonzero(is_hit)
    if not len(rows):
        return names
    plain, whiten = linear_fit(data.analysis, data.design.x)
    if plain is None:
        return names
    genes = data.predictor[rows].astype(float)
    before = score_genes(plain, genes)
    weakest = np.maximum(np.sqrt(before), 0.05 / len(is_hit))
    for name, suspect in confounders.suspects(data.analysis, plain, whiten).items():
        if confounds(suspect, plain, genes):
            after = adjusted_p_values(plain, suspect.in_rows, genes, before)
            names[rows[after > weakest]] = name
            weakest = np.maximum(weakest, after)
    return names


def explained_by(genes: pd.DataFrame, tried: pd.DataFrame | None, alpha: float) -> np.ndarray:
    """For each called gene, a column with which it would not pass the test that called it.

    Of several, it is the one that removes most calls.
    """
    names = np.full(len(genes), "", dtype=object)
    called = genes["call"].to_numpy() != "none"
    if tried is None or not called.any():
        return names
    # Only a gene under alpha can pass, so the others are just counted.
    near = np.flatnonzero(np.fmin(genes["p_value"], genes["p_lineage"]) < alpha)
    ids = pd.Index(genes["feature_id"].to_numpy()[near])
    is_gene_call = genes["call"].to_numpy()[near] == "gene"
    removed = {}
    for name, rows in tried.groupby("column"):
        fails = {}
        for test in ("p_value", "p_lineage"):
            p = genes[test].to_numpy()[near]
            p[ids.get_indexer(rows["feature_id"])] = rows[test]
            fails[test] = benjamini_hochberg(p, int(genes[test].count())) >= alpha
        lost = np.where(is_gene_call, fails["p_lineage"], fails["p_value"])
        removed[name] = near[lost & called[near]]
    for name in sorted(removed, key=lambda name: len(removed[name])):
        names[removed[name]] = name
    return names
