import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from scipy.special import expit

from q2_strain.simulate.mags import paper_simulation
from q2_strain.stats.happi import likelihood
from q2_strain.stats.happi.basis import ispline_basis
from q2_strain.stats.happi.fit import fit_genes, pose
from q2_strain.stats.happi.naive import fisher_test, glm_tests
from q2_strain.stats.happi.resampling import bootstrap_test, permutation_test

LAST_OF_TWO, LAST_OF_THREE = np.array([[0.0, 1]]), np.array([[0.0, 0, 1]])


def study(genes=6, n=80, seed=0, effect=1.0):
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.ones(n), rng.normal(size=n), np.arange(n) % 2])
    quality = rng.uniform(1, 30, (n, 1))
    chance = expit(design @ [0.3, 0.5, effect]) * expit(quality[:, 0] / 6 - 1)
    return design, quality, rng.random((genes, n)) < chance


def plain_objective(theta, design, basis, seen, epsilon=0.0, firth=True, isotonic=False):
    p = design.shape[1]
    presence, logit = expit(design @ theta[:p]), theta[p:] @ basis
    chance = presence * expit(logit) + (1 - presence) * epsilon
    value = np.log(np.where(seen, chance, 1 - chance)).sum()
    if firth:
        value += np.linalg.slogdet(design.T * (presence * (1 - presence)) @ design)[1] / 2
    return value - isotonic * (np.cosh((logit / 50) ** 2) - 1).sum()


def slopes(function, at, step=1e-5):
    moves = step * np.eye(len(at))
    return np.array([(function(at + h) - function(at - h)) / (2 * step) for h in moves])


def scipy_maximum(objective, free, basis_size, starts=4):
    rng = np.random.default_rng(0)
    bounds = [(-12, 12)] * free + [(None, None)] + [(0, 100)] * (basis_size - 1)
    values = []
    for _ in range(starts):
        start = np.r_[rng.normal(size=free + 1), rng.exponential(4 / basis_size, basis_size - 1)]
        with np.errstate(all="ignore"):
            values.append(-optimize.minimize(lambda t: -objective(t), start, bounds=bounds).fun)
    return np.nanmax(values)


@pytest.mark.parametrize("firth", [True, False])
@pytest.mark.parametrize("spline_df", [4, None])
@pytest.mark.parametrize("contaminated", [True, False])
def test_derivatives_match_finite_differences(firth, spline_df, contaminated):
    design, quality, seen = study(n=24)
    design[:, 1] = design[:, 1].round()  # so that rows repeat
    rng = np.random.default_rng(1)
    epsilon = contaminated * rng.uniform(0, 0.2, 24)
    options = {"epsilon": epsilon, "spline_df": spline_df, "firth": firth}
    model = pose(design, quality, LAST_OF_THREE, **options).model
    y, terms = seen[0].astype(float), likelihood.new_terms(model)
    theta = np.r_[rng.normal(size=4), rng.uniform(0, 0.5, len(model.basis) - 1)]

    def evaluate(at):
        gradient, curvature = np.empty(len(at)), np.zeros((len(at), len(at)))
        value = likelihood.objective(model, model.basis, y, at, terms)
        likelihood.derivatives(model, model.basis, y, terms, gradient, curvature)
        return value, gradient, curvature

    def plain(at):
        return plain_objective(at, model.design.T, model.basis, y, epsilon, firth, not spline_df)

    value, gradient, curvature = evaluate(theta)
    assert value == pytest.approx(plain(theta), abs=1e-10)
    np.testing.assert_allclose(gradient, slopes(plain, theta), atol=1e-7)
    hessian = slopes(lambda at: evaluate(at)[1], theta)
    np.testing.assert_allclose(curvature, -np.tril(hessian), atol=1e-7)


def test_spline_basis_equals_splines2(shared_data):
    expected = pd.read_csv(shared_data / "tm7/ispline-df4.tsv", sep="\t").to_numpy().T
    np.testing.assert_allclose(ispline_basis(expected[0], 4, expected[0]), expected[1:], atol=1e-9)


def test_tied_quality_still_gives_a_rising_basis():
    quality = np.r_[np.full(30, 100.0), np.full(20, 90.0), 50, 70]
    basis = ispline_basis(quality, 8, np.linspace(50, 100, 40))
    assert (np.diff(basis) > -1e-12).all()
    np.testing.assert_allclose(basis[:, [0, -1]], [[0, 1]] * len(basis), atol=1e-12)


@pytest.mark.parametrize("epsilon", [0.0, 0.05])
def test_any_linear_hypothesis_matches_a_general_optimiser(epsilon):
    design, quality, seen = study(genes=2)
    problem = pose(design, quality, np.array([[0.0, 2, -1]]), np.array([0.7]), epsilon=epsilon)
    fits, basis = fit_genes(problem, seen), problem.model.basis
    np.testing.assert_allclose(fits.null_coefficients @ [0, 2, -1], 0.7)
    for gene, y in enumerate(seen):

        def full(theta, y=y):
            return plain_objective(theta, design, basis, y, epsilon)

        best = scipy_maximum(full, 3, 4)
        null = scipy_maximum(lambda t: full(np.insert(t, 2, 2 * t[1] - 0.7)), 2, 4)
        assert fits.penalized_loglik[gene] == pytest.approx(best, abs=1e-3)
        assert fits.statistic[gene] == pytest.approx(2 * (best - null), abs=2e-3)


def test_a_redundant_hypothesis_is_refused():
    design, quality, _ = study()
    with pytest.raises(ValueError, match="not independent"):
        pose(design, quality, np.array([[0.0, 1, 0], [0, 2, 0]]))


def test_isotonic_fit_is_as_high_as_a_general_optimisers():
    design, quality, seen = study(genes=2, n=30)
    problem = pose(design, quality, LAST_OF_THREE, spline_df=None)
    fits, basis = fit_genes(problem, seen), problem.model.basis
    for gene, y in enumerate(seen):

        def full(theta, y=y):
            return plain_objective(theta, design, basis, y, isotonic=True)

        weights = fits.detection_weights.toarray()[gene]
        assert (weights[1:] >= 0).all()
        reached = full(np.r_[fits.coefficients[gene], weights])
        assert fits.penalized_loglik[gene] == pytest.approx(reached)
        assert reached > scipy_maximum(full, 3, len(basis), starts=2) - 1e-4


def test_standard_errors_cover_the_true_effect():
    design, quality, seen = study(genes=400, n=200)
    fits = fit_genes(pose(design, quality, LAST_OF_THREE), seen)
    covered = np.abs(fits.coefficients[:, 1:] - [0.5, 1]) < 1.96 * fits.std_errors[:, 1:]
    assert ((covered.mean(axis=0) > 0.92) & (covered.mean(axis=0) < 0.985)).all()


def test_quality_that_follows_the_covariate_misleads_only_the_glm():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(400):
        design, quality, seen = paper_simulation(100, 0.25, 0, lambda m: expit(m / 2 - 7), rng)
        ours = fit_genes(pose(design, quality, LAST_OF_TWO), seen[None]).p_value
        p_values.append([ours, glm_tests(design, 1, seen[None]).p_lrt])
    ours, naive = (np.array(p_values) < 0.05).mean(axis=0)
    assert 0.02 < ours < 0.075
    assert naive > 0.15


def test_glm_tests_match_statsmodels():
    design, _, seen = study()
    tests = glm_tests(design, 2, seen)
    for gene, y in enumerate(seen.astype(float)):
        null, full = (sm.GLM(y, x, sm.families.Binomial()).fit() for x in (design[:, :1], design))
        rao = null.score_test(exog_extra=design[:, 1:])[1]
        assert tests.p_rao[gene] == pytest.approx(rao[0], rel=1e-5)
        assert tests.p_lrt[gene] == pytest.approx(stats.chi2.sf(2 * (full.llf - null.llf), 2), 1e-5)


@pytest.mark.parametrize("size", [7, 15])
def test_fisher_matches_scipy(size):
    rng, group = np.random.default_rng(0), np.arange(30) < size
    seen = rng.random((60, 30)) < np.where(group, rng.random((60, 1)), rng.random((60, 1)))
    tables = [[[(y & g).sum(), (~y & g).sum()] for g in (group, ~group)] for y in seen]
    np.testing.assert_allclose(fisher_test(group, seen), [stats.fisher_exact(t)[1] for t in tables])


def test_permutation_counts_refits_of_the_shuffled_design():
    design, quality, seen = study(genes=4, n=30)
    problem = pose(design, quality, LAST_OF_THREE)
    fits, rng = fit_genes(problem, seen), np.random.default_rng(5)
    shuffled = (pose(rng.permutation(design), quality, LAST_OF_THREE) for _ in range(19))
    matches = sum(fit_genes(other, seen).statistic >= fits.statistic for other in shuffled)
    p_values, _ = permutation_test(problem, seen, fits, 19, seed=5)
    np.testing.assert_allclose(p_values, (1 + matches) / 20)


@pytest.mark.parametrize("test", [permutation_test, bootstrap_test])
def test_resampling_follows_chi_square_and_stops_only_on_null_genes(test):
    design, quality, seen = study(genes=20, n=60, effect=1.2)
    problem = pose(design, quality, LAST_OF_THREE)
    fits = fit_genes(problem, seen)
    p_values, drawn = test(problem, seen, fits, 200, seed=1, threads=2)
    assert np.abs(p_values - fits.p_value).mean() < 0.05
    assert (drawn < 200).any()
    assert (p_values[drawn < 200] > 0.1).all()
    alone, _ = test(problem, seen[17:], fit_genes(problem, seen[17:]), 200, seed=1)
    np.testing.assert_array_equal(alone, p_values[17:])
