"""The sampler against exact integration, brute-force refits and Stan."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from q2_strain.simulate.lineages import brownian_effects, clade_near, random_tree
from q2_strain.stan.pglmm import StanEngine
from q2_strain.stats.pglmm.engines import NativeEngine
from q2_strain.stats.pglmm.fit import Sampling, compare, fit_model
from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.tests.lineages import NO_CLADES, awkward_tree, correlation_of, omega, ordinal_problem


def log_likelihoods_under_the_prior(problem, tree, rng, size=400_000):
    """Plain Monte Carlo from the prior, which can weigh any subset of a small tree's tips."""
    n, priors = len(tree.names), problem.priors
    sigma = np.abs(rng.normal(0, priors.phylo_scale, (size, 1)))
    effects = sigma * rng.multivariate_normal(np.zeros(n), omega(tree), size, method="eigh")
    coefficients = rng.normal(size=(size, problem.design.shape[1]))
    coefficients[:, problem.n_fixed :] *= np.abs(rng.standard_t(5, (size, 1)))
    log_odds = problem.offset + coefficients @ problem.design.T + effects
    return sigma[:, 0], effects, special.log_expit((2 * problem.outcome - 1) * log_odds)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("hard", [False, True])
def test_binary_posterior_and_leave_one_out_equal_brute_force(dense, hard, monkeypatch):
    rng = np.random.default_rng(3)
    tree = awkward_tree(20, rng)
    n = len(tree.names)
    y = np.arange(n) < n // 2
    group = np.where(np.arange(n) < 3, 0, 1)  # the first holds only cases
    x, offset = rng.normal(size=(n, 1)), rng.normal(0, 0.3, n)
    problem = Problem.standardized(y, True, Priors(phylo_scale=1.5), x, offset, group)
    if hard:  # brings in the steps that only a longer run takes
        run = NativeEngine.run
        monkeypatch.setattr(NativeEngine, "run", lambda self, p: run(self, replace(p, effort=2)))
    fit = fit_model(problem, correlation_of(tree, dense), NO_CLADES, Sampling(draws=20_000), rng)

    sigma, effects, log_lik = log_likelihoods_under_the_prior(problem, tree, rng)
    total = log_lik.sum(axis=1)
    weights = special.softmax(total)
    refits = special.logsumexp(total) - special.logsumexp(total[:, None] - log_lik, axis=0)
    assert fit.summaries["sigma_phylo"].mean == pytest.approx(weights @ sigma, abs=0.04)
    np.testing.assert_allclose(fit.effects.mean, weights @ effects, atol=0.08)
    np.testing.assert_allclose(fit.loo.elpd, refits, atol=0.025)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("ratio_prior", [(1, 0), (1, 2), (3, 2)])
def test_continuous_posterior_and_leave_one_out_equal_refits_on_a_grid(dense, ratio_prior):
    rng = np.random.default_rng(4)
    tree = awkward_tree(30, rng)
    n = len(tree.names)
    y = 10 + 3 * (brownian_effects(tree, rng) + 0.6 * rng.normal(size=n))
    shape, rate = ratio_prior
    priors = Priors(ratio_shape=shape, ratio_rate=rate)
    problem = Problem.standardized(y, False, priors, rng.normal(size=(n, 1)))
    fit = fit_model(problem, correlation_of(tree, dense), NO_CLADES, Sampling(draws=10_000), rng)

    sd, steps = y.std(ddof=1), np.arange(0.5, 70)
    phylo, resid = (axis.ravel() * sd for axis in np.meshgrid(steps / 15, steps / 35))
    log_prior = stats.t.logpdf(phylo, 5, 0, sd) + stats.t.logpdf(resid, 5, 0, sd)
    log_prior += (shape - 1) * np.log(phylo / resid) - rate * phylo / resid
    covariance = phylo[:, None, None] ** 2 * omega(tree) + resid[:, None, None] ** 2 * np.eye(n)
    covariance += sd**2 * problem.design @ problem.design.T

    def log_joint(tips):
        part, centred = covariance[:, tips][:, :, tips], (y - y.mean())[tips]
        misfit = np.linalg.inv(part) @ centred @ centred
        return log_prior - 0.5 * (np.linalg.slogdet(2 * np.pi * part)[1] + misfit)

    whole = log_joint(np.arange(n))
    weights = special.softmax(whole)
    assert fit.summaries["sigma_phylo"].mean == pytest.approx(weights @ phylo, rel=0.02)
    assert fit.summaries["sigma_resid"].mean == pytest.approx(weights @ resid, rel=0.02)
    without = [special.logsumexp(log_joint(np.delete(np.arange(n), i))) for i in range(n)]
    np.testing.assert_allclose(fit.loo.elpd, special.logsumexp(whole) - without, atol=0.06)


@pytest.mark.stan
@pytest.mark.parametrize(("is_binary", "dense"), [(True, False), (False, False), (True, True)])
def test_stan_agrees_with_the_native_engine(is_binary, dense):
    rng = np.random.default_rng(5)
    tree, n = random_tree(50, rng), 50
    x, group = rng.normal(size=(n, 1)), np.arange(n) % 5
    y = 1.5 * brownian_effects(tree, rng) + x[:, 0] + 0.5 * (group - 2) + rng.logistic(size=n)
    priors = Priors(phylo_scale=0.8, ratio_rate=2)
    offset = rng.normal(0, 0.2, n)
    problem = Problem.standardized(y > 0 if is_binary else y, is_binary, priors, x, offset, group)
    assert_engines_agree(problem, correlation_of(tree, dense), rng)


@pytest.mark.stan
def test_stan_agrees_on_ordered_levels():
    rng = np.random.default_rng(9)
    assert_engines_agree(*ordinal_problem(50, rng)[:2], rng)


def assert_engines_agree(problem, correlation, rng):
    native, stan = (
        compare(problem, correlation, NO_CLADES, Sampling(engine=engine), rng)
        for engine in (NativeEngine, StanEngine)
    )
    for ours, theirs in ((native.pglmm, stan.pglmm), (native.base, stan.base)):
        assert ours.summaries.keys() == theirs.summaries.keys()
        for name, first in ours.summaries.items():
            second = theirs.summaries[name]
            error = first.sd * np.sqrt(1 / first.ess + 1 / second.ess)
            assert (np.abs(first.mean - second.mean) < 4 * error).all(), name
    assert native.elpd_diff == pytest.approx(stan.elpd_diff, abs=0.5)
    assert np.corrcoef(native.pglmm.effects.mean, stan.pglmm.effects.mean)[0, 1] > 0.98


def test_an_outcome_that_is_one_whole_clade_converges():
    rng = np.random.default_rng(6)
    tree = random_tree(400, rng)
    problem = Problem.standardized(clade_near(tree, 0.3), True, Priors(phylo_scale=0.333))
    fit = compare(problem, correlation_of(tree), NO_CLADES, Sampling(), rng)
    assert fit.convergence.rhat < 1.01 and fit.pglmm.summaries["sigma_phylo"].ess > 400
    assert fit.verdict == "clear"


def test_a_short_run_is_lengthened_and_has_no_verdict_until_it_converges():
    rng = np.random.default_rng(7)
    tree = random_tree(60, rng)
    problem = Problem.standardized(clade_near(tree, 0.4), True, Priors())
    short = Sampling(chains=2, draws=100)
    fit = compare(problem, correlation_of(tree), NO_CLADES, short, rng)
    assert fit.pglmm.plan.draws > 100 and fit.verdict == "clear"

    class Impatient(NativeEngine):
        max_effort = 1

    cut_off = compare(
        problem, correlation_of(tree), NO_CLADES, replace(short, engine=Impatient), rng
    )
    assert cut_off.elpd_diff > 10 and cut_off.verdict is None
