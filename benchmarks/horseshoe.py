"""gene-horseshoe: effective draws a second against anpan, and one large species."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from qiime2.plugins.strain.actions import gene_horseshoe

from benchmarks.harness import DATA, has_peer, record, run_r, timed
from q2_strain.simulate.genes import draw_people, simulate_strains
from q2_strain.tests.artifacts import as_metadata, presence_artifact, tables_of
from q2_strain.tests.horseshoe_example import AnpanExample

ANPAN = """
library(anpan)
fit <- function(...) anpan(
  args[1], args[2], tempfile(), model_type = "horseshoe", covariates = NULL, outcome = "case",
  save_fit = FALSE, save_filter_stats = FALSE, verbose = FALSE,
  refresh = 0, parallel_chains = 1, seed = 1, ...)
invisible(fit(chains = 1, iter_warmup = 10, iter_sampling = 10, max_treedepth = 3))  # compiles
draws <- as.integer(args[3])
report("seconds", system.time(found <- fit(iter_warmup = draws, iter_sampling = draws))[[3]])
report("gene", min(found$ess_bulk[startsWith(found$param, "b_genes")]))
report("tau", found$ess_bulk[found$param == "tau"])
"""


def run_anpan(example: AnpanExample, draws: int = 1000) -> dict[str, float]:
    status = example.metadata.get_column("status").to_series().rename_axis("sample_id")
    with tempfile.TemporaryDirectory() as folder:
        sheet = Path(folder) / "metadata.tsv"
        (status == "case").astype(int).rename("case").to_csv(sheet, sep="\t")
        table = Path(folder) / "g__Madeuppy.s__Madeuppy_Fakerii.genefamilies.tsv.gz"
        table.symlink_to(example.folder.resolve() / "genefamilies.tsv.gz")
        return run_r(ANPAN, table, sheet, draws)


def against_anpan() -> None:
    """Each tool's whole call on one thread, summaries included and compilation not."""
    example = AnpanExample(DATA)
    seconds, found = timed(example.fit, repeats=3)
    record("horseshoe example, 1 thread", seconds, "s")
    two_threads = timed(partial(example.fit, threads=2), repeats=2)[0]
    record("horseshoe example, gain from 2 threads", seconds / two_threads, "×", at_least=1.7)
    ours = {"gene": found["ess"].drop("tau").min(), "tau": found["ess"]["tau"]}
    anpan = run_anpan(example) if has_peer("anpan") else None
    if anpan:
        record("horseshoe example, anpan", anpan["seconds"], "s")
    for key, label, target in (("gene", "worst gene", 10), ("tau", "τ", 3)):
        record(f"ESS a second, {label}", ours[key] / seconds)
        if anpan:
            rate = anpan[key] / anpan["seconds"]
            record(f"ESS a second, {label}, anpan", rate)
            gain = ours[key] / seconds / rate
            record(f"ESS a second, {label}, over anpan's", gain, "×", at_least=target)


def large_species(n_samples: int = 1000, n_genes: int = 10_000) -> None:
    """Every gene varies, in six clades, and five have an effect of 1.2."""
    rng = np.random.default_rng(0)
    carriage = simulate_strains(rng, n_samples, 2 * n_genes).carriage
    prevalence = carriage.mean(axis=1)
    carriage = carriage[(prevalence > 0.01) & (prevalence < 0.99)][:n_genes]
    carriage[-5:] = rng.random((5, n_samples)) < 0.4
    people = draw_people(rng, 1.2 * carriage[-5:].sum(axis=0))
    inputs = presence_artifact(carriage, people.index), as_metadata(people), "status"
    seconds, (effects,) = timed(
        partial(gene_horseshoe, *inputs, covariates=["age", "sex"], threads=2)
    )
    tables = tables_of(effects)
    summary, called = tables["species"].iloc[0], tables["genes"]["call"] == "gene"
    name = f"horseshoe, {n_samples:,} samples × {len(called):,} genes"
    record(f"{name}, to convergence on 2 threads", seconds, "s", at_most=600)
    record(f"{name}, least ESS", summary["ess"], at_least=400)
    record(f"{name}, largest R-hat less 1", summary["rhat"] - 1, at_most=0.01)
    record(f"{name}, thinning needed", summary["thinning"])
    record(f"{name}, true hits of 5", called[-5:].sum())
    record(f"{name}, false hits", called[:-5].sum())


def main() -> None:
    against_anpan()
    large_species()


if __name__ == "__main__":
    main()
