"""The gene GLM beside anpan and plink2, on one thread."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import qiime2
from qiime2.plugins.strain.actions import gene_glm
from threadpoolctl import threadpool_limits

from benchmarks.gene_tables import write_cohort
from benchmarks.harness import has_peer, record, run_command, run_r, timed
from q2_strain.simulate.genes import draw_people
from q2_strain.stats.genes.glm import fit_logistic_genes
from q2_strain.tables.biom_writer import Rows, write_biom

SAMPLES = 1262

ANPAN = """
suppressMessages(library(anpan))
filter_stats_dir <- NULL  # with its plots off, anpan looks this up without having set it
report("read", system.time(read_bug(args[1]))[["elapsed"]])
report("all", system.time(anpan(
  args[1], args[2], tempfile(), covariates = c("age", "sex"), outcome = "case",
  save_filter_stats = FALSE, verbose = FALSE))[["elapsed"]])
"""
WHOLE_JOB = """
import sys, qiime2
from qiime2.plugins.strain.actions import gene_glm
table = qiime2.Artifact.import_data("FeatureTable[Frequency]", sys.argv[1], "StrainHumannFormat")
metadata = qiime2.Metadata.load(sys.argv[2])
model = {"outcome": "status", "covariates": ["age", "sex"], "adjust_lineage": False}
gene_glm(table, metadata=metadata, **model)
"""
LOAD_PLUGIN = """
import importlib, time, pkg_resources, qiime2.sdk
for entry in pkg_resources.iter_entry_points("qiime2.plugins"):
    if entry.name == "q2-types":
        entry.load()
start = time.perf_counter()
importlib.import_module("q2_strain.plugin_setup")
print(time.perf_counter() - start)
"""


def beside_anpan(folder: Path) -> None:
    path = write_cohort(folder, SAMPLES, 10_000, np.ones(1))
    metadata = qiime2.Metadata.load(str(folder / "metadata.tsv"))

    def load() -> qiime2.Artifact:
        kind = "FeatureTable[Frequency]"
        return qiime2.Artifact.import_data(kind, str(path), "StrainHumannFormat")

    def fit(**options: object) -> object:
        return gene_glm(
            table, metadata=metadata, outcome="status", covariates=["age", "sex"], **options
        )

    importing, table = timed(load, 3)
    plain = timed(lambda: fit(adjust_lineage=False), 5)[0]
    default = timed(fit, 5)[0]
    record("genes, 1,262 × 10,000: import", importing, "s")
    record("gene-glm without the lineage test", plain, "s")
    record("gene-glm with it", default, "s")
    record("the lineage test's factor", default / plain, "×", at_most=3)
    record(
        "gene-glm, two threads", default / timed(lambda: fit(threads=2), 5)[0], "×", at_least=1.7
    )
    peak = run_command(sys.executable, "-c", WHOLE_JOB, path, folder / "metadata.tsv")[1]
    record("import and gene-glm, peak memory", peak, "MB", at_most=600)
    if has_peer("anpan"):
        theirs = run_r(ANPAN, path, folder / "anpan.tsv")
        record("anpan, from the TSV", theirs["all"], "s")
        record("anpan, reading alone", theirs["read"], "s")
        record("from the loaded table", (theirs["all"] - theirs["read"]) / plain, "×", at_least=50)
        record("from the TSV", theirs["all"] / (importing + plain), "×", at_least=10)


def beside_plink(folder: Path, n_covariates: int, n_genes: int = 38_285) -> None:
    rng = np.random.default_rng(n_covariates)
    genes = rng.random((n_genes, SAMPLES), np.float32) < rng.uniform(0.03, 0.97, (n_genes, 1))
    covariates = rng.normal(size=(SAMPLES, n_covariates)).round(3)
    people = draw_people(rng, 0.5 * covariates[:, 0])[["status"]]
    names = [f"c{number}" for number in range(n_covariates)]
    people[names] = covariates
    x, y = np.column_stack([np.ones(SAMPLES), covariates]), people["status"].eq("case").to_numpy()
    with threadpool_limits(1):
        fitting, tests = timed(lambda: fit_logistic_genes(x, y, genes, np.zeros(n_genes, bool)), 3)

    write_biom(folder / "t.biom", people.index, [Rows([f"g{g}" for g in range(n_genes)], genes)])
    table = qiime2.Artifact.import_data("FeatureTable[PresenceAbsence]", str(folder / "t.biom"))
    options = {"outcome": "status", "covariates": names, "adjust_lineage": False}
    action = timed(lambda: gene_glm(table, metadata=qiime2.Metadata(people), **options), 3)[0]
    label = f"1,262 × {n_genes:,}, {n_covariates} covariates"
    record(f"{label}: the fit", fitting, "s")
    record(f"{label}: the action", action, "s")
    if has_peer("plink2", r_package=False):
        seconds, estimates = _run_plink(folder, genes, y, people[names])
        record(f"{label}: plink2", seconds, "s")
        record(f"{label}: largest difference", np.abs(estimates - tests.estimate[:, -1]).max())
        record(f"{label}: the fit's speed over plink2's", seconds / fitting, "×", at_least=2)
        record(f"{label}: the action's time over plink2's", action / seconds, "×", at_most=3)


def _run_plink(
    folder: Path, genes: np.ndarray, y: np.ndarray, covariates: pd.DataFrame
) -> tuple[float, np.ndarray]:
    """A carrier is a heterozygote, so the additive effect is the gene's."""
    codes = np.zeros((len(genes), -(-SAMPLES // 4) * 4, 2), dtype=bool)
    codes[:, :SAMPLES, 0], codes[:, :SAMPLES, 1] = ~genes, True
    packed = np.packbits(codes.reshape(len(genes), -1), axis=1, bitorder="little")
    (folder / "p.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    (folder / "p.bim").write_text("".join(f"1 g{g} 0 {g + 1} A C\n" for g in range(len(genes))))
    fam = (f"0 {id_} 0 0 0 {1 + case}\n" for id_, case in zip(covariates.index, y, strict=True))
    (folder / "p.fam").write_text("".join(fam))
    covariates.to_csv(folder / "p.cov", sep="\t", index_label="#IID")
    command = "plink2 --bfile p --covar p.cov --glm hide-covar omit-ref cols=+beta --threads 1"
    seconds = timed(
        lambda: subprocess.run(command.split(), cwd=folder, check=True, capture_output=True), 3
    )[0]
    found = pd.read_csv(next(folder.glob("plink2.*.glm.*")), sep="\t")
    return seconds, found["BETA"].to_numpy()


def main() -> None:
    loads = [
        subprocess.check_output([sys.executable, "-Wignore", "-c", LOAD_PLUGIN]) for _ in "abc"
    ]
    record("loading the plugin", min(map(float, loads)), "s", at_most=0.2)
    with tempfile.TemporaryDirectory() as folder:
        beside_anpan(Path(folder))
        for n_covariates in (2, 12):
            beside_plink(Path(folder), n_covariates)


if __name__ == "__main__":
    main()
