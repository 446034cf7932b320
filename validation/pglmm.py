"""The lineage model's calibration, its convergence, and its agreement with anpan."""

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.harness import DATA, record
from benchmarks.pglmm import CRC, CRC_CASES, CRC_TREE
from q2_strain.models.pglmm.units import relate
from q2_strain.simulate import lineages as simulate
from q2_strain.stats.pglmm.correlation import DenseCorrelation, TreeCorrelation
from q2_strain.stats.pglmm.fit import Sampling, fit_model
from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.stats.pglmm.score_test import score_test
from q2_strain.study.analysis import build_analysis
from q2_strain.study.matching import match_samples
from q2_strain.tests.lineage_fits import fit_trees
from q2_strain.trees.folder import SpeciesTree
from q2_strain.trees.newick import read_newick
from q2_strain.trees.tree import Tree

PNEUMOCOCCUS = DATA / "pneumococcus"
# sigma_phylo, its tolerance, and the ELPD gain of anpan 0.4.0
ANPAN = {
    "stage": (0.90, 0.05, 14.4),
    "condition": (0.70, 0.05, 8.9),
    "control_bmi": (1.55, 0.1, 5.9),
}


def fit(tree: Tree, metadata: pd.DataFrame, **settings: object) -> dict[str, pd.DataFrame]:
    return fit_trees(tree, metadata, **settings).tables


def record_convergence(name: str, tables: dict[str, pd.DataFrame]) -> None:
    record(f"{name}: largest R-hat less 1", tables["species"]["rhat"][0] - 1, at_most=0.01)
    ess = tables["parameters"].set_index("parameter")["ess"]["sigma_phylo"]
    record(f"{name}: ESS of sigma_phylo", ess, at_least=400)


def real_data() -> None:
    tree = read_newick(CRC_TREE)
    metadata = pd.read_csv(CRC / "metadata.tsv", sep="\t", index_col=0)
    for outcome, (sigma, tolerance, gain) in ANPAN.items():
        tables = fit(tree, metadata, **CRC_CASES[outcome])
        row, name = tables["species"].iloc[0], f"crc {outcome}"
        theirs = pd.read_csv(CRC / f"expected-{outcome}.tsv", sep="\t", index_col=0)["effect_mean"]
        ours = tables["tips"].set_index("sample_id")["effect_mean"]
        record(f"{name}: samples", row["n_samples"], at_least=len(theirs), at_most=len(theirs))
        bounds = {"at_least": sigma - tolerance, "at_most": sigma + tolerance}
        record(f"{name}: sigma_phylo", row["sigma_phylo"], **bounds)
        record(f"{name}: ELPD gain", row["elpd_diff"], at_least=gain - 1, at_most=gain + 1)
        record(f"{name}: correlation with anpan's tip means", ours.corr(theirs), at_least=0.99)
        record_convergence(name, tables)
    by_study = fit(tree, metadata, **CRC_CASES["condition"], group="study")
    record("crc condition, with group: ELPD gain", by_study["species"]["elpd_diff"][0])

    tree = read_newick(PNEUMOCOCCUS / "core_snps.final_tree.tre")
    metadata = pd.read_csv(PNEUMOCOCCUS / "metadata.tsv", sep="\t", index_col=0)
    record_convergence("pneumococcus", fit(tree, metadata, outcome="resistant"))


def strong_signal(rng: np.random.Generator) -> None:
    for n, share in ((200, 0.4), (1000, 0.3), (1000, 0.03)):
        tree = simulate.random_tree(n, rng)
        metadata = pd.DataFrame({"y": 1 * simulate.clade_near(tree, share)}, list(tree.names))
        record_convergence(f"one clade, {share:.0%} of {n} tips", fit(tree, metadata, outcome="y"))


def simulation_based_calibration(rng: np.random.Generator, runs: int = 300) -> None:
    """The truth's rank among the draws is uniform if the sampler has the right posterior."""
    for is_binary, is_dense in ((True, False), (False, False), (True, True)):
        ranks = []
        for _ in range(runs):
            tree = simulate.random_tree(50, rng)
            problem, truth = simulate.problem_from_prior(tree, is_binary, rng)
            correlation = TreeCorrelation(tree.parent, tree.length)
            if is_dense:
                correlation = DenseCorrelation(correlation.multiply(np.eye(50)))
            draws = fit_model(problem, correlation, None, Sampling(), rng).draws
            ranks.append({name: (draws[name] < value).mean() for name, value in truth.items()})
        model = ("binary" if is_binary else "continuous") + ", dense" * is_dense
        for name, column in pd.DataFrame(ranks).items():
            p = stats.kstest(column, "uniform").pvalue
            record(f"calibration, {model}: p of uniform ranks of {name}", p, at_least=0.005)


def null_rejections(rng: np.random.Generator, runs: int = 1000) -> None:
    trees = {
        "random, 40 tips": simulate.random_tree(40, rng),
        "ladder": simulate.ladder_tree(150, rng),
    }
    if DATA.is_dir():
        crc = read_newick(CRC_TREE)
        trees["crc"] = crc.pruned(rng.choice(crc.names, 300, replace=False)).midpoint_rooted()
        trees["pneumococcus"] = read_newick(PNEUMOCOCCUS / "core_snps.final_tree.tre")
    for name, tree in trees.items():
        correlation = TreeCorrelation(tree.parent, tree.length)
        for kind in simulate.NULL_OUTCOMES:
            problems = (simulate.null_problem(kind, len(tree.names), rng) for _ in range(runs))
            p = np.array([score_test(problem, correlation, rng) for problem in problems])
            least = 3 if kind in ("normal", "binary") else None
            label = f"score test, {name}, {kind}"
            record(
                f"{label}: rejects at 5%", 100 * (p < 0.05).mean(), "%", at_least=least, at_most=7
            )
            record(f"{label}: rejects at 0.5%", 100 * (p < 0.005).mean(), "%")


def repeated_samples(rng: np.random.Generator, runs: int = 2000) -> None:
    rejected = []
    for _ in range(runs // 20):
        tree, metadata = simulate.repeated_samples(80, 5, rng)
        study = build_analysis(metadata, "level", subject="subject")
        matched = match_samples(tree.names, metadata.index)
        subjects = relate(SpeciesTree("", tree), matched, study, "auto", False).correlation
        samples = TreeCorrelation(tree.parent, tree.length)
        owner = pd.factorize(metadata["subject"][list(tree.names)])[0]
        for _ in range(20):
            outcomes = {"binary": rng.random(80) < 0.5, "continuous": rng.normal(size=80)}
            for family, y in outcomes.items():
                models = {"with": (y, subjects), "without": (y[owner], samples)}
                for model, (values, correlation) in models.items():
                    if model == "with" or len(rejected) < 400:
                        problem = Problem.standardized(values, family == "binary", Priors())
                        rejected.append(
                            (family, model, score_test(problem, correlation, rng) < 0.05)
                        )
    for (family, model), rate in pd.DataFrame(rejected).groupby([0, 1])[2].mean().items():
        label = f"five samples a subject, {family}, {model} subject: rejects at 5%"
        record(label, 100 * rate, "%", at_most=6 if model == "with" else None)


def case_mix(rng: np.random.Generator, runs: int = 20) -> None:
    """Studies favour their own part of the tree, and differ in their share of cases."""
    clear = {"with": 0, "without": 0}
    for _ in range(runs):
        tree = simulate.random_tree(300, rng)
        study = np.where(rng.random(300) < 0.8, np.arange(300) // 50, rng.integers(6, size=300))
        y = rng.random(300) < rng.permutation([0.05, 0.2, 0.4, 0.6, 0.85, 1.0])[study]
        metadata = pd.DataFrame({"y": 1 * y, "study": study}, list(tree.names))
        for model, group in (("with", "study"), ("without", None)):
            verdict = fit(tree, metadata, outcome="y", group=group)["species"]["verdict"][0]
            clear[model] += verdict == "clear"
    record(f"case mix alone, without group: clear verdicts of {runs}", clear["without"])
    record(f"case mix alone, with group: clear verdicts of {runs}", clear["with"], at_most=0)


def main() -> None:
    if DATA.is_dir():
        real_data()
    checks = (
        strong_signal,
        case_mix,
        repeated_samples,
        null_rejections,
        simulation_based_calibration,
    )
    for seed, check in enumerate(checks):
        check(np.random.default_rng(seed))


if __name__ == "__main__":
    main()
