"""The cohort report for 200 species, 1,000,000 tested genes and 1,262 samples.

One species is fitted and its results repeated under 200 names, as the report's cost does not
depend on whether they differ. Every species thus has a lineage effect and hundreds of hits.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import qiime2

from benchmarks.harness import record, timed
from q2_strain.data.results import Result, ResultFolder
from q2_strain.simulate.genes import draw_depths, draw_people, sequence, simulate_strains
from q2_strain.tests.artifacts import table_artifact
from q2_strain.tests.browser import open_report

N_SPECIES, N_SAMPLES, N_CARRIERS, N_GENES = 200, 1262, 400, 8000
SPECIES = "g__Exemplum.s__Exemplum_primum"


def one_species(strain) -> list[qiime2.Artifact]:
    rng = np.random.default_rng(0)
    strains = simulate_strains(rng, N_SAMPLES, N_GENES)
    people = draw_people(rng, 2.5 * (strains.clade < 2) + 2.5 * strains.carriage[-1])
    depths = draw_depths(rng, N_SAMPLES, 0.15) * (np.arange(N_SAMPLES) < N_CARRIERS)
    genes = [f"UniRef90_A0A{gene:07}|{SPECIES}" for gene in rng.choice(10**7, N_GENES, False)]
    values = pd.DataFrame(sequence(rng, strains.carriage, depths), genes, people.index)
    table = table_artifact(values)
    model = {"metadata": qiime2.Metadata(people), "outcome": "status", "covariates": ["age", "sex"]}
    (coverage,) = strain.call_coverage(table)
    (effects,) = strain.gene_glm(table, coverage=coverage, **model)
    (fit,) = strain.pglmm(strain.gene_trees(table, coverage=coverage).trees, **model)
    return [coverage, effects, fit]


def repeated(artifact: qiime2.Artifact) -> qiime2.Artifact:
    def renamed(table: pd.DataFrame, number: int) -> pd.DataFrame:
        return table.assign(
            **{name: table[name] + f"_{number}" for name in table.filter(["species", "feature_id"])}
        )

    result = artifact.view(ResultFolder).load()
    tables = {
        name: pd.concat([renamed(table, n) for n in range(N_SPECIES)], ignore_index=True)
        for name, table in result.tables.items()
        if "species" in table
    }
    return qiime2.Artifact.import_data(artifact.type, Result(result.tables | tables, result.run))


def main() -> None:
    from qiime2.plugins.strain import actions as strain

    results = [repeated(artifact) for artifact in one_species(strain)]
    record("Gene rows", len(results[1].view(ResultFolder).table("genes", ["call"])))
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "report.qzv")
        seconds, report = timed(lambda: strain.plot_cohort(*results).visualization)
        seconds += timed(lambda: report.save(saved))[0]
        record("Cohort report, written and saved", seconds, "s", at_most=30)
        record("Cohort report, file", saved.stat().st_size / 1e6, "MB", at_most=100)
    with open_report(report) as opened:
        ready = opened.page.evaluate("performance.getEntriesByType('navigation')[0].domInteractive")
        record("Cohort report, opened with its answers and tables", ready / 1000, "s", at_most=2)
        record("Cohort report, opened with every figure", opened.seconds_to_open, "s", at_most=2)
        start = time.perf_counter()
        opened.open_section(f"{SPECIES}_0")
        record("A species' gene page, opened", time.perf_counter() - start, "s", at_most=2)


if __name__ == "__main__":
    main()
