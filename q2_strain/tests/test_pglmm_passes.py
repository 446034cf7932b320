"""The pieces of the PGLMM, each against dense algebra or a library."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import integrate, special, stats

from q2_strain.stats.pglmm import passes
from q2_strain.stats.pglmm.clades import Clades
from q2_strain.stats.pglmm.correlation import gower_covariance
from q2_strain.stats.pglmm.engines import compiled_model, log_lik_of_draws
from q2_strain.stats.pglmm.loo import RunningLeaveOneOut
from q2_strain.stats.pglmm.marginal import mean_logistic
from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.stats.pglmm.streaming import RunningMarginals
from q2_strain.tests.lineages import awkward_tree, correlation_of, omega

EXACT = {"rtol": 1e-8, "atol": 1e-8}


def passed_up(tree, variance, weight, columns):
    branches = correlation_of(tree).branches
    gram = np.zeros((len(columns),) * 2)
    messages = passes.empty_messages(branches, len(columns))
    passes.fill_gram(columns, weight, gram)
    passes.pass_up(branches, variance, weight, columns, gram, messages)
    return branches, messages


@pytest.mark.parametrize("seed", range(20))
def test_passes_equal_dense_algebra(seed):
    rng = np.random.default_rng(seed)
    tree = awkward_tree(rng.integers(3, 150), rng)
    n, variance = len(tree.names), rng.lognormal(0, 2)
    weight, columns = rng.lognormal(size=n), rng.normal(size=(3, n))
    prior = variance * omega(tree)
    total = prior + np.diag(1 / weight)
    branches, messages = passed_up(tree, variance, weight, columns)

    solved = np.linalg.solve(total, columns.T)
    np.testing.assert_allclose(messages.cross, np.tril(columns @ solved), **EXACT)
    np.testing.assert_allclose(messages.log_det, np.linalg.slogdet(total * weight)[1], **EXACT)
    smoothed = passes.smooth(branches, messages, columns)
    np.testing.assert_allclose(smoothed[:3], columns - (prior @ solved).T, **EXACT)
    posterior = prior - prior @ np.linalg.solve(total, prior)
    np.testing.assert_allclose(smoothed[3], posterior.diagonal(), **EXACT)
    np.testing.assert_allclose(correlation_of(tree).multiply(np.eye(n)), omega(tree), **EXACT)


def test_drawn_effects_have_the_dense_posterior():
    rng = np.random.default_rng(0)
    tree = awkward_tree(16, rng)
    n = len(tree.names)
    weight, columns = rng.lognormal(size=n), rng.normal(size=(2, n))
    branches, messages = passed_up(tree, 1.5, weight, columns)
    drawn = np.empty((20_000, n))
    for row in drawn:
        passes.draw_effects(rng, branches, messages, np.array([0.7]), 2.0, row)
    prior = 1.5 * omega(tree)
    smoother = prior @ np.linalg.inv(prior + np.diag(1 / weight))
    np.testing.assert_allclose(drawn.mean(0), smoother @ (columns[1] - 0.7 * columns[0]), atol=0.05)
    np.testing.assert_allclose(np.cov(drawn.T), 4 * (prior - smoother @ prior), atol=0.08)


@pytest.mark.parametrize("dense", [False, True])
def test_cavities_equal_the_conditional_normal(dense):
    rng = np.random.default_rng(1)
    tree = awkward_tree(60, rng)
    n = len(tree.names)
    priors = Priors(intercept_scale=2, coefficient_scale=0.5)
    x, group = rng.normal(size=(n, 2)), np.arange(n) % 3
    problem = Problem.standardized(rng.normal(size=n), False, priors, x, group=group)
    parameters = np.array([[1.5, 0.6, 0.3, *np.zeros(6)]])
    model = compiled_model(problem, correlation_of(tree, dense))
    found = log_lik_of_draws(model, parameters, np.zeros((1, n)), rng)[0]

    spread = problem.design * [2, 0.5, 0.5, 0.3, 0.3, 0.3]
    precision = np.linalg.inv(spread @ spread.T + 0.9**2 * omega(tree) + 0.6**2 * np.eye(n))
    miss, sd = precision @ problem.outcome / precision.diagonal(), precision.diagonal() ** -0.5
    np.testing.assert_allclose(found, stats.norm.logpdf(miss, 0, sd), **EXACT)


@pytest.mark.parametrize("seed", range(8))
def test_cumulants_of_a_tree_equal_those_of_its_eigenvalues(seed):
    rng = np.random.default_rng(seed)
    tree = awkward_tree(80, rng)
    n = len(tree.names)
    weight = rng.uniform(0.05, 0.25, n)
    basis = np.linalg.qr(np.sqrt(weight)[:, None] * np.c_[np.ones(n), rng.normal(size=n)])[0]
    shift = rng.uniform(0.2, 4)
    forms = [correlation_of(tree, dense).cumulants(weight, basis, shift) for dense in (0, 1)]
    grid = np.outer([-1, 1], np.geomspace(0.01, 50, 60)).ravel()
    by_passes, by_eigenvalues = ([form(t) for t in grid] for form in forms)
    np.testing.assert_allclose(by_passes, by_eigenvalues, **EXACT)


def test_subjects_average_their_tips():
    rng = np.random.default_rng(2)
    tree = awkward_tree(70, rng)
    subject = np.arange(len(tree.names)) % 7
    mean = (subject == np.arange(7)[:, None]) / np.bincount(subject)[:, None]
    found = correlation_of(tree).averaged(subject)
    np.testing.assert_allclose(found, mean @ omega(tree) @ mean.T, **EXACT)


def test_gower_recovers_the_centred_points():
    points = np.random.default_rng(3).normal(size=(12, 3))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    centred = points - points.mean(axis=0)
    np.testing.assert_allclose(gower_covariance(distances), centred @ centred.T, **EXACT)


@pytest.mark.parametrize("mean", [-12, -3, 0.4, 5])
@pytest.mark.parametrize("sd", [0, 0.2, 1, 1.4, 3, 20])
def test_mean_logistic_equals_quadrature(mean, sd):
    z = np.linspace(-12, 12, 20_001)
    exact = integrate.trapezoid(special.expit(mean + sd * z) * stats.norm.pdf(z), z)
    assert mean_logistic(float(mean), float(sd)) == pytest.approx(exact, rel=1e-4)


@pytest.mark.skipif(
    not hasattr(array_stats, "psislw"), reason="ArviZ's PSIS runs in the newest environment alone"
)
def test_leave_one_out_in_blocks_equals_arviz():
    rng = np.random.default_rng(4)
    log_lik = -(rng.normal(size=(1000, 1200)) ** 2) * np.linspace(0.01, 0.6, 1200)
    running = RunningLeaveOneOut(1200, 1000)
    for block in np.array_split(log_lik, 37):
        running.add(block, threads=2)
    log_weights, pareto_k = array_stats.psislw(log_lik.T, r_eff=1.0)
    expected = special.logsumexp(log_weights + log_lik.T, axis=1)
    np.testing.assert_allclose(running.result().elpd, expected, **EXACT)
    np.testing.assert_allclose(running.result().pareto_k, pareto_k, **EXACT)


def test_a_heavy_tail_is_unreliable_only_if_it_carries_weight():
    ratios = 1 + np.random.default_rng(7).pareto(1, (1000, 1)) * [1e-5, 1]
    running = RunningLeaveOneOut(2, 1000)
    running.add(-np.log(ratios))
    found = running.result()
    assert (found.pareto_k > 0.7).all() and found.unreliable.tolist() == [False, True]


def test_running_marginals_match_the_whole_sample():
    draws = np.random.default_rng(5).gamma(3, size=(4000, 100)) * np.geomspace(1e-6, 1e6, 100)
    running = RunningMarginals()
    for block in np.array_split(draws, 250):
        running.add(block)
    found = running.result([0.025, 0.5, 0.975])
    np.testing.assert_allclose(found.mean, draws.mean(axis=0))
    np.testing.assert_allclose(found.sd, draws.std(axis=0, ddof=1))
    for level, values in found.quantiles.items():
        assert np.abs((draws < values).mean(axis=0) - level).max() < 0.006


def test_contrasts_are_inside_less_outside():
    effects = np.random.default_rng(6).normal(size=(5, 10))
    found = Clades(np.array([2]), np.array([6])).contrasts(effects)[:, 0]
    outside = np.delete(effects, range(2, 6), axis=1)
    np.testing.assert_allclose(found, effects[:, 2:6].mean(axis=1) - outside.mean(axis=1))


def test_automatic_clades_neither_nest_nor_mirror():
    clades = Clades(np.array([0, 0, 8, 8, 12]), np.array([8, 4, 20, 12, 20]))
    assert clades.strongest(np.array([5, 4, 5.001, 1, 2]), 20) == [0, 4, 3]
