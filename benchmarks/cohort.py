"""`analyze` through the CLI at the paper's scale, on two cores, and how its time grows."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import qiime2

from benchmarks.gene_tables import species_name, write_cohort
from benchmarks.genes import ANPAN as ANPAN_GENES
from benchmarks.harness import QIIME, has_peer, record, run_command, run_r
from q2_strain.tests.browser import open_report
from q2_strain.trees.folder import TreeFolder
from q2_strain.types.trees import StrainTreesDirectoryFormat

GENES_PER_SPECIES = 5000
SHAPES = {
    "paper": (1262, 200),
    "tenth-of-rows": (1262, 20),
    "tenth-of-samples": (126, 200),
    "many-samples": (12_000, 20),
}
ANPAN = f"""
{ANPAN_GENES}
report("lineage", system.time(anpan_pglmm(
  args[2], args[3], outcome = "case", covariates = c("age", "sex"), family = "binomial",
  show_plot_cor_mat = FALSE, show_plot_tree = FALSE, parallel_chains = 1,
  verbose = FALSE, refresh = 0))[["elapsed"]])
"""


def prevalences(n_species: int) -> np.ndarray:
    """Most species are absent from most samples, and about a tenth of the cells are non-zero."""
    return ((np.arange(n_species) + 0.5) / n_species) ** 4


def import_command(path: Path) -> list:
    options = "--type FeatureTable[Frequency] --input-format StrainHumannFormat --input-path"
    return [QIIME, "tools", "import", *options.split(), path, "--output-path", "table.qza"]


def model_command(action: str, threads: int, output: str) -> list:
    options = "--i-table table.qza --m-metadata-file metadata.tsv --p-outcome status"
    options += f" --p-covariates age sex --p-threads {threads} --output-dir {output}"
    return [QIIME, "strain", action, *options.split()]


def record_thread_gains(label: str, folder: Path, analyze_on_two: float) -> None:
    def seconds(action: str, threads: int) -> float:
        return run_command(*model_command(action, threads, f"{action}-{threads}"), cwd=folder)[0]

    for action, on_two in {"analyze": analyze_on_two, "gene-glm": seconds("gene-glm", 2)}.items():
        on_one = seconds(action, 1)
        record(f"{label}: {action} on one thread", on_one, "s")
        record(f"{label}: {action}, gain from two", on_one / on_two, "×", at_least=1.7)


def measure(shape: str, folder: Path) -> None:
    n_samples, n_species = SHAPES[shape]
    path = write_cohort(folder, n_samples, GENES_PER_SPECIES, prevalences(n_species))
    label = f"{n_samples:,} × {n_species * GENES_PER_SPECIES:,}"
    most_seconds, most_memory = (300, 4000) if shape == "paper" else (None, None)
    for step, command in {
        "import": import_command(path),
        "analyze": model_command("analyze", 2, "results"),
    }.items():
        seconds, peak = run_command(*command, cwd=folder)
        record(f"{label}: {step}", seconds, "s", at_most=most_seconds)
        record(f"{label}: {step}, peak memory", peak, "MB", at_most=most_memory)
    if shape == "paper":
        record_thread_gains(label, folder, seconds)

    results = folder / "results"
    cells = qiime2.Artifact.load(results / "coverage.qza").view(pd.DataFrame)["n_genes"].sum()
    record(f"{label}: non-zero cells", 100 * cells / n_samples / n_species / GENES_PER_SPECIES, "%")
    fit = qiime2.Artifact.load(results / "fit.qza").view(pd.DataFrame)
    record(f"{label}: species fitted", (fit["status"] == "fitted").sum())
    record(
        f"{label}: the report's file",
        (results / "report.qzv").stat().st_size / 1e6,
        "MB",
        at_most=100,
    )
    with open_report(qiime2.Visualization.load(results / "report.qzv")) as report:
        record(f"{label}: the report opens in", report.seconds_to_open, "s", at_most=2)


def anpan_scaled(folder: Path) -> None:
    """The middle species of each third of those in 20 samples or more, times that third's size."""
    from qiime2.plugins.strain.actions import gene_trees

    n_samples, n_species = SHAPES["paper"]
    prevalence, total = prevalences(n_species), 0.0
    for third in np.array_split(np.flatnonzero(prevalence * n_samples >= 20), 3):
        number = third[len(third) // 2]
        path = write_cohort(folder, n_samples, GENES_PER_SPECIES, prevalence, only=number)
        table = qiime2.Artifact.import_data("FeatureTable[Frequency]", path, "StrainHumannFormat")
        (trees,) = gene_trees(table)
        files = TreeFolder(trees.view(StrainTreesDirectoryFormat).path)
        tree = files.path / files.files[species_name(number)]
        theirs = run_r(ANPAN, path, folder / "anpan.tsv", tree)
        seconds = theirs["all"] + theirs["lineage"]
        record(f"anpan, a species in {prevalence[number]:.0%} of the samples", seconds, "s")
        total += seconds * len(third)
    record("anpan, the paper's scale on one core, scaled", total / 3600, "h")


def main() -> None:
    for shape in sys.argv[1:] or [*SHAPES, "anpan"]:
        with tempfile.TemporaryDirectory() as folder:
            if shape in SHAPES:
                measure(shape, Path(folder))
            elif has_peer("anpan"):
                anpan_scaled(Path(folder))


if __name__ == "__main__":
    main()
