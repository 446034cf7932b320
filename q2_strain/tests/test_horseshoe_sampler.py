"""The native sampler against importance sampling from the prior, and against Stan."""

import numpy as np
import pytest
from scipy import special

from q2_strain.stan.horseshoe import sample_horseshoe
from q2_strain.stats.horseshoe.hits import LOWER, UPPER, find_hits
from q2_strain.stats.horseshoe.inference import sample_until_converged
from q2_strain.stats.horseshoe.problem import Regression, prepare
from q2_strain.stats.horseshoe.sampler import NativeSampler
from q2_strain.stats.posterior import Draws, summarize


def regression(binary, n_samples, n_genes, global_scale, effect=1.5, seed=0):
    """Gene 0 is causal. Gene 1 is its copy, gene 2 its opposite, and gene 3 nearly its copy."""
    rng = np.random.default_rng(seed)
    genes = rng.random((n_genes, n_samples)) < 0.5
    genes[1], genes[2], genes[3] = genes[0], ~genes[0], genes[0] ^ (np.arange(n_samples) % 12 == 0)
    covariate = rng.normal(size=n_samples) + genes[0]
    covariate -= covariate.mean()
    y = effect * (genes[0] - 0.5) + 0.3 * covariate + rng.logistic(size=n_samples)
    y = (y > 0).astype(float) if binary else (y - y.mean()) / y.std()
    return Regression(genes, covariate[:, None], y, binary, global_scale)


def native(model, draws=1000, chains=4, seed=1, threads=1):
    rng = np.random.default_rng(seed)
    return NativeSampler(model, chains=chains, draws=draws, rng=rng, threads=threads)


def features(draws):
    """Functions of the parameters whose means have finite variance: (..., features)."""
    scales = [np.log(draws[name]) for name in ("tau", "slab", "sigma") if name in draws]
    effect = np.tanh(draws["effect"][..., :8])
    scalars = np.stack([*scales, scales[0] ** 2, draws["intercept"]], axis=-1)
    return np.concatenate([scalars, draws["coefficient"], effect, np.abs(effect)], axis=-1)


def mean_and_error(draws):
    batches = features(draws).reshape(40, -1, features(draws).shape[-1]).mean(axis=1)
    return batches.mean(axis=0), batches.std(axis=0, ddof=1) / np.sqrt(40)


def weighted_prior_draws(model, size, rng):
    sigma = np.ones(size) if model.binary else 2.5 * np.abs(rng.standard_t(3, size))
    tau = model.global_scale * sigma * np.abs(rng.standard_cauchy(size))
    slab = np.sqrt(2 / rng.gamma(2, size=size))
    local = (tau * rng.standard_cauchy((len(model.genes), size))) ** 2
    effect = (rng.normal(size=local.shape) * np.sqrt(slab**2 * local / (slab**2 + local))).T
    intercept, coefficient = 2.5 * rng.standard_t(3, size), rng.normal(0, 2, (size, 1))
    predictor = intercept[:, None] + coefficient @ model.covariates.T + effect @ model.genes
    draws = dict(tau=tau, slab=slab, effect=effect, intercept=intercept, coefficient=coefficient)
    if model.binary:
        return draws, special.log_expit(predictor * (2 * model.outcome - 1)).sum(axis=1)
    squares = ((model.outcome - predictor) ** 2).sum(axis=1)
    return draws | {"sigma": sigma}, -len(model.outcome) * np.log(sigma) - squares / 2 / sigma**2


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("global_scale", [0.05, 5.0])
def test_matches_importance_sampling_from_the_prior(binary, global_scale):
    """The larger scale makes the model dense, which has a move of its own."""
    model = regression(binary, 12, 6, global_scale, effect=4 if binary else 1)
    prior, log_weight = weighted_prior_draws(model, 1_000_000, np.random.default_rng(2))
    weight = special.softmax(log_weight)
    values = features(prior)
    expected = weight @ values
    expected_error = np.sqrt(weight**2 @ (values - expected) ** 2)

    found, error = mean_and_error(native(model, draws=5000).run(1))
    assert expected_error[0] < 0.05
    assert np.abs((found - expected) / np.hypot(error, expected_error)).max() < 4


@pytest.mark.stan
@pytest.mark.parametrize("binary", [True, False])
def test_matches_stan(binary):
    model = regression(binary, 80, 30, 0.02)
    rng = np.random.default_rng(3)
    expected, expected_error = mean_and_error(
        sample_horseshoe(model, 1, chains=4, draws=1500, rng=rng)
    )
    found, error = mean_and_error(native(model, draws=2500).run(1))
    assert np.abs((found - expected) / np.hypot(error, expected_error)).max() < 4


def test_an_effect_moves_freely_among_identical_genes_and_their_block_is_a_hit():
    model = regression(True, 400, 150, 5e-4, effect=2.5)
    model.genes[4:40] = model.genes[0]
    fit = sample_until_converged(native(model).run, max_thinning=1)
    effects = fit.summaries["effect"]
    copies = effects.mean[[0, 1, *range(4, 40)]]
    assert np.abs(copies / copies.mean() - 1).max() < 0.5
    hits = find_hits(model, fit.draws["effect"], effects, 0.25)
    assert not hits.gene.any()
    assert hits.block[4:40].all() and not hits.block[40:].any()


def test_relatives_are_the_correlated_genes():
    counts = prepare(regression(True, 300, 50, 0.01)).n_relatives
    assert counts.tolist() == [4] * 4 + [1] * 46


@pytest.mark.parametrize("binary", [True, False])
def test_threads_change_no_draw(binary):
    model = regression(binary, 60, 20, 0.01)
    one, two = (native(model, draws=50, threads=threads).run(1) for threads in (1, 2))
    for name in one.variables:
        np.testing.assert_array_equal(one[name], two[name])


@pytest.mark.parametrize("draws", [10, 11])
def test_a_longer_run_keeps_every_second_draw(draws):
    sampler = native(regression(True, 60, 20, 0.01), draws=draws)
    first = sampler.run(1)["effect"].copy()
    second = sampler.run(2)["effect"]
    np.testing.assert_array_equal(second[:, :5], first[:, -9::2])
    assert not np.isin(second[:, 5:], first).any()


@pytest.mark.parametrize("stuck", ["tau", "effect", "divergences"])
def test_one_laggard_lengthens_the_run_and_withholds_the_summary(stuck):
    asked = []

    def run(thinning):
        asked.append(thinning)
        rng = np.random.default_rng(0)
        draws = {"tau": rng.normal(size=(4, 1000)), "effect": rng.normal(size=(4, 1000, 300))}
        if thinning < 8 and stuck == "tau":
            draws["tau"][0] += 1
        if thinning < 8 and stuck == "effect":
            draws["effect"][0, :, 123] *= 3  # only its spread is wrong
        return Draws(draws, 100 * (thinning < 8 and stuck == "divergences"))

    assert sample_until_converged(run, max_thinning=5).summaries is None
    assert asked == [1, 2, 4]
    fit = sample_until_converged(run, max_thinning=64)
    assert fit.thinning == 8 and fit.summaries["effect"].mean.shape == (300,)


def test_a_rare_gene_in_one_extreme_sample_is_withheld_and_a_real_one_is_not():
    rng = np.random.default_rng(4)
    genes = rng.random((200, 300)) < 0.3
    y = rng.exponential(size=300) + 3 * genes[1]
    y[0] = 40
    genes[0] = np.arange(300) < 2
    model = Regression(genes, np.zeros((300, 0)), (y - y.mean()) / y.std(), False, 6e-4)
    effects = native(model, chains=2).run(1)["effect"]
    hits = find_hits(model, effects, summarize(effects, (LOWER, UPPER), diagnose=False), 0.25)
    assert np.flatnonzero(hits.outlier_driven).tolist() == [0]
    assert np.flatnonzero(hits.gene).tolist() == np.flatnonzero(hits.block).tolist() == [1]
