"""The pathway model on arrays: against dense algebra and Stan, and in simulation."""

import numpy as np
import pytest
from scipy import stats

from q2_strain.models.pathways.fit import PathwayOptions, fit_pathways
from q2_strain.simulate.pathways import simulate_species
from q2_strain.stats.pathways.model import build_model, call_hits
from q2_strain.stats.posterior import summarize

QUICK = PathwayOptions(chains=2, draws=500)
CASE = np.arange(200) % 2 == 1


def fit(species, case=CASE, options=QUICK, **model):
    kept = species.pathways.any(axis=0)
    built = build_model(species.pathways[:, kept], species.abundance[kept], case[kept], **model)
    return fit_pathways(built, options, np.random.default_rng(0))


def small_model(sample_effect, adjusted, n_samples):
    rng = np.random.default_rng(1)
    case = CASE[:n_samples]
    species = simulate_species(
        rng, case, n_pathways=6, effects=(0.7,), noise=0.3, sd_sample=0.3, detected=0.8
    )
    terms = {
        "group": rng.normal(size=(n_samples, 2)),
        "covariates": rng.normal(size=(n_samples, 1)),
    }
    species.pathways[1] *= 10 ** (0.4 * terms["group"][:, 0])
    arrays = species.pathways, species.abundance, case, terms if adjusted else {}
    return build_model(*arrays, sample_effect=sample_effect, shrinkage_rate=2)


def dense_posterior_means(model, proposals):
    """Importance sampling over the SDs, with the values' full covariance matrix."""
    pathway, sample = np.nonzero(model.seen)
    x, z = model.fixed[sample], model.varying[sample]
    residual = model.y[model.seen] - x[:, 1]
    parts = [np.zeros((len(x), len(x))), *[sample[:, None] == sample] * model.sample_effect]
    for term in np.unique(model.term_of):
        columns = z[:, model.term_of == term]
        parts.append(columns @ columns.T * (pathway[:, None] == pathway))
    effect = model.scale_names.index("sd_effect")

    rng = np.random.default_rng(2)
    # Roots, not logs, of the SDs: one with its mass against 0 has a long tail in logs.
    proposal = stats.multivariate_t(proposals.mean(axis=0), 1.1 * np.cov(proposals.T), df=8)
    roots = proposal.rvs(12000, rng)
    roots = roots[(roots > 0).all(axis=1)]
    scales, own = np.split(roots**2, [len(parts)], axis=1)
    priors = stats.t.logpdf(scales, [3] + [5] * (len(parts) - 1), scale=2.5)
    priors[:, effect] = -model.shrinkage_rate * scales[:, effect]
    weights = priors.sum(axis=1) + np.log(roots).sum(axis=1) - proposal.logpdf(roots)
    if model.sample_effect:
        weights += (
            stats.gamma.logpdf(own**-2, 2, scale=0.5 / scales[:, :1] ** 2) - 3 * np.log(own)
        ).sum(axis=1)
    else:
        own = scales[:, [0] * len(model.y)]
    means, parts = [], np.array(parts, dtype=float)
    for i, sds in enumerate(np.minimum(scales, 100)):
        prior = np.r_[2.5**2 * 3 / rng.chisquare(3), np.ones(x.shape[1] - 1)]
        if model.sample_effect:
            prior[2] = 0.01**2 / rng.chisquare(1)
        covariance = np.tensordot(sds**2, parts, 1) + (x * prior) @ x.T
        covariance += np.diag(own[i, pathway] ** 2)
        solved = np.linalg.solve(covariance, residual)
        weights[i] -= (np.linalg.slogdet(covariance)[1] + residual @ solved) / 2
        effects = sds[effect] ** 2 * np.bincount(pathway, z[:, 1] * solved)
        means.append([*sds, 1 + x[:, 1] @ solved, *effects])
    return np.average(means, axis=0, weights=np.exp(weights - weights.max()))


@pytest.mark.parametrize("adjusted", [False, True])
@pytest.mark.parametrize("sample_effect", [False, True])
def test_native_engine_matches_dense_algebra(sample_effect, adjusted):
    model = small_model(sample_effect, adjusted, 12)
    draws = fit_pathways(model, PathwayOptions(draws=4000), np.random.default_rng(0)).draws
    ours = np.column_stack([draws.pooled(name) for name in (*model.scale_names, "slope", "effect")])
    scales = [*model.scale_names, *["residual_sd"] * sample_effect]
    expected = dense_posterior_means(model, np.sqrt(np.column_stack([*map(draws.pooled, scales)])))
    assert (np.abs(ours.mean(axis=0) - expected) < 0.08 * ours.std(axis=0)).all()


@pytest.mark.stan
@pytest.mark.parametrize("sample_effect", [False, True])
def test_engines_agree(sample_effect):
    model = small_model(sample_effect, True, 24)
    native, stan = (
        fit_pathways(model, PathwayOptions(engine=engine, chains=2), np.random.default_rng(0)).draws
        for engine in ("native", "stan")
    )
    assert native.variables.keys() == stan.variables.keys()
    for name in native.variables:
        a, b = (summarize(draws[name], [0.1, 0.9]) for draws in (native, stan))
        error = np.sqrt(a.sd**2 / a.ess + b.sd**2 / b.ess)
        assert (np.abs(a.mean - b.mean) < 4 * error).all(), name
        widths = [s.quantiles[0.9] - s.quantiles[0.1] for s in (a, b)]
        np.testing.assert_allclose(*widths, rtol=0.2, err_msg=name)


def test_each_hit_rule_can_veto():
    estimate, half_width = np.array([0.5, -0.5, 0.2, 0.5]), np.array([0.1, 0.1, 0.1, 0.6])
    effects = estimate, estimate - half_width, estimate + half_width
    assert call_hits(*effects, 1, 0.25, 0).tolist() == [True, True, False, False]
    assert not call_hits(*effects, -0.1, 0.25, 0).any()


def test_power_and_coverage_in_the_papers_simulation():
    rng = np.random.default_rng(3)
    cohorts = [simulate_species(rng, CASE, effects=(0.75,) * 3, noise=1) for _ in range(15)]
    found = [fit(species).pathways for species in cohorts]
    hit, lower, upper = (np.array([f[name] for f in found]) for name in ("hit", "lower", "upper"))
    truth = cohorts[0].effects
    assert hit[:, :3].mean() > 0.85
    assert hit[:, 3:].mean() < 0.02
    assert ((lower < truth) & (truth < upper)).mean() > 0.93


def test_deeper_sequencing_of_cases_is_a_shift_and_no_hit():
    rng = np.random.default_rng(4)
    species = simulate_species(rng, CASE, sd_sample=0.1)
    species.pathways[:] *= 10.0**CASE * rng.lognormal(0, 0.5, len(CASE))
    default = fit(species)
    assert np.abs(default.pathways["estimate"]).max() < 0.05
    assert default.summary["shift_lower"] < 1 < default.summary["shift_upper"]
    assert fit(species, sample_effect=False).pathways["hit"].all()


def test_a_noisy_pathway_gets_its_own_residual_sd_and_a_wider_interval():
    rng = np.random.default_rng(5)
    species = simulate_species(rng, CASE, effects=(1.0, 1.0), noise=0.1, sd_sample=0.4)
    species.pathways[0] *= 10 ** rng.normal(0, 0.5, len(CASE))
    found = fit(species).pathways
    assert found["std_error"][0] > found["std_error"][1:].max()
    np.testing.assert_allclose(found["residual_sd"], [0.51] + [0.1] * 29, rtol=0.2)


@pytest.mark.parametrize("sample_effect", [False, True])
def test_pathways_without_noise_are_fitted(sample_effect):
    species = simulate_species(np.random.default_rng(6), CASE, effects=(0.5,), noise=0)
    found = fit(species, sample_effect=sample_effect)
    estimate = found.pathways["estimate"]
    np.testing.assert_allclose(estimate - estimate[1], species.effects, atol=1e-3)
    assert found.pathways["hit"].tolist() == [True] + [False] * 29


def test_too_short_a_run_is_lengthened():
    species = simulate_species(np.random.default_rng(7), CASE)
    found = fit(species, options=PathwayOptions(chains=2, draws=100))
    assert found.summary["converged"]
    assert found.draws["effect"].shape[1] > 100


def test_a_few_real_effects_are_no_shift():
    species = simulate_species(np.random.default_rng(8), CASE, effects=(1.0,) * 3, noise=0.3)
    found = fit(species)
    assert abs(found.summary["shift"]) < 0.05  # the mean effect is 0.1
    assert found.pathways["estimate"][:3].mean() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("n_pathways", [2, 3, 5])
def test_a_shift_of_few_pathways_is_still_no_hit(n_pathways):
    species = simulate_species(np.random.default_rng(9), CASE, n_pathways=n_pathways, sd_sample=0.2)
    species.pathways[:] *= 3.0**CASE
    assert not fit(species).pathways["hit"].any()
