"""One messy study, from its seed to a row of what the plugin claimed about it."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import qiime2
from qiime2.plugins.strain import actions

from q2_strain.simulate.studies import (
    DEEP_READS,
    PLANTED_GENES,
    Effects,
    MessyStudy,
    Nuisances,
    simulate_study,
)
from q2_strain.tests.artifacts import as_metadata, table_artifact, tree_artifact
from q2_strain.trees.newick import format_newick
from validation.scoreboard import oracle
from validation.scoreboard.genomes import SOURCES, genomes_of

KINDS = ("null", "genes", "lineage", "unnamed study", "repeats")


def draw(kind: str, seed: int) -> tuple[MessyStudy, dict]:
    """The study, and how it was drawn."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    source, messy, effects = SOURCES[seed % len(SOURCES)], Nuisances.draw(rng), Effects()
    # Effects shrink as studies grow, so that power is neither 0 nor 1.
    scale = 1 / np.sqrt(messy.n_samples * (1 - messy.shallow_share))
    if kind == "genes":
        effects = Effects(gene=min(5.0, rng.uniform(20, 45) * scale))
    elif kind == "lineage":
        size = min(4.0, rng.uniform(12, 40) * scale)
        effects = Effects(strong_lineage=size) if seed % 2 else Effects(weak_lineages=size / 2)
    elif kind == "unnamed study":
        n_studies = max(messy.n_studies, 2)
        messy = replace(messy, n_studies=n_studies, case_mix=1.5, geography=rng.uniform(1, 3))
    elif kind == "repeats":
        messy = replace(messy, visits=rng.uniform(1.5, min(8, messy.n_samples / 12)))
    study = simulate_study(rng, genomes_of(source, rng), messy, effects)
    how = {"kind": kind, "seed": seed, "source": source, "given_tree": bool(rng.random() < 0.5)}
    return study, how | asdict(messy) | asdict(effects)


def run_trial(kind: str, seed: int) -> dict:
    """The steps of `analyze`, with default settings, but for its report."""
    study, row = draw(kind, seed)
    has_group = row["n_studies"] > 1 and kind != "unnamed study"
    model = {"metadata": as_metadata(study.metadata), "outcome": "y", "covariates": ["age"]}
    model |= {"group": "study" if has_group else None, "allow_empty": True}
    table = table_artifact(study.table)
    (coverage,) = actions.call_coverage(table)
    row |= _coverage_claims(coverage.view(pd.DataFrame).set_index("sample_id"), study.truth)
    try:
        (effects,) = actions.gene_glm(table, coverage=coverage, **model)
        if row["given_tree"]:
            trees = tree_artifact(format_newick(study.tree))
        else:
            (trees,) = actions.gene_trees(table, coverage, allow_empty=True)
        (fit,) = actions.pglmm(trees, **model)
    except ValueError as error:
        return row | {"refused": str(error), "refused_repeats": "`independent`" in str(error)}
    row |= {"refused": "", "refused_repeats": False}
    row |= gene_claims(effects) | lineage_claims(fit.view(pd.DataFrame).iloc[0])
    if kind == "genes":
        row["oracle_found"] = oracle.share_of_genes_found(study, has_group)
    if kind == "lineage":
        row["oracle_clear"] = oracle.finds_lineage(study, has_group)
    return row


def _coverage_claims(calls: pd.DataFrame, truth: pd.DataFrame) -> dict:
    marks = calls.reindex(index=truth.index, columns=["well_covered", "mixed"]).eq(True)
    deep, mixed = truth["reads"] >= DEEP_READS, truth["is_mixed"]
    return {
        "deep_kept": marks["well_covered"][deep].mean(),
        "mixtures_marked": marks["mixed"][deep & mixed].mean(),
        "others_marked": marks["mixed"][marks["well_covered"] & ~mixed].mean(),
    }


def gene_claims(effects: qiime2.Artifact) -> dict:
    try:
        genes = effects.view(pd.DataFrame)
    except ValueError:  # the species was skipped
        genes = pd.DataFrame(columns=["gene", "call", "q_value", "explained_by"], dtype=object)
    planted, hit = genes["gene"].str.startswith("P"), genes["call"] != "none"
    stands = genes.get("explained_by", "") == ""
    return {
        "fitted": len(genes) > 0,
        "hits": hit.sum(),
        "false_hits": (hit & ~planted).sum(),
        "false_hits_standing": (hit & ~planted & stands).sum(),
        "false_gene_calls": ((genes["call"] == "gene") & ~planted).sum(),
        "found": (hit & planted).sum() / PLANTED_GENES,
        "found_standing": (hit & planted & stands).sum() / PLANTED_GENES,
    }


def lineage_claims(species: pd.Series) -> dict:
    clear = species.get("verdict") == "clear"
    return {
        "clear": clear,
        "clear_standing": clear and not species.get("explained_by"),
        # The column of lineages does account for a lineage effect, and its name hides what it is.
        "clear_or_renamed": clear and species.get("explained_by") in ("", "kind"),
        "score_test": species.get("p_value", 1) < 0.05,
    }
