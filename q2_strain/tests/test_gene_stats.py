"""The gene cores against statsmodels, direct maximisation, dense algebra and enumeration."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, sparse, special, stats

from q2_strain.simulate.genes import simulate_strains
from q2_strain.stats import patterns
from q2_strain.stats.genes import coverage, mixed_model
from q2_strain.stats.genes.components import leading_components
from q2_strain.stats.genes.glm import METHODS, fit_linear_genes, fit_logistic_genes
from q2_strain.stats.logistic import fit_logistic
from q2_strain.stats.loops import vector_exp
from q2_strain.stats.multiple_testing import benjamini_hochberg
from q2_strain.stats.saddlepoint import ResidualShape, bernoulli_p_values


def problem(seed, n=250, covariates=2):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, covariates))
    x = np.column_stack([np.ones(n), z * rng.lognormal(0, 3, covariates) + 50])
    genes = rng.random((25, n)) < rng.uniform(0.15, 0.85, (25, 1))
    eta = z[:, :1].sum(axis=1) + 2 * genes[0] - 1
    return rng, x, genes, (rng.random(n) < special.expit(eta)) * 1.0, eta + rng.normal(size=n)


@pytest.mark.parametrize("covariates", [0, 2, 12])
def test_logistic_equals_statsmodels(covariates):
    _, x, genes, y, _ = problem(covariates, covariates=covariates)
    ours = fit_logistic_genes(x, y, genes, np.zeros(len(genes), dtype=bool))
    assert set(METHODS[ours.method]) == {"logistic"}
    for row, gene in enumerate(genes):
        theirs = sm.Logit(y, np.column_stack([x, gene])).fit(disp=0, tol=1e-11)
        np.testing.assert_allclose(ours.estimate[row], theirs.params, rtol=1e-6, atol=1e-8)
        np.testing.assert_allclose(ours.std_error[row], theirs.bse, rtol=1e-6)
        assert ours.p_value[row] == pytest.approx(theirs.pvalues[-1], rel=1e-4)


@pytest.mark.parametrize("covariates", [0, 2, 12])
def test_linear_equals_statsmodels(covariates):
    _, x, genes, _, y = problem(covariates, covariates=covariates)
    ours = fit_linear_genes(x, y, genes)
    for row, gene in enumerate(genes):
        theirs = sm.OLS(y, np.column_stack([x, gene])).fit()
        np.testing.assert_allclose(ours.estimate[row], theirs.params, rtol=1e-6, atol=1e-9)
        np.testing.assert_allclose(ours.std_error[row], theirs.bse, rtol=1e-6)
        if METHODS[ours.method[row]] == "linear":
            assert ours.p_value[row] == pytest.approx(theirs.pvalues[-1], rel=1e-6)
        else:
            assert theirs.pvalues[-1] < min(0.02, ours.p_value[row])


def firth_by_search(x, y, free):
    def loss(head):
        eta = x[:, :free] @ head
        weight = special.expit(eta) * special.expit(-eta)
        penalty = np.linalg.slogdet(x.T @ (x * weight[:, None]))[1] / 2
        return -(y @ eta - np.logaddexp(0, eta).sum() + penalty)

    found = optimize.minimize(loss, np.zeros(free), jac="3-point", options={"gtol": 1e-9})
    return found.x, -found.fun


@pytest.mark.parametrize("cases, controls", [(30, 0), (1, 0), (0, 3), (2, 2), (1, 60)])
def test_firth_equals_direct_maximisation(cases, controls):
    _, x, _, y, _ = problem(4)
    x[:, 1:] = stats.zscore(x[:, 1:])
    gene = np.zeros(len(y), dtype=bool)
    gene[np.flatnonzero(y)[:cases]] = gene[np.flatnonzero(1 - y)[:controls]] = True
    ours = fit_logistic_genes(x, y, gene[None], np.array([True]))
    full = np.column_stack([x, gene])
    (beta, top), (_, without) = firth_by_search(full, y, 4), firth_by_search(full, y, 3)
    np.testing.assert_allclose(ours.estimate[0], beta, atol=1e-6)
    assert ours.p_value[0] == pytest.approx(stats.chi2.sf(2 * (top - without), 1), rel=1e-6)
    np.testing.assert_allclose(fit_logistic(full, y, firth=True).coefficients, beta, atol=1e-6)


def test_separation_with_a_covariate_goes_to_firth_and_an_aliased_gene_is_not_tested():
    rng = np.random.default_rng(0)
    age, gene, sex = rng.normal(size=200), rng.random(200) < 0.5, rng.random(200) < 0.5
    y = (age + gene > 0.5) * 1.0
    x = np.column_stack([np.ones(200), age, sex])
    ours = fit_logistic_genes(x, y, np.array([gene, ~sex]), np.array([False, False]))
    assert list(METHODS[ours.method]) == ["firth", "aliased"]
    assert 0 < ours.estimate[0, -1] < np.inf and ours.p_value[0] < 1e-6
    assert np.isnan(ours.p_value[1]) and np.isnan(ours.estimate[1]).all()


@pytest.mark.parametrize("reach, error", [(20, 1e-12), (40, 1e-8), (100, 1e-3)])
def test_the_vectorising_exponential_is_as_exact_as_it_says(reach, error):
    x = np.linspace(-reach, reach, 201)
    np.testing.assert_allclose([vector_exp(value) for value in x], np.exp(x), rtol=error)


def test_benjamini_hochberg_equals_scipy_and_ignores_missing_values():
    p = np.random.default_rng(0).random(200).round(2) ** 3
    q = benjamini_hochberg(np.append(p, np.nan))
    np.testing.assert_allclose(q[:-1], stats.false_discovery_control(p))
    assert np.isnan(q[-1])


def test_saddlepoint_follows_a_skewed_score_where_the_normal_tail_fails():
    rng = np.random.default_rng(1)
    residuals = stats.zscore(rng.gamma(1, size=100))
    weights = np.where(np.arange(100) < 8, 0.92, -0.08)
    scores = rng.choice(residuals, (200_000, 100)) @ weights / np.linalg.norm(weights)
    tail = (scores > 3.5).mean()
    assert tail > 5 * stats.norm.sf(3.5)
    p = ResidualShape(residuals).p_values(weights[None], np.array([3.5]))
    assert p[0] == pytest.approx(2 * tail, rel=0.15)


def test_bernoulli_saddlepoint_follows_simulation():
    rng = np.random.default_rng(2)
    mu, weights = rng.uniform(0.01, 0.15, 40), rng.gamma(2, size=40)
    weights *= np.sqrt(0.8 / (weights**2 @ (mu * (1 - mu))))
    draws = (rng.random((300_000, 40)) < mu) - mu
    scores = draws @ weights + rng.normal(0, np.sqrt(0.2), len(draws))
    p = bernoulli_p_values(weights[None], mu, np.array([-3.5]))
    assert p[0] == pytest.approx((np.abs(scores) > 3.5).mean(), rel=0.15)


def noisy_blocks(n, seed=0):
    rng = np.random.default_rng(seed)
    founders = rng.random((40, n)) < rng.uniform(0.03, 0.97, (40, 1))
    genes = founders.repeat(15, axis=0) ^ (rng.random((600, n)) < rng.uniform(0, 0.08, (600, 1)))
    genes ^= rng.random((600, 1)) < 0.3
    return genes[genes.any(axis=1) & ~genes.all(axis=1)]


@pytest.mark.parametrize("n", [37, 256, 1500])
def test_block_sizes_equal_the_full_correlation_matrix(n):
    genes = noisy_blocks(n)
    first, kind = patterns.distinct_rows(genes)
    sizes = patterns.block_sizes(genes[first], np.bincount(kind), threads=2)[kind]
    np.testing.assert_array_equal(sizes, (np.corrcoef(genes) ** 2 > 0.7).sum(axis=1))


def test_block_sizes_from_a_sample_of_patterns_are_unbiased(monkeypatch):
    genes = noisy_blocks(400)
    first, kind = patterns.distinct_rows(genes)
    exact = patterns.block_sizes(genes[first], np.bincount(kind))
    monkeypatch.setattr(patterns, "MOST_COMPARED", 200)
    estimated = patterns.block_sizes(genes[first], np.bincount(kind))
    assert estimated.mean() == pytest.approx(exact.mean(), rel=0.15)


@pytest.mark.parametrize("n", [100, 700, 2600])
def test_components_equal_the_singular_value_decomposition(n):
    genes = simulate_strains(np.random.default_rng(0), n, 300).carriage
    ours = leading_components(genes, 5)
    _, singular, vectors = np.linalg.svd(genes - genes.mean(axis=1, keepdims=True), False)
    np.testing.assert_allclose(ours.values, singular[:5] ** 2, rtol=1e-3)
    assert ours.total == pytest.approx((singular**2).sum(), rel=1e-4)
    assert np.linalg.norm(vectors[:5] @ ours.vectors) ** 2 == pytest.approx(5, rel=1e-3)


def test_lineage_score_equals_the_dense_mixed_model():
    rng, n = np.random.default_rng(3), 45
    strains = simulate_strains(rng, n, 300)
    genes = strains.carriage[np.ptp(strains.carriage * 1, axis=1) > 0] * 1.0
    x = np.column_stack([np.ones(n), rng.normal(size=n)])
    y = 2 * (strains.clade < 2) + rng.normal(size=n)
    centred = genes - genes.mean(axis=1, keepdims=True)
    kinship = centred.T @ centred * n / (centred**2).sum()

    def project(log_ratio):
        inverse = np.linalg.inv(np.eye(n) + np.exp(log_ratio) * kinship)
        information = x.T @ inverse @ x
        p = inverse - inverse @ x @ np.linalg.solve(information, x.T @ inverse)
        logs = np.linalg.slogdet(information)[1] - np.linalg.slogdet(inverse)[1]
        return p, logs + (n - 2) * np.log(y @ p @ y)

    best = optimize.minimize_scalar(lambda t: project(t)[1], bounds=(-8, 6), method="bounded").x
    p = project(best)[0]
    z = genes @ p @ y / np.sqrt(np.einsum("gi,ij,gj->g", genes, p, genes) * (y @ p @ y) / (n - 2))
    expected = 2 * stats.norm.sf(np.abs(z))

    null = mixed_model.fit_null(x, y, leading_components(genes, n), binary=False)
    assert null.lineage_variance == pytest.approx(np.exp(best), rel=1e-3)
    body = expected > 0.021
    np.testing.assert_allclose(
        mixed_model.score_genes(null, genes)[body], expected[body], rtol=1e-3
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_profiles_equal_each_samples_own_quantiles_whatever_the_cells_order(monkeypatch, threads):
    monkeypatch.setattr(coverage, "CELLS_PER_BAND", 1)
    rng = np.random.default_rng(0)
    dense = rng.lognormal(size=(30, 150)) * (rng.random((30, 150)) < np.linspace(0, 1, 150))
    order = rng.permutation(150)
    shuffled = sparse.csr_array(dense[:, order])
    values = sparse.csr_array((shuffled.data, order[shuffled.indices], shuffled.indptr))
    profiles = coverage.profile_samples(values, threads)
    assert profiles.n_genes.tolist() == (dense > 0).sum(axis=0).tolist()
    for column, curve in zip(dense.T, profiles.curves, strict=True):
        logs = np.log10(column[column > 0]) if column.any() else [np.nan]
        np.testing.assert_allclose(curve, np.quantile(logs, 1 - coverage.CURVE_POINTS))
