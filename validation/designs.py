"""The designs' tests in more runs than the scoreboard can give any one of them."""

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.discrete.conditional_models import ConditionalLogit

from benchmarks.harness import record
from q2_strain.models.pglmm.posing import pose
from q2_strain.models.species_loop import Skip
from q2_strain.simulate.studies import (
    FLARES,
    PAIRED,
    Effects,
    Nuisances,
    simulate_study,
    simulated_genomes,
)
from q2_strain.stats.pglmm.problem import Priors
from q2_strain.stats.pglmm.score_test import score_test
from q2_strain.study.analysis import build_analysis
from q2_strain.study.outcomes.reading import Coding
from q2_strain.tests.artifacts import presence_artifact
from q2_strain.tests.gene_trials import fit_genes
from q2_strain.tests.lineages import correlation_of, ordinal_ranks

FIRST_SEED = 20_000
NULL_RUNS, PAIRED_RUNS = 600, 200
DESIGNS = {
    "paired": {"visits": 2, "course": PAIRED},
    "flares": {"visits": 4, "course": FLARES},
    "marker over time": {"visits": 4, "course": FLARES, "is_binary": False},
    "stages": {"n_levels": 3, "case_share": 0.6},
}


def lineage_nulls() -> None:
    genomes = simulated_genomes(np.random.default_rng(FIRST_SEED), n_genes=10)
    for name, design in DESIGNS.items():
        p_values = []
        for seed in range(NULL_RUNS):
            rng = np.random.default_rng(FIRST_SEED + seed)
            n = round(np.exp(rng.uniform(np.log(10), np.log(100)))) * design.get("visits", 3)
            messy = Nuisances(n, replaced_share=rng.random(), **design)
            study = simulate_study(rng, genomes, messy, Effects())
            coding = Coding(levels=["0", "1", "2"], ordered=True) if name == "stages" else Coding()
            subject, tree = "code" if "visits" in design else None, study.tree.backbone_rooted()
            try:
                analysis = build_analysis(study.metadata, "y", coding, ["age"], subject=subject)
                posed = pose(analysis.subset(tree.names), correlation_of(tree), Priors())
            except (Skip, ValueError):  # a few of the smallest studies cannot be fitted
                continue
            p_values.append(score_test(posed.problem, posed.correlation, rng))
        rate = 100 * np.mean(np.array(p_values) < 0.05)
        record(f"PGLMM, {name}: nulls rejected, of {len(p_values)}", rate, "%", at_most=6.5)


def beside_conditional_logit() -> None:
    rows = []
    for seed in range(PAIRED_RUNS):
        rng = np.random.default_rng(FIRST_SEED + seed)
        pairs = int(rng.integers(30, 300))
        x, person = rng.normal(size=2 * pairs), np.arange(2 * pairs) // 2
        kept = np.repeat(rng.random(pairs) < rng.uniform(0, 0.6), 2)
        genes = rng.random((3, 2 * pairs)) < 0.4
        genes = np.where(kept, genes[:, ::2].repeat(2, axis=1), genes)
        log_odds = rng.uniform(6, 12) / np.sqrt(pairs) * genes[0] + 0.5 * x
        first = rng.logistic(size=pairs) < log_odds[::2] - log_odds[1::2]
        y = 1 * np.column_stack([first, ~first]).ravel()
        people = pd.DataFrame({"y": y, "x": x, "person": person}).rename("S{:03}".format)
        table = presence_artifact(np.vstack([genes, np.ones(2 * pairs)]), people.index)
        ours = fit_genes(table, people, "y", covariates=["x"], subject="person").iloc[0]
        full, null = (
            ConditionalLogit(y, own, groups=person).fit(disp=0)
            for own in (np.column_stack([genes[0], x]), x[:, None])
        )
        theirs = stats.chi2.sf(2 * (full.llf - null.llf), 1)
        rows.append((ours["p_value"] < 0.01, theirs < 0.01, ours["estimate"] / full.params[0]))
    ours, theirs, ratio = np.transpose(rows)
    record("paired: power at p < 0.01", 100 * ours.mean(), "%")
    record(
        "… share of clogit's likelihood ratio", 100 * ours.sum() / theirs.sum(), "%", at_least=90
    )
    record("… estimates within 10% of clogit's", 100 * np.mean(np.abs(ratio - 1) < 0.1), "%")


def ordinal_calibration() -> None:
    ranks = [ordinal_ranks(50, np.random.default_rng(FIRST_SEED + seed)) for seed in range(300)]
    worst = stats.kstest(ranks, "uniform").pvalue.min()
    record("ordinal PGLMM: the least p of four rank tests", worst, at_least=0.0125)


if __name__ == "__main__":
    for part in (lineage_nulls, beside_conditional_logit, ordinal_calibration):
        part()
