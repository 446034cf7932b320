"""Trees for tests, and the dense algebra that the passes must equal."""

import numpy as np

from q2_strain.simulate.lineages import brownian_effects, random_tree
from q2_strain.stats.pglmm.clades import Clades
from q2_strain.stats.pglmm.correlation import DenseCorrelation, TreeCorrelation
from q2_strain.stats.pglmm.engines import NativeEngine, Plan
from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.trees.tree import Tree

NO_CLADES = Clades(np.array([0]), np.array([1]))


def awkward_tree(n_nodes, rng):
    """With polytomies, branches of no length and identical strains."""
    parent = np.array([-1, 0, 0] + [rng.integers(max(1, i - 6), i) for i in range(3, n_nodes)])
    length = rng.exponential(size=n_nodes) * ((rng.random(n_nodes) > 0.3) | (parent == 0))
    n_tips = n_nodes + 1 - len(set(parent))
    return Tree.from_parents(parent, length, [f"t{i}" for i in range(n_tips)])


def shared_length(tree):
    """The length of the path from the root that each pair of tips shares."""
    below = np.zeros((len(tree.names), len(tree.parent)))
    for row, node in enumerate(tree.tips):
        while node > 0:
            below[row, node], node = 1, tree.parent[node]
    return (below * tree.length) @ below.T


def omega(tree):
    shared = shared_length(tree)
    return shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal()))


def tip_distances(tree):
    """In the order of the tips' names."""
    order = np.argsort(tree.names)
    shared = shared_length(tree)[np.ix_(order, order)]
    return np.maximum(shared.diagonal() + shared.diagonal()[:, None] - 2 * shared, 0)


def ordinal_problem(n, rng):
    """Three levels drawn from the model and its priors, tip by tip; and the true parameters."""
    tree, x = random_tree(n, rng), rng.normal(size=n)
    x = (x - x.mean()) / x.std(ddof=1)
    sigma, (intercept, slope, second_step) = abs(rng.normal()), rng.normal(size=3)
    log_odds = intercept + slope * x + sigma * brownian_effects(tree, rng)
    goes_on = rng.logistic(size=(2, n)) < [log_odds, log_odds + second_step]
    level = goes_on[0] * (1 + goes_on[1])
    if level.max() < 2:  # a choice by the data alone leaves the posterior as it is
        return ordinal_problem(n, rng)
    problem = Problem.standardized(level, True, Priors(), x[:, None]).in_steps()
    truth = [sigma, intercept, slope, second_step]
    return problem, correlation_of(tree).repeated(problem.rows.owner), truth


def ordinal_ranks(n, rng):
    """Each true parameter's rank among its draws."""
    problem, correlation, truth = ordinal_problem(n, rng)
    (batch,) = NativeEngine(problem, correlation, rng, 1).run(Plan(1, 400, 400))
    return (batch.parameters[0][:, [0, 3, 4, 5]] < truth).mean(axis=0)


def correlation_of(tree, dense=False):
    return DenseCorrelation(omega(tree)) if dense else TreeCorrelation(tree.parent, tree.length)
