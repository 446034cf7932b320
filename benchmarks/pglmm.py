"""`pglmm` beside anpan and MCMCglmm, and from 1,000 to 100,000 tips."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, QIIME, has_peer, record, run_command, run_r, timed
from q2_strain.data.results import ResultFolder
from q2_strain.simulate.lineages import brownian_effects, random_tree
from q2_strain.trees.newick import format_newick

CRC = DATA / "crc"
CRC_TREE = CRC / "RAxML_bestTree.t__SGB4262.StrainPhlAn4.tre"
_AS_ANPAN = {"root": "as-is", "trim_pattern": "_bowtie2$"}
_ADJUSTED = {"covariates": ["age", "sex"], **_AS_ANPAN}
CRC_CASES = {
    "stage": {"outcome": "stage", "case": ["late"], **_AS_ANPAN},
    "condition": {"outcome": "condition", "case": ["CRC"], "control": ["Control"], **_ADJUSTED},
    "control_bmi": {"outcome": "control_bmi", **_ADJUSTED},
}

_READ = """
meta <- read.delim(args[1], colClasses = c(sample_id = "character"))
tree <- ape::read.tree(args[2])
tree$tip.label <- sub("_bowtie2$", "", tree$tip.label)
tree <- ape::keep.tip(tree, meta$sample_id)
covariates <- setdiff(names(meta), c("sample_id", "y"))
"""
# The first, tiny fit compiles the Stan programs, so that the timed one does not.
ANPAN = f"""{_READ}
family <- if (all(meta$y %in% 0:1)) "binomial" else "gaussian"
if (family == "binomial") meta$y <- meta$y == 1
fit <- function(meta, ...) anpan::anpan_pglmm(
  meta, tree, outcome = "y", covariates = if (length(covariates)) covariates, family = family,
  show_plot_cor_mat = FALSE, show_plot_tree = FALSE, run_diagnostics = FALSE, verbose = FALSE,
  refresh = 0, parallel_chains = 1, seed = 1, ...)
invisible(fit(meta[seq(1, nrow(meta), length.out = 25), ], iter_warmup = 100, iter_sampling = 50))
report("seconds", system.time(result <- fit(meta))[["elapsed"]])
report("ess", result$pglmm_fit$summary("sigma_phylo")$ess_bulk)
"""
MCMCGLMM = f"""{_READ}
set.seed(1)
tree$node.label <- NULL
tree$edge.length <- pmax(tree$edge.length, 1e-6) / max(ape::node.depth.edgelength(tree))
prior <- list(R = list(V = 1, fix = 1),
              G = list(G1 = list(V = 1, nu = 1000, alpha.mu = 0, alpha.V = 1)))
report("seconds", system.time({{
  inverse <- MCMCglmm::inverseA(tree, scale = FALSE)$Ainv
  fit <- MCMCglmm::MCMCglmm(
    reformulate(c("1", covariates), "y"), random = ~sample_id, ginverse = list(sample_id = inverse),
    family = "threshold", prior = prior, data = meta, thin = 1, verbose = FALSE)
}})[["elapsed"]])
report("ess", coda::effectiveSize(sqrt(fit$VCV[, 1]))[[1]])
"""


def run_peer(script: str, fit: ResultFolder) -> dict[str, float]:
    """Run an R package on the very samples of our fit."""
    tips = fit.table("tips").filter(regex="^(sample_id|outcome|covariate:.*)$")
    tips.columns = [name.removeprefix("covariate:").replace("outcome", "y") for name in tips]
    with tempfile.NamedTemporaryFile(suffix=".tsv") as file:
        tips.to_csv(file.name, sep="\t", index=False)
        return run_r(script, file.name, CRC_TREE)


def beside_peers() -> None:
    """Our time is the whole action's through the Artifact API: reading, both fits, provenance."""
    import qiime2
    from qiime2.plugins.strain.actions import pglmm

    tree = qiime2.Artifact.import_data("Phylogeny[Unrooted]", str(CRC_TREE))
    every_column = qiime2.Metadata.load(str(CRC / "metadata.tsv"))
    has_anpan = has_peer("anpan")
    for name, settings in CRC_CASES.items():
        seconds, _ = timed(partial(pglmm, tree, every_column, **settings), repeats=4)
        record(f"crc {name}, tried against the unused columns", seconds, "s")
        # The peers have no such check, so the comparison is without other columns.
        used = [settings["outcome"], *settings.get("covariates", ())]
        metadata = qiime2.Metadata(every_column.to_dataframe()[used])
        seconds, (artifact,) = timed(partial(pglmm, tree, metadata, **settings), repeats=4)
        fit = artifact.view(ResultFolder)
        ess = fit.table("parameters").set_index("parameter")["ess"]["sigma_phylo"]
        record(f"crc {name}", seconds, "s")
        theirs = run_peer(ANPAN, fit) if has_anpan else {}
        record(f"crc {name}: ESS of sigma_phylo", ess, at_least=theirs.get("ess"))
        if theirs:
            record(f"crc {name}: anpan", theirs["seconds"], "s")
            record(f"crc {name}: speed over anpan", theirs["seconds"] / seconds, "×", at_least=100)
        if name == "condition":
            two, _ = timed(partial(pglmm, tree, metadata, **settings, threads=2), repeats=3)
            record(f"crc {name}: speed on two threads", seconds / two, "×", at_least=1.7)
            if has_peer("MCMCglmm"):
                theirs = run_peer(MCMCGLMM, fit)
                ratio = ess / seconds / (theirs["ess"] / theirs["seconds"])
                record(f"crc {name}: ESS a second over MCMCglmm's", ratio, "×", at_least=5)


def scaling(sizes: tuple[int, ...] = (1000, 10_000, 100_000)) -> None:
    """Through the command line, start-up included."""
    import qiime2

    rng = np.random.default_rng(0)
    for n in sizes:
        tree = random_tree(n, rng)
        y = 0.7 * brownian_effects(tree, rng) + rng.logistic(size=n)
        columns = {"binary": 1 * (y > 0), "continuous": y, "age": rng.normal(size=n)}
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            metadata = pd.DataFrame(columns, pd.Index(tree.names, name="id"))
            metadata.to_csv(folder / "metadata.tsv", sep="\t")
            (folder / "tree.nwk").write_text(format_newick(tree))
            artifact = qiime2.Artifact.import_data("Phylogeny[Rooted]", str(folder / "tree.nwk"))
            artifact.save(str(folder / "tree.qza"))
            command = [QIIME, "strain", "pglmm", "--i-phylogeny", "tree.qza", "--o-fit", "fit.qza"]
            command += ["--m-metadata-file", "metadata.tsv", "--p-covariates", "age", "--p-outcome"]
            for outcome in ("continuous", "binary"):
                seconds, megabytes = run_command(*command, outcome, cwd=folder)
                record(f"{n:,} tips, {outcome}", seconds, "s")
                record(f"{n:,} tips, {outcome}: peak memory", megabytes, "MB")
            if n == sizes[-1]:
                two, _ = run_command(*command, "binary", "--p-threads", 2, cwd=folder)
                record(f"{n:,} tips: speed on two threads", seconds / two, "×", at_least=1.7)


def main() -> None:
    if CRC.is_dir():
        beside_peers()
    scaling()


if __name__ == "__main__":
    main()
