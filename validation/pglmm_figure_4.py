"""Figure 4 of the anpan paper: R², power and false positives, beside PERMANOVA.

The paper gives the ends of its grid and one inner value, which a geometric series fits.
"""

import sys
import tempfile
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import has_peer, record, run_r
from q2_strain.simulate.lineages import brownian_effects, random_tree
from q2_strain.stats.pglmm.correlation import TreeCorrelation
from q2_strain.stats.pglmm.fit import Comparison, Sampling, fit_model
from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.stats.pglmm.score_test import score_test
from q2_strain.trees.newick import format_newick
from q2_strain.trees.tree import Tree

TIPS = (10, 21, 46, 98, 210, 450)
SIGMAS = (0.0, 0.1, 0.21, 0.46, 0.98, 2.09)
PAPERS_REPLICATES = 30
PRIORS = {"regularised": Priors(ratio_rate=2.0), "unregularised": Priors()}
VEGAN = """
y <- as.numeric(args[-1])
report("r2", vegan::adonis2(as.dist(cophenetic(ape::read.tree(args[1]))) ~ y)$R2[1])
"""


def permanova(
    tree: Tree, correlation: TreeCorrelation, y: np.ndarray, rng: np.random.Generator
) -> tuple[float, float]:
    """The R² and p-value of vegan's adonis2(cophenetic(tree) ~ y), with 999 permutations."""
    depth = tree.depth[tree.tips]
    shared = correlation.multiply(np.eye(len(y))) * np.sqrt(np.outer(depth, depth))
    squares = (depth + depth[:, None] - 2 * shared) ** 2
    unit = (y - y.mean()) / np.linalg.norm(y - y.mean())
    rows = np.vstack([unit, rng.permuted(np.tile(unit, (999, 1)), axis=1)])
    r2 = -((rows @ squares) * rows).sum(axis=1) * len(y) / squares.sum()
    return r2[0], (r2 >= r2[0]).mean()


def check_against_vegan(rng: np.random.Generator) -> None:
    tree = random_tree(60, rng)
    y = brownian_effects(tree, rng)
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(format_newick(tree))
        file.flush()
        theirs = run_r(VEGAN, file.name, *y)["r2"]
    ours = permanova(tree, TreeCorrelation(tree.parent, tree.length), y, rng)[0]
    record("PERMANOVA's R², less vegan's", abs(ours - theirs), at_most=1e-9)


def one_run(n: int, phylo: float, resid: float, rng: np.random.Generator) -> dict[str, float]:
    tree = random_tree(n, rng)
    correlation = TreeCorrelation(tree.parent, tree.length)
    y = phylo * brownian_effects(tree, rng) + resid * rng.normal(size=n)
    r2, p = permanova(tree, correlation, y, rng)
    row = {"n": n, "phylo": phylo, "truth": phylo**2 / (phylo**2 + resid**2)}
    row |= {"R², PERMANOVA": r2, "called, PERMANOVA": p <= 0.05}
    plain = Problem.standardized(y, False, Priors())
    row["called, score test"] = score_test(plain, correlation, rng) < 0.05
    base = fit_model(plain, None, None, Sampling(), rng)
    for name, priors in PRIORS.items():
        problem = Problem.standardized(y, False, priors)
        fit = Comparison(fit_model(problem, correlation, None, Sampling(), rng), base)
        row[f"R², {name}"] = float(fit.pglmm.summaries["r2"].mean)
        row[f"called, {name}, clear"] = fit.verdict == "clear"
        row[f"called, {name}, gain over 2 SE"] = fit.elpd_diff > 2 * fit.elpd_se
        row[f"called, {name}, any gain"] = fit.elpd_diff > 0
        row[f"unconverged, {name}"] = fit.verdict is None
    return row


def main(replicates: int = PAPERS_REPLICATES) -> None:
    if has_peer("vegan"):
        check_against_vegan(np.random.default_rng(0))
    rng = np.random.default_rng(4)
    grid = [point for point in product(TIPS, SIGMAS, SIGMAS) if point[1] or point[2]]
    runs = pd.DataFrame([one_run(*point, rng) for point in grid for _ in range(replicates)])
    record("unconverged fits", runs.filter(like="unconverged").to_numpy().sum())
    for n, rows in runs.groupby("n"):
        shown = rows[rows["phylo"] == 0.98]
        for name, estimates in shown.filter(like="R²").items():
            record(f"{n} tips: mean error of {name}", (estimates - shown["truth"]).mean())
        for name, calls in rows.filter(like="called").items():
            method = name.removeprefix("called, ")
            record(f"{n} tips: power, {method}", 100 * calls[rows["phylo"] > 0].mean(), "%")
            false = 100 * calls[rows["phylo"] == 0].mean()
            record(f"{n} tips: false positives, {method}", false, "%")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
