"""Random trees, outcomes that follow them, and a folder as StrainPhlAn writes one."""

from pathlib import Path

import numpy as np
import pandas as pd

from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.trees.newick import format_newick
from q2_strain.trees.tree import Tree


def _names(n: int) -> list[str]:
    return [f"S{index:0{len(str(n))}}" for index in range(1, n + 1)]


def random_tree(n: int, rng: np.random.Generator) -> Tree:
    """As ape's rtree: each clade splits at a uniform point, and lengths are uniform."""
    parent, sizes = [-1], [n]
    for node, size in enumerate(sizes):
        if size > 1:
            left = int(rng.integers(1, size))
            parent += [node, node]
            sizes += [left, size - left]
    return Tree.from_parents(parent, rng.random(len(parent)), rng.permutation(_names(n)).tolist())


def ladder_tree(n: int, rng: np.random.Generator) -> Tree:
    parent = [*range(-1, n - 2), *range(n - 1), n - 2]
    return Tree.from_parents(parent, rng.random(len(parent)), _names(n))


def brownian_effects(tree: Tree, rng: np.random.Generator) -> np.ndarray:
    """One draw from N(0, Omega), in the order of the tree's names."""
    walk = (np.sqrt(tree.length) * rng.standard_normal(len(tree.length))).tolist()
    for node, above in enumerate(tree.parent.tolist()[1:], 1):
        walk[node] += walk[above]
    return (np.array(walk) / np.sqrt(np.where(tree.depth > 0, tree.depth, 1)))[tree.tips]


def clade_near(tree: Tree, share: float) -> np.ndarray:
    """Which tips are in the clade whose share of the tips is nearest this."""
    start, stop = tree.spans
    node = np.argmin(np.abs(stop - start - share * len(tree.names)))
    tips = np.arange(len(tree.names))
    return (tips >= start[node]) & (tips < stop[node])


def problem_from_prior(
    tree: Tree, is_binary: bool, rng: np.random.Generator
) -> tuple[Problem, dict[str, float]]:
    """Data with a covariate and four groups, and the parameters, all drawn from the model."""
    n = len(tree.names)
    priors = Priors(phylo_scale=1.0, ratio_rate=2.0)
    phylo, resid, group = np.abs(rng.standard_t(5, 3))
    while rng.exponential() < priors.ratio_rate * phylo / resid:
        phylo, resid = np.abs(rng.standard_t(5, 2))
    if is_binary:
        phylo = abs(rng.normal())
    design = np.column_stack([np.ones(n), rng.normal(size=n), np.eye(4)[rng.integers(4, size=n)]])
    coefficients = rng.normal(size=6) * [1, 1, *[group] * 4]
    mean = design @ coefficients + phylo * brownian_effects(tree, rng)
    y = 1.0 * (rng.logistic(size=n) < mean) if is_binary else rng.normal(mean, resid)
    truth = {"sigma_phylo": phylo, "sigma_group": group}
    truth |= {"intercept": coefficients[0], "coefficient": coefficients[1]}
    if not is_binary:
        truth["sigma_resid"] = resid
    return Problem(y, is_binary, np.zeros(n), design, 2, priors, 0.0, 1.0, np.ones(1)), truth


NULL_OUTCOMES = ("normal", "binary", "rare binary", "lognormal", "mostly zeros")


def null_problem(kind: str, n: int, rng: np.random.Generator) -> Problem:
    """An outcome that follows a covariate, which itself drifts along the tips, but no lineage."""
    x = rng.normal(np.linspace(-1, 1, n))
    outcomes = {
        "normal": x + rng.normal(size=n),
        "binary": rng.logistic(size=n) < x,
        "rare binary": rng.logistic(size=n) < 0.5 * x - 2.7,
        "lognormal": x + rng.lognormal(0, 1.5, n),
        "mostly zeros": rng.exponential(size=n) * (rng.random(n) < 0.12),
    }
    if not outcomes[kind].any():
        return null_problem(kind, n, rng)
    return Problem.standardized(outcomes[kind], "binary" in kind, Priors(), x[:, None])


def repeated_samples(
    n_subjects: int, each: int, rng: np.random.Generator
) -> tuple[Tree, pd.DataFrame]:
    """Subjects who mostly keep one strain, with outcomes of their own that owe it nothing."""
    strains = random_tree(n_subjects, rng)
    subject = np.repeat(np.arange(n_subjects), each)
    carried = np.where(rng.random(len(subject)) < 0.1, rng.permutation(subject), subject)
    carried[::each] = subject[::each]
    names = _names(len(subject))
    parent = np.concatenate([strains.parent, strains.tips[carried]])
    length = np.concatenate([strains.length, rng.exponential(0.02, len(subject))])
    columns = {
        "subject": [f"P{index}" for index in subject],
        "disease": rng.permutation(np.arange(n_subjects) % 2)[subject],
        "level": rng.normal(size=n_subjects)[subject] + rng.normal(0, 0.3, len(subject)),
    }
    metadata = pd.DataFrame(columns, pd.Index(names, name="sample-id"))
    return Tree.from_parents(parent, length, names), metadata


def write_example(folder: Path, seed: int = 0) -> None:
    """Three species in 240 samples. One clade of the first raises `disease` and `crp`."""
    rng = np.random.default_rng(seed)
    n = 240
    trees = {"t__SGB101": random_tree(n, rng)}
    for species, size in (("t__SGB202", 180), ("t__SGB303", 90)):
        trees[species] = random_tree(n, rng).pruned(rng.choice(_names(n), size, replace=False))
    (folder / "trees").mkdir(exist_ok=True)
    for species, tree in trees.items():
        file = folder / "trees" / f"RAxML_bestTree.{species}.StrainPhlAn4.tre"
        file.write_text(format_newick(tree), encoding="utf-8")

    at_risk = clade_near(trees["t__SGB101"], 0.3)
    age = rng.normal(55, 12, n).round()
    log_odds = -1 + 2.8 * at_risk + 0.03 * (age - 55)
    columns = {
        "disease": np.where(rng.logistic(size=n) < log_odds, "case", "control"),
        "crp": (5 + 2 * at_risk + rng.normal(0, 1.2, n)).round(2),
        "age": age.astype(int),
        "sex": rng.choice(["female", "male"], n),
        "study": rng.choice(["north", "south", "west"], n),
        "subspecies": np.where(at_risk, "B", "A"),
    }
    metadata = pd.DataFrame(columns, pd.Index(trees["t__SGB101"].names, name="sample-id"))
    metadata.sort_index().to_csv(folder / "metadata.tsv", sep="\t")
