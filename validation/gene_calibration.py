"""False hits and power of the gene GLM: skewed outcomes, lineages, elements, repeated samples."""

import io
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, ONE_THREAD, has_peer, record, timed
from q2_strain.stats.multiple_testing import benjamini_hochberg
from q2_strain.tests.gene_trials import Pneumococcus, block_trial, clade_trial, repeated_trial

# The defaults were chosen on seeds below this.
FIRST_SEED = 1000
PYSEER_RUNS = 100


def seeds(count: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + count)


def simulated() -> None:
    mean = pd.DataFrame([clade_trial(seed) for seed in seeds(20)]).mean()
    record("clades: false hits of the plain test", mean["plain_false"])
    record("clades: false `gene` calls", mean["false"], at_most=0.5)
    record("clades: true `gene` calls of 5", mean["true"], at_least=3.5)
    for name, effects in {"element": (1.2, 0), "clade": (0, 2.5), "both": (1.2, 2.5)}.items():
        mean = pd.DataFrame([block_trial(seed, *effects) for seed in seeds(10)]).mean()
        record(f"causal {name}: `gene` calls of the element's 50", mean["element"])
        record(f"causal {name}: `gene` calls of the clade's 200", mean["private"])
    for outcome in ("status", "marker"):
        for subject in (False, True):
            rates = pd.DataFrame([repeated_trial(seed, outcome, subject) for seed in seeds(20)])
            for test, rate in rates.mean().items():
                name = f"five samples a subject, {outcome}, subject={subject}: {test} < 0.05"
                record(name, 100 * rate, "%", at_most=6 if subject else None)


def skewed(real: Pneumococcus) -> None:
    for shape in ("bmi", "lognormal", "zeros"):
        fits = (real.fit(real.skewed_null(seed, shape)) for seed in seeds(200))
        rate = np.mean([(genes["call"] != "none").any() for genes in fits])
        record(f"null outcome, {shape}: runs with any hit", 100 * rate, "%", at_most=7)


def lineages(real: Pneumococcus) -> None:
    fits = [real.fit(real.lineage_outcome(seed)[0]) for seed in seeds(200)]
    record("pneumococcus: plain false hits", np.mean([(f["q_value"] < 0.05).sum() for f in fits]))
    false = np.mean([(f["call"] == "gene").sum() for f in fits])
    record("pneumococcus: false `gene` calls", false, at_most=0.5)

    tools = {"q2-strain": lambda y: real.fit(y).set_index("gene")["q_lineage"]}
    if has_peer("pyseer", r_package=False):
        tools = {"pyseer": lambda y: pyseer_q_values(real, y)} | tools
    power = None
    for tool, q_values in tools.items():
        rows = []
        for seed in seeds(PYSEER_RUNS):
            y, gene = real.lineage_outcome(seed, effect=3)
            seconds, q = timed(lambda: q_values(y))  # noqa: B023 (called at once)
            hits = q.index[q < 0.05]
            unlinked = real.genes.loc[hits].corrwith(real.genes.loc[gene], axis=1) ** 2 < 0.3
            rows.append((gene in hits, unlinked.sum(), seconds))
        found, false, seconds = np.mean(rows, axis=0)
        record(f"{tool}: power for a gene of effect 3", 100 * found, "%", at_least=power)
        record(f"{tool}: hits unlinked to that gene", false)
        record(f"{tool}: a run", seconds, "s")
        power = 100 * found


def pyseer_q_values(real: Pneumococcus, y: np.ndarray) -> pd.Series:
    """pyseer's LMM on the same genes, with their similarity as its kinship."""
    genes = real.genes[real.genes.sum(axis=1).between(2, len(y) - 2)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        genes.to_csv(folder / "genes", sep="\t")
        (genes.T.astype(float) @ genes).to_csv(folder / "kinship", sep="\t")
        pd.Series(y, genes.columns, name="y").to_csv(folder / "y", sep="\t")
        command = "pyseer --lmm --phenotypes y --pres genes --similarity kinship"
        done = subprocess.run(
            [*command.split(), "--min-af", "0", "--max-af", "1"],
            cwd=folder,
            env=os.environ | ONE_THREAD,
            capture_output=True,
            check=True,
        )
    p = pd.read_csv(io.BytesIO(done.stdout), sep="\t", index_col=0)["lrt-pvalue"]
    return pd.Series(benjamini_hochberg(p), p.index)


def main() -> None:
    simulated()
    real = Pneumococcus(DATA)
    skewed(real)
    lineages(real)


if __name__ == "__main__":
    main()
