"""anpan's Fig. 2C (the coverage filter) and Fig. 3 (the gene model), by the paper's simulation.

The paper does not say how a risk gene acts, so both readings are run: half of the strains carry
it, or all do and it acts where it is detected.
"""

from itertools import product

import numpy as np
import pandas as pd
from qiime2.plugins.strain.actions import call_coverage
from scipy import special, stats

from benchmarks.harness import record
from q2_strain.tests.artifacts import table_artifact
from q2_strain.tests.gene_trials import fit_genes

GENES, CAUSAL, PER_GROUP, RUNS = 1000, 5, 200, 100
# The median of the species in SparseDOSSA 2's stool preset, which the paper draws from.
LOG_ABUNDANCE_SD = 1.53
METHODS = {
    "published": ("kmeans", {"adjust_depth": False, "adjust_lineage": False}, "value"),
    "default": ("adaptive", {}, "lineage"),
}


def simulate(seed: int, reading: str, species_effect: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng, pool = np.random.default_rng([6, seed]), 4 * PER_GROUP
    species, poor = rng.normal(size=pool), rng.random(pool) < 0.25
    logs = LOG_ABUNDANCE_SD * species - 4 * poor
    logs = logs + stats.skewnorm.rvs(-1, size=(GENES, pool), random_state=rng)
    seen = rng.random(logs.shape) < special.expit(logs - np.median(logs))
    risk = rng.random((CAUSAL, pool)) < 0.5 if reading == "carried" else seen[:CAUSAL].copy()
    seen[:CAUSAL] &= risk
    log_odds = risk.sum(axis=0) + species_effect * species
    case = rng.random(pool) < special.expit(log_odds - log_odds.mean())
    kept = np.concatenate([np.flatnonzero(case == value)[:PER_GROUP] for value in (True, False)])
    ids = [f"s{sample}" for sample in kept]
    table = pd.DataFrame((np.exp(logs) * seen)[:, kept], [f"g{g}" for g in range(GENES)], ids)
    return table, pd.DataFrame({"status": case[kept] * 1, "poor": poor[kept] * 1}, ids)


def one_run(seed: int, reading: str, species_effect: float) -> pd.DataFrame:
    frame, people = simulate(seed, reading, species_effect)
    table, rows = table_artifact(frame), {}
    for name, (method, options, test) in METHODS.items():
        (coverage,) = call_coverage(table, method=method)
        calls = coverage.view(pd.DataFrame)
        covered = people.index.isin(calls["sample_id"][calls["well_covered"]])
        genes = fit_genes(table, people, coverage=coverage, **options)
        causal, hit = genes["gene"].str[1:].astype(int) < CAUSAL, genes[f"q_{test}"] < 0.05
        p = genes[f"p_{test}"].to_numpy()
        one_sided = np.sign(genes["estimate"].to_numpy()) * np.log(p)
        rows[name] = {
            "samples labelled right": (covered != people["poor"]).mean(),
            "poor samples kept": (covered & people["poor"]).mean(),
            "AUC": (p[causal][:, None] < p[~causal]).mean(),
            "AUC, knowing the sign": (one_sided[causal][:, None] < one_sided[~causal]).mean(),
            "PPV": causal[hit].mean(),
            "true positive rate": (hit & causal).sum() / CAUSAL,
            "false positive rate": hit[~causal].mean(),
        }
    return pd.DataFrame(rows)


def main() -> None:
    for reading, species_effect in product(("carried", "detected"), (0, 1)):
        runs = pd.concat(one_run(seed, reading, species_effect) for seed in range(RUNS))
        for (figure, method), mean in runs.groupby(level=0, sort=False).mean().stack().items():
            label = f"{reading}, species effect {species_effect}, {figure}: {method}"
            record(label, 100 * mean, "%")


if __name__ == "__main__":
    main()
