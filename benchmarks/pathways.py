"""pathway-effects: against anpan on hmp2, through the CLI, and as the samples grow."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import qiime2
from qiime2.plugins.strain.actions import pathway_effects

from benchmarks.harness import DATA, QIIME, has_peer, record, run_command, run_r, timed
from q2_strain.data.results import ResultFolder
from q2_strain.models.pathways.points import read_points
from q2_strain.simulate.pathways import simulate_metadata, simulate_species, write_cohort
from q2_strain.tests.artifacts import pathway_tables

FIVE_SPECIES = [
    "g__Faecalibacterium.s__Faecalibacterium_prausnitzii",
    "g__Bacteroides.s__Bacteroides_ovatus",
    "g__Eubacterium.s__Eubacterium_rectale",
    "g__Blautia.s__Ruminococcus_torques",
    "g__Haemophilus.s__Haemophilus_parainfluenzae",
]
SPEED_UPS = {"published": (False, 300), "default": (True, 100)}
ANPAN = """
library(anpan)
fit <- function(path, ...) {
  points <- data.table::fread(path)
  input <- data.frame(
    pwy = factor(points$pathway), log10_species_abd = points$log10_species,
    log10_pwy_abd = points$log10_pathway, case = as.integer(points$case))
  anpan_pwy_ranef(input, group_ind = "case", refresh = 0, parallel_chains = 1, seed = 1, ...)
}
invisible(fit(args[1], chains = 1, iter_warmup = 10, iter_sampling = 10))  # compiles
report("seconds", system.time(for (path in args) fit(path))[["elapsed"]])
"""


def time_anpan(effects: qiime2.Artifact, species: list[str], scratch: Path) -> float:
    """anpan gets the tables already joined, and its compilation is not counted."""
    paths = [scratch / f"{name}.tsv" for name in species]
    for name, path in zip(species, paths, strict=True):
        read_points(effects.view(ResultFolder).path, name).to_csv(path, sep="\t", index=False)
    return run_r(ANPAN, *paths)["seconds"]


def hmp2(folder: Path, scratch: Path) -> None:
    tables = pathway_tables(folder / "pathabundance.tsv.gz", folder / "metaphlan.tsv.gz")
    metadata = qiime2.Metadata.load(str(folder / "metadata.tsv"))
    five = partial(pathway_effects, *tables, metadata, "group", ["ibd"], species=FIVE_SPECIES)
    (effects,) = five()
    anpan = time_anpan(effects, FIVE_SPECIES, scratch) if has_peer("anpan") else None
    if anpan:
        record("pathways, five hmp2 species: anpan", anpan, "s")
    for model, (sample_effect, target) in SPEED_UPS.items():
        seconds, _ = timed(partial(five, sample_effect=sample_effect), repeats=3)
        record(f"pathways, five hmp2 species: {model} model, whole action", seconds, "s")
        if anpan:
            record(f"pathways: {model} model against anpan", anpan / seconds, "×", at_least=target)

    table, species_table = (t.save(str(scratch / str(t.uuid))) for t in tables)
    command = [
        *(QIIME, "strain", "pathway-effects", "--i-table", table),
        *("--i-species-table", species_table, "--m-metadata-file", folder / "metadata.tsv"),
        *("--p-outcome", "group", "--p-case", "ibd", "--o-effects", scratch / "effects.qza"),
    ]
    seconds, megabytes = run_command(*command)
    record("pathways, all of hmp2 through the CLI", seconds, "s", at_most=30)
    record("pathways, all of hmp2: peak memory", megabytes, "MB")
    plot = ["--i-effects", scratch / "effects.qza", "--o-visualization", scratch / "report.qzv"]
    seconds, _ = run_command(QIIME, "strain", "plot-pathways", *plot)
    record("pathways, all of hmp2: the report through the CLI", seconds, "s")


def one_species(n_samples: int, scratch: Path) -> partial:
    rng = np.random.default_rng(0)
    metadata = simulate_metadata(rng, n_samples)
    case = (metadata["disease"] == "case").to_numpy()
    species = simulate_species(
        rng, case, n_pathways=60, effects=(0.5,), sd_sample=0.2, detected=0.8
    )
    write_cohort(scratch, metadata, {"Eubacterium_rectale": species})
    tables = pathway_tables(scratch / "pathabundance.tsv", scratch / "metaphlan.tsv")
    return partial(pathway_effects, *tables, qiime2.Metadata(metadata), "disease")


def scaling(scratch: Path) -> None:
    one_species(100, scratch)()
    seconds = {}
    for n_samples in (100, 1000, 2500, 10_000):
        action = one_species(n_samples, scratch)
        seconds[n_samples], _ = timed(action)
        record(f"pathways, 60 pathways in {n_samples:,} samples", seconds[n_samples], "s")
    exponent = np.log10(seconds[10_000] / seconds[1000])
    record("pathways: exponent of time in samples, 1,000 to 10,000", exponent, at_most=1.1)
    two_threads, _ = timed(partial(action, threads=2))
    record("pathways: two threads, one species", seconds[10_000] / two_threads, "×", at_least=1.7)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        scaling(Path(scratch))
        if (DATA / "hmp2").is_dir():
            hmp2(DATA / "hmp2", Path(scratch))


if __name__ == "__main__":
    main()
