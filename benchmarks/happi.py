"""happi beside the R package on the Saccharibacteria MAGs, and on a large pangenome."""

import tempfile
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import qiime2
from qiime2.plugins.strain import actions
from scipy import sparse

from benchmarks.harness import DATA, has_peer, record, run_r, timed
from q2_strain.simulate.mags import simulate_mags
from q2_strain.stats.happi.fit import fit_genes, pose

TM7 = DATA / "tm7"
R_HAPPI = """
suppressMessages(library(happi))
genes <- read.delim(args[1], row.names = 1, check.names = FALSE, quote = "")
genomes <- read.delim(args[2], row.names = 1)[colnames(genes), ]
design <- model.matrix(~site, genomes)
seconds <- system.time(for (gene in seq_len(nrow(genes))) {
  suppressWarnings(suppressMessages(
    happi(unlist(genes[gene, ]), design, quality_var = genomes$mean_coverage, verbose = FALSE)
  ))
})
report("seconds", seconds[["elapsed"]])
"""


def r_happi_seconds() -> float:
    """The fits alone, at the package's defaults."""
    return run_r(R_HAPPI, TM7 / "presence.Rtab", TM7 / "metadata.tsv")["seconds"]


def fits_alone() -> float:
    """Every gene is fitted, though the action fits equal ones once."""
    genomes = pd.read_csv(TM7 / "metadata.tsv", sep="\t", index_col=0)
    seen = pd.read_csv(TM7 / "presence.Rtab", sep="\t", index_col=0)[genomes.index].to_numpy()
    design = np.column_stack([np.ones(len(genomes)), genomes["site"] == "tongue"])
    quality = genomes[["mean_coverage"]].to_numpy()
    return timed(lambda: fit_genes(pose(design, quality, np.array([[0.0, 1.0]])), seen), 5)[0]


def tm7_inputs() -> tuple[qiime2.Artifact, qiime2.Metadata]:
    table = qiime2.Artifact.import_data(
        "FeatureTable[PresenceAbsence]", str(TM7 / "presence.Rtab"), "StrainPangenomeFormat"
    )
    return table, qiime2.Metadata.load(str(TM7 / "metadata.tsv"))


def saccharibacteria() -> None:
    table, metadata = tm7_inputs()

    def seconds(repeats: int = 1, **options: object) -> float:
        options |= {"variable": "site", "quality": ["mean_coverage"]}
        return timed(lambda: actions.happi(table, metadata, **options), repeats)[0]

    ours = seconds(repeats=5)
    record("happi, 713 genes × 43 MAGs, the whole action, one thread", ours, "s")
    fits = fits_alone()
    record("the fits alone, which is all that R's time holds", fits, "s")
    if has_peer("happi"):
        theirs = r_happi_seconds()
        record("R happi, the same genes", theirs, "s")
        record("speed against R happi, the whole action", theirs / ours, "×", at_least=1000)
        record("speed against R happi, the fits alone", theirs / fits, "×", at_least=1000)
    record("the whole action, isotonic", seconds(repeats=2, detection="isotonic"), "s")
    record("the whole action, 1,000 permutations", seconds(test="permutation"), "s", at_most=120)


def pangenome(genes: int = 50_000, genomes: int = 500) -> None:
    """Nearly every gene has a pattern of its own, so none of the fits is shared."""

    def action(count: int, threads: int) -> tuple[float, qiime2.Artifact]:
        seen = study.seen[:count]
        values = biom.Table(
            sparse.csr_matrix(seen.to_numpy(), dtype=float), seen.index, seen.columns
        )
        table = qiime2.Artifact.import_data("FeatureTable[PresenceAbsence]", values)
        options = {"variable": "habitat", "quality": ["Completeness"], "threads": threads}
        return timed(lambda: actions.happi(table, metadata, **options).enrichment)

    study = simulate_mags(genes, genomes, enriched=genes // 50)
    metadata = qiime2.Metadata(study.bins.join(study.samples, on="sample_id").rename_axis("id"))
    action(100, 1)
    ratio = action(genes // 10, 1)[0] / action(genes // 10, 2)[0]
    record(f"two threads against one, {genes // 10:,} genes", ratio, "×", at_least=1.7)
    seconds, result = action(genes, 2)
    record(f"happi, {genes:,} genes × {genomes} MAGs, two threads", seconds, "s", at_most=300)
    seconds, (report,) = timed(lambda: actions.plot_happi(result))
    record("plot-happi on that result", seconds, "s")
    with tempfile.TemporaryDirectory() as folder:
        for name, saved in (("result", result), ("report", report)):
            record(
                f"the saved {name}", Path(saved.save(f"{folder}/{name}")).stat().st_size / 1e6, "MB"
            )


def main() -> None:
    pangenome()
    saccharibacteria()


if __name__ == "__main__":
    main()
