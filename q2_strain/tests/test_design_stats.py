"""The kernels for levels and for repeated samples, against independent fits."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel

from q2_strain.simulate.lineages import random_tree
from q2_strain.stats.genes.glm import METHODS
from q2_strain.stats.genes.levels import fit_multinomial_genes, fit_ordinal_genes
from q2_strain.stats.genes.repeated import paired_log_odds, repeated_tests
from q2_strain.stats.logistic import fitted_probabilities
from q2_strain.stats.pglmm.correlation import TreeCorrelation
from q2_strain.stats.pglmm.problem import Priors, Problem
from q2_strain.stats.visits import Visits


@pytest.fixture(scope="module")
def four_levels():
    rng, n = np.random.default_rng(0), 500
    x = np.column_stack([np.ones(n), rng.normal(50, 10, n), rng.random(n) < 0.4])
    genes = rng.random((4, n)) < rng.uniform(0.3, 0.6, (4, 1))
    liability = 0.04 * x[:, 1] + genes[0] - 0.5 * x[:, 2] + rng.logistic(size=n)
    return x, 1.0 * np.digitize(liability, [1, 2, 3.5]), genes


def test_multinomial_estimates_and_joint_test_equal_statsmodels(four_levels):
    x, y, genes = four_levels
    ours = fit_multinomial_genes(x, y, genes, np.zeros(4, bool))
    for row, gene in enumerate(genes):
        theirs = sm.MNLogit(y, np.column_stack([x, gene])).fit(disp=0, tol=1e-12)
        np.testing.assert_allclose(ours.estimate[row], theirs.params[-1], atol=1e-6)
        np.testing.assert_allclose(ours.std_error[row], theirs.bse[-1], rtol=1e-5)
        own = np.ix_([3, 7, 11], [3, 7, 11])
        wald = theirs.params[-1] @ np.linalg.solve(theirs.cov_params()[own], theirs.params[-1])
        assert ours.p_value[row] == pytest.approx(stats.chi2.sf(wald, 3), rel=1e-4)


def test_ordinal_estimates_equal_statsmodels(four_levels):
    x, y, genes = four_levels
    ours = fit_ordinal_genes(x, y, genes, np.zeros(4, bool), threads=2)
    for row, gene in enumerate(genes):
        model = OrderedModel(y, np.column_stack([gene, x[:, 1] / 10 - 5, x[:, 2]]), distr="logit")
        theirs = model.fit(method="newton", disp=0)
        assert ours.estimate[row, 0] == pytest.approx(theirs.params[0], abs=1e-6)
        assert ours.std_error[row, 0] == pytest.approx(theirs.bse[0], rel=1e-4)


@pytest.mark.parametrize("fit", [fit_multinomial_genes, fit_ordinal_genes])
def test_a_gene_of_one_level_only_gets_a_finite_estimate_and_a_small_p_value(four_levels, fit):
    x, y, _ = four_levels
    genes = np.array([(y == 3) & (np.arange(len(y)) < 100), x[:, 2] == 1])
    found = fit(x, y, genes, np.zeros(2, bool))
    assert list(METHODS[found.method]) == ["penalised", "aliased"]
    assert 2 < found.estimate[0, -1] < 8 and found.p_value[0] < 1e-6 and np.isnan(found.p_value[1])


@pytest.mark.parametrize("n_covariates", [0, 2])
def test_the_paired_estimate_is_conditional_logistic_regressions(n_covariates):
    rng, n = np.random.default_rng(1), 300
    subject, x = (
        np.arange(n) // 2,
        np.column_stack([np.ones(n), rng.normal(size=(n, n_covariates))]),
    )
    gene = rng.random(n) < 0.4
    first = rng.logistic(size=n // 2) < -np.diff((1.5 * gene + x[:, -1]).reshape(-1, 2))[:, 0]
    y = 1.0 * np.column_stack([first, ~first]).ravel()
    estimate, error = paired_log_odds(x, y, gene[None], Visits(subject))
    model = ConditionalLogit(y, np.column_stack([gene, x[:, 1:]]), groups=subject)
    theirs = model.fit(method="newton", disp=0)
    np.testing.assert_allclose([estimate[0], error[0]], [theirs.params[0], theirs.bse[0]], 1e-4)
    if not n_covariates:
        change = np.diff((gene * (2 * y - 1)).reshape(-1, 2) * [-1, 1])[:, 0]
        mcnemar = stats.chi2.sf(change.sum() ** 2 / np.abs(change).sum(), 1)
        ours = repeated_tests(x, y, gene[None], Visits(subject)).p_value[0]
        assert ours == pytest.approx(mcnemar, rel=1e-6)


def test_within_and_between_slopes_equal_least_squares():
    rng = np.random.default_rng(2)
    visits = Visits(np.repeat(np.arange(80), rng.integers(2, 6, 80)))
    n = len(visits.subject)
    x, gene = np.column_stack([np.ones(n), rng.normal(size=n)]), 1.0 * (rng.random(n) < 0.5)
    share = visits.means(gene)
    y = gene + (rng.normal(size=80) - 4 * share)[visits.subject] + rng.normal(0, 0.3, n)
    found = repeated_tests(x, y, gene[None], visits)
    inner = sm.OLS(y, np.column_stack([gene, x[:, 1], np.eye(80)[visits.subject]])).fit()
    outer = sm.OLS(visits.means(y), np.column_stack([share, visits.means(x)])).fit()
    assert found.within.slope[0] == pytest.approx(inner.params[0]) == pytest.approx(1, abs=0.15)
    assert found.between.slope[0] == pytest.approx(outer.params[0])
    assert found.within.std_error[0] == pytest.approx(inner.bse[0], rel=0.25)
    assert found.between.std_error[0] == pytest.approx(outer.bse[0], rel=0.25)


@pytest.mark.parametrize("n_subjects", [12, 100])
@pytest.mark.parametrize("is_binary", [True, False])
def test_drifting_genes_and_outcomes_are_not_taken_for_each_others_cause(n_subjects, is_binary):
    rates = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        visits = Visits(np.repeat(np.arange(n_subjects), rng.integers(1, 9, n_subjects)))
        walks = rng.normal(size=(len(visits.subject), 301)).cumsum(axis=0)
        walks = visits.deviations(walks) + rng.normal(0, 2, (n_subjects, 301))[visits.subject]
        y = 1.0 * (walks[:, 0] > 1) if is_binary else walks[:, 0]
        found = repeated_tests(np.ones((len(y), 1)), y, walks[:, 1:].T > 0.5, visits)
        rates.append(np.mean(found.p_value < 0.05))
    assert 0.02 < np.mean(rates) < 0.065


def test_whitening_leaves_a_subjects_own_level_no_correlation():
    rng = np.random.default_rng(3)
    visits = Visits(rng.permutation(np.repeat(np.arange(300), rng.integers(1, 5, 300))))
    y = rng.normal(0, 2, 300)[visits.subject] + rng.normal(size=len(visits.subject))
    x = np.ones((len(y), 1))
    whiten, owner = visits.whitening(x, y, is_discrete=False)
    found, same = visits.variances(x, y), visits.subject[:, None] == visits.subject
    covariance = whiten @ (found.subject * same + found.within * np.eye(len(y))) @ whiten.T
    np.testing.assert_allclose(covariance, y.var() * np.eye(len(y)), atol=1e-9)
    assert found.share_between == pytest.approx(0.8, abs=0.05) and len(set(owner)) == 300


def test_steps_have_the_continuation_ratio_likelihood_and_share_their_tips_effect():
    rng = np.random.default_rng(4)
    tree, level = random_tree(12, rng), np.arange(12) % 4
    tips = TreeCorrelation(tree.parent, tree.length)
    steps = Problem.standardized(level, True, Priors(), rng.normal(size=(12, 1))).in_steps()
    owner = steps.rows.owner
    expected = tips.multiply(np.eye(12))[np.ix_(owner, owner)]
    np.testing.assert_allclose(tips.repeated(owner).multiply(np.eye(len(owner))), expected)
    goes_on = special.expit(steps.design @ [0.3, 0.0, -1.0, 0.5])
    likelihood = np.exp(steps.rows.totals(np.log(np.where(steps.outcome, goes_on, 1 - goes_on))))
    a, b, c = special.expit([0.3, -0.7, 0.8])
    np.testing.assert_allclose(likelihood[:4], [1 - a, a * (1 - b), a * b * (1 - c), a * b * c])


def test_the_null_fit_with_an_offset_equals_statsmodels():
    rng = np.random.default_rng(5)
    x, offset = np.column_stack([np.ones(200), rng.normal(size=200)]), rng.normal(size=200)
    y = 1.0 * (rng.logistic(size=200) < offset + x[:, 1])
    theirs = sm.GLM(y, x, sm.families.Binomial(), offset=offset).fit().mu
    np.testing.assert_allclose(fitted_probabilities(x, y, offset, 1e-9), theirs, atol=1e-7)
