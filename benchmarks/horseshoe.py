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
input <- data.table::fread(args[1])
fit <- function(...) anpan:::fit_horseshoe(
  input, tempdir(), "species", covariates = NULL, outcome = "case", save_fit = FALSE,
  refresh = 0, parallel_chains = 1, seed = 1, ...)
invisible(fit(chains = 1, iter_warmup = 10, iter_sampling = 10, max_treedepth = 3))  # compiles
draws <- as.integer(args[2])
report("seconds", system.time(found <- fit(iter_warmup = draws, iter_sampling = draws))[[3]])
report("gene", min(found$ess_bulk[startsWith(found$param, "b_genes")]))
report("tau", found$ess_bulk[found$param == "tau"])
"""


def run_anpan(example: AnpanExample, draws: int = 1000) -> dict[str, float]:
    """anpan gets the table already filtered."""
    presence, is_case = example.covered()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "input.csv"
        presence.assign(case=is_case).astype(int).to_csv(path, index_label="sample_id")
        return run_r(ANPAN, path, draws)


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
