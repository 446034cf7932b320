"""Small, seeded versions of validation/pglmm.py."""

import numpy as np
import pytest
from scipy import stats

from q2_strain.simulate import lineages as simulate
from q2_strain.stats.pglmm.engines import NativeEngine, Plan
from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.stats.pglmm.score_test import score_test
from q2_strain.tests.lineages import correlation_of, omega, ordinal_ranks
from q2_strain.trees.newick import parse_newick


@pytest.mark.parametrize("is_binary", [True, False])
def test_the_truth_ranks_uniformly_among_the_draws(is_binary):
    rng = np.random.default_rng(0)
    ranks = []
    for _ in range(200):
        tree = simulate.random_tree(30, rng)
        problem, truth = simulate.problem_from_prior(tree, is_binary, rng)
        (block,) = NativeEngine(problem, correlation_of(tree), rng, 1).run(Plan(1, 400, 400))
        ratio, resid, group, intercept, slope = block.parameters[0].T[:5]
        draws = {"sigma_phylo": ratio * resid, "sigma_resid": resid, "sigma_group": group}
        draws |= {"intercept": intercept, "coefficient": slope}
        ranks.append([(draws[name] < value).mean() for name, value in truth.items()])
    assert stats.kstest(ranks, "uniform").pvalue.min() > 0.002


def test_the_ordinal_models_truth_ranks_uniformly_among_the_draws():
    ranks = [ordinal_ranks(30, np.random.default_rng([8, seed])) for seed in range(200)]
    assert stats.kstest(ranks, "uniform").pvalue.min() > 0.002


@pytest.mark.parametrize("kind", simulate.NULL_OUTCOMES)
def test_the_score_test_holds_its_level(kind):
    rng = np.random.default_rng(1)
    correlation = correlation_of(simulate.random_tree(60, rng))
    p = [score_test(simulate.null_problem(kind, 60, rng), correlation, rng) for _ in range(1800)]
    least = 0.03 if kind in ("normal", "binary") else 0
    assert least <= np.mean(np.array(p) < 0.05) <= 0.07


@pytest.mark.parametrize("strength", [0.0, 0.3, 0.5, 0.7])
def test_the_analytic_tail_equals_a_simulated_one(strength):
    rng = np.random.default_rng(2)
    tree = simulate.random_tree(40, rng)
    y = rng.normal(size=40) + 2 * strength * simulate.clade_near(tree, 0.3)
    problem = Problem.standardized(y, False, Priors())
    rows = np.vstack([y, rng.normal(size=(200_000, 40))])
    rows -= rows.mean(axis=1, keepdims=True)
    ratios = ((rows @ omega(tree)) * rows).sum(axis=1) / (rows**2).sum(axis=1)
    for dense in (False, True):
        p = score_test(problem, correlation_of(tree, dense), rng)
        assert p == pytest.approx((ratios >= ratios[0]).mean(), rel=0.15)


def test_the_tail_reaches_far_past_resampling():
    rng = np.random.default_rng(3)
    tree = simulate.random_tree(300, rng)
    problem = Problem.standardized(simulate.clade_near(tree, 0.4), True, Priors())
    assert 0 < score_test(problem, correlation_of(tree), rng) < 1e-20


def test_a_star_says_nothing():
    star = parse_newick("(a:1,b:2,c:1,d:3,e:1,f:1);")
    problem = Problem.standardized(np.arange(6.0), False, Priors())
    assert score_test(problem, correlation_of(star), np.random.default_rng(0)) == 1
