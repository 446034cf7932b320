"""The happi paper (Trinh et al. 2023): its real data, its Fig. 2, and spline against isotonic."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
from qiime2.plugins.strain import actions

from benchmarks.happi import TM7, tm7_inputs
from benchmarks.harness import record
from q2_strain.runtime.seeds import named_stream
from q2_strain.simulate.mags import paper_simulation
from q2_strain.stats.happi.fit import fit_genes, pose
from q2_strain.stats.happi.naive import glm_tests
from q2_strain.stats.happi.resampling import bootstrap_test, permutation_test
from q2_strain.stats.multiple_testing import benjamini_hochberg

CELLS = list(itertools.product((30, 50, 100), (0.25, 0.5)))
EFFECTS = (0.5, 1, 2)
SLOPE = np.array([[0.0, 1]])


@cache
def simulated(genomes: int, spread: float, effect: float, runs: int) -> list[tuple]:
    """Each run's design, quality, and detections as a table of one gene."""
    curve = pd.read_csv(TM7 / "detection-curve.tsv", sep="\t").to_numpy().T
    rng = named_stream(1, f"{genomes} {spread} {effect}")
    draws = (
        paper_simulation(genomes, spread, effect, lambda m: np.interp(m, *curve), rng)
        for _ in range(runs)
    )
    return [(design, quality, seen[None]) for design, quality, seen in draws]


def fitted(runs: list[tuple], spline_df: int | None = 3) -> pd.DataFrame:
    fits = [fit_genes(pose(x, m, SLOPE, spline_df=spline_df), seen) for x, m, seen in runs]
    return pd.DataFrame({"p": fit.p_value[0], "slope": fit.coefficients[0, 1]} for fit in fits)


def rejected(p_values: object) -> float:
    return 100 * float(np.mean(np.asarray(p_values) <= 0.05))


def real_data() -> None:
    (result,) = actions.happi(*tm7_inputs(), variable="site", quality=["mean_coverage"])
    genes = result.view(pd.DataFrame).set_index("feature_id")
    expected = pd.read_csv(TM7 / "expected.tsv", sep="\t", index_col=0)
    gain = genes["penalized_loglik"] - expected["r_penalized_loglik"]
    near = (genes["statistic"] - expected["best_statistic"]).abs() < 0.1
    hits, published = (
        genes["q_value"] < 0.05,
        benjamini_hochberg(expected["preprint_p_value"]) < 0.05,
    )
    record("tm7: negative statistics (R happi: 103)", (genes["statistic"] < 0).sum(), at_most=0)
    record("tm7: least gain in penalised likelihood over R happi", gain.min(), at_least=-1e-3)
    record("tm7: genes with a gain over 0.1", (gain > 0.1).sum())
    record(
        "tm7: statistics within 0.1 of the best of 100 starts", 100 * near.mean(), "%", at_least=99
    )
    record("tm7: hits", hits.sum())
    record("tm7: hits among the paper's 171", hits[published].sum(), at_least=160)
    for test, paper in {"rao": 175, "lrt": 219, "fisher": 146}.items():
        record(
            f"tm7: hits of {test}", (genes[f"q_{test}"] < 0.05).sum(), at_least=paper, at_most=paper
        )


def figure_2(runs: int = 2000) -> None:
    for genomes, spread in CELLS:
        cell, null = f"n = {genomes}, σ_x = {spread}", simulated(genomes, spread, 0, runs)
        record(f"type 1 error, {cell}", rejected(fitted(null)["p"]), "%", at_most=6.5)
        record("the GLM's", rejected([glm_tests(x, 1, seen).p_lrt for x, _, seen in null]), "%")
        for effect in EFFECTS:
            is_published = (genomes, spread, effect) == (100, 0.5, 2)
            draws = simulated(genomes, spread, effect, runs if is_published else runs // 4)
            power = rejected(fitted(draws)["p"])
            record(f"power at β_1 = {effect}", power, "%", at_least=74 if is_published else None)


def spline_against_isotonic(runs: int = 250) -> None:
    ratios = []
    for (genomes, spread), effect in itertools.product(CELLS, EFFECTS):
        draws = simulated(genomes, spread, effect, runs)
        spline, isotonic = ((fitted(draws, df)["slope"] - effect) ** 2 for df in (3, None))
        ratios.append({name: spline.agg(name) / isotonic.agg(name) for name in ("median", "mean")})
    for name, wins, saving in (("median", 17, 54), ("mean", 18, 51)):
        ratio = pd.DataFrame(ratios)[name]
        record(
            f"cells of 18 where the spline has less {name} squared error (paper: {wins})",
            (ratio < 1).sum(),
        )
        record(f"its average reduction (paper: {saving}%)", 100 * (1 - ratio).mean(), "%")


def other_tests(runs: int = 400, resamples: int = 39) -> None:
    """Type 1 error where the covariate follows quality most closely."""
    null = simulated(100, 0.25, 0, runs)
    record(
        "type 1 error, n = 100, σ_x = 0.25: isotonic, asymptotic",
        rejected(fitted(null, None)["p"]),
        "%",
    )
    for name, test, df in (
        ("spline, permutation", permutation_test, 3),
        ("spline, bootstrap", bootstrap_test, 3),
        ("isotonic, bootstrap", bootstrap_test, None),
    ):
        p_values = []
        for seed, (design, quality, seen) in enumerate(null):
            problem = pose(design, quality, SLOPE, spline_df=df)
            p_values.append(test(problem, seen, fit_genes(problem, seen), resamples, seed)[0])
        record(name, rejected(p_values), "%")


def main() -> None:
    real_data()
    figure_2()
    spline_against_isotonic()
    other_tests()


if __name__ == "__main__":
    main()
