"""gene-glm on each study design beside the plain binary one, and beside lme4 gene by gene."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import has_peer, record, run_r, timed
from q2_strain.simulate.genes import draw_depths, draw_people, sequence, simulate_strains
from q2_strain.simulate.lineages import random_tree
from q2_strain.tests.artifacts import table_artifact
from q2_strain.tests.gene_trials import fit_genes
from q2_strain.tests.lineage_fits import fit_trees

SAMPLES, GENES, GENES_FOR_LME4 = 1262, 10_000, 20
LEVELS = {"levels": ["0", "1", "2"]}
DESIGNS = {
    "paired visits": ("visit", {"subject": "pair"}),
    "flares": ("flare", {"subject": "person"}),
    "marker over time": ("marker", {"subject": "person"}),
    "one outcome a subject": ("steady", {"subject": "person"}),
    "three classes": ("stage", LEVELS),
    "three stages": ("stage", LEVELS | {"ordered": True}),
}
LME4 = """
library(lme4); rows <- read.delim(args[1])
report("seconds", system.time(for (gene in grep("^g[0-9]", names(rows), value = TRUE))
  glmer(reformulate(c(gene, "scale(age)", "sex", "depth", "(1 | person)"), "flare"), rows, binomial)
)[["elapsed"]])
"""


def ordinal_growth(rng: np.random.Generator) -> None:
    def seconds(n: int) -> float:
        tree = random_tree(n, rng)
        people = pd.DataFrame({"y": rng.integers(3, size=n)}, tree.names)
        return timed(lambda: fit_trees(tree, people, ordered=True, **LEVELS))[0]

    _, small, large = (seconds(n) for n in (50, 500, 5000))
    record("ordinal PGLMM, 500 tips", small, "s")
    record("ordinal PGLMM, ten times the tips", large / small, "×", at_most=15)


def main() -> None:
    rng, number = np.random.default_rng(0), np.arange(SAMPLES)
    depths = draw_depths(rng, SAMPLES, 0.15)
    values = sequence(rng, simulate_strains(rng, SAMPLES, GENES).carriage, depths)
    people = draw_people(rng, np.zeros(SAMPLES))
    own = rng.normal(size=SAMPLES)[number // 4]
    people = people.assign(
        pair=number // 2,
        visit=number % 2,
        person=number // 4,
        flare=1 * (own + rng.logistic(size=SAMPLES) > 0.5),
        steady=1 * (own > 0),
        stage=rng.integers(3, size=SAMPLES),
    )
    frame = pd.DataFrame(values, [f"g{gene}" for gene in range(GENES)], people.index)
    table = table_artifact(frame)

    def seconds(outcome: str, options: dict) -> tuple[float, pd.DataFrame]:
        used = people[[outcome, "age", "sex", *filter(None, [options.get("subject")])]]
        return timed(
            lambda: fit_genes(table, used, outcome, covariates=["age", "sex"], **options), 3
        )

    plain, times = seconds("status", {})[0], {}
    record("binary, one sample a person", plain, "s")
    for name, (outcome, options) in DESIGNS.items():
        times[name], genes = seconds(outcome, options)
        record(f"{name}: over that", times[name] / plain, "×", at_most=3)
    ordinal_growth(rng)
    if has_peer("lme4"):
        some = 1 * (frame.loc[genes["gene"].sample(GENES_FOR_LME4, random_state=0)] > 0).T
        with tempfile.TemporaryDirectory() as folder:
            rows = people.assign(depth=np.log(depths)).join(some)[depths > 1]
            rows.to_csv(Path(folder) / "rows.tsv", sep="\t", index=False)
            each = run_r(LME4, Path(folder) / "rows.tsv")["seconds"] / GENES_FOR_LME4
        record("lme4, a gene", each, "s")
        record("flares: faster than lme4", each * len(genes) / times["flares"], "×", at_least=200)


if __name__ == "__main__":
    main()
